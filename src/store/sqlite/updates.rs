//! The statements that write. Each function runs inside the writer's transaction.

use super::{
    journal::{self, Journal},
    queries::unsigned,
    statements, threads,
};
use crate::{
    event::MissionId,
    mission::Answers,
    store::{
        Append, Appended, Claim, Created, Deadline, Lease, NewMission, Receipt, StoredShare, Summary,
        admission::{EarlierStart, Facts, admit},
        sql, thread_sql,
    },
};
use chrono::Utc;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

pub fn create(db: &Connection, mission: &NewMission) -> Result<Created> {
    let created = admit(mission, facts(db, mission)?);
    let Created::New { status } = created else { return Ok(created) };
    let (identity, summary, key) =
        (&mission.fold.identity, Summary::of(&mission.fold, Answers::new()), mission.key.as_ref());
    db.prepare_cached(
        "INSERT INTO missions (id, agent, thread_id, run_id, start_owner, start_key, start_digest, start_status,
                               status, wants_runner, fold, heartbeat_ms, deadline, owner, log_bytes, parent)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?12 + ?13, ?14, ?15, ?16)",
    )?
    .execute(params![
        identity.id,
        identity.agent,
        identity.thread_id,
        mission.indexed_run_id(),
        mission.key_owner(),
        key.map(|key| &key.key),
        key.map(|key| &*key.digest),
        status,
        summary.status,
        summary.wants_runner,
        summary.fold,
        mission.heartbeat_ms(),
        Utc::now().timestamp_millis(),
        mission.owner(),
        mission.fold.log_bytes.cast_signed(),
        identity.parent_id,
    ])?;
    journal::bypass(db, db.last_insert_rowid(), std::slice::from_ref(&mission.first_batch), &[])?;
    mission.index_title().map(|statement| statements::run(db, &statement)).transpose()?;
    if identity.thread_id.is_some() {
        threads::add_mission(db, mission)?;
    }
    Ok(created)
}

fn facts(db: &Connection, mission: &NewMission) -> Result<Facts> {
    let (identity, mut facts) = (&mission.fold.identity, Facts::default());
    if let Some(key) = &mission.key {
        let earlier = |row: &Row| Ok(EarlierStart { id: row.get(0)?, body_digest: row.get(1)?, status: row.get(2)? });
        let mut statement = db.prepare_cached(sql::START_WITH_KEY)?;
        facts.same_key = statement.query_row([mission.owner(), mission.key_owner(), &*key.key], earlier).optional()?;
    }
    if let Some(parent) = identity.parent_id {
        facts.parent_has_ended = !db.prepare_cached(sql::UNFINISHED_PARENT)?.exists([parent])?;
    }
    if let Some(thread) = &identity.thread_id {
        let mut statement = db.prepare_cached(sql::THREAD_FACTS)?;
        (facts.same_run, facts.unfinished_on_thread) =
            statement.query_row(params![mission.owner(), thread, mission.indexed_run_id()], |row| row.try_into())?;
        if mission.thread.expected_newest.is_some() {
            let mut statement = db.prepare_cached(thread_sql::NEWEST)?;
            facts.newest_on_thread = statement.query_row([mission.owner(), thread], |row| row.get(0)).optional()?;
        }
    }
    if let Some(owner) = &identity.owner {
        let counts = |row: &Row| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned()));
        (facts.unfinished, facts.stored_bytes) =
            db.prepare_cached(sql::OWNER_FACTS)?.query_row([owner.as_str()], counts)?;
    }
    if let Some(agent) = &identity.agent {
        let mut statement = db.prepare_cached(sql::QUEUE_FACTS)?;
        (facts.ahead, facts.queued) =
            statement.query_row(params![agent, mission.max_running, mission.max_queued], |row| row.try_into())?;
    }
    Ok(facts)
}

pub fn append(db: &Connection, journal: &mut Journal, append: &Append) -> Result<Appended> {
    let Some(head) = head(db, journal, append)? else { return Ok(Appended::NoSuchMission) };
    if append.lease.is_some() && append.lease != head.lease {
        return Ok(Appended::LeaseLost);
    }
    if head.last_seq != append.after {
        return Ok(Appended::Behind);
    }
    for Receipt { key, .. } in &append.receipts {
        if journal.has_receipt(db, append.id, head.key, &key.key)? {
            return Ok(Appended::KeyTaken);
        }
    }
    // A mission is deleted only when it has finished, and so never has a backlog then.
    if !head.is_finished && journal.takes(append) {
        journal.add(head.key, append);
        return set_deadline(db, head.key, append.deadline).map(|()| Appended::Done);
    }
    journal.move_to_log(db, append.id)?;
    let Some(successor) = &append.successor else { return extend_log(db, head.key, append).map(|()| Appended::Done) };
    // The transaction has other missions' writes too.
    db.execute_batch("SAVEPOINT replacement")?;
    extend_log(db, head.key, append)?;
    let appended = Appended::WithSuccessor(create(db, successor)?);
    if !appended.is_written() {
        db.execute_batch("ROLLBACK TO replacement")?;
    }
    db.execute_batch("RELEASE replacement")?;
    Ok(appended)
}

