//! What the journal has and the other tables lack, by mission. The journal has no index, so this is what is read.
//!
//! A reader looks here first and in the database second. A backlog leaves memory only after its move has been
//! committed, so the reader finds it in one place at least.

use crate::{
    event::{Batch, MissionId},
    store::{Lease, Receipt, StoreError, StoredMission},
};
use chrono::{DateTime, Utc};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;

/// Only what is synced. Clones share it.
#[derive(Clone, Default)]
pub struct Backlogs(Arc<Mutex<HashMap<MissionId, Backlog>>>);

pub struct Backlog {
    /// The mission's.
    pub key: i64,
    /// The lease of its last append. A backlog is moved before a lease is released, so that one still holds.
    pub lease: Option<Lease>,
    /// The row of `log` that its events will be.
    pub events: Option<LogRow>,
    /// In the order of their index.
    pub receipts: Vec<Receipt>,
    /// The mission's highest key in the table `receipts`, once it has been looked up, or an empty one. That table gets
    /// no more of its keys until this backlog is moved.
    pub last_stored_key: Option<String>,
}

#[derive(Clone)]
pub struct LogRow {
    pub first_seq: u64,
    pub end: LogEnd,
    pub lines: String,
}

#[derive(Clone, Copy)]
pub struct LogEnd {
    pub last_seq: u64,
    pub logged_at: DateTime<Utc>,
}

impl Backlogs {
    pub(super) fn lock(&self) -> MutexGuard<'_, HashMap<MissionId, Backlog>> {
        self.0.lock()
    }

    pub fn events_after(&self, id: MissionId, after: u64) -> Option<LogRow> {
        self.lock().get(&id)?.events.as_ref().filter(|row| row.end.last_seq > after).cloned()
    }

    pub fn end(&self, id: MissionId) -> Option<LogEnd> {
        self.lock().get(&id)?.end()
    }

    pub fn ends(&self) -> HashMap<MissionId, LogEnd> {
        self.lock().iter().filter_map(|(id, backlog)| Some((*id, backlog.end()?))).collect()
    }

    pub fn receipt(&self, id: MissionId, key: &str) -> Option<Receipt> {
        self.lock().get(&id)?.receipt(key).cloned()
    }
}

impl Backlog {
    pub fn new(key: i64) -> Self {
        Self { key, lease: None, events: None, receipts: Vec::new(), last_stored_key: None }
    }

    pub fn end(&self) -> Option<LogEnd> {
        self.events.as_ref().map(|row| row.end)
    }

    pub fn add_events(&mut self, first_seq: u64, end: LogEnd, lines: &str) {
        let row = self.events.get_or_insert(LogRow { first_seq, end, lines: String::new() });
        row.end = end;
        row.lines.push_str(lines);
    }

    pub fn receipt(&self, key: &str) -> Option<&Receipt> {
        self.receipts.get(self.place_of(key)).filter(|receipt| *receipt.key.key == *key)
    }

    pub fn add_receipt(&mut self, receipt: Receipt) {
        self.receipts.insert(self.place_of(&receipt.key.key), receipt);
    }

    fn place_of(&self, key: &str) -> usize {
        let is_lower = |receipt: &Receipt| *receipt.key.key < *key;
        // Our own clients' keys rise.
        if self.receipts.last().is_none_or(is_lower) {
            self.receipts.len()
        } else {
            self.receipts.partition_point(is_lower)
        }
    }
}

impl LogRow {
    pub fn into_batch(self) -> Result<Batch, StoreError> {
        Ok(Batch::from_stored(self.first_seq, self.end.last_seq, self.end.logged_at, self.lines)?)
    }
}

impl LogEnd {
    pub fn of(batch: &Batch) -> Self {
        Self { last_seq: batch.last_seq(), logged_at: batch.logged_at() }
    }

    /// Brings a mission up to this end, unless the database was already there.
    pub fn extend(self, mission: &mut StoredMission) {
        if self.last_seq > mission.last_seq {
            (mission.last_seq, mission.updated_at) = (self.last_seq, self.logged_at);
        }
    }
}
