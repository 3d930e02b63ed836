//! Small appends are committed to the end of one table, and moved to their missions' logs later, in bulk.
//!
//! Written straight to `log`, each would dirty a page of its index: 4 KiB for a token of 20 bytes.

use super::{
    backlog::{Backlog, Backlogs, LogEnd},
    log_rows::{JOURNALED_EVENTS, JOURNALED_RECEIPTS, LOG, RECEIPTS, event_row, receipt_rows},
    queries,
};
use crate::{
    event::{Batch, MissionId},
    store::{Append, Lease, Receipt},
};
use rusqlite::{Connection, Result, params};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A larger append fills pages by itself, and is not worth writing twice.
const MAX_APPEND_BYTES: usize = 2 << 10;
/// A backlog becomes one row of the log.
const MAX_BACKLOG_BYTES: usize = Batch::FULL_BYTES;
/// A random key is put among the others, and shifts half of them.
const MAX_BACKLOG_RECEIPTS: usize = 1024;
/// The journal is emptied at this size, which bounds its memory and what a start after a crash reads,
const MAX_BYTES: usize = 3 << 20;
/// or at this age, so that a quiet server holds none of it.
const MAX_AGE: Duration = Duration::from_secs(5);
/// About what a receipt takes beside its key.
const RECEIPT_BYTES: usize = 64;

const UNMOVED_ROWS: &str = "
    SELECT j.key, j.digest, j.first_seq, j.last_seq, j.logged_at, j.events, m.id, m.key
    FROM journal j CROSS JOIN missions m ON m.key = j.mission
    WHERE CASE WHEN j.key IS NULL THEN j.last_seq > coalesce((SELECT max(last_seq) FROM log WHERE mission = m.key), 0)
               ELSE NOT EXISTS (SELECT 1 FROM receipts r WHERE r.mission = m.key AND r.key = j.key) END
    ORDER BY j.rowid";

/// The writer's side. A transaction must not touch a mission twice, since the backlogs lack what it has written.
pub struct Journal {
    backlogs: Backlogs,
    uncommitted: Vec<Change>,
    bytes: usize,
    /// When it is to be emptied. `None` if it is empty.
    due_at: Option<Instant>,
}

enum Change {
    Written { id: MissionId, key: i64, lease: Option<Lease>, batch: Option<Arc<Batch>>, receipts: Vec<Receipt> },
    Moved(MissionId),
    Emptied,
}