/// What an append is checked against.
struct Head {
    key: i64,
    last_seq: u64,
    lease: Option<Lease>,
    is_finished: bool,
}

fn head(db: &Connection, journal: &Journal, append: &Append) -> Result<Option<Head>> {
    let journaled = journal.head(append.id);
    if let Some((key, last_seq, lease)) =
        journaled.filter(|(.., lease)| append.lease.is_none() || append.lease == *lease)
    {
        return Ok(Some(Head { key, last_seq, lease, is_finished: false }));
    }
    let mut statement = db.prepare_cached(
        "SELECT lease, key, coalesce((SELECT max(last_seq) FROM log WHERE mission = key), 0), finished_at IS NOT NULL
         FROM missions WHERE id = ?",
    )?;
    let head = |row: &Row| {
        let last_seq = journaled.map_or(unsigned(row, 2)?, |(_, last_seq, _)| last_seq);
        Ok(Head {
            lease: row.get::<_, Option<i64>>(0)?.map(Lease),
            key: row.get(1)?,
            last_seq,
            is_finished: row.get(3)?,
        })
    };
    statement.query_row([append.id], head).optional()
}

fn extend_log(db: &Connection, key: i64, append: &Append) -> Result<()> {
    journal::bypass(db, key, &append.batches, &append.receipts)?;
    append.consequences.iter().try_for_each(|statement| statements::run(db, statement).map(drop))?;
    if let Some(Summary { status, wants_runner, is_waiting, finished_at, log_bytes, fold, answers }) =
        append.summary.as_deref()
    {
        let (finished_at, log_bytes) =
            (finished_at.map(|time| time.timestamp_millis()), log_bytes.map(u64::cast_signed));
        db.prepare_cached(
            "UPDATE missions SET status = ?, wants_runner = ?, is_waiting = ?, finished_at = ?, log_bytes = coalesce(?, log_bytes), fold = ?
             WHERE key = ?",
        )?
        .execute(params![status, wants_runner, is_waiting, finished_at, log_bytes, fold, key])?;
        let mut index = db.prepare_cached("INSERT OR IGNORE INTO answers (mission, key, seq) VALUES (?, ?, ?)")?;
        for (input_id, seq) in answers {
            index.execute(params![key, input_id.as_bytes(), seq.cast_signed()])?;
        }
    }
    set_deadline(db, key, append.deadline)
}

fn set_deadline(db: &Connection, key: i64, deadline: Deadline) -> Result<()> {
    if deadline != Deadline::Keep {
        db.prepare_cached("UPDATE missions SET deadline = now_ms() + heartbeat_ms + ? WHERE key = ?")?
            .execute(params![deadline.extra_ms(), key])?;
    }
    Ok(())
}

pub fn claim(db: &Connection, lease: Lease, agent: &str, max_running: u32) -> Result<Vec<Claim>> {
    let count = "SELECT count(*) FROM missions INDEXED BY missions_running WHERE agent = ? AND lease IS NOT NULL";
    let free = max_running.saturating_sub(db.prepare_cached(count)?.query_row([agent], |row| row.get(0))?);
    let mut statement = db.prepare_cached(
        "UPDATE missions SET lease = ? WHERE key IN (
             SELECT key FROM missions INDEXED BY missions_waiting
             WHERE agent = ? AND wants_runner AND lease IS NULL ORDER BY key LIMIT ?
         ) RETURNING key, id",
    )?;
    let rows = statement.query_map(params![lease.0, agent, free], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut claimed: Vec<(i64, MissionId)> = rows.collect::<Result<_>>()?;
    claimed.sort_unstable();
    Ok(claimed.into_iter().map(|(_, id)| Claim { id, lease }).collect())
}

pub fn release(db: &Connection, journal: &mut Journal, claim: Claim) -> Result<()> {
    journal.move_to_log(db, claim.id)?;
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

/// Frees the slots that earlier servers held. Those of workers stay.
pub fn release_all(db: &Connection) -> Result<()> {
    db.execute("UPDATE missions INDEXED BY missions_running SET lease = NULL WHERE lease > 0", []).map(drop)
}
