//! Makes the missions and appends that the tests store.

use crate::store::*;
use crate::{
    event::{BatchWriter, MissionId, ingest},
    mission::{Answers, Command, Draft, Fold, MissionSpec, Seqs, SizeLimits, Source},
};
use chrono::Utc;
use std::sync::Arc;

pub fn new_mission(spec: &MissionSpec) -> NewMission {
    let mut log = BatchWriter::after(0, Utc::now());
    log.push(&spec.to_event());
    let first_batch = log.finish().remove(0);
    NewMission {
        fold: Arc::new(Fold::begin(&first_batch).unwrap()),
        first_batch,
        key: None,
        thread: ThreadUpdate::default(),
        max_running: 2,
        max_queued: 100,
        max_unfinished: 10,
        max_stored_bytes: u64::MAX,
    }
}

pub fn run_by(agent: &str) -> MissionSpec {
    MissionSpec { agent: Some(agent.to_owned()), ..MissionSpec::blank() }
}

pub async fn create(store: &Store, spec: MissionSpec) -> Fold {
    let mission = new_mission(&spec);
    assert!(matches!(store.queue.create(mission.clone()).await.unwrap(), Created::New { .. }));
    Fold::clone(&mission.fold)
}

pub fn decided(fold: &Fold, command: Command) -> (Fold, Append) {
    let mut draft = Draft::new(
        fold.clone(),
        Answers::new(),
        Utc::now(),
        SizeLimits { event_bytes: usize::MAX, mission_bytes: u64::MAX, user_bytes: u64::MAX },
    );
    draft.decide(&command).unwrap();
    let (next, answers, batches) = draft.finish();
    let summary = Some(Box::new(Summary::of(&next, answers)));
    (next, Append { batches, summary, ..Append::empty(fold.id(), fold.last_seq) })
}

pub fn emit(body: &str) -> Command {
    emit_from(Source::Outside(None), body)
}

fn emit_from(source: Source, body: &str) -> Command {
    Command::Emit { events: ingest::events(body.as_bytes()).unwrap().into(), source }
}

pub async fn commit(store: &Store, fold: &Fold, command: Command) -> Fold {
    let (next, append) = decided(fold, command);
    assert_eq!(store.log.append(append).await.unwrap(), Appended::Done);
    next
}

pub async fn abort(store: &Store, fold: &Fold) -> Fold {
    commit(store, fold, Command::Abort { reason: None, by: None }).await
}

/// An append that changes nothing but the log, as a token does.
pub fn token(fold: &Fold, text: &str) -> (Fold, Append) {
    let source = if fold.is_managed() { Source::Attempt(fold.attempt) } else { Source::Outside(None) };
    let (next, append) = decided(fold, emit_from(source, &format!(r#"{{"type":"token","data":"{text}"}}"#)));
    (next, Append { summary: None, ..append })
}

/// An outside mission that has had its first event, and so no longer changes with the next.
pub async fn executing(store: &Store) -> Fold {
    commit(store, &create(store, MissionSpec::blank()).await, emit(r#"{"type":"a"}"#)).await
}

/// The lines after a `seq`, a page at a time.
pub async fn lines_after(store: &Store, id: MissionId, mut after: u64) -> String {
    let mut lines = String::new();
    while let Some(batch) = store.reader.read(id, after, 1).await.unwrap().pop() {
        lines.extend(batch.records_after(after).flat_map(|record| [record.line, "\n"]));
        after = batch.last_seq();
    }
    lines
}

pub fn with_key(key: &str, append: Append) -> Append {
    let seqs = Seqs { first_seq: Some(append.after + 1), last_seq: Some(append.after + 1) };
    Append { receipts: vec![Receipt { key: IdempotencyKey::new(key.to_owned(), b""), seqs }], ..append }
}

pub fn owned_by(owner: &str) -> MissionSpec {
    MissionSpec { owner: owner.parse().ok(), ..run_by("a") }
}
