//! Publishing: one request in flight per connection, flat out or on a fixed schedule.

use crate::http::{Endpoint, Refusal};
use crate::stamp::now_us;
use crate::template::{EVENT_BYTES, TASK_PROGRESS, Template};
use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

pub const MAX_EVENTS: i64 = 10_000_000;

/// How late tokio's millisecond timer may wake us. The server is not charged for that.
const TIMER_SLACK_US: u64 = 2_000;
const MISSION_FINISHED: Refusal = Refusal(409);

/// What to publish to each channel.
#[derive(Args, Clone)]
pub struct Plan {
    /// The event's JSON; `{stamp}` stands for its channel, number and send time
    #[arg(long, default_value = TASK_PROGRESS)]
    pub event: String,
    /// Pad the stamp until the event is this long
    #[arg(long, default_value_t = EVENT_BYTES, value_parser = value_parser!(u32).range(..=1 << 16))]
    pub event_bytes: u32,
    /// Events per channel, at most
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(..=MAX_EVENTS))]
    pub events: u32,
    /// Events per request
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub batch: u32,
    /// Publisher connections per channel; order is checked per connection
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    pub publishers: u16,
    /// Events per second per channel on a fixed schedule; without it, flat out
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub rate: Option<u32>,
    /// Send an `Idempotency-Key` of this kind with each request
    #[arg(long)]
    pub keys: Option<Keys>,
    /// Time limit for each phase, such as connecting, publishing or waiting for deliveries
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..=600))]
    pub seconds: u64,
}

impl Plan {
    pub fn limit(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }
}

#[derive(Default)]
pub struct Published {
    pub acknowledged: u64,
    /// Whether the mission ended before the plan did.
    pub cut_short: bool,
}

/// Starts publishing to every channel, on a thread of its own so that busy subscribers cannot hold it back.
pub fn start(plan: Plan, endpoints: Vec<Endpoint>) -> JoinHandle<Result<Published>> {
    spawn_blocking(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(publish_all(plan, endpoints))
    })
}

async fn publish_all(plan: Plan, endpoints: Vec<Endpoint>) -> Result<Published> {
    let start_us = now_us();
    let mut lanes = JoinSet::new();
    for (channel, endpoint) in endpoints.iter().enumerate() {
        for lane in 0..plan.publishers.into() {
            lanes.spawn(publish(plan.clone(), endpoint.clone(), channel, lane, start_us));
        }
    }
    let mut total = Published::default();
    for lane in timeout(plan.limit() * 2, lanes.join_all()).await.context("a publish was never answered")? {
        let lane = lane.context("publishing")?;
        total.acknowledged += lane.acknowledged;
        total.cut_short |= lane.cut_short;
    }
    Ok(total)
}

/// Sends the batches of one lane: those whose number is `lane` modulo the publishers.
async fn publish(plan: Plan, endpoint: Endpoint, channel: usize, lane: usize, start_us: u64) -> Result<Published> {
    let template = Template::new(&plan.event, plan.event_bytes)?;
    let (events, batch) = (plan.events as usize, plan.batch as usize);
    let mut connection = endpoint.connect().await?;
    let mut acknowledged = 0;
    for first in (lane * batch..events).step_by(batch * usize::from(plan.publishers)) {
        if now_us() - start_us > plan.seconds * 1_000_000 {
            break;
        }
        let sent_us = match plan.rate {
            Some(rate) => wait_until(start_us + first as u64 * 1_000_000 / u64::from(rate)).await,
            None => now_us(),
        };
        if !connection.reusable {
            connection = endpoint.connect().await?;
        }
        let end = events.min(first + batch);
        let body = template.render(channel, first..end, sent_us);
        let request = match plan.keys {
            Some(keys) => endpoint.clone().with_header("Idempotency-Key", &keys.next()).json_request(&body),
            None => endpoint.json_request(&body),
        };
        match connection.call(&request).await {
            Ok(_) => acknowledged += (end - first) as u64,
            Err(error) if error.downcast_ref() == Some(&MISSION_FINISHED) => {
                return Ok(Published { acknowledged, cut_short: true });
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Published { acknowledged, cut_short: false })
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Keys {
    /// Beginning with the time, as those of the Python package and the command line do
    Rising,
    /// Scattered, like a version 4 UUID
    Random,
}

impl Keys {
    /// As long as a UUID.
    fn next(self) -> String {
        let random = RandomState::new();
        let start = match self {
            Self::Rising => now_us(),
            Self::Random => random.hash_one(0),
        };
        format!("{start:016x}{:020x}", random.hash_one(1))
    }
}

/// Returns the time that latency counts from. An event that is overdue because the server was
/// slow counts from when it was due, which avoids coordinated omission.
async fn wait_until(due_us: u64) -> u64 {
    let Some(early_us) = due_us.checked_sub(now_us()) else { return due_us };
    sleep(Duration::from_micros(early_us)).await;
    now_us().min(due_us + TIMER_SLACK_US)
}
