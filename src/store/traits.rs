//! What a store does, in parts, so that each user is given only what it needs.
//!
//! A write is all or nothing. `Ok` means that it is synced to disk, and `Err` that none of it was written.
//! A read sees every write that has returned, and none that is not yet synced.

use super::{
    Append, Appended, ArtifactIndex, Changed, Children, Claim, Created, Curves, Deleted, Deliveries, Firings, Lease,
    MissionFilter, NewMission, Notice, Pace, Queues, Receipt, Roster, SigningKey, StoreError, StoredMission,
    StoredShare, Threads, Tidied, statement::Statements,
};
use crate::{
    access::{Owner, Scope},
    event::{Batch, MissionId},
    mission::{Answers, Digest, Status},
};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::broadcast;

#[derive(Clone)]
pub struct Store {
    /// For viewers and other readers. It has connections of its own, so no commit queues behind it.
    pub reader: Arc<dyn Reader>,
    pub log: Arc<dyn Log>,
    pub queue: Arc<dyn Queue>,
    pub roster: Arc<dyn Roster>,
    pub deadlines: Arc<dyn Deadlines>,
    pub shares: Arc<dyn Shares>,
    pub threads: Arc<dyn Threads>,
    pub retention: Arc<dyn Retention>,
    pub health: Arc<dyn Health>,
    pub artifacts: ArtifactIndex,
    pub children: Children,
    pub curves: Curves,
    pub deliveries: Deliveries,
    pub firings: Firings,
    pub queues: Queues,
    pub signing_key: SigningKey,
    pub pace: Pace,
    /// `Some` if other nodes write too.
    pub cluster: Option<Arc<dyn Cluster>>,
}

impl Store {
    /// Takes two handles of one database, which differ in the connections that they read from.
    pub(super) fn new<B>(for_commits: B, for_viewers: B, pace: Pace, cluster: Option<Arc<dyn Cluster>>) -> Self
    where
        B: Log + Queue + Roster + Deadlines + Shares + Threads + Retention + Health + Statements + 'static,
    {
        let (for_commits, for_viewers) = (Arc::new(for_commits), Arc::new(for_viewers));
        Self {
            artifacts: ArtifactIndex(for_viewers.clone()),
            children: Children(for_commits.clone()),
            curves: Curves(for_viewers.clone()),
            deliveries: Deliveries(for_viewers.clone()),
            firings: Firings(for_viewers.clone()),
            queues: Queues(for_viewers.clone()),
            signing_key: SigningKey(for_commits.clone()),
            log: for_commits.clone(),
            queue: for_commits.clone(),
            roster: for_commits.clone(),
            deadlines: for_commits.clone(),
            retention: for_commits,
            reader: for_viewers.clone(),
            shares: for_viewers.clone(),
            threads: for_viewers.clone(),
            health: for_viewers,
            pace,
            cluster,
        }
    }
}

#[async_trait]
pub trait Reader: Send + Sync {
    /// The batches from the one that holds `after + 1`: at least one if there is any, and no more once `enough_bytes`
    /// have been read.
    async fn read(&self, id: MissionId, after: u64, enough_bytes: usize) -> Result<Vec<Arc<Batch>>, StoreError>;

    async fn get(&self, id: MissionId, scope: Scope) -> Result<Option<StoredMission>, StoreError>;

    /// Newest first. It may stop short of the filter's limit where the missions are large.
    async fn list(&self, filter: MissionFilter, scope: Scope) -> Result<Vec<StoredMission>, StoreError>;

    /// Each owner has threads of their own, and so do those who are no end users.
    async fn unfinished_on_thread(
        &self,
        owner: Option<Owner>,
        thread_id: String,
    ) -> Result<Option<MissionId>, StoreError>;
}

pub type OnSynced = Box<dyn FnOnce() + Send>;

#[async_trait]
pub trait Log: Reader {
    /// Whether other nodes append too, so that what this one remembers of a log may be out of date.
    fn is_shared(&self) -> bool;

    /// Extends a log, if it still ends where the writer believes.
    async fn append(&self, append: Append) -> Result<Appended, StoreError>;

    /// The same. A store that commits on a thread of its own calls `on_synced` there, if the result is to be
    /// [`Appended::Done`], which is a wake-up sooner than this returns. It must not wait.
    async fn append_and_tell(&self, append: Append, _on_synced: OnSynced) -> Result<Appended, StoreError> {
        self.append(append).await
    }

