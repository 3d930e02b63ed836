//! From what is stored back to a fold, and what to do when the stored fold or the log is damaged.

use crate::{
    event::{Batch, MissionId, kind},
    mission::{Answers, Fold, Status, StoredFold},
    runtime::{RuntimeError, log::read_more},
    store::{Append, Appended, Deadline, Log, StoreError, StoredMission, Summary},
};
use chrono::Utc;
use std::{sync::Arc, time::Duration};

const READ_BYTES: usize = 1 << 20;

/// Folds the log to its end: from the stored fold, or from the first event if that fold is unreadable.
pub async fn replay(log: &dyn Log, stored: &StoredMission) -> Result<StoredFold, RuntimeError> {
    let StoredFold { mut fold, mut unindexed } = match stored.fold.clone() {
        Some(StoredFold { fold, .. }) if fold.last_seq > stored.last_seq => {
            return Err(StoreError::cut_short(fold.last_seq).into());
        }
        Some(stored) => stored,
        None => {
            let fold = Fold::begin(&read_more(log, stored.id, 0, 1).await?[0])
                .ok_or_else(|| StoreError::Corrupt("the stored mission-created is damaged".to_owned()))?;
            StoredFold { fold, unindexed: Answers::new() }
        }
    };
    while fold.last_seq < stored.last_seq {
        let batches = read_more(log, stored.id, fold.last_seq, READ_BYTES).await?;
        apply(log, &mut fold, &batches, &mut unindexed).await?;
    }
    Ok(StoredFold { fold, unindexed })
}

/// Applies stored batches, after looking up whether the questions among them were answered before.
pub async fn apply(
    log: &dyn Log,
    fold: &mut Fold,
    batches: &[Arc<Batch>],
    answers: &mut Answers,
) -> Result<(), StoreError> {
    let records = batches.iter().flat_map(|batch| batch.records_after(fold.last_seq));
    let questions = records.filter(|record| record.kind() == kind::INPUT_REQUESTED);
    let input_ids: Vec<_> = questions.filter_map(|record| Some(record.fields().text("inputId")?.into())).collect();
    if !input_ids.is_empty() {
        answers.extend(log.answers(fold.id(), input_ids).await?);
    }
    batches.iter().for_each(|batch| fold.apply_batch(batch, answers));
    Ok(())
}

/// Replaces an unreadable fold, so that the whole log is replayed only once. If that fails, the next load tries again.
pub async fn store_rebuilt(log: &dyn Log, fold: &Fold, answers: Answers) {
    let deadline = if fold.expects_heartbeat() { Deadline::Renew(Duration::ZERO) } else { Deadline::Clear };
    if rewrite(log, fold.id(), fold.last_seq, Summary::of(fold, answers), deadline).await.is_ok() {
        tracing::warn!(mission = %fold.id(), "the stored fold was unreadable, and is rebuilt from the log");
    }
}

/// Files a mission whose log cannot be read as ended. It then holds up neither a queue nor a thread, and can be
/// deleted. Its log is left as it is.
pub async fn set_aside(log: &dyn Log, stored: &StoredMission, status: Status) -> Result<(), StoreError> {
    // Without a fold, every reader meets the damage. But a fold that is ahead of the log is the only sign of it.
    let evidence = stored.fold.as_ref().filter(|_| stored.sound_fold().is_none());
    let fold = evidence.map(|stored| StoredFold::encode(&stored.fold)).unwrap_or_default();
    let summary = Summary {
        is_waiting: false,
        status,
        wants_runner: false,
        finished_at: Some(Utc::now()),
        log_bytes: None,
        fold,
        answers: Answers::new(),
    };
    rewrite(log, stored.id, stored.last_seq, summary, Deadline::Clear).await?;
    tracing::error!(mission = %stored.id, "the mission's log is damaged, so it is set aside");
    Ok(())
}

async fn rewrite(
    log: &dyn Log,
    id: MissionId,
    after: u64,
    summary: Summary,
    deadline: Deadline,
) -> Result<(), StoreError> {
    match log.append(Append { summary: Some(Box::new(summary)), deadline, ..Append::empty(id, after) }).await? {
        Appended::Done => Ok(()),
        _ => Err(StoreError::Unavailable("another node has changed the mission".to_owned())),
    }
}
