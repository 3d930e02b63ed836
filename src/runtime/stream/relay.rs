//! Passes a mission's commits on to its subscribers on one thread, so that a commit costs one wake-up for each thread
//! and not one for each viewer.

use super::{
    doorbell::Doorbell,
    feed::Feed,
    per_thread::{PerThread, Registry},
    pressure::{Mark, Pressure},
};
use std::{
    cell::RefCell,
    collections::BTreeMap,
    rc::Rc,
    sync::{Arc, LazyLock},
    thread,
    time::{Duration, Instant},
};
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

/// This many subscribers on one thread are told at once.
const FEW_SUBSCRIBERS: usize = 8;
/// How long one round may leave its core to other threads, so that a machine full of other work cannot drag it out.
const MAX_YIELDED: Duration = Duration::from_millis(10);

/// Rounds that follow each other without a pause would take every core, and starve the commits that feed them.
/// Held to half the cores, they deliver the same events in fewer and larger writes.
static FAN_OUT_CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2))));

type Subscribers = Rc<RefCell<BTreeMap<u64, Arc<Doorbell>>>>;

thread_local! {
    static RELAYS: Registry<Feed, Relay> = Registry::default();
}

struct Relay {
    feed: Arc<Feed>,
    subscribers: Subscribers,
    _rounds: AbortOnDropHandle<()>,
}

/// A subscriber is told of its mission's changes for as long as it holds this.
pub struct Membership(Place);

enum Place {
    Direct(Arc<Feed>, usize),
    /// The relay stops with its last member.
    InRound(Rc<PerThread<Feed, Relay>>, u64),
}

pub fn join(feed: &Arc<Feed>, subscriber: Arc<Doorbell>) -> Membership {
    if let Some(place) = feed.wake_directly(&subscriber) {
        return Membership(Place::Direct(feed.clone(), place));
    }
    let relay = PerThread::get_or_make(&RELAYS, feed, Relay::start);
    let place = relay.subscribers.borrow().last_key_value().map_or(0, |(last, _)| last + 1);
    relay.subscribers.borrow_mut().insert(place, subscriber);
    Membership(Place::InRound(relay, place))
}

impl Relay {
    fn start(feed: &Arc<Feed>) -> Self {
        let subscribers = Subscribers::default();
        let rounds = tokio::task::spawn_local(run_rounds(feed.clone(), feed.add_relay(), subscribers.clone()));
        Self { feed: feed.clone(), subscribers, _rounds: AbortOnDropHandle::new(rounds) }
    }
}

/// Each subscriber takes all that is waiting when its turn comes, so the busier the mission, the larger the writes.
async fn run_rounds(feed: Arc<Feed>, mut changes: watch::Receiver<()>, subscribers: Subscribers) {
    let mark = || Mark { end: feed.end(), at: Instant::now() };
    let (mut is_behind, mut began) = (false, mark());
    while changes.changed().await.is_ok() {
        if subscribers.borrow().len() <= FEW_SUBSCRIBERS {
            feed.wake_direct_subscribers();
            wake_slice(&subscribers, 0, FEW_SUBSCRIBERS);
            continue;
        }
        let queues = is_behind && !Pressure::of_round(began, mark(), is_behind).is_urgent();
        let mut core = if queues { feed.unless_finished(FAN_OUT_CORES.acquire()).await } else { None };
        changes.mark_unchanged();
        feed.wake_direct_subscribers();
        let last = std::mem::replace(&mut began, mark());
        let mut pressure = Pressure::of_round(last, began, is_behind);
        let (mut next, mut yielded) = (Some(0), Duration::ZERO);
        while let Some(first) = next {
            next = wake_slice(&subscribers, first, pressure.slice());
            // The subscribers write now.
            tokio::task::yield_now().await;
            // A commit that is ready to run would otherwise wait for this thread's time slice to end.
            if yielded < MAX_YIELDED && pressure != Pressure::Ending {
                let yielding = Instant::now();
                thread::yield_now();
                yielded += yielding.elapsed();
            }
            is_behind = changes.has_changed().unwrap_or(false);
            if is_behind {
                pressure = pressure.after_commit(last, feed.end());
            }
            if pressure.is_urgent() {
                drop(core.take());
            }
        }
        if let Some(rest) = pressure.rest(began.at.elapsed()).filter(|_| is_behind) {
            feed.unless_finished(tokio::time::sleep(rest)).await;
        }
    }
}

/// Tells the subscribers from one place on, and returns the place of the next slice.
fn wake_slice(subscribers: &Subscribers, first: u64, count: usize) -> Option<u64> {
    let subscribers = subscribers.borrow();
    let mut waiting = subscribers.range(first..);
    waiting.by_ref().take(count).for_each(|(_, subscriber)| subscriber.ring());
    waiting.next().map(|(place, _)| *place)
}

impl Drop for Membership {
    fn drop(&mut self) {
        match &self.0 {
            Place::Direct(feed, place) => feed.stop_waking(*place),
            Place::InRound(relay, place) => drop(relay.subscribers.borrow_mut().remove(place)),
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.feed.remove_relay();
    }
}
