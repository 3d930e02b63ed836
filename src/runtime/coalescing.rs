//! Spares threads a wake-up for each token, as a network card spares a CPU an interrupt for each packet.

use crate::store::Pace;
use std::{
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};
use tokio::runtime::Builder;

/// While commits are kept apart, an event would wait for the next one anyway. So a thread that runs out of work
/// sleeps for a third of that time, and then takes all that has come at once. Otherwise it is woken as usual.
#[derive(Clone, Default)]
pub struct Coalescing(Arc<OnceLock<Pace>>);

impl Coalescing {
    pub fn apply_to_agents<'a>(&self, threads: &'a mut Builder) -> &'a mut Builder {
        self.apply_to(threads, |_, interval| thread::sleep(interval / 3))
    }

    /// The end of a commit wakes these, since its events are waiting to be shown.
    pub fn apply_to_actors<'a>(&self, threads: &'a mut Builder) -> &'a mut Builder {
        self.apply_to(threads, |pace, interval| pace.sleep_until_commit(interval / 3))
    }

    fn apply_to<'a>(&self, threads: &'a mut Builder, sleep: fn(&Pace, Duration)) -> &'a mut Builder {
        let pace = self.0.clone();
        threads.on_thread_park(move || {
            if let Some(pace) = pace.get()
                && let Some(interval) = pace.interval(Instant::now())
            {
                sleep(pace, interval);
            }
        })
    }

    /// The threads are there before the store is.
    pub fn follow(&self, pace: Pace) {
        self.0.get_or_init(|| pace);
    }
}
