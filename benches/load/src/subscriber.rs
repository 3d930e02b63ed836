//! Subscribing: reads a stream and checks each stamp against what came before.

use crate::http::Connection;
use crate::publisher::Plan;
use crate::stamp::{Stamp, drain_stamps, now_us};
use hdrhistogram::Histogram;
use std::{cell::RefCell, rc::Rc};

/// What all subscribers together have seen.
pub struct Tally {
    pub delivered: u64,
    pub duplicated: u64,
    pub out_of_order: u64,
    /// Stamps of another channel, or with a number that this run never sends.
    pub foreign: u64,
    pub disconnected: u64,
    pub last_delivery_us: u64,
    pub latency_us: Histogram<u64>,
}

impl Tally {
    pub fn new() -> Self {
        let latency_us = Histogram::new_with_max(3_600_000_000, 3).expect("the bounds are valid");
        Self {
            delivered: 0,
            duplicated: 0,
            out_of_order: 0,
            foreign: 0,
            disconnected: 0,
            last_delivery_us: 0,
            latency_us,
        }
    }

    /// Whether exactly `expected` events arrived, each once and in order.
    pub fn is_exactly(&self, expected: u64) -> bool {
        self.delivered == expected && self.duplicated + self.out_of_order + self.foreign == 0
    }
}

pub struct Subscriber {
    channel: usize,
    batch: usize,
    seen: Vec<bool>,
    /// The highest sequence number so far from each publisher connection.
    highest: Vec<usize>,
}

impl Subscriber {
    pub fn new(channel: usize, plan: &Plan) -> Self {
        Self {
            channel,
            batch: plan.batch as usize,
            seen: vec![false; plan.events as usize],
            highest: vec![0; plan.publishers.into()],
        }
    }

    /// Reads until the stream ends. It never reconnects: what it then misses counts as lost.
    pub async fn listen(mut self, mut connection: Connection, tally: Rc<RefCell<Tally>>) {
        let mut text = Vec::new();
        while let Ok(true) = connection.read_body(&mut text).await {
            self.consume(&mut text, &mut tally.borrow_mut());
        }
        tally.borrow_mut().disconnected += 1;
    }

    /// Checks and removes the stamps in `text`, which has just arrived.
    pub fn consume(&mut self, text: &mut Vec<u8>, tally: &mut Tally) {
        let received_us = now_us();
        drain_stamps(text, |stamp| self.record(stamp, received_us, tally));
    }

    fn record(&mut self, stamp: Stamp, received_us: u64, tally: &mut Tally) {
        if stamp.channel != self.channel || stamp.sequence >= self.seen.len() {
            tally.foreign += 1;
        } else if std::mem::replace(&mut self.seen[stamp.sequence], true) {
            tally.duplicated += 1;
        } else {
            let lane = stamp.sequence / self.batch % self.highest.len();
            tally.out_of_order += u64::from(stamp.sequence < self.highest[lane]);
            self.highest[lane] = self.highest[lane].max(stamp.sequence);
            tally.delivered += 1;
            tally.last_delivery_us = received_us;
            tally.latency_us.saturating_record(received_us.saturating_sub(stamp.sent_us));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_duplicates_reordering_and_leaks_apart() {
        let mut subscriber = Subscriber { channel: 0, batch: 1, seen: vec![false; 4], highest: vec![0] };
        let mut tally = Tally::new();
        for (channel, sequence) in [(0, 0), (0, 2), (0, 1), (0, 2), (1, 3)] {
            subscriber.record(Stamp { channel, sequence, sent_us: 0 }, 1, &mut tally);
        }
        assert_eq!((tally.delivered, tally.out_of_order, tally.duplicated, tally.foreign), (3, 1, 1, 1));
        assert!(!tally.is_exactly(3));
    }

    #[test]
    fn batches_of_different_publishers_may_overtake_each_other() {
        let mut subscriber = Subscriber { channel: 0, batch: 2, seen: vec![false; 4], highest: vec![0; 2] };
        let mut tally = Tally::new();
        for sequence in [2, 3, 0, 1] {
            subscriber.record(Stamp { channel: 0, sequence, sent_us: 0 }, 1, &mut tally);
        }
        assert!(tally.is_exactly(4) && !tally.is_exactly(5));
    }
}
