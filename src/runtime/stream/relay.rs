//! Passes a mission's commits on to its subscribers on one thread, so that a commit costs one wake-up for each thread
//! and not one for each viewer.

use super::{
    feed::Feed,
    subscriber::{Deliver, Subscriber},
};
use actix::Addr;
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::{Rc, Weak},
    sync::Arc,
};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

/// How many subscribers write before the thread looks at its other sockets. A request that arrives during a round,
/// such as the next event or an abort, waits for these and not for every viewer.
const TURN: usize = 8;

thread_local! {
    /// By the address of the feed, which its subscribers keep alive.
    static RELAYS: RefCell<HashMap<*const Feed, Weak<Relay>>> = RefCell::default();
}

struct Relay {
    feed: Arc<Feed>,
    subscribers: Rc<RefCell<BTreeMap<u64, Addr<Subscriber>>>>,
    _stop: DropGuard,
}

/// A subscriber's place in the round. The relay stops with its last member.
pub struct Membership {
    relay: Rc<Relay>,
    place: u64,
}

pub fn join(feed: &Arc<Feed>, subscriber: Addr<Subscriber>) -> Membership {
    let relay = RELAYS.with_borrow_mut(|relays| {
        let known = relays.entry(Arc::as_ptr(feed)).or_default();
        let relay = known.upgrade().unwrap_or_else(|| Relay::start(feed));
        *known = Rc::downgrade(&relay);
        relay
    });
    let place = relay.subscribers.borrow().last_key_value().map_or(0, |(last, _)| last + 1);
    relay.subscribers.borrow_mut().insert(place, subscriber);
    Membership { relay, place }
}

impl Relay {
    fn start(feed: &Arc<Feed>) -> Rc<Self> {
        let (subscribers, stop) = (Rc::<RefCell<_>>::default(), CancellationToken::new());
        actix::spawn(stop.clone().run_until_cancelled_owned(go_round(feed.changes(), subscribers.clone())));
        Rc::new(Self { feed: feed.clone(), subscribers, _stop: stop.drop_guard() })
    }
}

/// Each subscriber takes all that is waiting when its turn comes, so the busier the mission, the larger the writes.
async fn go_round(mut changes: watch::Receiver<()>, subscribers: Rc<RefCell<BTreeMap<u64, Addr<Subscriber>>>>) {
    while changes.changed().await.is_ok() {
        let mut next = Some(0);
        while let Some(first) = next {
            next = {
                let subscribers = subscribers.borrow();
                let mut waiting = subscribers.range(first..);
                waiting.by_ref().take(TURN).for_each(|(_, subscriber)| subscriber.do_send(Deliver));
                waiting.next().map(|(place, _)| *place)
            };
            // This also bounds the mailboxes: they are emptied before the next round.
            tokio::task::yield_now().await;
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.relay.subscribers.borrow_mut().remove(&self.place);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // The map is gone already if the thread is ending.
        let _ = RELAYS.try_with(|relays| relays.borrow_mut().remove(&Arc::as_ptr(&self.feed)));
    }
}
