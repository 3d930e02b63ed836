//! The statements that only read.

use crate::{
    event::{Batch, MissionId},
    mission::{Seqs, Status},
    store::{IdempotencyKey, LIST_BYTES, ListFilter, Receipt, StoreError, StoredMission, StoredShare},
};
use chrono::{DateTime, Utc};
use rusqlite::{
    Connection, OptionalExtension, Row, ToSql, params, params_from_iter,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use std::{collections::HashMap, sync::Arc};

/// A mission that has lost its whole log is still found, so that it is reported as damaged and can be deleted.
const SELECT_MISSIONS: &str = "
    SELECT m.id, m.key, m.fold, coalesce(log.last_seq, 0), coalesce(log.logged_at, 0), m.lease IS NOT NULL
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
        let batch = Batch::from_stored(seq(row, 0)?, seq(row, 1)?, time(row, 2)?, row.get(3)?)?;
        bytes += batch.lines().len();
        batches.push(Arc::new(batch));
        if bytes >= enough_bytes {
            break;
        }
    }
    Ok(batches)
}

pub fn get(db: &Connection, id: MissionId) -> Result<Option<StoredMission>, StoreError> {
    Ok(db.prepare_cached(&format!("{SELECT_MISSIONS} WHERE m.id = ?"))?.query_row([id], mission).optional()?)
}

pub fn list(db: &Connection, filter: &ListFilter) -> Result<Vec<StoredMission>, StoreError> {
    // Only the conditions in use appear, so that SQLite picks their index.
    let before = filter.before.unwrap_or(i64::MAX);
    let (mut sql, mut values) = (format!("{SELECT_MISSIONS} WHERE m.key < ?"), vec![&before as &dyn ToSql]);
    for (column, wanted) in [("thread_id", &filter.thread_id), ("agent", &filter.agent)] {
        if let Some(wanted) = wanted {
            sql += &format!(" AND m.{column} = ?");
            values.push(wanted);
        }
    }
    if let Some(prefix) = &filter.id_prefix {
        sql += " AND m.id BETWEEN ? AND ? || '~'";
        values.extend([prefix as &dyn ToSql; 2]);
    }
    if !filter.statuses.is_empty() {
        sql += &format!(" AND m.status IN ({})", vec!["?"; filter.statuses.len()].join(","));
        values.extend(filter.statuses.iter().map(|status| status as &dyn ToSql));
    }
    values.push(&filter.limit);
    let mut statement = db.prepare_cached(&(sql + " ORDER BY m.key DESC LIMIT ?"))?;
    let mut rows = statement.query(params_from_iter(values))?;
    let (mut missions, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()?.filter(|_| bytes < LIST_BYTES) {
        bytes += row.get_ref(2)?.as_bytes().map_or(0, <[u8]>::len);
        missions.push(mission(row)?);
    }
    Ok(missions)
}

pub fn receipts(db: &Connection, id: MissionId, keys: &[String]) -> Result<Vec<Receipt>, StoreError> {
    let mut statement = db.prepare_cached(
        "SELECT key, digest, first_seq, last_seq FROM receipts
         WHERE mission = (SELECT key FROM missions WHERE id = ?) AND key = ?",
    )?;
    let receipt = |row: &Row| {
        let seq = |column| row.get::<_, Option<i64>>(column).map(|seq| seq.map(i64::cast_unsigned));
        let key = IdempotencyKey { key: row.get(0)?, digest: row.get(1)? };
        Ok(Receipt { key, seqs: Seqs { first_seq: seq(2)?, last_seq: seq(3)? } })
    };
    let found = keys.iter().filter_map(|key| statement.query_row(params![id, key], receipt).optional().transpose());
    Ok(found.collect::<Result<_, _>>()?)
}

pub fn waiting_agents(db: &Connection) -> Result<Vec<String>, StoreError> {
    let sql = "SELECT DISTINCT agent FROM missions INDEXED BY missions_waiting WHERE wants_runner AND lease IS NULL";
    Ok(db.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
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

fn mission(row: &Row) -> rusqlite::Result<StoredMission> {
    Ok(StoredMission {
        id: row.get(0)?,
        position: row.get(1)?,
        fold: row.get_ref(2)?.as_bytes().ok().and_then(|fold| serde_json::from_slice(fold).ok()),
        last_seq: seq(row, 3)?,
        updated_at: time(row, 4)?,
        has_runner: row.get(5)?,
    })
}

fn seq(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn time(row: &Row, column: usize) -> rusqlite::Result<DateTime<Utc>> {
    Ok(DateTime::from_timestamp_millis(row.get(column)?).unwrap_or_default())
}

impl ToSql for MissionId {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        parameter.assign_transient_text(self.to_string())
    }
}

impl FromSql for MissionId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl ToSql for Status {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        parameter.assign_transient_text(self.as_str())
    }
}

impl FromSql for Status {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::named(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}
