//! Sends each operation to the writer or to a reader.

use super::{
    backlog::Backlogs,
    checkpointer::Checkpointer,
    file::{self, FileLock},
    queries,
    readers::{Readers, Warming},
    removal, statements, threads, updates,
    writer::Writer,
};
use crate::{
    access::{Owner, Scope},
    event::{Batch, MissionId},
    mission::{Answers, Digest, Link, Status},
    store::{
        Append, Appended, Changed, Checkpoint, Claim, Created, Deadlines, Deleted, Health, Lease, Log, LogLock,
        MissionFilter, NewMission, OnSynced, OpenError, Pace, Queue, Reader, Receipt, Retention, Shares, Store,
        StoreError, StoredMission, StoredShare, StoredThread, TakenAnswer, ThreadFilter, ThreadKey, ThreadMission,
        Threads, Tidied,
        statement::{Row, Statement, Statements},
    },
};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use std::{collections::HashMap, path::Path, sync::Arc, time::Instant};

const COMMIT_READERS: usize = 2;
const VIEWER_READERS: usize = 3;

pub fn open(path: &Path) -> Result<Store, OpenError> {
    let (database, pace) = (file::open(path)?, Pace::new(Instant::now()));
    let readers = |count, warming| {
        Readers::start(file::open_readers(path, count)?, warming).map(Arc::new).map_err(OpenError::Threads)
    };
    // First, since start-up waits for their reads.
    let for_commits = readers(COMMIT_READERS, Warming::AtOnce)?;
    let checkpointer = Checkpointer::start(file::open_for_checkpoints(path)?).map_err(OpenError::Threads)?;
    let shared = Arc::new(Shared {
        backlogs: database.journal.backlogs().clone(),
        readers: [for_commits, readers(VIEWER_READERS, Warming::AtFirstQuery)?],
        writer: Writer::start(database.writer, database.journal, checkpointer, pace.clone())
            .map_err(OpenError::Threads)?,
        lease: Lease(fastrand::i64(2..)),
        file_lock: Mutex::new(Some(database.lock)),
    });
    let [for_commits, for_viewers] = shared.readers.clone().map(|readers| Sqlite { db: shared.clone(), readers });
    Ok(Store::new(for_commits, for_viewers, pace, None))
}

pub(super) struct Shared {
    pub writer: Writer,
    backlogs: Backlogs,
    readers: [Arc<Readers>; 2],
    /// This server's own, which tells its missions from those that an earlier server left leased.
    lease: Lease,
    file_lock: Mutex<Option<FileLock>>,
}

pub(super) struct Sqlite {
    pub db: Arc<Shared>,
    pub readers: Arc<Readers>,
}

#[async_trait]
impl Reader for Sqlite {
    async fn read(&self, id: MissionId, after: u64, enough_bytes: usize) -> Result<Vec<Arc<Batch>>, StoreError> {
        let backlog = self.db.backlogs.events_after(id, after);
        let read = move |db: &_| {
            let mut batches = queries::read(db, id, after, enough_bytes)?;
            let reached = batches.last().map_or(after, |batch| batch.last_seq());
            let wants_more =
                batches.is_empty() || batches.iter().map(|batch| batch.lines().len()).sum::<usize>() < enough_bytes;
            if let Some(row) = backlog.filter(|row| wants_more && row.end.last_seq > reached) {
                batches.push(Arc::new(row.into_batch()?));
            }
            Ok(batches)
        };
        self.readers.run(read).await
    }

    async fn get(&self, id: MissionId, scope: Scope) -> Result<Option<StoredMission>, StoreError> {
        let (lease, end) = (self.db.lease, self.db.backlogs.end(id));
        let mut found = self.readers.run(move |db| queries::get(db, id, &scope, lease)).await?;
        if let (Some(mission), Some(end)) = (&mut found, end) {
            end.extend(mission);
        }
        Ok(found)
    }

    async fn unfinished_on_thread(
        &self,
        owner: Option<Owner>,
        thread_id: String,
    ) -> Result<Option<MissionId>, StoreError> {
        self.readers.run(move |db| queries::unfinished_on_thread(db, owner.as_ref(), &thread_id)).await
    }

