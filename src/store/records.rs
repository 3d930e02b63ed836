//! What goes into a store and what comes out.

use super::{Statement, ThreadUpdate, statement::statement};
use crate::{
    access::{Owner, Target},
    event::{Batch, Batches, MissionId},
    mission::{Answers, Fold, Seqs, Status, StoredFold},
};
use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};
use smallvec::SmallVec;
use std::{sync::Arc, time::Duration};

/// A list stops early once its folds come to this size.
pub(super) const LIST_BYTES: usize = 4 << 20;
/// What one call of `tidy` removes at most.
pub(super) const TIDY_MISSIONS: i64 = 100;
pub(super) const TIDY_ROWS: i64 = 250;

/// Names a request, so that a repeat of it can be recognised. A commit clones it, which allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdempotencyKey {
    pub key: Arc<str>,
    /// Of the request's body: the same key with another body is a mistake.
    pub digest: SmallVec<[u8; 32]>,
}

impl IdempotencyKey {
    pub fn new(key: impl Into<Arc<str>>, body: &[u8]) -> Self {
        Self { key: key.into(), digest: SmallVec::from_slice(&Sha256::digest(body)) }
    }

    /// For a request whose path says as much as its body.
    pub fn aimed_at(self, id: MissionId) -> Self {
        Self::new(self.key, &[id.to_string().as_bytes(), &self.digest].concat())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub key: IdempotencyKey,
    pub seqs: Seqs,
}

/// Stands for an owner or a thread where a fixed size is wanted, as between nodes. It only routes news, and grants
/// nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub(super) u64);

impl Tag {
    pub fn of(name: &str) -> Self {
        Self(Sha256::digest(name)[..8].iter().fold(0, |tag, byte| tag << 8 | u64::from(*byte)))
    }
}

/// A mission that has changed, and whose live lists should hear of it beside the staff's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Changed {
    pub id: MissionId,
    pub owner: Option<Tag>,
    pub thread: Option<Tag>,
}

impl Changed {
    pub fn new(id: MissionId, owner: Option<&Owner>, thread_id: Option<&str>) -> Self {
        Self { id, owner: owner.map(Owner::as_str).map(Tag::of), thread: thread_id.map(Tag::of) }
    }

    pub fn of(fold: &Fold) -> Self {
        Self::new(fold.id(), fold.identity.owner.as_ref(), fold.identity.thread_id.as_deref())
    }

    /// The column `owner` is empty without one.
    pub(super) fn from_row(id: MissionId, owner: &str, thread_id: Option<&str>) -> Self {
        Self::new(id, owner.parse().ok().as_ref(), thread_id)
    }
}

/// The value of the column `owner`.
pub(super) fn owner_column(owner: Option<&Owner>) -> &str {
    owner.map_or("", Owner::as_str)
}

/// The value of the column `titles.title`.
pub(super) fn searchable(text: &str) -> String {
    serde_json::Value::from(text).to_string().to_lowercase()
}

/// A fold, the columns derived from it, and answers for the index.
#[derive(Clone, Debug)]
pub struct Summary {
    pub status: Status,
    pub wants_runner: bool,
    pub is_waiting: bool,
    pub finished_at: Option<DateTime<Utc>>,
    /// `None` keeps the stored size.
    pub log_bytes: Option<u64>,
    pub fold: String,
    /// Those that the index has already are passed over.
    pub answers: Answers,
}

impl Summary {
    pub fn of(fold: &Fold, answers: Answers) -> Self {
        Self {
            status: fold.status(),
            wants_runner: fold.wants_runner(),
            is_waiting: fold.waits_for_person(),
            finished_at: fold.is_finished().then_some(fold.updated_at),
            log_bytes: Some(fold.log_bytes),
            fold: StoredFold::encode(fold),
            answers,
        }
    }
}

#[derive(Clone, Debug)]
pub struct NewMission {
    pub fold: Arc<Fold>,
    pub first_batch: Arc<Batch>,
    /// Unique among the starts of one token or user.
    pub key: Option<IdempotencyKey>,
    /// Applies if it has a thread.
    pub thread: ThreadUpdate,
    pub max_running: u32,
    pub max_queued: u32,
    /// These two apply if it has an owner.
    pub max_unfinished: u32,
    pub max_stored_bytes: u64,
}

impl NewMission {
    pub(super) fn owner(&self) -> &str {
        owner_column(self.fold.identity.owner.as_ref())
    }

    /// The value of the column `run_id`.
    pub(super) fn indexed_run_id(&self) -> Option<&str> {
        self.fold.identity.run_id.as_deref().filter(|_| !self.thread.reuses_run_id)
    }

    pub(super) fn index_title(&self) -> Option<Statement> {
        let sql = "INSERT INTO titles VALUES ((SELECT key FROM missions WHERE id = $1), $2)";
        Some(statement!(sql, self.fold.id(), searchable(self.fold.identity.title.as_ref()?)))
    }

    pub(super) fn key_owner(&self) -> &str {
        self.fold.identity.started_by.as_deref().unwrap_or_default()
    }

