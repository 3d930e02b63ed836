//! The transactions that decide something: who was first, and who gets a slot.

use super::{
    connect::{Pool, Transaction},
    group_commit::LOG_WITNESS,
    queries::{mission_id, status},
    statements, threads,
};
use crate::{
    event::{Batch, MissionId},
    mission::Answers,
    store::{
        Append, Appended, Changed, Claim, Created, Deadline, Lease, NewMission, StoreError, Summary,
        admission::{EarlierStart, Facts, admit},
        sql, thread_sql,
    },
};
use std::sync::Arc;
use tokio_postgres::Row;

/// `node` is the lease of the node that holds the mission's forwarded headers.
pub async fn create(pool: &Pool, mission: &NewMission, node: Option<Lease>) -> Result<Created, StoreError> {
    let transaction = pool.begin().await?;
    let created = insert(&transaction, mission, node).await?;
    match created {
        Created::New { .. } => {
            transaction.commit("SELECT FROM missions WHERE id = $1", &[&mission.fold.id().to_string()]).await?
        }
        Created::Repeat { .. } | Created::SameRun(_) => {
            transaction.roll_back().await;
            pool.confirm_replicated().await?;
        }
        _ => transaction.roll_back().await,
    }
    Ok(created)
}

async fn insert(transaction: &Transaction, mission: &NewMission, node: Option<Lease>) -> Result<Created, StoreError> {
    let created = admit(mission, facts(transaction, mission).await?);
    let Created::New { status } = created else { return Ok(created) };
    let (identity, summary, key) =
        (&mission.fold.identity, Summary::of(&mission.fold, Answers::new()), mission.key.as_ref());
    let id = identity.id.to_string();
    let sql = "
        WITH created AS (
            INSERT INTO missions (id, agent, thread_id, run_id, start_owner, start_key, start_digest, start_status,
                                  status, wants_runner, fold, heartbeat_ms, deadline, last_seq, updated_at,
                                  owner, log_bytes, pinned_to, parent)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $12 + now_ms(), 1, $13, $15, $16, $17, $18)
            RETURNING key
        ) INSERT INTO log (mission, first_seq, last_seq, logged_at, events) SELECT key, 1, 1, $13, $14 FROM created";
    let (start_key, start_digest) = key.map(|key| (&*key.key, &*key.digest)).unzip();
    let pinned_to = node.filter(|_| identity.has_forwarded_headers).map(|lease| lease.0);
    let (starter, heartbeat_ms, first) = (mission.key_owner(), mission.heartbeat_ms(), &mission.first_batch);
    let (run_id, logged_at, events) = (mission.indexed_run_id(), first.logged_at().timestamp_millis(), first.lines());
    #[rustfmt::skip]
    transaction.query(sql, &[
        &id, &identity.agent, &identity.thread_id, &run_id, &starter, &start_key, &start_digest, &status.as_str(),
        &summary.status.as_str(), &summary.wants_runner, &summary.fold, &heartbeat_ms, &logged_at, &events,
        &mission.owner(), &mission.fold.log_bytes.cast_signed(), &pinned_to,
        &identity.parent_id.map(|parent| parent.to_string()),
    ]).await?;
    if let Some(statement) = mission.index_title() {
        statements::run_in(transaction, &statement).await?;
    }
    if identity.thread_id.is_some() {
        threads::add_mission(transaction, mission).await?;
    }
    Ok(created)
}