    /// Holds off other nodes' appends to one mission, so that a writer who was behind can catch up and be next.
    async fn lock(&self, id: MissionId) -> Result<Box<dyn LogLock>, StoreError>;

    /// The receipts that exist among these idempotency keys.
    async fn receipts(&self, id: MissionId, keys: Vec<String>) -> Result<Vec<Receipt>, StoreError>;

    /// The answers that exist to these questions.
    async fn answers(&self, id: MissionId, input_ids: Vec<String>) -> Result<Answers, StoreError>;

    /// The messages of the request that started the mission, oldest first, given their last link.
    async fn sent_messages(&self, id: MissionId, last: Digest) -> Result<Vec<String>, StoreError>;

    /// What this mission's owner has stored beside it, as of their missions' stored folds.
    async fn owners_other_bytes(&self, id: MissionId) -> Result<u64, StoreError>;
}

/// See [`Log::lock`]. Dropping it lets the others go on.
#[async_trait]
pub trait LogLock: Send {
    async fn append(self: Box<Self>, append: Append) -> Result<Appended, StoreError>;
}

/// New missions, and the slots of their agents.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Creates the mission if `admit` lets it in.
    async fn create(&self, mission: NewMission) -> Result<Created, StoreError>;

    /// Leases the agent's oldest missions that want a runner and have none, until `max_running` are leased.
    /// One with forwarded headers is left to the node that created it, for as long as that lives.
    async fn claim(&self, agent: &str, max_running: u32) -> Result<Vec<Claim>, StoreError>;

    /// Frees a slot. A lease that has been lost frees nothing.
    async fn release(&self, claim: Claim) -> Result<(), StoreError>;

    /// The agents of missions that want a runner and have none.
    async fn waiting_agents(&self) -> Result<Vec<String>, StoreError>;
}

/// The times by which outside agents have to be heard from.
#[async_trait]
pub trait Deadlines: Send + Sync {
    async fn overdue(&self, limit: u32) -> Result<Vec<MissionId>, StoreError>;

    /// Gives every outside agent a full period again, after a time in which it could not have been heard.
    async fn renew_all(&self) -> Result<(), StoreError>;
}

#[async_trait]
pub trait Shares: Send + Sync {
    /// Returns false if there is no such mission.
    async fn add(&self, digest: Vec<u8>, share: StoredShare) -> Result<bool, StoreError>;

    /// The share may have expired.
    async fn find(&self, digest: Vec<u8>) -> Result<Option<StoredShare>, StoreError>;

    async fn revoke(&self, id: MissionId) -> Result<(), StoreError>;
}

#[async_trait]
pub trait Retention: Send + Sync {
    /// Deletes a finished mission, with its keys and shares. [`Retention::tidy`] frees its space.
    async fn delete(&self, id: MissionId, scope: Scope) -> Result<Deleted, StoreError>;

    /// The same for some of an owner's finished missions: at least one, if there is any.
    async fn delete_owned(&self, owner: Owner) -> Result<Vec<Changed>, StoreError>;

    /// The same for some of a thread's. The thread goes with its last mission, however that is deleted.
    async fn delete_on_thread(&self, owner: Option<Owner>, thread_id: String) -> Result<Vec<Changed>, StoreError>;

    /// Whether any deleted mission or thread still has rows to be cleared away.
    async fn has_leftovers(&self) -> Result<bool, StoreError>;

    /// Does a bounded piece of housekeeping: deletes missions that finished before a time, and clears away what
    /// deleted missions and expired shares have left.
    async fn tidy(&self, finished_before: Option<DateTime<Utc>>) -> Result<Tidied, StoreError>;
}

#[async_trait]
pub trait Health: Send + Sync {
    async fn count_by_status(&self) -> Result<HashMap<Status, i64>, StoreError>;

    /// Succeeds if the store can be written now.
    async fn probe(&self) -> Result<(), StoreError>;

    /// Finishes what is under way, and gives up the database and any leases.
    async fn close(&self);
}

/// What a store that several nodes share has beyond the rest.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// What the other nodes have done. A notice may be late, repeated or lost.
    fn notices(&self) -> broadcast::Receiver<Notice>;

    /// Where these logs end. A deleted mission is left out.
    async fn last_seqs(&self, ids: Vec<MissionId>) -> Result<HashMap<MissionId, u64>, StoreError>;

    /// Resolves when this node has to stop the agents that it runs under the lease.
    async fn lease_lost(&self, lease: Lease);
}
