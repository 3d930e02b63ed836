use super::{Api, routes};
use actix_web::{App, HttpServer, dev::Extensions, rt::net::TcpStream, web};
use std::{any::Any, io, net::TcpListener, time::Duration};

/// A connection copies what it writes into a buffer that does not shrink. This has it write each piece of a stream
/// before it takes the next.
const FLUSH_BYTES: usize = 2048;
/// Longer than clients and proxies keep an idle connection, so that none is closed just as it is used again.
const IDLE_CONNECTION: Duration = Duration::from_secs(100);
/// Streams end by themselves at shutdown, so this only cuts off viewers that do not read.
const SHUTDOWN_SECONDS: u64 = 2;

impl Api {
    /// Serves the routes until `shutdown` resolves, and then shuts the runtime down.
    /// Without a token or `no_auth`, it refuses a listener that is not on loopback.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let runtime = self.0.runtime.clone();
        let allowed = listener.local_addr().and_then(|address| self.0.options.check_address(address));
        let (on_connect, stopping) = (self.on_connect(), runtime.clone());
        let app = move || {
            let api = self.clone();
            let not_found = web::to(move |request, payload| routes::serve(api.clone(), &[], request, payload));
            App::new().configure(|app| self.mount(app)).default_service(not_found)
        };
        let server = HttpServer::new(app)
            .h1_allow_half_closed(false)
            .workers(workers())
            .keep_alive(IDLE_CONNECTION)
            .h1_write_buffer_size(FLUSH_BYTES)
            .max_connections(runtime.limits().viewers.saturating_add(25_000))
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
    /// `stalled_viewer_seconds`, which actix-web would hold for ever.
    pub fn on_connect(&self) -> impl Fn(&dyn Any, &mut Extensions) + Send + Sync + use<> {
        let stall_limit = Duration::from_secs(self.0.runtime.limits().stalled_viewer_seconds);
        move |connection, _| {
            if let Some(Err(error)) = connection.downcast_ref().map(|socket| watch_for_stalls(socket, stall_limit)) {
                tracing::debug!(%error, "a connection has no timeout for stalls");
            }
        }
    }
}

/// More than the cores of a small machine, so that a request's thread is seldom the one busy with a round of writes.
fn workers() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).max(4)
}

#[cfg(target_os = "linux")]
fn watch_for_stalls(socket: &TcpStream, limit: Duration) -> io::Result<()> {
    let socket = socket2::SockRef::from(socket);
    socket.set_tcp_user_timeout(Some(limit))?;
    // Otherwise the kernel queues megabytes for each viewer that does not read.
    socket.set_tcp_notsent_lowat(256 << 10)
}

/// Elsewhere the subscriber drops a stalled viewer, and the socket stays until its peer closes it.
#[cfg(not(target_os = "linux"))]
fn watch_for_stalls(_: &TcpStream, _: Duration) -> io::Result<()> {
    Ok(())
}
