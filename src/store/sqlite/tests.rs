use super::{open, open_existing};
use crate::store::{
    Append, Appended, OpenError, Store,
    suite::{executing, lines_after, token, with_key},
};
use rusqlite::Connection;
use std::{path::Path, sync::mpsc};

async fn fresh() -> (Store, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (open(&folder.path().join("missions.db")).unwrap(), folder)
}

crate::store::suite::store_suite!(fresh);

#[test]
fn the_bundled_sqlite_has_the_fix_for_corruption_on_a_wal_reset() {
    assert!(rusqlite::version_number() >= 3_053_000, "{}", rusqlite::version());
}

#[test]
fn another_programs_database_is_refused_untouched() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Connection::open(&file).unwrap().execute_batch("CREATE TABLE recipes (name)").unwrap();
    let before = std::fs::read(&file).unwrap();
    assert!(matches!(open(file.path()), Err(OpenError::Foreign(_))));
    assert_eq!(std::fs::read(&file).unwrap(), before);
}

fn count(db: &Connection, table: &str) -> i64 {
    db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

/// What a crash would leave.
fn back_up(from: &Path, to: &Path) {
    Connection::open(from).unwrap().execute("VACUUM INTO ?", [to.to_str().unwrap()]).unwrap();
}

#[tokio::test]
async fn only_an_append_that_lands_is_told_of_and_then_another_connection_has_it() {
    let (store, folder) = fresh().await;
    let (next, first) = token(&executing(&store).await, "a");
    let [second, repeat] = [token(&next, "b").1, with_key("k", token(&next, "b").1)];
    let (tell, told) = mpsc::channel();
    let mut results = Vec::new();
    for append in [with_key("k", first.clone()), first, repeat, second] {
        let (tell, db) = (tell.clone(), Connection::open(folder.path().join("missions.db")).unwrap());
        let on_synced = move || tell.send(count(&db, "journal WHERE events IS NOT NULL")).unwrap();
        let result = store.log.append_and_tell(append, Box::new(on_synced)).await.unwrap();
        results.push((result, told.try_recv().ok()));
    }
    use Appended::*;
    assert_eq!(results, [(Done, Some(1)), (Behind, None), (KeyTaken, None), (Done, Some(2))]);
}

#[tokio::test]
async fn a_backup_has_what_is_still_in_the_journal_and_nothing_twice() {
    let (store, folder) = fresh().await;
    let [live, restored, copied] = ["missions.db", "restored.db", "copied.db"].map(|name| folder.path().join(name));
    let mut fold = executing(&store).await;
    // The large one moves those before it, whose rows stay in the journal.
    for (key, bytes) in [("a", 1), ("b", 1), ("c", 10_000), ("d", 1), ("e", 1)] {
        let (next, append) = token(&fold, &"x".repeat(bytes));
        assert_eq!(store.log.append(with_key(key, append)).await.unwrap(), Appended::Done);
        fold = next;
    }
    back_up(&live, &restored);
    back_up(&live, &copied);

    let backup = open(&restored).unwrap();
    assert_eq!(lines_after(&backup, fold.id(), 0).await, lines_after(&store, fold.id(), 0).await);
    for key in ["a", "e"] {
        assert_eq!(backup.log.append(with_key(key, token(&fold, "").1)).await.unwrap(), Appended::KeyTaken);
    }
    backup.health.close().await;
    for db in [Connection::open(&restored).unwrap(), open_existing(&copied).unwrap().writer] {
        assert_eq!([count(&db, "journal"), count(&db, "receipts"), count(&db, "log WHERE last_seq = 7")], [0, 5, 1]);
    }
}

#[tokio::test]
async fn keys_stay_taken_when_a_backlog_has_too_many_and_is_moved() {
    let (store, folder) = fresh().await;
    let mut fold = executing(&store).await;
    let keys = Vec::from_iter((0..1100).rev().map(|number| format!("{number:04}")));
    for some in keys.chunks(10) {
        let (next, append) = token(&fold, "");
        let receipts = some.iter().flat_map(|key| with_key(key, append.clone()).receipts).collect();
        assert_eq!(store.log.append(Append { receipts, ..append }).await.unwrap(), Appended::Done);
        fold = next;
    }
    assert!(count(&Connection::open(folder.path().join("missions.db")).unwrap(), "receipts") > 0);
    for key in keys.iter().step_by(50) {
        assert_eq!(store.log.append(with_key(key, token(&fold, "").1)).await.unwrap(), Appended::KeyTaken);
    }
    assert_eq!(store.log.receipts(fold.id(), keys).await.unwrap().len(), 1100);
}

#[tokio::test]
async fn the_journal_and_the_write_ahead_log_stay_small_under_a_steady_load() {
    let (store, folder) = fresh().await;
    let missions = futures::future::join_all((0..200).map(|_| async {
        let mut fold = executing(&store).await;
        for _ in 0..150 {
            let (next, append) = token(&fold, &"x".repeat(1800));
            assert_eq!(store.log.append(append).await.unwrap(), Appended::Done);
            fold = next;
        }
        fold
    }));
    let fold = missions.await.remove(0);
    assert_eq!(lines_after(&store, fold.id(), 2).await.lines().count(), 150);
    assert!(count(&Connection::open(folder.path().join("missions.db")).unwrap(), "journal") < 2500);
    assert!(folder.path().join("missions.db-wal").metadata().unwrap().len() < 60 << 20);
}

#[tokio::test]
async fn lone_commits_reuse_a_short_write_ahead_log() {
    let (store, folder) = fresh().await;
    let mut fold = executing(&store).await;
    // Each writes at least one page of 4 KiB.
    for _ in 0..4000 {
        let (next, append) = token(&fold, "x");
        assert_eq!(store.log.append(append).await.unwrap(), Appended::Done);
        fold = next;
    }
    let bytes = folder.path().join("missions.db-wal").metadata().unwrap().len();
    assert!(bytes < 12 << 20, "the log has grown to {bytes} bytes");
}
