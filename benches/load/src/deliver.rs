//! Publishes by POST, subscribes by Server-Sent Events, and measures what arrives.

use crate::http::{Connection, Endpoint};
use crate::publisher::{self, Plan};
use crate::stamp::now_us;
use crate::subscriber::{Subscriber, Tally};
use crate::usage::Usage;
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use std::{cell::RefCell, rc::Rc, time::Duration};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 19_000;
const MAX_DELIVERIES: usize = 1_000_000_000;

/// A pause for the server to register its subscribers, and later for stray duplicates to arrive.
const SETTLE: Duration = Duration::from_millis(300);

#[derive(Args)]
pub struct Options {
    /// URL to GET the event stream from; `{channel}` stands for a channel id
    #[arg(long)]
    subscribe: String,
    /// URL to POST events to, likewise. Without it, each channel must hold its `--events` already
    #[arg(long, required_unless_present = "late_join")]
    publish: Option<String>,
    /// Comma-separated ids of channels that exist
    #[arg(long, required = true, value_delimiter = ',')]
    channels: Vec<String>,
    /// Subscribers per channel
    #[arg(long, default_value_t = 1)]
    subscribers: u16,
    /// Extra subscribers per channel that connect and never read
    #[arg(long, default_value_t = 0)]
    stalled: u16,
    /// Publish everything first, then subscribe and time the replay
    #[arg(long)]
    late_join: bool,
    /// Comma-separated ids of the server's processes, for CPU time and memory
    #[arg(long, required = true, value_delimiter = ',')]
    pids: Vec<u32>,
    #[command(flatten)]
    plan: Plan,
}

impl Options {
    fn check_bounds(&self) -> Result<()> {
        let per_channel: usize = [self.subscribers, self.stalled, self.plan.publishers].map(usize::from).iter().sum();
        let deliveries = self.channels.len() * usize::from(self.subscribers) * self.plan.events as usize;
        ensure!(self.channels.len() * per_channel <= MAX_CONNECTIONS, "more than {MAX_CONNECTIONS} connections");
        ensure!(deliveries <= MAX_DELIVERIES, "more than {MAX_DELIVERIES} deliveries");
        Ok(())
    }

    fn endpoints(&self, method: &str, url: &str) -> Result<Vec<Endpoint>> {
        self.channels.iter().map(|id| Endpoint::new(method, &url.replace("{channel}", id))).collect()
    }
}

/// Returns how many events the channels now hold.
async fn publish(options: &Options) -> Result<u64> {
    let Some(url) = &options.publish else { return Ok(options.channels.len() as u64 * u64::from(options.plan.events)) };
    let published = publisher::start(options.plan.clone(), options.endpoints("POST", url)?).await??;
    ensure!(!published.cut_short, "the server refused events with 409");
    Ok(published.acknowledged)
}

/// The clock and both sides' resource use at one moment.
struct Snapshot {
    at_us: u64,
    server: Usage,
    client: Usage,
}

impl Snapshot {
    fn take(options: &Options) -> Result<Self> {
        Ok(Self { server: Usage::of(&options.pids)?, client: Usage::of(&[std::process::id()])?, at_us: now_us() })
    }
}

pub async fn run(options: Options) -> Result<Value> {
    options.check_bounds()?;
    let streams = options.endpoints("GET", &options.subscribe)?;
    let limit = options.plan.limit();
    let tally = Rc::new(RefCell::new(Tally::new()));
    let subscribe = async || timeout(limit, subscribe_all(&options, &streams, &tally)).await.context("subscribing")?;

    let empty = Snapshot::take(&options)?;
    let (start, published, _stalled);
    if options.late_join {
        published = publish(&options).await?;
        start = Snapshot::take(&options)?;
        _stalled = subscribe().await?;
    } else {
        _stalled = subscribe().await?;
        sleep(SETTLE).await;
        start = Snapshot::take(&options)?;
        published = publish(&options).await?;
    }
    let publish_us = if options.late_join { start.at_us - empty.at_us } else { now_us() - start.at_us };

    let subscribers = options.channels.len() as u64 * u64::from(options.subscribers);
    let expected = published * u64::from(options.subscribers);
    let deadline_us = now_us() + limit.as_micros() as u64;
    while tally.borrow().delivered < expected && tally.borrow().disconnected < subscribers && now_us() < deadline_us {
        sleep(Duration::from_millis(2)).await;
    }
    let end = Snapshot::take(&options)?;
    sleep(SETTLE).await;

    let tally = tally.borrow();
    let (delivered, lost) = (tally.delivered as f64, expected.saturating_sub(tally.delivered));
    let seconds = tally.last_delivery_us.saturating_sub(start.at_us) as f64 / 1e6;
    let live = !options.late_join;
    let latency_ms =
        |quantile| (live && delivered > 0.0).then(|| tally.latency_us.value_at_quantile(quantile) as f64 / 1e3);
    let idle_kib = (start.server.rss_kib - empty.server.rss_kib) / subscribers as f64;
    // A channel that was filled beforehand may be finished, and then its stream rightly closes.
    let dropped = options.publish.is_some() && tally.disconnected > 0;
    // A ratio with nothing to divide by is not finite, and prints as null.
    Ok(json!({
        "ok": tally.is_exactly(expected) && !dropped,
        "channels": options.channels.len(),
        "subscribers": subscribers,
        "published": published,
        "delivered": tally.delivered,
        "lost": lost,
        "duplicated": tally.duplicated,
        "out_of_order": tally.out_of_order,
        "foreign": tally.foreign,
        "disconnected": tally.disconnected,
        "seconds": rounded(seconds),
        "published_per_s": options.publish.is_some().then(|| (published as f64 * 1e6 / publish_us as f64).round()),
        "delivered_per_s": (delivered / seconds).round(),
        "p50_ms": latency_ms(0.5),
        "p99_ms": latency_ms(0.99),
        "max_ms": latency_ms(1.0),
        "server_cpu_us_per_delivery": rounded((end.server.cpu_us - start.server.cpu_us) / delivered),
        "client_cpu_us_per_delivery": rounded((end.client.cpu_us - start.client.cpu_us) / delivered),
        "rss_kib_per_idle_subscriber": live.then(|| rounded(idle_kib)),
        "rss_mib_start": rounded(start.server.rss_kib / 1024.0),
        "rss_mib_end": rounded(end.server.rss_kib / 1024.0),
    }))
}

/// Connects every subscriber, and returns the stalled ones for the caller to hold open.
async fn subscribe_all(options: &Options, streams: &[Endpoint], tally: &Rc<RefCell<Tally>>) -> Result<Vec<Connection>> {
    let mut stalled = Vec::new();
    for (channel, stream) in streams.iter().enumerate() {
        for index in 0..options.stalled + options.subscribers {
            let connection = stream.subscribe().await?;
            if index < options.stalled {
                stalled.push(connection);
            } else {
                spawn_local(Subscriber::new(channel, &options.plan).listen(connection, tally.clone()));
            }
        }
    }
    Ok(stalled)
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
