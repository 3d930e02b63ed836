//! One viewer's way through a log: pages from the store while it is behind, shared frames once it is at the tail.

use super::{
    feed::{Feed, Viewer},
    tail::{Chunk, Projection},
};
use crate::{
    dialect::{Cursor, Format, TypeFilter},
    event::Batch,
};
use std::sync::Arc;

/// What a viewer wants to see.
#[derive(Clone, Debug)]
pub enum Selection {
    All(Format),
    Types(TypeFilter),
}

pub enum Step {
    /// These may be empty: not every event has frames for every viewer.
    Frames(Chunk),
    /// The events after this one have to come from the store.
    Behind(u64),
    UpToDate,
    End,
}

pub struct Reader {
    viewer: Viewer,
    selection: Selection,
    seen: Cursor,
    /// Only while the viewer cannot use the shared frames.
    own: Option<Projection>,
    caught_up: bool,
}

impl Reader {
    pub fn new(viewer: Viewer, selection: Selection, seen: Cursor) -> Self {
        let mut reader = Self { viewer, selection, seen, own: None, caught_up: false };
        reader.own();
        reader
    }

    pub fn feed(&self) -> &Arc<Feed> {
        &self.viewer.feed
    }

    pub fn next(&mut self) -> Step {
        let mut tail = self.viewer.feed.tail();
        self.caught_up = false;
        // A page from the store may be ahead of what the mission has published.
        let up_to_date = self.seen.seq >= tail.last_seq;
        if tail.closed || (up_to_date && tail.finished) {
            return Step::End;
        }
        if let Selection::All(format) = self.selection
            && self.seen.frames_into_next == 0
            && tail.share(format, self.seen.seq, &mut self.own)
        {
            self.own = None;
            let Some(chunk) = tail.shared_after(format, self.seen.seq) else { return Step::UpToDate };
            (self.seen, self.caught_up) =
                (Cursor::after(chunk.last_seq), chunk.last_seq == tail.last_seq && !tail.finished);
            return Step::Frames(chunk);
        }
        let last_seq = tail.last_seq;
        drop(tail);
        let projected = self.own().last_seq;
        if projected >= last_seq {
            return Step::UpToDate;
        }
        let batches = self.viewer.feed.tail().batches_after(projected);
        batches.map_or(Step::Behind(projected), |batches| Step::Frames(self.project(&batches)))
    }

    /// Whether the last step reached the end of an unfinished log, so that the next commit is the next thing to do.
    pub fn has_caught_up(&self) -> bool {
        self.caught_up
    }

    /// Takes the batches that [`Step::Behind`] asked for.
    pub fn project(&mut self, batches: &[Arc<Batch>]) -> Chunk {
        let seen = self.seen;
        let chunk = self.own().advance(batches, seen);
        if chunk.last_seq > seen.seq {
            self.seen = Cursor::after(chunk.last_seq);
        }
        chunk
    }

    /// A dialect with state is projected from the first event, and what the viewer has seen is discarded.
    fn own(&mut self) -> &mut Projection {
        self.own.get_or_insert_with(|| match &self.selection {
            Selection::All(format) if !format.is_stateless() => {
                Projection { projector: format.projector(), last_seq: 0 }
            }
            Selection::All(format) => Projection { projector: format.projector(), last_seq: self.seen.seq },
            Selection::Types(types) => Projection { projector: Box::new(types.clone()), last_seq: self.seen.seq },
        })
    }
}
