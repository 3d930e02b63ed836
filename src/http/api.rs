use super::{
    ApiOptions,
    body::BodyReader,
    connection::Connections,
    dispatch, openapi,
    reload::{LiveOptions, Reload},
    router,
    routes::ROUTES,
    state::{ApiState, Services},
};
use crate::{Principal, Runtime, artifacts::Library, descriptors::Shares};
use actix_web::{
    App, HttpServer,
    dev::{Extensions, ServiceRequest, ServiceResponse, fn_service},
    web::{self, Payload, ServiceConfig},
};
use futures::FutureExt;
use std::{
    any::Any,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::{Arc, LazyLock},
    time::Duration,
};

/// A connection copies what it writes into a buffer that does not shrink. This has it write each piece of a stream
/// before it takes the next.
const FLUSH_BYTES: usize = 2048;
/// Longer than clients and proxies keep an idle connection, so that none is closed just as it is used again.
/// That also holds before its first request, since some load balancers connect ahead.
const IDLE_CONNECTION: Duration = Duration::from_secs(100);
/// Streams end by themselves at shutdown, so this only cuts off viewers that do not read.
const SHUTDOWN_SECONDS: u64 = 2;

/// The routes of one [`Runtime`]. Clones share everything.
#[derive(Clone)]
pub struct Api(Arc<ApiState>);

impl Api {
    /// The routes for a runtime.
    pub fn new(runtime: Runtime, options: ApiOptions) -> Self {
        Self::reloadable(runtime, LiveOptions::new(options), Services::default(), None)
    }

    pub(crate) fn reloadable(
        runtime: Runtime,
        options: LiveOptions,
        services: Services,
        config: Option<Box<dyn Reload>>,
    ) -> Self {
        Self(Arc::new(ApiState {
            services,
            artifacts: Library::open(&runtime, options.current().artifacts.clone()),
            bodies: BodyReader::new(runtime.limits(), runtime.memory().requests.clone()),
            connections: Connections::new(Duration::from_secs(runtime.limits().stalled_viewer_seconds)),
            openapi: LazyLock::new(|| openapi::document(ROUTES)),
            runtime: runtime.acting_as(Principal::Anonymous),
            options,
            config,
        }))
    }

    /// Adds the routes to an app: `App::new().configure(|app| api.mount(app))`.
    ///
    /// Build the server with `h1_allow_half_closed(false)`, or a viewer who leaves a quiet stream is counted until
    /// the next comment is written, and with `on_connect(api.on_connect())`. Keep `Compress` away from the streams.
    pub fn mount(&self, app: &mut ServiceConfig) {
        // The table is the only way to a handler, so no route can lack its checks.
        for routes in router::by_path() {
            let api = self.0.clone();
            let serve =
                move |request, payload: Payload| dispatch::serve(api.clone(), routes, request, payload.into_inner());
            app.service(web::resource(routes[0].path).to(serve));
        }
    }

    /// Serves the routes until `shutdown` resolves, and then shuts the runtime down.
    /// Without a token or `no_auth`, it refuses a listener that is not on loopback.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let runtime = self.0.runtime.clone();
        let allowed = listener.local_addr().and_then(|address| self.0.options.current().check_address(address));
        listener.local_addr().into_iter().for_each(|address| runtime.offer_local_url(local_url(address)));
        let (on_connect, stopping) = (self.on_connect(), runtime.clone());
        let app = move || {
            let api = self.0.clone();
            App::new().default_service(fn_service(move |mut request: ServiceRequest| {
                let routes = router::resolve(request.match_info_mut());
                let (request, payload) = request.into_parts();
                let response = Box::pin(dispatch::serve(api.clone(), routes, request.clone(), payload));
                response.map(|response| Ok(ServiceResponse::new(request, response)))
            }))
        };
        let workers = workers();
        let server = HttpServer::new(app)
            .h1_allow_half_closed(false)
            .workers(workers)
            .keep_alive(IDLE_CONNECTION)
            .client_request_timeout(IDLE_CONNECTION)
            .h1_write_buffer_size(FLUSH_BYTES)
            .max_connections((Shares::of_process().connections / workers).max(1))
            .on_connect(on_connect)
            .shutdown_timeout(SHUTDOWN_SECONDS)
            .shutdown_signal(async move {
                shutdown.await;
                stopping.begin_shutdown();
            });
        let served = async { allowed.and_then(|()| server.listen(listener))?.run().await }.await;
        runtime.shutdown().await;
        served
    }

    /// For `HttpServer::on_connect`: has the kernel close a connection that accepts no bytes for
    /// `stalled_viewer_seconds`, which actix-web would hold for ever, and keeps descriptors back for aborts.
    pub fn on_connect(&self) -> impl Fn(&dyn Any, &mut Extensions) + Send + Sync + use<> {
        let api = self.0.clone();
        move |connection, extensions| {
            if let Some(socket) = connection.downcast_ref() {
                api.connections.accept(socket, extensions);
            }
        }
    }
}

/// Where a process on this machine reaches a listener.
pub fn local_url(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

/// More than the cores of a small machine, so that a request's thread is seldom the one busy with a round of writes.
fn workers() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).max(4)
}
