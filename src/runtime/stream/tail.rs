//! The last batches of a log, as its actor handed them over.

use super::stalls::Stalls;
use crate::{
    event::{Batch, Batches},
    runtime::memory::Reservation,
};
use std::{collections::VecDeque, sync::Arc};

/// What a mission keeps for its viewers, beside its latest commit. A viewer further behind reads from the store.
pub const TAIL_BYTES: usize = 2 << 20;
/// About the most that a viewer is given at once.
pub const WRITE_BYTES: usize = 128 << 10;
/// What a batch takes beside its text.
const BATCH_BYTES: usize = 192;

/// Where a log stands.
#[derive(Clone, Copy, Default)]
pub struct End {
    pub last_seq: u64,
    /// Counts those published since the mission was loaded, and wraps around.
    pub commits: u32,
    pub finished: bool,
    /// The streams are to end where they are.
    pub closed: bool,
    /// The last event that has left memory.
    pub evicted: u64,
}

pub struct Tail {
    pub end: End,
    batches: VecDeque<Arc<Batch>>,
    memory: Reservation,
    /// The log's end when [`Self::age`] was last called.
    aged_at: u64,
    /// What the only viewer within its reach has read.
    pub read_through: u64,
    pub stalls: Stalls,
}

impl Tail {
    pub fn new(memory: Reservation) -> Self {
        let (end, batches, aged_at, read_through, stalls) = Default::default();
        Self { end, batches, memory, aged_at, read_through, stalls }
    }

    /// `batches` end at `last_seq`. They may be left out if nobody is watching.
    pub fn extend(&mut self, batches: &[Arc<Batch>], last_seq: u64, finished: bool) {
        let earlier_end = std::mem::replace(&mut self.end.last_seq, last_seq);
        self.end.commits = self.end.commits.wrapping_add(1);
        self.end.finished = finished;
        let bytes = self.memory.bytes() + batches.iter().map(|batch| cost(batch)).sum::<usize>();
        if (batches.is_empty() && last_seq != earlier_end) || !self.memory.try_resize(bytes) {
            return self.evict(|_, _| true);
        }
        self.batches.extend(batches.iter().cloned());
        let read = self.read_through;
        self.evict(|oldest, bytes| {
            oldest.last_seq() <= read || (bytes > TAIL_BYTES && oldest.last_seq() <= earlier_end)
        });
    }

    /// Evicts what was there at the previous call.
    pub fn age(&mut self) {
        let old = std::mem::replace(&mut self.aged_at, self.end.last_seq);
        self.evict(|oldest, _| oldest.last_seq() <= old);
        if self.batches.is_empty() {
            self.batches.shrink_to_fit();
        }
    }

    /// The batches from the one that holds `after + 1`, for one write. `None` unless that is in memory.
    pub fn batches_after(&self, after: u64) -> Option<Batches> {
        (self.end.evicted..self.end.last_seq).contains(&after).then(|| {
            // Most viewers want the last one, and a search would fetch each batch on its way from memory.
            let first = match self.batches.back() {
                Some(last) if last.first_seq() <= after + 1 => self.batches.len() - 1,
                _ => self.batches.partition_point(|batch| batch.last_seq() <= after),
            };
            for_one_write(self.batches.range(first..), |batch| batch.lines().len()).cloned().collect()
        })
    }

    fn evict(&mut self, expendable: impl Fn(&Batch, usize) -> bool) {
        let mut bytes = self.memory.bytes();
        while let Some(oldest) = self.batches.pop_front_if(|oldest| expendable(oldest, bytes)) {
            bytes -= cost(&oldest);
        }
        self.memory.shrink_to(bytes);
        self.end.evicted = self.batches.front().map_or(self.end.last_seq, |batch| batch.first_seq() - 1);
    }
}

fn cost(batch: &Batch) -> usize {
    batch.lines().len() + BATCH_BYTES
}

/// The first item, and those after it that fit in [`WRITE_BYTES`].
pub fn for_one_write<T: Copy>(items: impl Iterator<Item = T>, size: impl Fn(T) -> usize) -> impl Iterator<Item = T> {
    let mut bytes = 0;
    items.take_while(move |item| {
        let is_first = bytes == 0;
        bytes += size(*item);
        is_first || bytes <= WRITE_BYTES
    })
}
