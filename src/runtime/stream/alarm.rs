//! Tells subscribers when to look at their viewers. Those of one thread share a clock, since a task and a timer for
//! each would be a good part of what an idle viewer costs.

use super::{
    doorbell::{Doorbell, Ring},
    per_thread::{PerThread, Registry},
    workers::Workers,
};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// An alarm may be this late. The shortest limit that one keeps is a second.
const TICK: Duration = Duration::from_millis(250);

/// A serial number tells apart two that are due at once, as an alarm and its successor may be.
type Key = (Instant, u64);
type Pending = Rc<RefCell<BTreeMap<Key, Arc<Doorbell>>>>;

thread_local! {
    static CLOCKS: Registry<Workers, Clock> = Registry::default();
}

/// It stops with its last alarm.
struct Clock {
    pending: Pending,
    alarms_set: Cell<u64>,
    _ticks: AbortOnDropHandle<()>,
}

/// Rings once: when it is due, or before that if others are waiting for memory. Dropping it calls that off.
pub struct Alarm {
    clock: Rc<PerThread<Workers, Clock>>,
    key: Key,
}

impl Alarm {
    pub fn set(due: Instant, subscriber: Arc<Doorbell>, workers: &Arc<Workers>) -> Self {
        let clock = PerThread::get_or_make(&CLOCKS, workers, Clock::start);
        let key = (due, clock.alarms_set.replace(clock.alarms_set.get() + 1));
        clock.pending.borrow_mut().insert(key, subscriber);
        Self { clock, key }
    }
}

impl Clock {
    fn start(workers: &Arc<Workers>) -> Self {
        let pending = Pending::default();
        let ticks = tokio::task::spawn_local(ring_when_due(pending.clone(), workers.clone()));
        Self { pending, alarms_set: Cell::new(0), _ticks: AbortOnDropHandle::new(ticks) }
    }
}

async fn ring_when_due(pending: Pending, workers: Arc<Workers>) {
    loop {
        let is_memory_short = timeout(TICK, workers.memory().reclaim_requested()).await.is_ok();
        let (mut pending, now) = (pending.borrow_mut(), Instant::now());
        while let Some(due) = pending.first_entry().filter(|first| is_memory_short || first.key().0 <= now) {
            due.remove().ring_for(Ring::Check);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.clock.pending.borrow_mut().remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{runtime::memory::Memory, store::sqlite};
    use futures::{FutureExt, StreamExt};
    use tokio::runtime::Handle;

    #[actix::test]
    async fn calling_an_alarm_off_silences_it_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let store = sqlite::open(&folder.path().join("missions.db")).unwrap();
        let workers = Arc::new(Workers::new(store.reader, Memory::new(1 << 30), Handle::current()));
        let (gone, staying): (Arc<Doorbell>, Arc<Doorbell>) = Default::default();
        let due = Instant::now();

        let called_off = [&gone, &staying].map(|subscriber| Alarm::set(due, subscriber.clone(), &workers));
        let _successor = Alarm::set(due, staying.clone(), &workers);
        drop(called_off);

        assert_eq!(timeout(Duration::from_secs(60), staying.messages().next()).await, Ok(Some(Ring::Check)));
        assert_eq!(gone.messages().next().now_or_never(), None);
    }
}
