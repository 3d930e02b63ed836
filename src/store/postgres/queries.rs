//! The statements that only read.

use super::connect::Pool;
use crate::{
    access::{Owner, Scope},
    event::{Batch, MissionId},
    mission::{Answers, Seqs, Status, StoredFold},
    store::{
        IdempotencyKey, LIST_BYTES, MissionFilter, Receipt, StoreError, StoredMission, StoredShare, owner_column,
        page_keys::PageKeys, sql,
    },
};
use chrono::{DateTime, Utc};
use std::{collections::HashMap, sync::Arc};
use tokio_postgres::{Row, types::ToSql};

const COLUMNS: &str = "id, key, fold, last_seq, updated_at, lease IS NOT NULL AS has_runner, nullif(start_owner, '') AS started_by, owner, is_waiting";

pub async fn read(pool: &Pool, id: MissionId, after: u64, enough_bytes: usize) -> Result<Vec<Arc<Batch>>, StoreError> {
    // Walks the index row by row, and so stops at the one that fills the page. A running sum would read on past it.
    let sql = "
        WITH RECURSIVE page AS (
            (SELECT *, octet_length(events)::bigint AS bytes FROM log
             WHERE mission = (SELECT key FROM missions WHERE id = $1) AND last_seq > $2 ORDER BY last_seq LIMIT 1)
            UNION ALL
            SELECT next.*, bytes + octet_length(next.events) FROM page, LATERAL (
                SELECT * FROM log WHERE mission = page.mission AND last_seq > page.last_seq ORDER BY last_seq LIMIT 1
            ) AS next WHERE bytes < $3
        ) SELECT first_seq, last_seq, logged_at, events FROM page ORDER BY last_seq";
    let [after, enough] = [after, enough_bytes as u64].map(|number| i64::try_from(number).unwrap_or(i64::MAX));
    let batch =
        |row: &Row| Ok(Arc::new(Batch::from_stored(unsigned(row, 0), unsigned(row, 1), time(row, 2), row.get(3))?));
    pool.query(sql, &[&id.to_string(), &after, &enough]).await?.iter().map(batch).collect()
}

pub async fn get(pool: &Pool, id: MissionId, scope: &Scope) -> Result<Option<StoredMission>, StoreError> {
    let sql = format!("SELECT {COLUMNS} FROM missions WHERE {}", sql::IN_SCOPE);
    pool.query(&sql, &[&id.to_string(), &scope.owner().map(Owner::as_str)]).await?.first().map(mission).transpose()
}

pub async fn unfinished_on_thread(
    pool: &Pool,
    owner: Option<&Owner>,
    thread_id: &str,
) -> Result<Option<MissionId>, StoreError> {
    if thread_id.contains('\0') {
        return Ok(None);
    }
    let rows = pool.query(sql::UNFINISHED_ON_THREAD, &[&owner_column(owner), &thread_id]).await?;
    rows.first().map(|row| mission_id(row, 0)).transpose()
}

pub async fn owners_other_bytes(pool: &Pool, id: MissionId) -> Result<u64, StoreError> {
    Ok(pool.query(sql::OWNERS_OTHER_BYTES, &[&id.to_string()]).await?.first().map_or(0, |row| unsigned(row, 0)))
}

pub async fn has_leftovers(pool: &Pool) -> Result<bool, StoreError> {
    Ok(pool.query(sql::HAS_LEFTOVERS, &[]).await?[0].get(0))
}

pub async fn list(pool: &Pool, filter: &MissionFilter, scope: &Scope) -> Result<Vec<StoredMission>, StoreError> {
    if !filter.can_match() {
        return Ok(Vec::new());
    }
    let (PageKeys { sql: keys, values }, bounds) = (PageKeys::of(filter, scope), filter.bounds());
    let texts = values.iter().map(|text| text as &(dyn ToSql + Sync));
    let values: Vec<_> = texts.chain(bounds.iter().map(|bound| bound as _)).collect();
    let sql = format!(
        "SELECT * FROM (
             SELECT *, sum(octet_length(fold)) OVER (ORDER BY key DESC) - octet_length(fold) AS before
             FROM (SELECT {COLUMNS} FROM missions WHERE key = ANY (ARRAY ({keys}))) AS page
         ) AS counted WHERE before < {LIST_BYTES} ORDER BY key DESC"
    );
    pool.query(&sql, &values).await?.iter().map(mission).collect()
}