impl Journal {
    /// Only reads, so that a server starts while the disk is full.
    pub fn recover(db: &Connection) -> Result<Self> {
        let backlogs = Backlogs::default();
        let mut statement = db.prepare(UNMOVED_ROWS)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let mut backlogs = backlogs.lock();
            let backlog = backlogs.entry(row.get(6)?).or_insert(Backlog::new(row.get(7)?));
            if row.get_ref(0)?.as_str_or_null()?.is_some() {
                backlog.add_receipt(queries::receipt(row)?);
            } else {
                let end = LogEnd { last_seq: queries::unsigned(row, 3)?, logged_at: queries::time(row, 4)? };
                // Damaged text spoils its own mission when that is read, and does not keep the server from starting.
                backlog.add_events(queries::unsigned(row, 2)?, end, row.get_ref(5)?.as_str().unwrap_or_default());
            }
        }
        let size = "SELECT sum(coalesce(octet_length(events), octet_length(key) + ?)) FROM journal";
        let bytes: Option<u32> = db.query_row(size, [RECEIPT_BYTES as u32], |row| row.get(0))?;
        let due_at = bytes.map(|_| Instant::now());
        Ok(Self { backlogs, uncommitted: Vec::new(), bytes: bytes.unwrap_or(0) as usize, due_at })
    }

    pub fn backlogs(&self) -> &Backlogs {
        &self.backlogs
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.due_at
    }

    /// The mission's key, its last `seq` and a lease that it is known to have, if its log ends here.
    pub fn head(&self, id: MissionId) -> Option<(i64, u64, Option<Lease>)> {
        self.backlogs.lock().get(&id).and_then(|backlog| Some((backlog.key, backlog.end()?.last_seq, backlog.lease)))
    }

    /// Whether the mission has a receipt with this key, here or in the table.
    pub fn has_receipt(&self, db: &Connection, id: MissionId, mission: i64, key: &str) -> Result<bool> {
        if let Some(backlog) = self.backlogs.lock().get_mut(&id) {
            if backlog.receipt(key).is_some() {
                return Ok(true);
            }
            if backlog.last_stored_key.is_none() {
                let mut last = db.prepare_cached("SELECT coalesce(max(key), '') FROM receipts WHERE mission = ?")?;
                backlog.last_stored_key = Some(last.query_row([mission], |row| row.get(0))?);
            }
            if backlog.last_stored_key.as_deref() < Some(key) {
                return Ok(false);
            }
        }
        db.prepare_cached("SELECT 1 FROM receipts WHERE mission = ? AND key = ?")?.exists(params![mission, key])
    }

    pub fn takes(&self, append: &Append) -> bool {
        let bytes = size_of(&append.batches, &append.receipts);
        let has_room = |Backlog { events, receipts, .. }: &Backlog| {
            events.as_ref().map_or(0, |row| row.lines.len()) + bytes <= MAX_BACKLOG_BYTES
                && receipts.len() < MAX_BACKLOG_RECEIPTS
        };
        append.only_extends_log()
            && bytes <= MAX_APPEND_BYTES
            && self.bytes < MAX_BYTES
            && self.backlogs.lock().get(&append.id).is_none_or(has_room)
    }

    /// Its rows are written by [`Self::flush`].
    pub fn add(&mut self, key: i64, append: &Append) {
        let Append { id, batches, receipts, lease, .. } = append;
        if !batches.is_empty() || !receipts.is_empty() {
            let (batch, receipts) = (batches.first().cloned(), receipts.clone());
            self.uncommitted.push(Change::Written { id: *id, key, lease: *lease, batch, receipts });
        }
    }

    /// Writes what has been added. To be called once, at the end of the transaction.
    pub fn flush(&self, db: &Connection) -> Result<()> {
        let written = self.uncommitted.iter().filter_map(|change| match change {
            Change::Written { key, batch, receipts, .. } => Some((*key, batch, receipts)),
            Change::Moved(_) | Change::Emptied => None,
        });
        let events = written.clone().filter_map(|(key, batch, _)| {
            batch.as_ref().map(|batch| event_row(key, batch.first_seq(), LogEnd::of(batch), batch.lines()))
        });
        JOURNALED_EVENTS.insert(db, events)?;
        JOURNALED_RECEIPTS.insert(db, written.flat_map(|(key, _, receipts)| receipt_rows(key, receipts)))
    }

    /// Has to come before anything else is added to the mission's log, and before a statement that reads its end or
    /// releases its lease.
    pub fn move_to_log(&mut self, db: &Connection, id: MissionId) -> Result<()> {
        let backlogs = self.backlogs.lock();
        let Some(backlog) = backlogs.get(&id) else { return Ok(()) };
        self.uncommitted.push(Change::Moved(id));
        store(db, backlog)
    }

    /// Sets the time of the next try, should this one fail. Returns whether there is anything to empty.
    pub fn postpone(&mut self) -> bool {
        self.due_at.as_mut().map(|due_at| *due_at = Instant::now() + MAX_AGE).is_some()
    }

    /// Moves everything. It needs a transaction of its own.
    pub fn empty(&mut self, db: &Connection) -> Result<()> {
        let mut missions: Vec<_> = self.backlogs.lock().iter().map(|(id, backlog)| (backlog.key, *id)).collect();
        // In the order of the indexes.
        missions.sort_unstable_by_key(|(key, _)| *key);
        missions.into_iter().try_for_each(|(_, id)| store(db, &self.backlogs.lock()[&id]))?;
        self.uncommitted.push(Change::Emptied);
        db.prepare_cached("DELETE FROM journal")?.execute([]).map(drop)
    }

    /// To be called once the transaction is synced, and before any of its callers is answered.
    pub fn commit(&mut self) {
        let mut backlogs = self.backlogs.lock();
        for change in self.uncommitted.drain(..) {
            match change {
                Change::Written { id, key, lease, batch, receipts } => {
                    self.bytes += size_of(batch.as_slice(), &receipts);
                    if self.bytes >= MAX_BYTES {
                        self.due_at = Some(Instant::now());
                    }
                    self.due_at.get_or_insert_with(|| Instant::now() + MAX_AGE);
                    let backlog = backlogs.entry(id).or_insert_with(|| Backlog::new(key));
                    backlog.lease = lease;
                    batch.inspect(|batch| backlog.add_events(batch.first_seq(), LogEnd::of(batch), batch.lines()));
                    receipts.into_iter().for_each(|receipt| backlog.add_receipt(receipt));
                }
                Change::Moved(id) => drop(backlogs.remove(&id)),
                Change::Emptied => {
                    backlogs.clear();
                    (self.bytes, self.due_at) = (0, None);
                }
            }
        }
    }

    pub fn roll_back(&mut self) {
        self.uncommitted.clear();
    }
}

fn size_of(batches: &[Arc<Batch>], receipts: &[Receipt]) -> usize {
    let receipts = receipts.iter().map(|receipt| receipt.key.key.len() + RECEIPT_BYTES);
    batches.iter().map(|batch| batch.lines().len()).chain(receipts).sum()
}

fn store(db: &Connection, Backlog { key, events, receipts, .. }: &Backlog) -> Result<()> {
    LOG.insert(db, events.iter().map(|row| event_row(*key, row.first_seq, row.end, &row.lines)))?;
    RECEIPTS.insert(db, receipt_rows(*key, receipts))
}

/// Writes straight to the log, for a mission that has no backlog.
pub fn bypass(db: &Connection, key: i64, batches: &[Arc<Batch>], receipts: &[Receipt]) -> Result<()> {
    for batch in batches {
        // One at a time, since SQLite holds a copy of each value of a statement.
        LOG.insert(db, [event_row(key, batch.first_seq(), LogEnd::of(batch), batch.lines())])?;
    }
    RECEIPTS.insert(db, receipt_rows(key, receipts))
}
