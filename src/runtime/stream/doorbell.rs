//! How a subscriber is told to look: from any thread, without allocating, and once however often it is told meanwhile.

use futures::{Stream, task::AtomicWaker};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::AcqRel},
    },
    task::Poll,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    /// There may be something to write: the mission has committed, or the response has room again or is gone.
    Deliver = 1,
    /// It is time to look at the viewer, or others are waiting for memory.
    Check = 2,
}

#[derive(Default)]
pub struct Doorbell {
    /// A bit for each kind that has not been answered.
    rings: AtomicU8,
    subscriber: AtomicWaker,
}

impl Doorbell {
    pub fn ring(&self) {
        self.ring_for(Ring::Deliver);
    }

    pub fn ring_for(&self, ring: Ring) {
        if self.rings.fetch_or(ring as u8, AcqRel) == 0 {
            self.subscriber.wake();
        }
    }

    /// For its one subscriber. The stream has no end.
    pub fn messages(self: Arc<Self>) -> impl Stream<Item = Ring> {
        let mut taken = 0;
        futures::stream::poll_fn(move |cx| {
            self.subscriber.register(cx.waker());
            if taken == 0 {
                taken = self.rings.swap(0, AcqRel);
            }
            let ring = [Ring::Deliver, Ring::Check].into_iter().find(|ring| taken & *ring as u8 != 0);
            ring.inspect(|ring| taken ^= *ring as u8).map_or(Poll::Pending, |ring| Poll::Ready(Some(ring)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::{FutureExt, StreamExt};

    #[test]
    fn rings_that_pile_up_are_one_message_and_a_later_ring_is_another() {
        let doorbell = Arc::<Doorbell>::default();
        let mut messages = doorbell.clone().messages();
        let mut take = || std::iter::from_fn(|| messages.next().now_or_never().flatten()).count();
        let counts = [0, 3, 0, 1].map(|rings| {
            (0..rings).for_each(|_| doorbell.ring());
            take()
        });
        assert_eq!(counts, [0, 1, 0, 1]);
    }

    #[test]
    fn a_check_and_a_delivery_do_not_stand_for_each_other() {
        let doorbell = Arc::<Doorbell>::default();
        let mut messages = doorbell.clone().messages();
        for rings in [vec![Ring::Check], vec![Ring::Deliver, Ring::Check], vec![Ring::Deliver]] {
            rings.iter().for_each(|ring| doorbell.ring_for(*ring));
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| messages.next().now_or_never().flatten())), rings);
        }
    }
}
