//! `missions serve`.

use super::{
    error::CliError,
    logging, settings,
    signals::{self, Interrupts},
};
use crate::{
    Api, Runtime, StartRequest, Started,
    config::Reloader,
    descriptors, handover,
    http::{LiveOptions, Reload, Services, local_url},
    schedules::Schedules,
    webhooks::Webhooks,
};
use socket2::SockRef;
use std::{
    io::{self, Write},
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// After a restart every viewer reconnects at once.
const BACKLOG: i32 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: settings::Arguments,
    /// Also start one mission of this agent, such as `evolve`
    #[arg(long, value_name = "AGENT")]
    run: Option<String>,

    #[command(flatten)]
    logging: logging::Arguments,
}

pub async fn run(arguments: Arguments) -> Result<(), CliError> {
    logging::start(arguments.logging);
    let (mut config, address) = arguments.settings.load()?;
    config.limits.viewers = fit_descriptors(config.limits.viewers);

    // A signal during start-up must not be fatal.
    let (interrupts, hangups) = (Interrupts::catch()?, signal(SignalKind::hangup())?);
    signals::survive_file_size_limit()?;
    crate::agents::reap_orphans()?;
    let listener = listen(&address.resolved).map_err(|source| CliError::Listen { address: address.text, source })?;
    let url = format!("http://{}", listener.local_addr()?);

    let own_url = local_url(listener.local_addr()?);
    let services =
        Services { webhooks: Webhooks::new(config.webhooks, &own_url), schedules: Schedules::new(config.schedules) };
    let runtime = config
        .runtime
        .limits(config.limits)
        .local_url(own_url)
        .on_commit(Arc::new(services.webhooks.clone()))
        .start()
        .await?;
    services.webhooks.start(&runtime);
    services.schedules.start(&runtime);
    let mut lines = format!("listening on {url}\n");
    if let Some(agent) = arguments.run {
        match runtime.start(StartRequest::agent(&agent)).await {
            Ok(Started { mission_id: id, .. }) => {
                lines += &format!(
                    "started {agent}; watch it at {url}/mission/{id}\nor with: curl -N {url}/api/mission/{id}/stream\n"
                )
            }
            Err(error) => {
                runtime.shutdown().await;
                return Err(error.into());
            }
        }
    }
    // A server whose stdout is closed still serves.
    let _ = io::stdout().write_all(lines.as_bytes());
    let options = LiveOptions::new(config.api);
    let reloader = Reloader::new(config.reading, runtime.clone(), options.clone(), services.clone());
    actix::spawn(reload_on(hangups, reloader.clone()));
    let shutdown = termination(interrupts, runtime.clone(), config.drain);
    Ok(Api::reloadable(runtime, options, services, Some(Box::new(reloader))).serve(listener, shutdown).await?)
}

fn listen(addresses: &[SocketAddr]) -> io::Result<TcpListener> {
    let is_held = |error: &io::Error| error.kind() == io::ErrorKind::AddrInUse;
    let listener = handover::acquire("the address", || TcpListener::bind(addresses), is_held)?;
    SockRef::from(&listener).listen(BACKLOG)?;
    Ok(listener)
}

/// Resolves when the server is to shut down: after a signal and the drain, which a second signal cuts short.
async fn termination(mut interrupts: Interrupts, runtime: Runtime, drain: Duration) {
    interrupts.next().await;
    if !drain.is_zero() {
        tracing::info!(seconds = drain.as_secs_f64(), "draining");
        tokio::select! {
            _ = tokio::time::timeout(drain, runtime.drain()) => {}
            _ = interrupts.next() => {}
        }
    }
    tracing::info!("shutting down");
}

async fn reload_on(mut hangups: Signal, reloader: Reloader) {
    while hangups.recv().await.is_some() {
        // It has logged what came of it.
        let _ = reloader.reload().await;
    }
}

/// Returns how many viewers fit in the limit on open files, once that is raised as far as is needed and allowed.
fn fit_descriptors(viewers: usize) -> usize {
    descriptors::raise_limit(viewers);
    let fitting = descriptors::Shares::of_process().viewers;
    if fitting < viewers {
        tracing::warn!("the limit `viewers` is lowered from {viewers} to {fitting} to fit the limit on open files");
    }
    viewers.min(fitting)
}
