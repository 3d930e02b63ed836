//! The last batches of a log, and their frames, which are encoded once for each dialect in use.

use crate::{
    dialect::{Cursor, Format, Frames, Projector},
    event::Batch,
};
use bytes::Bytes;
use std::{collections::VecDeque, sync::Arc};

/// What a mission keeps for its viewers, beside its latest commit. A viewer further behind reads from the store.
const TAIL_BYTES: usize = 2 << 20;
/// About the most that a viewer is given at once, and so the most that a stalled one pins in memory.
pub const WRITE_BYTES: usize = 128 << 10;

/// The frames of the events after `after`, up to `last_seq`.
#[derive(Clone)]
pub struct Chunk {
    pub after: u64,
    pub last_seq: u64,
    pub frames: Bytes,
    pub frame_count: u64,
}

/// A projector, and the last event that it has been shown.
pub struct Projection {
    pub projector: Box<dyn Projector>,
    pub last_seq: u64,
}

impl Projection {
    /// Projects the events of `batches` that are new to it, and keeps the frames that follow `seen`.
    pub fn advance(&mut self, batches: &[Arc<Batch>], seen: Cursor) -> Chunk {
        let after = self.last_seq;
        let mut frames = Frames::after(seen, batches.iter().map(|batch| batch.lines().len() * 9 / 8 + 32).sum());
        for record in batches.iter().flat_map(|batch| batch.records_after(after)) {
            self.projector.project(record, &mut frames);
            self.last_seq = record.seq;
        }
        let (frames, frame_count) = frames.finish();
        Chunk { after, last_seq: self.last_seq, frames, frame_count }
    }
}

/// The frames that all live viewers of one dialect share.
struct Lane {
    format: Format,
    projection: Projection,
    chunks: VecDeque<Chunk>,
    /// Viewers that are served one after another have mostly missed the same chunks.
    last_joined: Option<Chunk>,
}

impl Lane {
    /// Live viewers are near the end, so that is where the search begins.
    fn chunk_after(&self, seq: u64) -> Option<usize> {
        self.chunks.iter().rposition(|chunk| chunk.after <= seq).filter(|index| self.chunks[*index].after == seq)
    }
}

#[derive(Default)]
pub struct Tail {
    pub last_seq: u64,
    pub finished: bool,
    pub closed: bool,
    batches: VecDeque<Arc<Batch>>,
    /// The last event that has left memory.
    start: u64,
    bytes: usize,
    /// The log's end when [`Self::age`] was last called.
    aged_at: u64,
    lanes: Vec<Lane>,
}

impl Tail {
    /// `batches` end at `last_seq`. They may be left out if nobody is watching.
    pub fn extend(&mut self, batches: &[Arc<Batch>], last_seq: u64, finished: bool) {
        let earlier_end = std::mem::replace(&mut self.last_seq, last_seq);
        self.finished = finished;
        if batches.is_empty() && last_seq != earlier_end {
            return self.trim(|_, _| true);
        }
        self.bytes += batches.iter().map(|batch| batch.lines().len()).sum::<usize>();
        self.batches.extend(batches.iter().cloned());
        self.trim(|oldest, bytes| bytes > TAIL_BYTES && oldest.last_seq() <= earlier_end);
    }

    pub fn age(&mut self) {
        let old = std::mem::replace(&mut self.aged_at, self.last_seq);
        self.trim(|oldest, _| oldest.last_seq() <= old);
        if self.batches.is_empty() {
            self.batches.shrink_to_fit();
            self.lanes.iter_mut().for_each(|lane| (lane.chunks, lane.last_joined) = (VecDeque::new(), None));
        }
    }

    /// The batches from the one that holds `after + 1`, for one write. `None` if that has left memory.
    pub fn batches_after(&self, after: u64) -> Option<Vec<Arc<Batch>>> {
        if after < self.start {
            return None;
        }
        let first = self.batches.iter().rposition(|batch| batch.last_seq() <= after).map_or(0, |seen| seen + 1);
        let batches = for_one_write(self.batches.range(first..), |batch| batch.lines().len());
        Some(batches.cloned().collect())
    }

    /// Whether a viewer who has seen everything up to `seq` can read on in shared frames. If the dialect has none
    /// yet, the viewer's own projection becomes the shared one.
    pub fn share(&mut self, format: Format, seq: u64, own: &mut Option<Projection>) -> bool {
        if let Some(lane) = self.lanes.iter().find(|lane| lane.format == format) {
            return lane.projection.last_seq == seq || lane.chunk_after(seq).is_some();
        }
        let in_reach = (self.start..=self.last_seq).contains(&seq);
        let Some(projection) = own.take_if(|own| in_reach && own.last_seq == seq) else { return false };
        self.lanes.push(Lane { format, projection, chunks: VecDeque::new(), last_joined: None });
        true
    }

    /// The shared frames after `seq`, for one write. `None` if there are none yet.
    pub fn shared_after(&mut self, format: Format, seq: u64) -> Option<Chunk> {
        let index = self.lanes.iter().position(|lane| lane.format == format)?;
        let projected = self.lanes[index].projection.last_seq;
        let fresh = if projected < self.last_seq { self.batches_after(projected)? } else { Vec::new() };
        let lane = &mut self.lanes[index];
        // One chunk for each batch, since those are where viewers coming from the store can join.
        for batch in fresh.chunks(1) {
            lane.chunks.push_back(lane.projection.advance(batch, Cursor::default()));
        }
        if let Some(joined) = lane.last_joined.as_ref().filter(|joined| joined.after == seq && fresh.is_empty()) {
            return Some(joined.clone());
        }
        let first = lane.chunk_after(seq)?;
        lane.last_joined =
            join(&for_one_write(lane.chunks.range(first..), |chunk| chunk.frames.len()).collect::<Vec<_>>());
        lane.last_joined.clone()
    }

    fn trim(&mut self, expendable: impl Fn(&Batch, usize) -> bool) {
        while let Some(oldest) = self.batches.pop_front_if(|oldest| expendable(oldest, self.bytes)) {
            self.bytes -= oldest.lines().len();
        }
        let start = self.batches.front().map_or(self.last_seq, |batch| batch.first_seq() - 1);
        self.start = start;
        self.lanes.retain(|lane| lane.projection.last_seq >= start);
        for lane in &mut self.lanes {
            while lane.chunks.pop_front_if(|chunk| chunk.last_seq <= start).is_some() {}
        }
    }
}

fn for_one_write<T: Copy>(items: impl Iterator<Item = T>, size: impl Fn(T) -> usize) -> impl Iterator<Item = T> {
    let mut bytes = 0;
    items.take_while(move |item| {
        let is_first = bytes == 0;
        bytes += size(*item);
        is_first || bytes <= WRITE_BYTES
    })
}

fn join(chunks: &[&Chunk]) -> Option<Chunk> {
    let (first, last) = (chunks.first()?, chunks.last()?);
    let frames = match chunks {
        [only] => only.frames.clone(),
        _ => chunks.iter().map(|chunk| &chunk.frames[..]).collect::<Vec<_>>().concat().into(),
    };
    Some(Chunk {
        after: first.after,
        last_seq: last.last_seq,
        frames,
        frame_count: chunks.iter().map(|chunk| chunk.frame_count).sum(),
    })
}