    async fn list(&self, filter: MissionFilter, scope: Scope) -> Result<Vec<StoredMission>, StoreError> {
        let (lease, backlogs) = (self.db.lease, self.db.backlogs.clone());
        let list = move |db: &_| {
            let ends = backlogs.ends();
            let mut missions = queries::list(db, &filter, &scope, lease)?;
            for mission in &mut missions {
                ends.get(&mission.id).inspect(|end| end.extend(mission));
            }
            Ok(missions)
        };
        self.readers.run(list).await
    }
}

#[async_trait]
impl Log for Sqlite {
    fn is_shared(&self) -> bool {
        false
    }

    async fn append(&self, append: Append) -> Result<Appended, StoreError> {
        self.db.writer.append(append, || ()).await
    }

    async fn append_and_tell(&self, append: Append, on_synced: OnSynced) -> Result<Appended, StoreError> {
        self.db.writer.append(append, on_synced).await
    }

    async fn lock(&self, _: MissionId) -> Result<Box<dyn LogLock>, StoreError> {
        Ok(Box::new(self.db.writer.clone()))
    }

    async fn receipts(&self, id: MissionId, mut keys: Vec<String>) -> Result<Vec<Receipt>, StoreError> {
        let mut receipts = Vec::new();
        keys.retain(|key| self.db.backlogs.receipt(id, key).map(|receipt| receipts.push(receipt)).is_none());
        receipts.extend(self.readers.run(move |db| queries::receipts(db, id, &keys)).await?);
        Ok(receipts)
    }

    async fn sent_messages(&self, id: MissionId, last: Digest) -> Result<Vec<String>, StoreError> {
        self.readers.run(move |db| Ok(threads::sent_messages(db, id, &last)?)).await
    }

    async fn owners_other_bytes(&self, id: MissionId) -> Result<u64, StoreError> {
        self.readers.run(move |db| queries::owners_other_bytes(db, id)).await
    }

    async fn answers(&self, id: MissionId, input_ids: Vec<String>) -> Result<Answers, StoreError> {
        self.readers.run(move |db| queries::answers(db, id, input_ids)).await
    }
}

/// There are no other nodes to hold off.
#[async_trait]
impl LogLock for Writer {
    async fn append(self: Box<Self>, append: Append) -> Result<Appended, StoreError> {
        Writer::append(&self, append, || ()).await
    }
}

#[async_trait]
impl Queue for Sqlite {
    async fn create(&self, mission: NewMission) -> Result<Created, StoreError> {
        self.db.writer.run(move |db| updates::create(db, &mission)).await
    }

    async fn claim(&self, agent: &str, max_running: u32) -> Result<Vec<Claim>, StoreError> {
        let (lease, agent) = (self.db.lease, agent.to_owned());
        self.db.writer.run(move |db| updates::claim(db, lease, &agent, max_running)).await
    }

    async fn release(&self, claim: Claim) -> Result<(), StoreError> {
        self.db
            .writer
            .run_with_journal(Some((claim.id, true)), move |db, journal| updates::release(db, journal, claim))
            .await
    }

    async fn waiting_agents(&self) -> Result<Vec<String>, StoreError> {
        self.readers.run(queries::waiting_agents).await
    }
}

#[async_trait]
impl Deadlines for Sqlite {
    async fn overdue(&self, limit: u32) -> Result<Vec<MissionId>, StoreError> {
        self.readers.run(move |db| queries::overdue(db, limit)).await
    }

    async fn renew_all(&self) -> Result<(), StoreError> {
        self.db.writer.run(updates::renew_deadlines).await
    }
}

#[async_trait]
impl Shares for Sqlite {
    async fn add(&self, digest: Vec<u8>, share: StoredShare) -> Result<bool, StoreError> {
        self.db.writer.run(move |db| updates::add_share(db, &digest, share)).await
    }

    async fn find(&self, digest: Vec<u8>) -> Result<Option<StoredShare>, StoreError> {
        self.readers.run(move |db| queries::find_share(db, &digest)).await
    }

    async fn revoke(&self, id: MissionId) -> Result<(), StoreError> {
        self.db.writer.run(move |db| updates::revoke_shares(db, id)).await
    }
}

