//! What goes into a store and what comes out.

use crate::{
    event::{Batch, MissionId},
    mission::{Fold, Seqs, Status},
};
use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};
use std::sync::Arc;

/// A list stops early once its folds, which hold the missions' results, come to this size.
pub(super) const LIST_BYTES: usize = 16 << 20;
/// What one call of `tidy` removes at most.
pub(super) const TIDY_MISSIONS: i64 = 100;
pub(super) const TIDY_ROWS: i64 = 250;

/// Names a request, so that a repeat of it can be recognised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdempotencyKey {
    pub key: String,
    /// Of the request's body: the same key with another body is a mistake.
    pub digest: Vec<u8>,
}

impl IdempotencyKey {
    pub fn new(key: String, body: &[u8]) -> Self {
        Self { key, digest: Sha256::digest(body).to_vec() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub key: IdempotencyKey,
    pub seqs: Seqs,
}

/// A fold and the columns derived from it.
#[derive(Clone, Debug)]
pub struct Summary {
    pub status: Status,
    pub wants_runner: bool,
    pub finished_at: Option<DateTime<Utc>>,
    pub fold: String,
}

impl Summary {
    pub fn of(fold: &Fold) -> Self {
        Self {
            status: fold.status(),
            wants_runner: fold.wants_runner(),
            finished_at: fold.is_finished().then_some(fold.updated_at),
            fold: serde_json::to_string(fold).expect("a fold serializes"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct NewMission {
    pub fold: Arc<Fold>,
    pub first_batch: Arc<Batch>,
    /// Unique among the starts of one token.
    pub key: Option<IdempotencyKey>,
    pub max_running: u32,
    pub max_queued: u32,
}

impl NewMission {
    pub(super) fn key_owner(&self) -> &str {
        self.fold.identity.started_by.as_deref().unwrap_or_default()
    }

    pub(super) fn heartbeat_ms(&self) -> Option<i64> {
        self.fold.identity.heartbeat.map(|period| period.as_millis() as i64)
    }

    /// What to make of a mission whose start key is this one's.
    pub(super) fn repeat_of(&self, id: MissionId, digest: &[u8], status: Status) -> Created {
        let same_body = self.key.as_ref().is_some_and(|key| key.digest == digest);
        if same_body { Created::Repeat { id, status } } else { Created::KeyConflict }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    /// `status` is the start's answer: `executing` if a slot is free for the mission.
    New {
        status: Status,
    },
    Repeat {
        id: MissionId,
        status: Status,
    },
    KeyConflict,
    SameRun(MissionId),
    ThreadBusy(MissionId),
    QueueFull,
}

#[derive(Clone, Debug)]
pub struct Append {
    pub id: MissionId,
    /// The `seq` that the log has to end with.
    pub after: u64,
    /// May be empty.
    pub batches: Vec<Arc<Batch>>,
    /// Replaces the stored one. It has to be given whenever the fold's revision changes.
    pub summary: Option<Summary>,
    pub receipts: Vec<Receipt>,
    pub deadline: Deadline,
    /// The lease that the mission has to be held under, for an attempt's writes.
    pub lease: Option<Lease>,
}

/// What happens to the heartbeat deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    Keep,
    Renew,
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    Done,
    /// The log does not end at `after`.
    Behind,
    LeaseLost,
    NoSuchMission,
}

/// A node's right to run agents, until it stops or fails to renew it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease(pub(super) i64);

/// A mission that holds a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub id: MissionId,
    pub lease: Lease,
}

#[derive(Clone, Debug)]
pub struct StoredMission {
    pub id: MissionId,
    /// Its place in the order of creation.
    pub position: i64,
    /// At the log's revision, though perhaps not at its end. `None` if unreadable: the log then has to be replayed.
    pub fold: Option<Fold>,
    pub last_seq: u64,
    pub updated_at: DateTime<Utc>,
    pub has_runner: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ListFilter {
    /// Empty for any.
    pub statuses: Vec<Status>,
    pub agent: Option<String>,
    pub thread_id: Option<String>,
    pub id_prefix: Option<String>,
    /// Only missions created before the one at this position.
    pub before: Option<i64>,
    pub limit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredShare {
    pub mission_id: MissionId,
    pub expires_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleted {
    Done,
    Unfinished(Status),
    NoSuchMission,
}

#[derive(Debug)]
pub struct Tidied {
    pub deleted: Vec<MissionId>,
    /// Another call may find more to do.
    pub has_more: bool,
}

/// Something that another node has committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notice {
    Appended(MissionId),
    /// Created, or appended to in a way that may show in its snapshot.
    Revised(MissionId),
    Deleted(MissionId),
    SharesRevoked(MissionId),
}
