//! One viewer's way through a log: its own projection while it is behind, and a shared lane once it has caught up.

use super::{
    feed::{Feed, Stall},
    lane::{Lane, Next},
    projection::{Chunk, Cut, Outgrown, Projected, Projection, Selection},
    tail::End,
    viewer::Viewer,
    workers::Workers,
};
use crate::{dialect::Cursor, runtime::RuntimeError};
use bytes::{Buf, Bytes};
use futures::{FutureExt, future::LocalBoxFuture};
use smallvec::SmallVec;
use std::sync::Arc;

pub enum Step {
    /// These may be empty: not every event has frames for every viewer.
    Frames { bytes: Bytes, count: u64 },
    /// Its result goes to [`Reader::resume`].
    Work(LocalBoxFuture<'static, Result<Projected, RuntimeError>>),
    /// Nothing until the feed changes.
    Wait,
    /// The ending of the mission has been sent.
    End,
    /// The feed has closed before that.
    Closed,
}

/// A stream is the same bytes whenever it is made, so a place in it is a cursor and a number of bytes after that.
#[derive(Clone, Copy, Default)]
struct Position {
    cursor: Cursor,
    bytes: usize,
}

pub struct Reader {
    viewer: Viewer,
    workers: Arc<Workers>,
    selection: Selection,
    sent: Position,
    /// Where the last frames ended, counted from the cursor before them.
    last_write: Position,
    lane: Option<Arc<Lane>>,
    own: Option<Projection>,
    /// What the next projection of its own has to reserve before it begins.
    needed_bytes: usize,
    caught_up: bool,
}

impl Reader {
    pub fn new(viewer: Viewer, workers: Arc<Workers>, selection: Selection, seen: Cursor) -> Self {
        let sent = Position { cursor: seen, bytes: 0 };
        Self {
            viewer,
            workers,
            selection,
            sent,
            last_write: sent,
            lane: None,
            own: None,
            needed_bytes: 0,
            caught_up: false,
        }
    }

    pub fn feed(&self) -> &Arc<Feed> {
        self.viewer.feed()
    }

    pub fn workers(&self) -> &Arc<Workers> {
        &self.workers
    }

    /// Whether the last step reached the end of an unfinished log, so that the next commit is the next thing to do.
    pub fn has_caught_up(&self) -> bool {
        self.caught_up
    }

    pub fn is_between_frames(&self) -> bool {
        self.sent.bytes == 0
    }

    /// For a viewer that takes no frames. It must be dropped before the next step.
    pub fn stall(&self) -> Stall {
        self.feed().note_stall(self.sent.cursor.seq)
    }

    pub fn next(&mut self) -> Step {
        let end = self.viewer.end();
        self.caught_up = false;
        // A page from the store may be ahead of what the mission has published.
        if end.finished && self.sent.cursor.seq >= end.last_seq {
            return Step::End;
        }
        if end.closed {
            return Step::Closed;
        }
        self.next_shared(end).unwrap_or_else(|| self.next_own(end))
    }

    /// Takes the result of a [`Step::Work`].
    pub fn resume(&mut self, Projected { mut chunks, projection }: Projected) -> Step {
        match projection {
            Ok(projection) => self.own = Some(projection),
            // With room to grow, it is not dropped again at once.
            Err(Outgrown { bytes }) => self.needed_bytes = bytes * 2,
        }
        chunks.pop().map_or(Step::Frames { bytes: Bytes::new(), count: 0 }, |chunk| self.write(chunk))
    }

    /// Takes back the end of the last frames. They are made again when the viewer reads on.
    pub fn unsend(&mut self, bytes: usize) {
        self.last_write.bytes -= bytes;
        (self.sent, self.own, self.lane) = (self.last_write, None, None);
    }

    /// Frees the shared frames that have left the mission's tail.
    pub fn trim(&self) {
        self.lane.as_ref().inspect(|lane| lane.evict_through(self.viewer.end().evicted));
    }

    /// Frees what others are waiting for, of what can be made again.
    pub fn release_memory(&mut self, is_stalled: bool) {
        let memory = self.workers.memory();
        if memory.frames.has_waiters() {
            self.lane.take_if(|_| is_stalled);
            self.lane.as_ref().inspect(|lane| lane.evict_through(self.sent.cursor.seq));
        }
        if memory.projections.has_waiters() {
            self.own.take_if(|own| own.holds_memory());
            self.lane.as_ref().inspect(|lane| lane.drop_projector());
        }
    }

