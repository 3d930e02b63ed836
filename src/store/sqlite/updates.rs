//! The statements that write. Each function runs inside the writer's transaction.

use super::LEASE;
use crate::{
    event::{Batch, MissionId},
    mission::Status,
    store::{Append, Appended, Claim, Created, Deadline, NewMission, Receipt, StoredShare, Summary},
};
use chrono::Utc;
use rusqlite::{Connection, OptionalExtension, Params, Result, params, types::FromSql};

pub fn create(db: &Connection, mission: &NewMission) -> Result<Created> {
    if let Some(existing) = find_existing(db, mission)? {
        return Ok(existing);
    }
    let status = match &mission.fold.identity.agent {
        None => Status::Planning,
        Some(agent) if count_running(db, agent)? + count_waiting(db, agent)? < mission.max_running => Status::Executing,
        Some(_) if count(db, "SELECT count(*) FROM missions WHERE status = 'queued'", [])? < mission.max_queued => {
            Status::Queued
        }
        Some(_) => return Ok(Created::QueueFull),
    };
    let (identity, summary, key) = (&mission.fold.identity, Summary::of(&mission.fold), mission.key.as_ref());
    db.prepare_cached(
        "INSERT INTO missions (id, agent, thread_id, run_id, start_owner, start_key, start_digest, start_status,
                               status, wants_runner, fold, heartbeat_ms, deadline)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?12 + ?13)",
    )?
    .execute(params![
        identity.id,
        identity.agent,
        identity.thread_id,
        identity.run_id,
        mission.key_owner(),
        key.map(|key| &key.key),
        key.map(|key| &key.digest),
        status,
        summary.status,
        summary.wants_runner,
        summary.fold,
        mission.heartbeat_ms(),
        Utc::now().timestamp_millis(),
    ])?;
    insert_batch(db, db.last_insert_rowid(), &mission.first_batch)?;
    Ok(Created::New { status })
}

fn find_existing(db: &Connection, mission: &NewMission) -> Result<Option<Created>> {
    if let Some(key) = &mission.key {
        let sql = "SELECT id, start_digest, start_status FROM missions WHERE start_owner = ? AND start_key = ?";
        let repeat = |row: &rusqlite::Row| Ok(mission.repeat_of(row.get(0)?, &row.get::<_, Vec<u8>>(1)?, row.get(2)?));
        if let Some(repeat) = db.prepare_cached(sql)?.query_row([mission.key_owner(), &key.key], repeat).optional()? {
            return Ok(Some(repeat));
        }
    }
    let identity = &mission.fold.identity;
    let Some(thread) = &identity.thread_id else { return Ok(None) };
    match first(db, "SELECT id FROM missions WHERE thread_id = ? AND run_id = ?", params![thread, identity.run_id])? {
        Some(id) => Ok(Some(Created::SameRun(id))),
        None => Ok(first(db, "SELECT id FROM missions WHERE thread_id = ? AND finished_at IS NULL", [thread])?
            .map(Created::ThreadBusy)),
    }
}

pub fn append(db: &Connection, append: &Append) -> Result<Appended> {
    let mut find = db
        .prepare_cached("SELECT key, (SELECT max(last_seq) FROM log WHERE mission = key) FROM missions WHERE id = ?")?;
    let found = find.query_row([append.id], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Option<i64>>(1)?)));
    let Some((key, last_seq)) = found.optional()? else { return Ok(Appended::NoSuchMission) };
    if let Some(lease) = append.lease
        && count(db, "SELECT count(*) FROM missions WHERE key = ? AND lease = ?", [key, lease.0])? == 0
    {
        return Ok(Appended::LeaseLost);
    }
    if last_seq.unwrap_or(0) != append.after.cast_signed() {
        return Ok(Appended::Behind);
    }
    append.batches.iter().try_for_each(|batch| insert_batch(db, key, batch))?;
    append.receipts.iter().try_for_each(|receipt| insert_receipt(db, key, receipt))?;
    if let Some(Summary { status, wants_runner, finished_at, fold }) = &append.summary {
        db.prepare_cached("UPDATE missions SET status = ?, wants_runner = ?, finished_at = ?, fold = ? WHERE key = ?")?
            .execute(params![status, wants_runner, finished_at.map(|time| time.timestamp_millis()), fold, key])?;
    }
    if append.deadline != Deadline::Keep {
        let renewed_at = (append.deadline == Deadline::Renew).then(|| Utc::now().timestamp_millis());
        db.prepare_cached("UPDATE missions SET deadline = ? + heartbeat_ms WHERE key = ?")?
            .execute(params![renewed_at, key])?;
    }
    Ok(Appended::Done)
}

