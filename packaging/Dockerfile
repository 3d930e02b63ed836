# From the repository's root: docker build --file packaging/Dockerfile --tag missions .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs ./
COPY packaging/link-order.ld packaging/
COPY migrations migrations
COPY src src
RUN cargo build --release --locked --bin missions && strip target/release/missions

# It has a shell and a package manager, since commands run in it and need their own programs.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home --skel /dev/null missions
COPY --from=build /source/target/release/missions /usr/local/bin/missions
USER 10001
WORKDIR /data
VOLUME /data
ENV MISSIONS_LISTEN=0.0.0.0:9000
EXPOSE 9000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:9000/ready"]
ENTRYPOINT ["missions"]
CMD ["serve"]