/// The locks keep the facts true, across all nodes, until the commit. They are always taken in this order, which
/// an append keeps to as well: a mission's row, its owner's, and then its thread's.
async fn facts(transaction: &Transaction, mission: &NewMission) -> Result<Facts, StoreError> {
    let (identity, mut facts) = (&mission.fold.identity, Facts::default());
    let owner = mission.owner();
    if let Some(parent) = identity.parent_id {
        let sql = format!("{} FOR SHARE", sql::UNFINISHED_PARENT);
        facts.parent_has_ended = transaction.query(&sql, &[&parent.to_string()]).await?.is_empty();
    }
    if identity.owner.is_some() {
        let lock =
            "INSERT INTO owners VALUES ($1, 0) ON CONFLICT (owner) DO UPDATE SET stored_bytes = owners.stored_bytes";
        transaction.query(lock, &[&owner]).await?;
        let row = &transaction.query(sql::OWNER_FACTS, &[&owner]).await?[0];
        (facts.unfinished, facts.stored_bytes) = (count(row, 0), row.get::<_, i64>(1).cast_unsigned());
    }
    if let Some(key) = &mission.key {
        transaction.advisory_lock(&format!("key {owner} {}", key.key)).await?;
        if let Some(row) =
            transaction.query(sql::START_WITH_KEY, &[&owner, &mission.key_owner(), &&*key.key]).await?.first()
        {
            facts.same_key =
                Some(EarlierStart { id: mission_id(row, 0)?, body_digest: row.get(1), status: status(row, 2)? });
        }
    }
    if let Some(thread) = &identity.thread_id {
        transaction.advisory_lock(&format!("thread {owner} {thread}")).await?;
        let row = &transaction.query(sql::THREAD_FACTS, &[&owner, thread, &mission.indexed_run_id()]).await?[0];
        let id = |column| row.get::<_, Option<&str>>(column).map(|_| mission_id(row, column)).transpose();
        (facts.same_run, facts.unfinished_on_thread) = (id(0)?, id(1)?);
        if mission.thread.expected_newest.is_some() {
            let rows = transaction.query(thread_sql::NEWEST, &[&owner, thread]).await?;
            facts.newest_on_thread = rows.first().map(|row| mission_id(row, 0)).transpose()?;
        }
    }
    if let Some(agent) = &identity.agent {
        transaction.advisory_lock("queue").await?;
        let [max_running, max_queued] = [mission.max_running, mission.max_queued].map(i64::from);
        let row = &transaction.query(sql::QUEUE_FACTS, &[agent, &max_running, &max_queued]).await?[0];
        (facts.ahead, facts.queued) = (count(row, 0), count(row, 1));
    }
    Ok(facts)
}

fn count(row: &Row, column: usize) -> u32 {
    row.get::<_, i64>(column).try_into().unwrap_or(u32::MAX)
}

pub async fn lock(pool: &Pool, id: MissionId) -> Result<Transaction, StoreError> {
    let transaction = pool.begin().await?;
    transaction.query("SELECT FROM missions WHERE id = $1 FOR NO KEY UPDATE", &[&id.to_string()]).await?;
    Ok(transaction)
}