fn insert_batch(db: &Connection, mission: i64, batch: &Batch) -> Result<()> {
    let (first_seq, last_seq) = (batch.first_seq().cast_signed(), batch.last_seq().cast_signed());
    db.prepare_cached("INSERT INTO log (mission, first_seq, last_seq, logged_at, events) VALUES (?, ?, ?, ?, ?)")?
        .execute(params![mission, first_seq, last_seq, batch.logged_at().timestamp_millis(), batch.lines()])
        .map(drop)
}

fn insert_receipt(db: &Connection, mission: i64, Receipt { key, seqs }: &Receipt) -> Result<()> {
    let (first_seq, last_seq) = (seqs.first_seq.map(u64::cast_signed), seqs.last_seq.map(u64::cast_signed));
    db.prepare_cached("INSERT INTO receipts (mission, key, digest, first_seq, last_seq) VALUES (?, ?, ?, ?, ?)")?
        .execute(params![mission, key.key, key.digest, first_seq, last_seq])
        .map(drop)
}

pub fn claim(db: &Connection, agent: &str, max_running: u32) -> Result<Vec<Claim>> {
    let free = max_running.saturating_sub(count_running(db, agent)?);
    let mut statement = db.prepare_cached(
        "UPDATE missions SET lease = ? WHERE key IN (
             SELECT key FROM missions INDEXED BY missions_waiting
             WHERE agent = ? AND wants_runner AND lease IS NULL ORDER BY key LIMIT ?
         ) RETURNING key, id",
    )?;
    let rows = statement.query_map(params![LEASE.0, agent, free], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut claimed: Vec<(i64, MissionId)> = rows.collect::<Result<_>>()?;
    claimed.sort_unstable();
    Ok(claimed.into_iter().map(|(_, id)| Claim { id, lease: LEASE }).collect())
}

pub fn release(db: &Connection, claim: Claim) -> Result<()> {
    db.prepare_cached("UPDATE missions SET lease = NULL WHERE id = ? AND lease = ?")?
        .execute(params![claim.id, claim.lease.0])
        .map(drop)
}

pub fn renew_deadlines(db: &Connection) -> Result<()> {
    let sql = "UPDATE missions SET deadline = ? + heartbeat_ms WHERE deadline IS NOT NULL";
    db.execute(sql, [Utc::now().timestamp_millis()]).map(drop)
}

pub fn add_share(db: &Connection, digest: &[u8], share: StoredShare) -> Result<bool> {
    let mut statement = db.prepare_cached("INSERT INTO shares SELECT ?, key, ? FROM missions WHERE id = ?")?;
    Ok(statement.execute(params![digest, share.expires_at.timestamp_millis(), share.mission_id])? > 0)
}

pub fn revoke_shares(db: &Connection, id: MissionId) -> Result<()> {
    db.prepare_cached("DELETE FROM shares WHERE mission = (SELECT key FROM missions WHERE id = ?)")?
        .execute([id])
        .map(drop)
}

pub fn probe(db: &Connection, bytes: u32) -> Result<()> {
    db.prepare_cached("REPLACE INTO probe VALUES (1, randomblob(?))")?.execute([bytes]).map(drop)
}

fn count_running(db: &Connection, agent: &str) -> Result<u32> {
    count(
        db,
        "SELECT count(*) FROM missions INDEXED BY missions_running WHERE agent = ? AND lease IS NOT NULL",
        [agent],
    )
}

fn count_waiting(db: &Connection, agent: &str) -> Result<u32> {
    let sql =
        "SELECT count(*) FROM missions INDEXED BY missions_waiting WHERE agent = ? AND wants_runner AND lease IS NULL";
    count(db, sql, [agent])
}

fn count(db: &Connection, sql: &str, values: impl Params) -> Result<u32> {
    Ok(first(db, sql, values)?.unwrap_or(0))
}

fn first<T: FromSql>(db: &Connection, sql: &str, values: impl Params) -> Result<Option<T>> {
    db.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()
}
