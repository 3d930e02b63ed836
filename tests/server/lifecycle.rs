//! Starting, probing and stopping the server.

use std::fs;
use std::time::{Duration, Instant};

use futures::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Server, Setup, assert_mentions, eventually, seqs, ticks};

#[tokio::test]
async fn ready_follows_the_store_while_health_does_not() {
    let server = Server::start().await;
    server.get("/ready").await.ok();

    let blocked = server.database().block_writes();
    eventually("the server is not ready", async || server.get("/ready").await.status == 503).await;
    assert_eq!(server.get("/health").await.ok(), json!({"status": "healthy"}));

    drop(blocked);
    eventually("the server is ready again", async || server.get("/ready").await.status == 200).await;
}

#[tokio::test]
async fn logs_go_to_stderr_and_carry_the_mission_id() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.abort().await;

    eventually("the mission is logged", async || server.stderr().contains(&mission.id)).await;
    assert_eq!(server.stdout(), format!("listening on http://{}\n", server.address()));
}

#[tokio::test]
async fn a_signal_closes_streams_ends_no_mission_and_viewers_resume_with_no_gap() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let mut server = Server::start().await;
        let mission = server.record().await;
        mission.emit(ticks(0..2)).await;
        let mut viewers = join_all((0..100).map(|_| mission.watch())).await;
        for viewer in &mut viewers {
            viewer.take(3).await;
        }

        let began = Instant::now();
        assert_eq!(server.stop(signal).await.code(), Some(0));
        assert!(began.elapsed() < Duration::from_secs(10));
        for viewer in viewers {
            assert_eq!(viewer.rest().await, []);
        }

        server.restart().await;
        let resumed = mission.resume_after(3).await;
        mission.emit(ticks([2])).await;
        mission.complete().await;
        assert_eq!(seqs(&resumed.rest().await), [4, 5]);
    }
}

#[tokio::test]
async fn a_second_server_on_the_same_file_is_refused() {
    let first = Setup::new().flag("--db", "shared.db").start().await;
    let mission = first.record().await;

    let stderr = Setup::new().flag("--db", first.path("shared.db").to_str().unwrap()).refusal().await;
    assert_mentions(&stderr, &["shared.db", "another"]);
    assert_eq!(mission.complete().await, 2);
}

#[tokio::test]
async fn an_address_in_use_is_refused_by_name() {
    let first = Server::start().await;
    assert_mentions(&Setup::new().flag("--listen", first.address()).refusal().await, &[first.address()]);
}

#[tokio::test]
async fn a_server_waits_for_the_address_of_one_that_is_dying() {
    let dying = Server::start().await;
    let next = Setup::new().flag("--listen", dying.address()).start_past(dying, "the address is in use").await;
    next.get("/ready").await.ok();
}

#[tokio::test]
async fn a_server_waits_for_the_file_of_one_that_is_dying() {
    let folder = TempDir::new().unwrap();
    let on_shared_file = || Setup::new().flag("--db", folder.path().join("shared.db").to_str().unwrap());
    let dying = on_shared_file().start().await;
    let id = dying.record().await.id;

    let next = on_shared_file().start_past(dying, "the database is in use").await;
    next.get(&format!("/api/mission/{id}/status")).await.ok();
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_untouched() {
    let mut server = Setup::new().flag("--db", "future.db").start().await;
    server.record().await;
    server.stop(Signal::SIGTERM).await;
    let path = server.path("future.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 9999).unwrap();
    let before = fs::read(&path).unwrap();

    let stderr = Setup::new().flag("--db", path.to_str().unwrap()).refusal().await;
    assert_mentions(&stderr, &["newer", "9999"]);
    assert!(fs::read(&path).unwrap() == before, "the file was changed");
}

#[tokio::test]
async fn a_file_that_is_no_database_is_refused_by_name() {
    let setup = Setup::new().file("notes.txt", &"Buy milk.\n".repeat(100));
    assert_mentions(&setup.flag("--db", "notes.txt").refusal().await, &["notes.txt"]);
}
