//! The statements that only read.

use crate::{
    access::{Owner, Scope},
    event::{Batch, MissionId},
    mission::{Answers, Seqs, Status, StoredFold},
    store::{
        IdempotencyKey, LIST_BYTES, Lease, MissionFilter, Receipt, StoreError, StoredMission, StoredShare,
        owner_column, page_keys::PageKeys, sql,
    },
};
use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, Row, ToSql, params, params_from_iter};
use std::{collections::HashMap, sync::Arc};

/// A mission that has lost its whole log is still found, so that it is reported as damaged and can be deleted.
const SELECT_MISSIONS: &str = "
    SELECT m.id, m.key, m.fold, coalesce(log.last_seq, 0), coalesce(log.logged_at, 0), m.lease,
           nullif(m.start_owner, ''), m.owner, m.is_waiting
    FROM missions m
    LEFT JOIN log ON log.rowid = (SELECT rowid FROM log WHERE mission = m.key ORDER BY last_seq DESC LIMIT 1)";

pub fn read(db: &Connection, id: MissionId, after: u64, enough_bytes: usize) -> Result<Vec<Arc<Batch>>, StoreError> {
    let mut statement = db.prepare_cached(
        "SELECT first_seq, last_seq, logged_at, events FROM log
         WHERE mission = (SELECT key FROM missions WHERE id = ?) AND last_seq > ? ORDER BY last_seq",
    )?;
    let mut rows = statement.query(params![id, i64::try_from(after).unwrap_or(i64::MAX)])?;
    let (mut batches, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()? {
        let batch = Batch::from_stored(unsigned(row, 0)?, unsigned(row, 1)?, time(row, 2)?, row.get(3)?)?;
        bytes += batch.lines().len();
        batches.push(Arc::new(batch));
        if bytes >= enough_bytes {
            break;
        }
    }
    Ok(batches)
}

pub fn get(db: &Connection, id: MissionId, scope: &Scope, lease: Lease) -> Result<Option<StoredMission>, StoreError> {
    let mut statement = db.prepare_cached(&format!("{SELECT_MISSIONS} WHERE {}", sql::IN_SCOPE))?;
    Ok(statement.query_row(params![id, scope.owner().map(Owner::as_str)], |row| mission(row, lease)).optional()?)
}

pub fn unfinished_on_thread(
    db: &Connection,
    owner: Option<&Owner>,
    thread_id: &str,
) -> Result<Option<MissionId>, StoreError> {
    let mut statement = db.prepare_cached(sql::UNFINISHED_ON_THREAD)?;
    Ok(statement.query_row([owner_column(owner), thread_id], |row| row.get(0)).optional()?)
}

pub fn owners_other_bytes(db: &Connection, id: MissionId) -> Result<u64, StoreError> {
    Ok(db.prepare_cached(sql::OWNERS_OTHER_BYTES)?.query_row([id], |row| unsigned(row, 0)).optional()?.unwrap_or(0))
}

pub fn has_leftovers(db: &Connection) -> Result<bool, StoreError> {
    Ok(db.prepare_cached(sql::HAS_LEFTOVERS)?.query_row([], |row| row.get(0))?)
}

pub fn list(
    db: &Connection,
    filter: &MissionFilter,
    scope: &Scope,
    lease: Lease,
) -> Result<Vec<StoredMission>, StoreError> {
    let (keys, bounds) = (PageKeys::of(filter, scope), filter.bounds());
    let texts = keys.values.iter().map(|text| text as &dyn ToSql);
    let values = texts.chain(bounds.iter().map(|bound| bound as &dyn ToSql));
    let mut statement = db.prepare_cached(&format!(
        "{SELECT_MISSIONS} WHERE m.key IN ({}) ORDER BY m.key DESC",
        keys.sql.replace('$', "?")
    ))?;
    let mut rows = statement.query(params_from_iter(values))?;
    let (mut missions, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()?.filter(|_| bytes < LIST_BYTES) {
        bytes += row.get_ref(2)?.as_bytes().map_or(0, <[u8]>::len);
        missions.push(mission(row, lease)?);
    }
    Ok(missions)
}

pub fn receipts(db: &Connection, id: MissionId, keys: &[String]) -> Result<Vec<Receipt>, StoreError> {
    let mut statement = db.prepare_cached(
        "SELECT key, digest, first_seq, last_seq FROM receipts
         WHERE mission = (SELECT key FROM missions WHERE id = ?) AND key = ?",
    )?;

    let found = keys.iter().filter_map(|key| statement.query_row(params![id, key], receipt).optional().transpose());
    Ok(found.collect::<Result<_, _>>()?)
}

pub fn answers(db: &Connection, id: MissionId, input_ids: Vec<String>) -> Result<Answers, StoreError> {
    let mut statement = db.prepare_cached(
        "SELECT seq FROM answers WHERE mission = (SELECT key FROM missions WHERE id = ?) AND key = ?",
    )?;
    let mut answers = Answers::new();
    for input_id in input_ids {
        let found = statement.query_row(params![id, input_id.as_bytes()], |row| unsigned(row, 0)).optional()?;
        answers.extend(found.map(|seq| (input_id, seq)));
    }
    Ok(answers)
}

pub fn waiting_agents(db: &Connection) -> Result<Vec<String>, StoreError> {
    Ok(db.prepare_cached(sql::WAITING_AGENTS)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub fn overdue(db: &Connection, limit: u32) -> Result<Vec<MissionId>, StoreError> {
    let mut statement = db.prepare_cached("SELECT id FROM missions WHERE deadline < ? ORDER BY deadline LIMIT ?")?;
    let ids = statement.query_map(params![Utc::now().timestamp_millis(), limit], |row| row.get(0))?;
    Ok(ids.collect::<Result<_, _>>()?)
}

pub fn find_share(db: &Connection, digest: &[u8]) -> Result<Option<StoredShare>, StoreError> {
    let mut statement =
        db.prepare_cached("SELECT id, expires_at FROM shares JOIN missions ON key = mission WHERE digest = ?")?;
    Ok(statement
        .query_row([digest], |row| Ok(StoredShare { mission_id: row.get(0)?, expires_at: time(row, 1)? }))
        .optional()?)
}

pub fn count_by_status(db: &Connection) -> Result<HashMap<Status, i64>, StoreError> {
    let mut statement = db.prepare_cached("SELECT status, count(*) FROM missions GROUP BY status")?;
    Ok(statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}

fn mission(row: &Row, lease: Lease) -> rusqlite::Result<StoredMission> {
    Ok(StoredMission {
        id: row.get(0)?,
        position: unsigned(row, 1)?,
        fold: row.get_ref(2)?.as_bytes().ok().and_then(StoredFold::decode),
        last_seq: unsigned(row, 3)?,
        updated_at: time(row, 4)?,
        has_runner: row
            .get::<_, Option<i64>>(5)?
            .map(Lease)
            .is_some_and(|holder| holder == lease || holder.is_of_worker()),
        is_waiting: row.get(8)?,
        started_by: row.get(6)?,
        owner: row.get_ref(7)?.as_str()?.parse().ok(),
    })
}

pub fn receipt(row: &Row) -> rusqlite::Result<Receipt> {
    let seq = |column| row.get::<_, Option<i64>>(column).map(|seq| seq.map(i64::cast_unsigned));
    let key = IdempotencyKey { key: row.get(0)?, digest: row.get::<_, Vec<u8>>(1)?.into() };
    Ok(Receipt { key, seqs: Seqs { first_seq: seq(2)?, last_seq: seq(3)? } })
}

pub fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

pub fn time(row: &Row, column: usize) -> rusqlite::Result<DateTime<Utc>> {
    Ok(DateTime::from_timestamp_millis(row.get(column)?).unwrap_or_default())
}
