//! Durable storage. [`Store`] states the contract, and `suite` holds every implementation to it.

mod error;
pub mod postgres;
mod records;
pub mod sqlite;
#[cfg(test)]
mod suite;

pub use error::{OpenError, StoreError};
pub use records::*;

use crate::{
    event::{Batch, MissionId},
    mission::Status,
};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::broadcast;

/// Keeps the logs, and enforces the rules that span missions.
///
/// A write is all or nothing. `Ok` means that it is synced to disk, and `Err` that none of it was written.
/// A read sees every write that has returned, and none that is not yet synced.
#[async_trait]
pub trait Store: Send + Sync {
    /// `Some` if other nodes write too, so that what this one remembers of a log may be out of date.
    fn cluster(&self) -> Option<&dyn Cluster>;

    /// Creates a mission unless, in this order, its start key is known, its thread has that run id, its thread has
    /// an unfinished mission, or it would have to join a full queue.
    async fn create(&self, mission: NewMission) -> Result<Created, StoreError>;

    /// Extends a log, if it still ends where the writer believes.
    async fn append(&self, append: Append) -> Result<Appended, StoreError>;

    /// Holds off other nodes' appends to one mission, so that a writer who was behind can catch up and be next.
    async fn lock(&self, id: MissionId) -> Result<Box<dyn LogLock>, StoreError>;

    /// The batches from the one that holds `after + 1`: at least one if there is any, and no more once `enough_bytes`
    /// have been read.
    async fn read(&self, id: MissionId, after: u64, enough_bytes: usize) -> Result<Vec<Arc<Batch>>, StoreError>;

    async fn get(&self, id: MissionId) -> Result<Option<StoredMission>, StoreError>;

    /// Newest first.
    async fn list(&self, filter: ListFilter) -> Result<Vec<StoredMission>, StoreError>;

    /// The receipts that exist among these idempotency keys.
    async fn receipts(&self, id: MissionId, keys: Vec<String>) -> Result<Vec<Receipt>, StoreError>;

    /// Leases the agent's oldest missions that want a runner and have none, until `max_running` are leased.
    async fn claim(&self, agent: &str, max_running: u32) -> Result<Vec<Claim>, StoreError>;

    /// Frees a slot. A lease that has been lost frees nothing.
    async fn release(&self, claim: Claim) -> Result<(), StoreError>;

    /// The agents of missions that want a runner and have none.
    async fn waiting_agents(&self) -> Result<Vec<String>, StoreError>;

    /// Missions whose heartbeat deadline has passed.
    async fn overdue(&self, limit: u32) -> Result<Vec<MissionId>, StoreError>;

    /// Gives every outside agent a full period again, after a time in which it could not have been heard.
    async fn renew_deadlines(&self) -> Result<(), StoreError>;

    /// Returns false if there is no such mission.
    async fn add_share(&self, digest: Vec<u8>, share: StoredShare) -> Result<bool, StoreError>;

    /// The share may have expired.
    async fn find_share(&self, digest: Vec<u8>) -> Result<Option<StoredShare>, StoreError>;

    async fn revoke_shares(&self, id: MissionId) -> Result<(), StoreError>;

    /// Deletes a finished mission, with its keys and shares. [`Store::tidy`] frees its space.
    async fn delete(&self, id: MissionId) -> Result<Deleted, StoreError>;

    /// Does a bounded piece of housekeeping: deletes missions that finished before a time, and clears away what
    /// deleted missions and expired shares have left.
    async fn tidy(&self, finished_before: Option<DateTime<Utc>>) -> Result<Tidied, StoreError>;

    async fn count_by_status(&self) -> Result<HashMap<Status, i64>, StoreError>;

    /// Succeeds if the store can be written now.
    async fn probe(&self) -> Result<(), StoreError>;

    /// Finishes what is under way, and gives up the database and any leases.
    async fn close(&self);
}

/// What a store that several nodes share has beyond that.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// What the other nodes have done. A notice may be late, repeated or lost.
    fn notices(&self) -> broadcast::Receiver<Notice>;

    /// Where these logs end. A deleted mission is left out.
    async fn last_seqs(&self, ids: Vec<MissionId>) -> Result<HashMap<MissionId, u64>, StoreError>;

    /// Resolves when this node has to stop the agents that it runs under the lease.
    async fn lease_lost(&self, lease: Lease);
}

/// See [`Store::lock`]. Dropping it lets the others go on.
#[async_trait]
pub trait LogLock: Send {
    async fn append(self: Box<Self>, append: Append) -> Result<Appended, StoreError>;
}
