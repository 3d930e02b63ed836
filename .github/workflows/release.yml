name: Release

on:
  push:
    tags: ["v*"]
  # Builds and tests the packages, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup toolchain install 1.95 --profile minimal --component llvm-tools && rustup default 1.95
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      # The benchmarks that record the profile need Linux.
      - run: packaging/build ${{ runner.os == 'Linux' && '--pgo' || '' }} dist
      - run: tests/e2e/packages/try dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    # PyPI and npm are set to trust this workflow in this environment, so it holds no token of theirs.
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: built
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Gather the packages
        run: |
          mkdir dist pypi
          for folder in built/*; do
            (cd "$folder" && sha256sum --check SHA256SUMS)
            cp "$folder"/mission* dist
          done
          cp dist/mission_runtime* pypi
          cd dist && sha256sum mission* >SHA256SUMS
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: pypi
      - name: Publish to npm, the binaries before their launcher
        run: |
          for package in dist/mission-runtime-server-{darwin,linux}-*.tgz dist/mission-runtime{-server,}-[0-9]*.tgz; do
            npm publish "./$package"
          done
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