    fn next_shared(&mut self, end: End) -> Option<Step> {
        let (&Selection::All(format), Cursor { seq, frames_into_next: 0 }) = (&self.selection, self.sent.cursor) else {
            return None;
        };
        // An only viewer has nobody to keep frames for. One that has reserved room to grow gives that back in a lane.
        if self.lane.is_none() && self.needed_bytes == 0 && self.feed().viewers() == 1 {
            return None;
        }
        if self.lane.as_ref().is_none_or(|lane| lane.is_replaced())
            && let Some(lane) = self.viewer.feed().lanes.join(format, seq, &mut self.own, end)
        {
            (self.lane, self.own, self.needed_bytes) = (Some(lane), None, 0);
        }
        let lane = self.lane.as_ref()?;
        if let Some(projection) = lane.begin_advance(seq, end.last_seq) {
            self.advance_lane(lane, projection, end);
        }
        match lane.frames_after(seq, &self.workers.memory().frames) {
            Next::Frames(chunk) => {
                self.caught_up = chunk.last_seq >= end.last_seq && !end.finished;
                Some(self.write(chunk))
            }
            // Another thread has put the projection back since this one looked.
            Next::UpToDate if seq < end.last_seq => self.next_shared(end),
            Next::UpToDate | Next::Wait => Some(Step::Wait),
            Next::Leave => {
                self.lane = None;
                None
            }
        }
    }

    fn advance_lane(&self, lane: &Arc<Lane>, projection: Projection, end: End) {
        let mut advance = LaneAdvance { lane: lane.clone(), feed: self.feed().clone(), end, projected: None };
        match self.workers.try_advance(self.feed(), projection, Cut::PerBatch) {
            Ok(projected) => advance.projected = Some(projected),
            Err(projection) => {
                let workers = self.workers.clone();
                // A task of its own, since the other viewers need the result even if this one leaves.
                tokio::task::spawn_local(async move {
                    let mut advance = advance;
                    advance.projected = workers.advance(&advance.feed, projection, Cut::PerBatch).await.ok();
                });
            }
        }
    }

    fn next_own(&mut self, end: End) -> Step {
        let seen = self.sent.cursor;
        let Some(projection) = self.own.take() else {
            return if seen.seq >= end.last_seq && self.needed_bytes > 0 { Step::Wait } else { self.begin_own() };
        };
        if projection.last_seq() >= end.last_seq {
            self.own = Some(projection);
            return Step::Wait;
        }
        match self.workers.try_advance(self.feed(), projection, Cut::After(seen)) {
            Ok(projected) => self.resume(projected),
            Err(projection) => {
                let (feed, workers) = (self.feed().clone(), self.workers.clone());
                Step::Work(async move { workers.advance(&feed, projection, Cut::After(seen)).await }.boxed_local())
            }
        }
    }

    fn begin_own(&mut self) -> Step {
        let (selection, seen) = (self.selection.clone(), self.sent.cursor.seq);
        let begin = move |memory| Projected {
            chunks: SmallVec::new(),
            projection: Ok(Projection::new(&selection, seen, memory)),
        };
        let pool = self.workers.memory().projections.clone();
        match self.needed_bytes {
            0 => self.resume(begin(pool.empty())),
            bytes => Step::Work(async move { Ok(begin(pool.reserve(bytes).await)) }.boxed_local()),
        }
    }

    fn write(&mut self, Chunk { last_seq, mut frames, frame_count, .. }: Chunk) -> Step {
        if last_seq <= self.sent.cursor.seq {
            return Step::Frames { bytes: Bytes::new(), count: 0 };
        }
        let repeated = self.sent.bytes.min(frames.len());
        self.last_write = Position { cursor: self.sent.cursor, bytes: frames.len() };
        self.sent = Position { cursor: Cursor::after(last_seq), bytes: self.sent.bytes - repeated };
        frames.advance(repeated);
        Step::Frames { bytes: frames, count: if repeated == 0 { frame_count } else { 0 } }
    }
}

/// Puts a lane's projection back when it is dropped, so that not even a panic leaves the other viewers waiting.
struct LaneAdvance {
    lane: Arc<Lane>,
    feed: Arc<Feed>,
    end: End,
    projected: Option<Projected>,
}

impl Drop for LaneAdvance {
    fn drop(&mut self) {
        if self.lane.finish_advance(self.projected.take(), self.end) {
            self.feed.wake_viewers();
        }
    }
}
