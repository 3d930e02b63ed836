//! A projector on its way through a log, with its memory counted.

use crate::{
    dialect::{Cursor, Format, Frames, Projector, TypeFilter},
    event::Batch,
    runtime::{
        log::bytes_of,
        memory::{Pool, Reservation},
    },
};
use bytes::Bytes;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// A projector this small is part of what every viewer costs, and so never waits for memory.
const UNCOUNTED_BYTES: usize = 4 << 10;
/// The most that is done on a thread that serves requests: framing this much text,
const LIGHT_COPY_BYTES: usize = 256 << 10;
/// or translating this much, with a projector that holds no more than that.
const LIGHT_INPUT_BYTES: usize = 16 << 10;
const LIGHT_STATE_BYTES: usize = 64 << 10;

/// What a viewer wants to see.
#[derive(Clone, Debug)]
pub enum Selection {
    All(Format),
    Types(TypeFilter),
}

/// The frames of the events after `after`, up to `last_seq`. They may be empty: not every event has frames.
#[derive(Clone)]
pub struct Chunk {
    pub after: u64,
    pub last_seq: u64,
    pub frames: Bytes,
    pub frame_count: u64,
}

/// How projected frames are cut into chunks.
#[derive(Clone, Copy)]
pub enum Cut {
    /// One chunk, of the frames that follow this cursor.
    After(Cursor),
    /// One for each batch, since those are where viewers coming from the store can join.
    PerBatch,
}

pub struct Projection {
    projector: Box<dyn Projector>,
    is_stateless: bool,
    /// The last event that it has been shown.
    last_seq: u64,
    memory: Reservation,
}

pub struct Projected {
    pub chunks: SmallVec<[Chunk; 1]>,
    pub projection: Result<Projection, Outgrown>,
}

/// The projection was dropped, since the budget had no room for the size that it had reached.
pub struct Outgrown {
    pub bytes: usize,
}

impl Projection {
    /// For a viewer who has seen the events up to `seen`. A dialect with state starts from the first all the same.
    pub fn new(selection: &Selection, seen: u64, memory: Reservation) -> Self {
        let (projector, is_stateless) = match selection {
            Selection::All(format) => (format.projector(), format.is_stateless()),
            Selection::Types(types) => (Box::new(types.clone()) as _, true),
        };
        Self { projector, is_stateless, last_seq: if is_stateless { seen } else { 0 }, memory }
    }

    pub fn last_seq(&self) -> u64 {
        self.last_seq
    }

    pub fn holds_memory(&self) -> bool {
        self.memory.bytes() > 0
    }

    /// Gives back what was reserved for growth.
    pub fn shrink_to_fit(&mut self) {
        self.memory.shrink_to(self.counted_bytes());
    }

    /// Whether projecting these batches is sure to be quick.
    pub fn is_light(&self, batches: &[Arc<Batch>]) -> bool {
        match self.is_stateless {
            true => bytes_of(batches) <= LIGHT_COPY_BYTES,
            false => bytes_of(batches) <= LIGHT_INPUT_BYTES && self.projector.memory_bytes() <= LIGHT_STATE_BYTES,
        }
    }

    /// Projects the events of `batches` that are new to it. The caller has made room in `frames` for their size.
    pub fn advance(mut self, batches: &[Arc<Batch>], cut: Cut, frames: &Pool) -> Projected {
        let chunks = match cut {
            Cut::After(seen) => smallvec![self.project(batches, seen, frames)],
            Cut::PerBatch => batches.chunks(1).map(|batch| self.project(batch, Cursor::default(), frames)).collect(),
        };
        let bytes = self.counted_bytes();
        let fits = self.memory.try_resize(bytes.max(self.memory.bytes()));
        Projected { chunks, projection: if fits { Ok(self) } else { Err(Outgrown { bytes }) } }
    }

    fn project(&mut self, batches: &[Arc<Batch>], seen: Cursor, pool: &Pool) -> Chunk {
        let after = self.last_seq;
        let mut frames = Frames::after(seen, bytes_of(batches) * 9 / 8 + 32 * batches.len());
        for record in batches.iter().flat_map(|batch| batch.records_after(after)) {
            self.projector.project(record, &mut frames);
            self.last_seq = record.seq;
        }
        let (frames, frame_count) = frames.finish();
        Chunk { after, last_seq: self.last_seq, frames: pool.track(frames), frame_count }
    }

    fn counted_bytes(&self) -> usize {
        Some(self.projector.memory_bytes()).filter(|bytes| *bytes > UNCOUNTED_BYTES).unwrap_or(0)
    }
}