pub async fn receipts(pool: &Pool, id: MissionId, keys: &[String]) -> Result<Vec<Receipt>, StoreError> {
    let sql = "SELECT key, digest, first_seq, last_seq FROM receipts
               WHERE mission = (SELECT key FROM missions WHERE id = $1) AND key = ANY($2)";
    let receipt = |row: &Row| {
        let seq = |column| row.get::<_, Option<i64>>(column).map(i64::cast_unsigned);
        Receipt {
            key: IdempotencyKey { key: row.get::<_, &str>(0).into(), digest: row.get::<_, &[u8]>(1).into() },
            seqs: Seqs { first_seq: seq(2), last_seq: seq(3) },
        }
    };
    let found = pool.query(sql, &[&id.to_string(), &keys]).await?;
    if !found.is_empty() {
        pool.confirm_replicated().await?;
    }
    Ok(found.iter().map(receipt).collect())
}

pub async fn answers(pool: &Pool, id: MissionId, input_ids: &[String]) -> Result<Answers, StoreError> {
    let sql = "SELECT key, seq FROM answers WHERE mission = (SELECT key FROM missions WHERE id = $1) AND key = ANY($2)";
    let keys: Vec<_> = input_ids.iter().map(String::as_bytes).collect();
    let rows = pool.query(sql, &[&id.to_string(), &keys]).await?;
    Ok(rows.iter().map(|row| (String::from_utf8_lossy(row.get(0)).into_owned(), unsigned(row, 1))).collect())
}

pub async fn last_seqs(pool: &Pool, ids: &[MissionId]) -> Result<HashMap<MissionId, u64>, StoreError> {
    let ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
    let rows = pool.query("SELECT id, last_seq FROM missions WHERE id = ANY($1)", &[&ids]).await?;
    rows.iter().map(|row| Ok((mission_id(row, 0)?, unsigned(row, 1)))).collect()
}

pub async fn waiting_agents(pool: &Pool) -> Result<Vec<String>, StoreError> {
    let rows = pool.query(sql::WAITING_AGENTS, &[]).await?;
    Ok(rows.iter().filter_map(|row| row.get(0)).collect())
}

pub async fn overdue(pool: &Pool, limit: u32) -> Result<Vec<MissionId>, StoreError> {
    let sql = "SELECT id FROM missions WHERE deadline < (SELECT now_ms()) ORDER BY deadline LIMIT $1";
    Ok(pool.query(sql, &[&i64::from(limit)]).await?.iter().filter_map(|row| mission_id(row, 0).ok()).collect())
}

pub async fn find_share(pool: &Pool, digest: &[u8]) -> Result<Option<StoredShare>, StoreError> {
    let rows = pool
        .query("SELECT id, expires_at FROM shares JOIN missions ON key = mission WHERE digest = $1", &[&digest])
        .await?;
    rows.first().map(|row| Ok(StoredShare { mission_id: mission_id(row, 0)?, expires_at: time(row, 1) })).transpose()
}

pub async fn count_by_status(pool: &Pool) -> Result<HashMap<Status, i64>, StoreError> {
    let rows = pool.query("SELECT status, count(*) FROM missions GROUP BY status", &[]).await?;
    Ok(rows.iter().filter_map(|row| Some((status(row, 0).ok()?, row.get(1)))).collect())
}

fn mission(row: &Row) -> Result<StoredMission, StoreError> {
    Ok(StoredMission {
        id: mission_id(row, 0)?,
        position: unsigned(row, 1),
        fold: StoredFold::decode(row.get::<_, &str>(2).as_bytes()),
        last_seq: unsigned(row, 3),
        updated_at: time(row, 4),
        has_runner: row.get(5),
        is_waiting: row.get(8),
        started_by: row.get(6),
        owner: row.get::<_, &str>(7).parse().ok(),
    })
}

pub fn mission_id(row: &Row, column: usize) -> Result<MissionId, StoreError> {
    row.get::<_, &str>(column).parse().map_err(|_| StoreError::Corrupt("a stored mission id is damaged".to_owned()))
}

pub fn status(row: &Row, column: usize) -> Result<Status, StoreError> {
    Status::named(row.get(column)).ok_or_else(|| StoreError::Corrupt("a stored status is damaged".to_owned()))
}

pub fn unsigned(row: &Row, column: usize) -> u64 {
    row.get::<_, i64>(column).cast_unsigned()
}

pub fn time(row: &Row, column: usize) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(row.get(column)).unwrap_or_default()
}
