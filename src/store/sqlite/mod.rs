//! The store for a single node: one SQLite file, with one writer and a few readers.

mod open;
mod queries;
mod readers;
mod removal;
mod updates;
mod writer;

pub(super) use open::open_existing;

use super::{
    Append, Appended, Claim, Cluster, Created, Deleted, Lease, ListFilter, LogLock, NewMission, OpenError, Receipt,
    Store, StoreError, StoredMission, StoredShare, Tidied,
};
use crate::{
    event::{Batch, MissionId},
    mission::Status,
};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use readers::Readers;
use std::{collections::HashMap, fs::File, path::Path, sync::Arc};
use writer::Writer;

/// There is one node, and opening the file ends the leases of the one before it.
const LEASE: Lease = Lease(1);

pub struct SqliteStore {
    writer: Writer,
    readers: Readers,
    file_lock: Mutex<Option<File>>,
}

impl SqliteStore {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let database = open::open(path)?;
        Ok(Self {
            writer: Writer::start(database.writer),
            readers: Readers::start(database.readers).map_err(OpenError::Threads)?,
            file_lock: Mutex::new(Some(database.lock)),
        })
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    async fn create(&self, mission: NewMission) -> Result<Created, StoreError> {
        self.writer.run(move |db| updates::create(db, &mission)).await
    }

    async fn append(&self, append: Append) -> Result<Appended, StoreError> {
        self.writer.run(move |db| updates::append(db, &append)).await
    }

    async fn lock(&self, _: MissionId) -> Result<Box<dyn LogLock>, StoreError> {
        Ok(Box::new(self.writer.clone()))
    }

    async fn read(&self, id: MissionId, after: u64, enough_bytes: usize) -> Result<Vec<Arc<Batch>>, StoreError> {
        self.readers.run(move |db| queries::read(db, id, after, enough_bytes)).await
    }

    async fn get(&self, id: MissionId) -> Result<Option<StoredMission>, StoreError> {
        self.readers.run(move |db| queries::get(db, id)).await
    }

    async fn list(&self, filter: ListFilter) -> Result<Vec<StoredMission>, StoreError> {
        self.readers.run(move |db| queries::list(db, &filter)).await
    }

    async fn receipts(&self, id: MissionId, keys: Vec<String>) -> Result<Vec<Receipt>, StoreError> {
        self.readers.run(move |db| queries::receipts(db, id, &keys)).await
    }

    async fn claim(&self, agent: &str, max_running: u32) -> Result<Vec<Claim>, StoreError> {
        let agent = agent.to_owned();
        self.writer.run(move |db| updates::claim(db, &agent, max_running)).await
    }

    async fn release(&self, claim: Claim) -> Result<(), StoreError> {
        self.writer.run(move |db| updates::release(db, claim)).await
    }

    async fn waiting_agents(&self) -> Result<Vec<String>, StoreError> {
        self.readers.run(queries::waiting_agents).await
    }

    async fn overdue(&self, limit: u32) -> Result<Vec<MissionId>, StoreError> {
        self.readers.run(move |db| queries::overdue(db, limit)).await
    }

    async fn renew_deadlines(&self) -> Result<(), StoreError> {
        self.writer.run(updates::renew_deadlines).await
    }

    async fn add_share(&self, digest: Vec<u8>, share: StoredShare) -> Result<bool, StoreError> {
        self.writer.run(move |db| updates::add_share(db, &digest, share)).await
    }

    async fn find_share(&self, digest: Vec<u8>) -> Result<Option<StoredShare>, StoreError> {
        self.readers.run(move |db| queries::find_share(db, &digest)).await
    }

    async fn revoke_shares(&self, id: MissionId) -> Result<(), StoreError> {
        self.writer.run(move |db| updates::revoke_shares(db, id)).await
    }

    async fn delete(&self, id: MissionId) -> Result<Deleted, StoreError> {
        self.writer.run(move |db| removal::delete(db, id)).await
    }

    async fn tidy(&self, finished_before: Option<DateTime<Utc>>) -> Result<Tidied, StoreError> {
        self.writer.run(move |db| removal::tidy(db, finished_before)).await
    }

    async fn count_by_status(&self) -> Result<HashMap<Status, i64>, StoreError> {
        self.readers.run(queries::count_by_status).await
    }

    async fn probe(&self) -> Result<(), StoreError> {
        // On a full disk a small write may still fit where real ones do not.
        let bytes = if self.writer.is_failing() { 1 << 20 } else { 8 };
        self.writer.run(move |db| updates::probe(db, bytes)).await
    }

    async fn close(&self) {
        // The last connection to close moves the write-ahead log into the database, and only the writer's can.
        self.readers.close().await;
        self.writer.close().await;
        self.file_lock.lock().take();
    }
}

/// There are no other nodes to hold off.
#[async_trait]
impl LogLock for Writer {
    async fn append(self: Box<Self>, append: Append) -> Result<Appended, StoreError> {
        self.run(move |db| updates::append(db, &append)).await
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::{Error, ErrorCode};
        let damaged = matches!(
            error,
            Error::FromSqlConversionFailure(..) | Error::Utf8Error(..) | Error::IntegralValueOutOfRange(..)
        ) || error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt);
        if damaged {
            Self::Corrupt(format!("a stored value is damaged: {error}"))
        } else {
            Self::Unavailable(error.to_string())
        }
    }
}

fn closed() -> StoreError {
    StoreError::Unavailable("it has been closed".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn fresh() -> (SqliteStore, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        (SqliteStore::open(&folder.path().join("missions.db")).unwrap(), folder)
    }

    crate::store::suite::store_suite!(fresh);

    #[test]
    fn the_bundled_sqlite_has_the_fix_for_corruption_on_a_wal_reset() {
        assert!(rusqlite::version_number() >= 3_053_000, "{}", rusqlite::version());
    }

    #[test]
    fn another_programs_database_is_refused_untouched() {
        let file = tempfile::NamedTempFile::new().unwrap();
        rusqlite::Connection::open(&file).unwrap().execute_batch("CREATE TABLE recipes (name)").unwrap();
        let before = std::fs::read(&file).unwrap();
        assert!(matches!(SqliteStore::open(file.path()), Err(OpenError::Foreign(_))));
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}