    pub(super) fn heartbeat_ms(&self) -> Option<i64> {
        self.fold.identity.heartbeat.map(|period| period.as_millis() as i64)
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
    /// The thread's newest mission is not the expected one.
    ThreadMoved,
    SameRun(MissionId),
    ThreadBusy(MissionId),
    ParentEnded,
    TooManyUnfinished,
    StorageFull,
    QueueFull,
}

#[derive(Clone, Debug)]
pub struct Append {
    pub id: MissionId,
    /// The `seq` that the log has to end with.
    pub after: u64,
    /// May be empty.
    pub batches: Batches,
    /// Replaces the stored one. It has to be given whenever the fold's revision changes.
    pub summary: Option<Box<Summary>>,
    pub receipts: Vec<Receipt>,
    pub deadline: Deadline,
    /// What else the events change, in the same transaction.
    pub consequences: Vec<Statement>,
    /// The lease that the mission has to be held under, for an attempt's writes.
    pub lease: Option<Lease>,
    /// A mission to create in the same transaction, after the append. If it is not admitted, nothing is written.
    pub successor: Option<Box<NewMission>>,
}

impl Append {
    /// One that changes nothing.
    pub fn empty(id: MissionId, after: u64) -> Self {
        let (batches, receipts, consequences) = Default::default();
        Self {
            id,
            after,
            batches,
            summary: None,
            receipts,
            consequences,
            deadline: Deadline::Keep,
            lease: None,
            successor: None,
        }
    }

    /// Whether it has at most one batch, and nothing has to be written with that but receipts and a deadline.
    pub(super) fn only_extends_log(&self) -> bool {
        self.batches.len() <= 1 && self.summary.is_none() && self.consequences.is_empty() && self.successor.is_none()
    }
}

/// What happens to the heartbeat deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    Keep,
    /// For a period from now, and this much longer.
    Renew(Duration),
    Clear,
}

impl Deadline {
    /// What a renewal adds to the period.
    pub(super) fn extra_ms(self) -> Option<i64> {
        if let Self::Renew(extra) = self { Some(extra.as_millis() as i64) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    Done,
    /// What became of the successor. The append is done only if that is new.
    WithSuccessor(Created),
    /// The log does not end at `after`.
    Behind,
    LeaseLost,
    /// The mission has a receipt with one of the keys already.
    KeyTaken,
    NoSuchMission,
}

impl Appended {
    pub fn is_written(self) -> bool {
        matches!(self, Self::Done | Self::WithSuccessor(Created::New { .. }))
    }
}

/// A node's or a worker's right to run agents, until it stops or fails to renew it.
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
    pub position: u64,
    /// At the log's revision, though perhaps not at its end. `None` if unreadable: the log then has to be replayed.
    pub fold: Option<StoredFold>,
    pub started_by: Option<String>,
    pub owner: Option<Owner>,
    pub last_seq: u64,
    pub updated_at: DateTime<Utc>,
    pub has_runner: bool,
    /// As [`Fold::waits_for_person`], until its thread moves on.
    pub is_waiting: bool,
}

impl StoredMission {
    pub fn target(&self) -> Target<'_> {
        let identity = self.fold.as_ref().map(|stored| &stored.fold.identity);
        Target::Mission {
            id: self.id,
            started_by: self.started_by.as_deref(),
            owner: self.owner.as_ref(),
            parent: identity.and_then(|identity| identity.parent_id),
            is_managed: identity.is_none_or(|identity| identity.agent.is_some()),
        }
    }

    /// Its fold, unless that is unreadable or ahead of a log that has lost its end.
    pub fn sound_fold(&self) -> Option<&Fold> {
        self.fold.as_ref().map(|stored| &stored.fold).filter(|fold| fold.last_seq <= self.last_seq)
    }
}

/// Which missions to list. The default is the newest 100 of all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MissionFilter {
    /// Empty for any.
    pub statuses: Vec<Status>,
    /// Only this agent's.
    pub agent: Option<String>,
    /// Only this end user's.
    pub owner: Option<Owner>,
    /// Only this thread's.
    pub thread_id: Option<String>,
    /// Only this mission's children.
    pub parent: Option<MissionId>,
    /// Only those whose title has this text, in any letter case, or whose id begins with it, if it has 4 characters.
    pub search: Option<String>,
    /// Only those that wait for a person's answer or approval.
    pub waiting: bool,
    /// Only those whose agent runs outside the server.
    pub outside: bool,
    /// Only those whose id begins so, in lower case.
    pub id_prefix: Option<String>,
    /// The `next` of the previous page.
    pub cursor: Option<u64>,
    /// The most that a page holds.
    pub limit: u32,
}

impl Default for MissionFilter {
    fn default() -> Self {
        Self {
            statuses: Vec::new(),
            agent: None,
            owner: None,
            thread_id: None,
            parent: None,
            search: None,
            waiting: false,
            outside: false,
            id_prefix: None,
            cursor: None,
            limit: 100,
        }
    }
}

impl MissionFilter {
    pub(crate) fn unfinished() -> Self {
        Self { statuses: Status::ALL.into_iter().filter(|status| !status.is_final()).collect(), ..Self::default() }
    }

    /// No mission has a NUL in these, and PostgreSQL takes none.
    pub(super) fn can_match(&self) -> bool {
        [&self.agent, &self.thread_id, &self.id_prefix, &self.search]
            .into_iter()
            .flatten()
            .all(|text| !text.contains('\0'))
    }

    /// The cursor and the limit, as both databases take them.
    pub(super) fn bounds(&self) -> [i64; 2] {
        [self.cursor.and_then(|cursor| cursor.try_into().ok()).unwrap_or(i64::MAX), self.limit.into()]
    }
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
    pub deleted: Vec<Changed>,
    /// Another call may find more to do.
    pub has_more: bool,
}

/// Something that another node has committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notice {
    Appended(MissionId),
    /// Created, or appended to in a way that may show in its snapshot.
    Revised(Changed),
    Deleted(Changed),
    SharesRevoked(MissionId),
    /// A mission of the agent with this tag may be waiting for a worker.
    Queued(Tag),
}
