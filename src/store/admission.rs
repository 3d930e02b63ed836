//! Whether a start creates a mission. A store fetches the facts inside its transaction, and this decides.

use super::{Created, NewMission};
use crate::{event::MissionId, mission::Status};

#[derive(Default)]
pub struct Facts {
    /// The mission that was started with the same idempotency key.
    pub same_key: Option<EarlierStart>,
    /// The mission with the same thread and run id.
    pub same_run: Option<MissionId>,
    pub unfinished_on_thread: Option<MissionId>,
    /// Needed only if the start expects one.
    pub newest_on_thread: Option<MissionId>,
    /// Also true if the parent has been deleted.
    pub parent_has_ended: bool,
    /// The owner's unfinished missions, and the size of all their logs and messages.
    pub unfinished: u32,
    pub stored_bytes: u64,
    /// The agent's missions that hold a slot or wait for one, counted at least up to `max_running`.
    pub ahead: u32,
    /// The queued missions of all agents. It may be too high, as long as it stays below `max_queued`.
    pub queued: u32,
}

pub struct EarlierStart {
    pub id: MissionId,
    pub body_digest: Vec<u8>,
    /// What it was answered with.
    pub status: Status,
}

/// A repeat comes first, so that it gets the first answer whatever has happened since.
pub fn admit(mission: &NewMission, facts: Facts) -> Created {
    if let Some(EarlierStart { id, body_digest, status }) = facts.same_key {
        let same_body = mission.key.as_ref().is_some_and(|key| *key.digest == body_digest);
        return if same_body { Created::Repeat { id, status } } else { Created::KeyConflict };
    }
    if facts.parent_has_ended {
        return Created::ParentEnded;
    }
    if mission.thread.expected_newest.is_some_and(|expected| expected != facts.newest_on_thread) {
        return Created::ThreadMoved;
    }
    if let Some(id) = facts.same_run {
        return Created::SameRun(id);
    }
    if let Some(id) = facts.unfinished_on_thread {
        return Created::ThreadBusy(id);
    }
    if mission.fold.identity.owner.is_some() {
        if facts.unfinished >= mission.max_unfinished {
            return Created::TooManyUnfinished;
        }
        if facts.stored_bytes + mission.fold.log_bytes + mission.thread.likely_bytes() > mission.max_stored_bytes {
            return Created::StorageFull;
        }
    }
    match mission.fold.is_managed() {
        false => Created::New { status: Status::Planning },
        true if facts.ahead < mission.max_running => Created::New { status: Status::Executing },
        true if facts.queued < mission.max_queued => Created::New { status: Status::Queued },
        true => Created::QueueFull,
    }
}
