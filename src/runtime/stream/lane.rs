//! The frames that the live viewers of one dialect share, so that they are encoded once.
//!
//! Whichever viewer first needs the next frames takes the lane's projection out, advances it, and puts it back. No
//! lock is held meanwhile.

use super::{
    projection::{Chunk, Projected, Projection},
    tail::{End, TAIL_BYTES, for_one_write},
};
use crate::{dialect::Format, runtime::memory::Pool};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::{
    cmp::Ordering,
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A mission's current lanes. Their viewers own them, so a lane is freed with its last one.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<Format, Weak<Lane>>>);

impl Lanes {
    /// The lane in which a viewer who has seen everything up to `seq` can read on. If the dialect has none that keeps
    /// up with the mission, the viewer's own projection becomes the shared one.
    pub fn join(&self, format: Format, seq: u64, own: &mut Option<Projection>, end: End) -> Option<Arc<Lane>> {
        let mut lanes = self.0.lock();
        let current = lanes.get(&format).and_then(Weak::upgrade);
        if let Some(lane) = &current {
            let state = lane.state.lock();
            if state.covers(seq) {
                return current.clone();
            }
            if !matches!(state.projector, Projector::Dropped) && state.last_seq >= end.evicted {
                return None;
            }
        }
        let mut projection = own.take_if(|own| own.last_seq() == seq && seq >= end.evicted)?;
        projection.shrink_to_fit();
        let state = State {
            projector: Projector::Idle(projection),
            last_seq: seq,
            chunks: VecDeque::new(),
            bytes: 0,
            joined: None,
        };
        let lane = Arc::new(Lane { state: Mutex::new(state), is_replaced: AtomicBool::new(false) });
        lanes.insert(format, Arc::downgrade(&lane));
        current.inspect(|replaced| replaced.is_replaced.store(true, Relaxed));
        Some(lane)
    }
}

pub struct Lane {
    state: Mutex<State>,
    /// It fell behind, and a faster viewer has started another. Its own go on with it until they can change over.
    is_replaced: AtomicBool,
}

struct State {
    projector: Projector,
    /// The last event that has been projected.
    last_seq: u64,
    chunks: VecDeque<Chunk>,
    bytes: usize,
    /// Viewers that are served one after another have mostly missed the same chunks.
    joined: Option<Chunk>,
}

enum Projector {
    Idle(Projection),
    /// It is being advanced, and a viewer may have been told to wait for that.
    Busy {
        is_awaited: bool,
    },
    Dropped,
}

pub enum Next {
    Frames(Chunk),
    /// The viewer has all that has been projected.
    UpToDate,
    /// The lane is being advanced, and its viewers are woken after that.
    Wait,
    /// The lane has nothing for this viewer any more.
    Leave,
}

impl Lane {
    pub fn is_replaced(&self) -> bool {
        self.is_replaced.load(Relaxed)
    }

    /// Takes the projection out, if the log has gone beyond it and a viewer at `seq` is about to need that.
    pub fn begin_advance(&self, seq: u64, log_end: u64) -> Option<Projection> {
        let mut state = self.state.lock();
        if state.last_seq >= log_end || !state.covers(seq) || state.has_full_write_after(seq) {
            return None;
        }
        match std::mem::replace(&mut state.projector, Projector::Busy { is_awaited: false }) {
            Projector::Idle(projection) => Some(projection),
            other => {
                state.projector = other;
                None
            }
        }
    }

    /// Puts the projection back with what it has made. `None` says that it could not go on.
    /// Returns whether the viewers have to be woken.
    pub fn finish_advance(&self, projected: Option<Projected>, end: End) -> bool {
        let (chunks, projection) =
            projected.map_or((SmallVec::new(), None), |done| (done.chunks, done.projection.ok()));
        let mut state = self.state.lock();
        let (earlier_end, is_awaited) =
            (state.last_seq, matches!(state.projector, Projector::Busy { is_awaited: true }));
        state.projector = projection.map_or(Projector::Dropped, Projector::Idle);
        state.last_seq = chunks.last().map_or(earlier_end, |last| last.last_seq);
        state.bytes += chunks.iter().map(|chunk| chunk.frames.len()).sum::<usize>();
        state.chunks.extend(chunks);
        state.joined = None;
        let keeps_up = earlier_end >= end.evicted;
        state.evict(|oldest, bytes| {
            oldest.last_seq <= earlier_end && (bytes > TAIL_BYTES || (keeps_up && oldest.last_seq <= end.evicted))
        });
        is_awaited
    }

    /// The frames after `seq`, for one write.
    pub fn frames_after(&self, seq: u64, frames: &Pool) -> Next {
        let mut state = self.state.lock();
        if let Some(joined) = state.joined.as_ref().filter(|joined| joined.after == seq) {
            return Next::Frames(joined.clone());
        }
        let Some(first) = state.chunk_after(seq) else {
            let is_covered = state.covers(seq);
            return match &mut state.projector {
                Projector::Busy { is_awaited } if is_covered => {
                    *is_awaited = true;
                    Next::Wait
                }
                Projector::Idle(_) if is_covered => Next::UpToDate,
                _ => Next::Leave,
            };
        };
        let chunks: Vec<_> = for_one_write(state.chunks.range(first..), |chunk| chunk.frames.len()).collect();
        let joined = join(&chunks, frames);
        state.joined = Some(joined.clone());
        Next::Frames(joined)
    }

    /// Frees the frames of the events up to `seq`, unless the lane itself is still on its way there.
    pub fn evict_through(&self, seq: u64) {
        let mut state = self.state.lock();
        if state.last_seq >= seq {
            state.evict(|oldest, _| oldest.last_seq <= seq);
        }
        if state.chunks.is_empty() {
            (state.chunks, state.joined) = (VecDeque::new(), None);
        }
    }

    /// Frees an idle projector that counts against the budget. The viewers then make their own.
    pub fn drop_projector(&self) {
        let mut state = self.state.lock();
        if matches!(&state.projector, Projector::Idle(projection) if projection.holds_memory()) {
            state.projector = Projector::Dropped;
        }
    }
}

impl State {
    fn chunk_after(&self, seq: u64) -> Option<usize> {
        // Most viewers are at the end, or just before it.
        match self.chunks.back()?.after.cmp(&seq) {
            Ordering::Less => None,
            Ordering::Equal => Some(self.chunks.len() - 1),
            Ordering::Greater => self.chunks.binary_search_by_key(&seq, |chunk| chunk.after).ok(),
        }
    }

    fn covers(&self, seq: u64) -> bool {
        (seq == self.last_seq && !matches!(self.projector, Projector::Dropped)) || self.chunk_after(seq).is_some()
    }

    fn has_full_write_after(&self, seq: u64) -> bool {
        self.chunk_after(seq).is_some_and(|first| {
            for_one_write(self.chunks.range(first..), |chunk| chunk.frames.len()).count() < self.chunks.len() - first
        })
    }

    fn evict(&mut self, expendable: impl Fn(&Chunk, usize) -> bool) {
        while let Some(oldest) = self.chunks.pop_front_if(|oldest| expendable(oldest, self.bytes)) {
            self.bytes -= oldest.frames.len();
        }
    }
}

/// One chunk of consecutive ones, or only the first if there is no room for the copy.
fn join(chunks: &[&Chunk], frames: &Pool) -> Chunk {
    let [first, .., last] = chunks else { return chunks[0].clone() };
    let pieces: Vec<_> = chunks.iter().map(|chunk| &chunk.frames[..]).collect();
    let Some(_room) = frames.try_reserve(pieces.iter().map(|piece| piece.len()).sum()) else { return (*first).clone() };
    let frame_count = chunks.iter().map(|chunk| chunk.frame_count).sum();
    Chunk { after: first.after, last_seq: last.last_seq, frames: frames.track(pieces.concat().into()), frame_count }
}
