//! Appending and reading.

use super::missions::*;
use crate::store::*;
use crate::{
    access::Scope,
    event::{Json, MissionId},
    mission::{Answers, Command, MissionSpec, OnRestart, Seqs, WorkerId},
};

pub async fn a_log_reads_back_byte_for_byte_in_bounded_pages(store: &Store) {
    let fold = create(store, MissionSpec::blank()).await;
    let event = format!(r#"{{"type":"a","data":{{"z":1.10,"a":"\u0000é{}"}}}}"#, "x".repeat(30_000));
    let (next, append) = decided(&fold, emit(&event.repeat(6)));
    assert_eq!(store.log.append(append.clone()).await.unwrap(), Appended::Done);

    assert_eq!(store.log.read(fold.id(), 1, usize::MAX).await.unwrap(), append.batches[..]);
    assert_eq!(store.log.read(fold.id(), 4, 1).await.unwrap(), append.batches[1..2]);
    assert_eq!(store.log.read(fold.id(), 7, 1).await.unwrap(), []);
    let stored = store.log.get(fold.id(), Scope::All).await.unwrap().unwrap();
    assert_eq!((stored.last_seq, stored.updated_at, stored.sound_fold()), (7, next.updated_at, Some(&next)));
    assert!(store.log.get(MissionId::random(), Scope::All).await.unwrap().is_none());
    assert_eq!(store.log.append(Append { id: MissionId::random(), ..append }).await.unwrap(), Appended::NoSuchMission);
}

pub async fn of_appends_that_race_for_one_position_exactly_one_lands(store: &Store) {
    let fold = create(store, MissionSpec::blank()).await;
    let appends: Vec<_> = (1..=8).map(|count| decided(&fold, emit(&r#"{"type":"a"}"#.repeat(count))).1).collect();
    let results =
        futures::future::try_join_all(appends.iter().map(|append| store.log.append(append.clone()))).await.unwrap();
    let landed: Vec<_> = appends.iter().zip(results).filter(|(_, result)| *result != Appended::Behind).collect();
    assert_eq!(landed.len(), 1);
    assert_eq!(store.log.read(fold.id(), 1, usize::MAX).await.unwrap(), landed[0].0.batches[..]);
}

pub async fn small_appends_of_many_missions_are_each_checked_and_read_at_once(store: &Store) {
    let mut missions = Vec::new();
    for _ in 0..8 {
        missions.push((executing(store).await, String::new()));
    }
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..80 {
        let mut appends = Vec::new();
        for (fold, lines) in &mut missions {
            let (next, append) = token(fold, &"é".repeat(dice.usize(..1050)));
            *lines += append.batches[0].lines();
            *fold = next;
            appends.push(append);
        }
        let unleased =
            Append { lease: Some(Lease::of_worker(WorkerId::from_column(7))), ..token(&missions[0].0, "").1 };
        let rivals = [appends[0].clone(), unleased, Append { id: MissionId::random(), ..appends[1].clone() }];
        let all = appends.into_iter().chain(rivals).map(|append| store.log.append(append));
        let results = futures::future::try_join_all(all).await.unwrap();
        assert_eq!(results[1..8], [Appended::Done; 7]);
        assert!([results[0], results[8]].iter().all(|result| matches!(result, Appended::Done | Appended::Behind)));
        assert_ne!(results[0], results[8]);
        assert_eq!(results[9..], [Appended::LeaseLost, Appended::NoSuchMission]);

        let listed = store.reader.list(MissionFilter::default(), Scope::All).await.unwrap();
        for ((fold, _), listed) in missions.iter().rev().zip(listed) {
            let found = store.reader.get(fold.id(), Scope::All).await.unwrap().unwrap();
            assert_eq!(
                [found, listed].map(|stored| (stored.last_seq, stored.updated_at)),
                [(fold.last_seq, fold.updated_at); 2]
            );
        }
    }
    for (fold, lines) in missions {
        assert!(lines_after(store, fold.id(), 2).await == lines);
        abort(store, &fold).await;
        assert!(lines_after(store, fold.id(), 2).await.starts_with(&lines));
    }
}

pub async fn a_key_is_taken_once(store: &Store) {
    let mut fold = executing(store).await;
    // Keys above, below and between the earlier ones, on either side of appends that are too large for a journal.
    let appends = [("m", 0), ("k", 10_000), ("l", 0), ("x", 0), ("c", 0), ("é", 0), ("y", 10_000), ("a", 0), ("z", 0)];
    for (count, (key, bytes)) in appends.into_iter().enumerate() {
        let (next, append) = token(&fold, &"x".repeat(bytes));
        assert_eq!(store.log.append(with_key(key, append)).await.unwrap(), Appended::Done);
        for &(taken, _) in &appends[..=count] {
            assert_eq!(store.log.append(with_key(taken, token(&next, "").1)).await.unwrap(), Appended::KeyTaken);
            assert_eq!(store.log.receipts(fold.id(), vec![taken.to_owned()]).await.unwrap().len(), 1);
        }
        fold = next;
    }
}

pub async fn a_writer_that_was_behind_appends_under_the_lock(store: &Store) {
    let stale = create(store, MissionSpec::blank()).await;
    let current = commit(store, &stale, emit(r#"{"type":"a"}"#)).await;
    for (fold, expected) in [(stale, Appended::Behind), (current, Appended::Done)] {
        let lock = store.log.lock(fold.id()).await.unwrap();
        assert_eq!(store.log.read(fold.id(), 1, 1).await.unwrap().len(), 1);
        assert_eq!(lock.append(decided(&fold, emit(r#"{"type":"b"}"#)).1).await.unwrap(), expected);
    }
}

pub async fn a_receipt_exists_exactly_if_its_events_do(store: &Store) {
    let (fold, other) = (create(store, MissionSpec::blank()).await, create(store, MissionSpec::blank()).await);
    let seqs = Seqs { first_seq: Some(2), last_seq: Some(2) };
    let receipts = ["landed", "behind"].map(|key| Receipt { key: IdempotencyKey::new(key.to_owned(), b"body"), seqs });
    for receipt in &receipts {
        let append = decided(&fold, emit(r#"{"type":"a"}"#)).1;
        store.log.append(Append { receipts: vec![receipt.clone()], ..append }).await.unwrap();
    }
    let keys = vec!["landed".to_owned(), "behind".to_owned()];
    assert_eq!(store.log.receipts(fold.id(), keys.clone()).await.unwrap(), receipts[..1]);
    assert_eq!(store.log.receipts(other.id(), keys).await.unwrap(), []);
}

pub async fn an_answer_is_indexed_with_its_event(store: &Store) {
    let (fold, other) = (create(store, MissionSpec::blank()).await, create(store, MissionSpec::blank()).await);
    let asked = commit(store, &fold, emit(r#"{"type":"input-requested","data":{"inputId":"é\u0000"}}"#)).await;
    let ids = vec!["é\0".to_owned(), "other".to_owned()];
    assert_eq!(store.log.answers(fold.id(), ids.clone()).await.unwrap(), Answers::new());
    commit(
        store,
        &asked,
        Command::Answer { input_id: ids[0].clone(), value: Json::null(), by: None, checked_through: u64::MAX },
    )
    .await;
    assert_eq!(store.log.answers(fold.id(), ids.clone()).await.unwrap(), [(ids[0].clone(), 4)].into());
    assert_eq!(store.log.answers(other.id(), ids).await.unwrap(), Answers::new());
}

pub async fn an_attempt_writes_only_while_its_mission_is_leased(store: &Store) {
    let fold = create(store, run_by("a")).await;
    let claim = store.queue.claim("a", 1).await.unwrap()[0];
    let begin = |fold| decided(fold, Command::BeginAttempt { on_restart: OnRestart::Resume });
    let (next, append) = begin(&fold);
    assert_eq!(store.log.append(Append { lease: Some(claim.lease), ..append }).await.unwrap(), Appended::Done);
    let (next, append) = token(&next, "");
    assert_eq!(store.log.append(Append { lease: Some(claim.lease), ..append }).await.unwrap(), Appended::Done);

    store.queue.release(claim).await.unwrap();
    for append in [token(&next, "").1, begin(&next).1] {
        assert_eq!(store.log.append(Append { lease: Some(claim.lease), ..append }).await.unwrap(), Appended::LeaseLost);
    }
}
