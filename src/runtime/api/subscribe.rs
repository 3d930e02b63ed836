//! Following one mission: checks the cursor, and hands a new viewer what it may read and nothing more.

use super::handle::Runtime;
use crate::{
    access::Action,
    dialect::Cursor,
    event::{Event, MissionId},
    runtime::{
        Error, RuntimeError,
        stream::{End, Reader, Selection, Subscriber, Viewer, ViewerStream, Workers},
    },
};
use std::{collections::VecDeque, sync::Arc, time::Duration};
use tokio::sync::watch;

/// Where a stream begins.
#[derive(Clone, Copy, Debug)]
pub enum StreamStart {
    After(Cursor),
    /// This many events before the end.
    Tail(u64),
}

impl Runtime {
    /// Follows a mission from the event after `after`, which is 0 for all of it. It counts as one of its viewers.
    pub async fn watch(&self, id: MissionId, after: u64) -> Result<MissionWatch, Error> {
        let (viewer, _) = self.join(id, StreamStart::After(Cursor::after(after))).await?;
        let (workers, changes) = (self.parts.workers.clone(), viewer.feed().changes());
        Ok(MissionWatch { viewer, workers, changes, after, unread: VecDeque::new() })
    }

    /// For a route that starts a mission in order to stream it.
    pub(crate) fn check_room_for_viewer(&self) -> Result<(), Error> {
        Ok(self.admit_viewer().map(drop)?)
    }

    /// Starts a subscriber on this thread. `None` if the mission has ended and the viewer has seen all of it.
    pub(crate) async fn subscribe(
        &self,
        id: MissionId,
        start: StreamStart,
        selection: Selection,
        piece_bytes: usize,
    ) -> Result<Option<ViewerStream>, Error> {
        let (viewer, cursor) = self.join(id, start).await?;
        let end = viewer.end();
        if end.finished && cursor.seq == end.last_seq {
            return Ok(None);
        }
        let reader = Reader::new(viewer, self.parts.workers.clone(), selection, cursor);
        let stall_limit = Duration::from_secs(self.limits().stalled_viewer_seconds);
        Ok(Some(Subscriber::spawn(reader, piece_bytes, stall_limit, self.parts.metrics.clone())))
    }

    /// It waits for no commit, so a stream opens while writes are held up.
    async fn join(&self, id: MissionId, start: StreamStart) -> Result<(Viewer, Cursor), RuntimeError> {
        let admission = self.admit_viewer()?;
        let known_end =
            if self.is_current_in_memory(id, start)? { End::default() } else { self.stored_end(id).await? };
        let mission = self.parts.missions.open(id);
        mission.load().await?;
        let viewer = Viewer::join(mission.feed().clone(), known_end, admission);
        if self.parts.store.cluster.is_some() {
            // Until now this node had no reason to follow the mission.
            mission.refresh();
        }
        self.check_running()?;
        let last_seq = viewer.end().last_seq;
        match start {
            StreamStart::After(cursor) if cursor.reach() > last_seq => Err(RuntimeError::CursorPastEnd(last_seq)),
            StreamStart::After(cursor) => Ok((viewer, cursor)),
            StreamStart::Tail(events) => Ok((viewer, Cursor::after(last_seq.saturating_sub(events)))),
        }
    }

    async fn stored_end(&self, id: MissionId) -> Result<End, RuntimeError> {
        let stored = self.stored(Action::Read, id).await?;
        let (last_seq, finished) = (stored.last_seq, stored.sound_fold().is_some_and(|fold| fold.is_finished()));
        Ok(End { last_seq, finished, evicted: last_seq, ..End::default() })
    }

    /// Whether the store has nothing to add: no other node writes, the cursor is one that the mission has published,
    /// and only a finished mission can have been deleted.
    fn is_current_in_memory(&self, id: MissionId, start: StreamStart) -> Result<bool, RuntimeError> {
        let (StreamStart::After(cursor), None) = (start, &self.parts.store.cluster) else { return Ok(false) };
        let Some(mission) = self.parts.missions.in_use(id) else { return Ok(false) };
        let Some(fold) = mission.committed().filter(|fold| !fold.is_finished()) else { return Ok(false) };
        self.authorize(Action::Read, fold.identity.target())?;
        Ok(cursor.reach() <= mission.feed().end().last_seq)
    }
}

/// A mission's events, replayed and then live. Dropping it does nothing to the mission.
#[must_use]
pub struct MissionWatch {
    viewer: Viewer,
    workers: Arc<Workers>,
    changes: watch::Receiver<()>,
    after: u64,
    unread: VecDeque<Event>,
}

impl MissionWatch {
    /// The next event, or `None` after the mission's ending. Dropping the future loses no event.
    ///
    /// An error says nothing about the mission. Watch again from the last `seq`.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        while self.unread.is_empty() {
            self.changes.mark_unchanged();
            let end = self.viewer.end();
            if end.finished && self.after >= end.last_seq {
                return Ok(None);
            } else if end.closed {
                return Err(RuntimeError::ShuttingDown.into());
            } else if self.after < end.last_seq {
                let batches = self.workers.read(self.viewer.feed(), self.after).await?;
                let records = batches.iter().flat_map(|batch| batch.records_after(self.after));
                self.unread.extend(records.map(|record| record.to_event()));
            } else {
                let _ = self.changes.changed().await;
            }
        }
        Ok(self.unread.pop_front().inspect(|event| self.after = event.seq))
    }
}