#[async_trait]
impl Threads for Sqlite {
    async fn find(&self, owner: Option<Owner>, thread_id: String) -> Result<Option<StoredThread>, StoreError> {
        self.readers.run(move |db| Ok(threads::find(db, owner.as_ref(), &thread_id)?)).await
    }

    async fn list(&self, filter: ThreadFilter, scope: Scope) -> Result<Vec<StoredThread>, StoreError> {
        self.readers.run(move |db| Ok(threads::list(db, &filter, &scope)?)).await
    }

    async fn rename(&self, thread: ThreadKey, title: String) -> Result<(), StoreError> {
        self.db.writer.run(move |db| threads::rename(db, thread, &title)).await
    }

    async fn missions(&self, thread: ThreadKey, after: u64, limit: u32) -> Result<Vec<ThreadMission>, StoreError> {
        self.readers.run(move |db| Ok(threads::missions(db, thread, after, limit)?)).await
    }

    async fn run(&self, thread: ThreadKey, run_id: String) -> Result<Option<MissionId>, StoreError> {
        self.readers.run(move |db| Ok(threads::run(db, thread, &run_id)?)).await
    }

    async fn answers(&self, thread: ThreadKey, questions: Vec<Digest>) -> Result<Vec<TakenAnswer>, StoreError> {
        self.readers.run(move |db| Ok(threads::answers(db, thread, &questions)?)).await
    }

    async fn links(&self, thread: ThreadKey, last: Digest, limit: u32) -> Result<Vec<Link>, StoreError> {
        self.readers.run(move |db| Ok(threads::links(db, thread, &last, limit)?)).await
    }

    async fn messages(&self, thread: ThreadKey, digests: Vec<Digest>) -> Result<HashMap<Digest, String>, StoreError> {
        self.readers.run(move |db| Ok(threads::messages(db, thread, digests)?)).await
    }

    async fn checkpoint(&self, thread: ThreadKey) -> Result<Option<Checkpoint>, StoreError> {
        self.readers.run(move |db| Ok(threads::checkpoint(db, thread)?)).await
    }

    async fn save_checkpoint(
        &self,
        &StoredThread { key, deletions, .. }: &StoredThread,
        checkpoint: Checkpoint,
    ) -> Result<(), StoreError> {
        self.db.writer.run(move |db| threads::save_checkpoint(db, key, deletions, &checkpoint)).await
    }
}

#[async_trait]
impl Retention for Sqlite {
    async fn delete(&self, id: MissionId, scope: Scope) -> Result<Deleted, StoreError> {
        self.db.writer.erase(move |db| removal::delete(db, id, &scope)).await
    }

    async fn delete_owned(&self, owner: Owner) -> Result<Vec<Changed>, StoreError> {
        self.db.writer.erase(move |db| removal::delete_owned(db, &owner)).await
    }

    async fn delete_on_thread(&self, owner: Option<Owner>, thread_id: String) -> Result<Vec<Changed>, StoreError> {
        self.db.writer.erase(move |db| removal::delete_on_thread(db, owner.as_ref(), &thread_id)).await
    }

    async fn has_leftovers(&self) -> Result<bool, StoreError> {
        self.readers.run(queries::has_leftovers).await
    }

    async fn tidy(&self, finished_before: Option<DateTime<Utc>>) -> Result<Tidied, StoreError> {
        self.db.writer.run(move |db| removal::tidy(db, finished_before)).await
    }
}

#[async_trait]
impl Statements for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>, StoreError> {
        self.readers.run(move |db| Ok(statements::run(db, &statement)?)).await
    }

    async fn write(&self, statement: Statement) -> Result<Vec<Row>, StoreError> {
        self.db.writer.run(move |db| statements::run(db, &statement)).await
    }
}

#[async_trait]
impl Health for Sqlite {
    async fn count_by_status(&self) -> Result<HashMap<Status, i64>, StoreError> {
        self.readers.run(queries::count_by_status).await
    }

    async fn probe(&self) -> Result<(), StoreError> {
        self.db.writer.probe().await
    }

    async fn close(&self) {
        // The last connection to close moves the write-ahead log into the database, and only the writer's can.
        for readers in &self.db.readers {
            readers.close().await;
        }
        self.db.writer.close().await;
        self.db.file_lock.lock().take().into_iter().for_each(FileLock::release);
    }
}
