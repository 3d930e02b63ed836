//! The time from sending an abort until the last viewer has the ending, while events flood in.

use crate::api::Api;
use crate::http::Connection;
use crate::publisher::{self, Plan};
use crate::stamp::now_us;
use crate::subscriber::{Subscriber, Tally};
use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use memchr::memmem::Finder;
use serde_json::{Value, json};
use std::{cell::RefCell, rc::Rc, time::Duration};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Shorter than a stamp, so what a subscriber keeps between reads is enough to find it across two.
const ENDING: &str = r#""status":"aborted""#;
const FLOOD_BEFORE_ABORT: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Options {
    /// The server's URL
    #[arg(long)]
    server: String,
    /// Missions to abort, one after another
    #[arg(long, value_parser = value_parser!(u16).range(1..=1000))]
    missions: u16,
    /// Viewers of each mission
    #[arg(long, value_parser = value_parser!(u16).range(1..=10_000))]
    viewers: u16,
    /// Flood another mission of the server, instead of the one that is watched and aborted
    #[arg(long)]
    neighbour: bool,
    #[command(flatten)]
    flood: Plan,
}

pub async fn run(options: Options) -> Result<Value> {
    let (mut times_us, mut flooded, mut ok) = (Vec::new(), 0, true);
    for _ in 0..options.missions {
        let trial = timeout(options.flood.limit(), abort_one(&options)).await.context("aborting a mission")??;
        times_us.push(trial.time_us);
        flooded += trial.flooded;
        ok &= trial.exact;
    }
    times_us.sort_unstable();
    let percentile_ms = |percent: usize| times_us[(times_us.len() * percent).div_ceil(100) - 1] as f64 / 1e3;
    Ok(json!({
        "ok": ok,
        "published": flooded,
        "p50_ms": percentile_ms(50),
        "p99_ms": percentile_ms(99),
        "max_ms": percentile_ms(100),
    }))
}

struct Trial {
    time_us: u64,
    flooded: u64,
    /// Whether each viewer got every event that its mission acknowledged, once and in order.
    exact: bool,
}

async fn abort_one(options: &Options) -> Result<Trial> {
    let mut api = Api::connect(&options.server).await?;
    let watched = api.start().await?;
    let flooded = if options.neighbour { api.start().await? } else { watched.clone() };
    let due = Plan { events: if options.neighbour { 0 } else { options.flood.events }, ..options.flood.clone() };

    let tally = Rc::new(RefCell::new(Tally::new()));
    let stream = api.endpoint("GET", &watched, "stream")?;
    let mut viewers = JoinSet::new();
    for _ in 0..options.viewers {
        viewers.spawn_local(await_ending(Subscriber::new(0, &due), stream.subscribe().await?, tally.clone()));
    }
    // A new connection, since the server may have closed one that sat idle while the viewers joined.
    let mut api = Api::connect(&options.server).await?;
    let flood = publisher::start(options.flood.clone(), vec![api.endpoint("POST", &flooded, "events")?]);
    sleep(FLOOD_BEFORE_ABORT).await;

    let sent_us = now_us();
    api.post(&watched, "abort", "{}").await?;
    let (mut last_us, mut connections) = (sent_us, Vec::new());
    for viewer in viewers.join_all().await {
        let (ended_us, connection) = viewer?;
        last_us = last_us.max(ended_us);
        connections.push(connection);
    }

    // Ends a neighbour's flood, and changes nothing for the watched mission.
    Api::connect(&options.server).await?.post(&flooded, "abort", "{}").await?;
    let published = flood.await??;
    ensure!(published.cut_short, "the flood ran out before the abort: raise --events");
    let expected = if options.neighbour { 0 } else { published.acknowledged * u64::from(options.viewers) };
    Ok(Trial {
        time_us: last_us - sent_us,
        flooded: published.acknowledged,
        exact: tally.borrow().is_exactly(expected),
    })
}

/// Returns when the ending arrived. It hands the connection back, because closing it now would delay other viewers.
async fn await_ending(
    mut subscriber: Subscriber,
    mut connection: Connection,
    tally: Rc<RefCell<Tally>>,
) -> Result<(u64, Connection)> {
    let (ending, mut text) = (Finder::new(ENDING), Vec::new());
    loop {
        ensure!(connection.read_body(&mut text).await?, "a stream closed without its ending");
        let ended = ending.find(&text).is_some();
        subscriber.consume(&mut text, &mut tally.borrow_mut());
        if ended {
            return Ok((now_us(), connection));
        }
    }
}