/// Also returns the mission, if it was written to.
pub async fn append(
    transaction: Transaction,
    append: &Append,
    node: Option<Lease>,
) -> Result<(Appended, Option<Changed>), StoreError> {
    let sql = "
        WITH moved AS (
            UPDATE missions SET
                last_seq = coalesce(($5::bigint[])[cardinality($5::bigint[])], last_seq),
                updated_at = coalesce(($6::bigint[])[1], updated_at),
                status = coalesce($13, status),
                wants_runner = coalesce($14, wants_runner),
                finished_at = CASE WHEN $16::text IS NULL THEN finished_at ELSE $15::bigint END,
                log_bytes = coalesce($20, log_bytes), is_waiting = coalesce($21, is_waiting),
                fold = coalesce($16, fold),
                folded_at = CASE WHEN $16::text IS NULL THEN folded_at ELSE now_ms() END,
                deadline = CASE WHEN $17 THEN now_ms() + heartbeat_ms + $22::bigint ELSE deadline END
            WHERE id = $1 AND last_seq = $2 AND ($3::bigint IS NULL OR lease = $3)
                AND NOT EXISTS (SELECT FROM receipts WHERE mission = missions.key AND receipts.key = ANY ($9::text[]))
            RETURNING key, owner, thread_id
        ), logged AS (
            INSERT INTO log (mission, commit_id, first_seq, last_seq, logged_at, events)
            SELECT key, $8, batch.* FROM moved, unnest($4::bigint[], $5::bigint[], $6::bigint[], $7::text[]) AS batch
        ), receipted AS (
            INSERT INTO receipts (mission, key, digest, first_seq, last_seq)
            SELECT key, receipt.* FROM moved, unnest($9::text[], $10::bytea[], $11::bigint[], $12::bigint[]) AS receipt
            ON CONFLICT DO NOTHING
        ), indexed AS (
            INSERT INTO answers (mission, key, seq)
            SELECT key, answer.* FROM moved, unnest($18::bytea[], $19::bigint[]) AS answer ON CONFLICT DO NOTHING
        ) SELECT key, owner, thread_id FROM moved";
    let (id, after, lease) = (append.id.to_string(), append.after.cast_signed(), append.lease.map(|lease| lease.0));
    let column = |value: fn(&Batch) -> i64| append.batches.iter().map(Arc::as_ref).map(value).collect::<Vec<_>>();
    let (first_seqs, last_seqs) =
        (column(|batch| batch.first_seq().cast_signed()), column(|batch| batch.last_seq().cast_signed()));
    let (times, events) = (
        column(|batch| batch.logged_at().timestamp_millis()),
        Vec::from_iter(append.batches.iter().map(|batch| batch.lines())),
    );
    let (keys, digests): (Vec<_>, Vec<_>) =
        append.receipts.iter().map(|receipt| (&*receipt.key.key, &*receipt.key.digest)).unzip();
    let seqs = append
        .receipts
        .iter()
        .map(|receipt| (receipt.seqs.first_seq.map(u64::cast_signed), receipt.seqs.last_seq.map(u64::cast_signed)));
    let (receipt_firsts, receipt_lasts): (Vec<_>, Vec<_>) = seqs.unzip();
    let summary = append.summary.as_ref();
    let (status, wants_runner) = summary.map(|summary| (summary.status.as_str(), summary.wants_runner)).unzip();
    let (finished_at, fold) = (
        summary.and_then(|summary| Some(summary.finished_at?.timestamp_millis())),
        summary.map(|summary| &summary.fold),
    );
    let answers = summary.iter().flat_map(|summary| &summary.answers);
    let (input_ids, answer_seqs): (Vec<_>, Vec<_>) =
        answers.map(|(id, seq)| (id.as_bytes(), seq.cast_signed())).unzip();
    let log_bytes = summary.and_then(|summary| summary.log_bytes).map(u64::cast_signed);
    let sets_deadline = append.deadline != Deadline::Keep;
    #[rustfmt::skip]
    let moved = transaction.query(sql, &[
        &id, &after, &lease, &first_seqs, &last_seqs, &times, &events, &transaction.id,
        &keys, &digests, &receipt_firsts, &receipt_lasts, &status, &wants_runner, &finished_at, &fold, &sets_deadline,
        &input_ids, &answer_seqs, &log_bytes, &summary.map(|summary| summary.is_waiting), &append.deadline.extra_ms(),
    ]).await?;

    let Some((key, changed)) =
        moved.first().map(|row| (row.get::<_, i64>(0), Changed::from_row(append.id, row.get(1), row.get(2))))
    else {
        let found = transaction.query("SELECT lease, last_seq FROM missions WHERE id = $1", &[&id]).await?;
        transaction.roll_back().await;
        let refused = match found.first().map(|row| (row.get::<_, Option<i64>>(0), row.get::<_, i64>(1))) {
            None => Appended::NoSuchMission,
            Some((holder, _)) if lease.is_some() && holder != lease => Appended::LeaseLost,
            Some((_, last_seq)) if last_seq == after && !keys.is_empty() => Appended::KeyTaken,
            Some(_) => Appended::Behind,
        };
        return Ok((refused, None));
    };
    for statement in &append.consequences {
        statements::run_in(&transaction, statement).await?;
    }
    let appended = match &append.successor {
        Some(successor) => Appended::WithSuccessor(insert(&transaction, successor, node).await?),
        None => Appended::Done,
    };
    if !appended.is_written() {
        transaction.roll_back().await;
        return Ok((appended, None));
    }
    // An append without events has no witness, and is as harmless to repeat as to have made.
    let commit_id = transaction.id;
    transaction.commit(LOG_WITNESS, &[&key, &last_seqs.last(), &commit_id]).await?;
    Ok((appended, Some(changed)))
}

pub async fn claim(pool: &Pool, lease: Lease, agent: &str, max_running: u32) -> Result<Vec<Claim>, StoreError> {
    let transaction = pool.begin().await?;
    transaction.advisory_lock(&format!("agent {agent}")).await?;
    // A mission that is pinned to another node keeps its place in the queue, and its slot, until that node comes for it.
    let sql = "
        WITH claimed AS (
            UPDATE missions SET lease = $1
            WHERE wants_runner AND (pinned_to = $1 OR NOT EXISTS (SELECT FROM leases WHERE leases.lease = pinned_to))
            AND key IN (
                SELECT key FROM missions WHERE agent = $2 AND wants_runner AND lease IS NULL ORDER BY key
                LIMIT greatest(0, $3 - (SELECT count(*) FROM missions WHERE agent = $2 AND lease IS NOT NULL))
            ) RETURNING id, key
        ) SELECT id, key FROM claimed ORDER BY key";
    let rows = transaction.query(sql, &[&lease.0, &agent, &i64::from(max_running)]).await?;
    match rows.first().map(|row| row.get::<_, i64>(1)) {
        Some(key) => {
            transaction.commit("SELECT FROM missions WHERE key = $1 AND lease = $2", &[&key, &lease.0]).await?
        }
        None => transaction.roll_back().await,
    }
    rows.iter().map(|row| Ok(Claim { id: mission_id(row, 0)?, lease })).collect()
}
