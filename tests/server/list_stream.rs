//! The stream of all missions' snapshots.

use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Client, Server, Viewer, assert_fields, event, ticks};

const STREAM: &str = "/api/missions/stream";

pub async fn watch_list(server: &Client) -> Viewer {
    server.request(Method::GET, STREAM).watch().await
}

/// Reads up to the first frame that has each field of `expected`, and returns the frames before it.
pub async fn until(viewer: &mut Viewer, expected: Value) -> Vec<Value> {
    let mut earlier = Vec::new();
    loop {
        let frame = viewer.next_without_id().await.expect("the stream ended early");
        if expected.as_object().unwrap().iter().all(|(name, value)| frame.get(name) == Some(value)) {
            return earlier;
        }
        earlier.push(frame);
    }
}

#[tokio::test]
async fn it_begins_with_every_unfinished_mission_and_no_other() {
    let mut server = Server::start().await;
    server.record().await.complete().await;
    let mut unfinished = Vec::new();
    // More than one page of the list.
    for _ in 0..120 {
        unfinished.push(server.record().await.id);
    }
    server.crash_and_restart().await;

    let mut viewer = watch_list(&server).await;
    let mut listed = Vec::new();
    for _ in &unfinished {
        listed.push(viewer.next_without_id().await.unwrap()["missionId"].as_str().unwrap().to_owned());
    }
    listed.sort();
    unfinished.sort();
    assert_eq!(listed, unfinished);
    let newest = server.record().await;
    assert_eq!(viewer.next_without_id().await.unwrap()["missionId"], newest.id);
}

#[tokio::test]
async fn it_follows_a_mission_from_its_creation_to_its_deletion() {
    let server = Server::start().await;
    let mut viewer = watch_list(&server).await;
    let mission = server.start_mission(json!({"title": "two\nlines", "phases": ["a", "b"]})).await;
    assert_eq!(viewer.next_without_id().await.unwrap(), mission.snapshot().await);

    mission.emit(event("phase-start", json!({"phase": "a"}))).await;
    until(&mut viewer, json!({"status": "executing", "currentPhase": "a", "progress": 25.0})).await;
    mission.emit(event("phase-complete", json!({"phase": "a"}))).await;
    until(&mut viewer, json!({"progress": 50.0})).await;
    mission.abort().await;
    until(&mut viewer, json!({"status": "aborted"})).await;
    mission.delete().await;
    assert_eq!(viewer.next_without_id().await.unwrap(), json!({"missionId": mission.id, "deleted": true}));
}

#[tokio::test]
async fn events_that_change_no_status_phase_or_progress_send_nothing() {
    let server = Server::start().await;
    let busy = server.record().await;
    let mut viewer = watch_list(&server).await;
    busy.emit(ticks([0])).await;
    until(&mut viewer, json!({"status": "executing"})).await;

    for n in 1..20 {
        busy.emit(ticks([n])).await;
    }
    let marker = server.record().await;
    assert_eq!(until(&mut viewer, json!({"missionId": marker.id})).await, [Value::Null; 0]);
}

#[tokio::test]
async fn it_is_a_stream_like_any_other() {
    let mut server = Server::with_config("[limits]\nviewers = 1").await;
    server.request(Method::GET, STREAM).header("Accept", "application/json").send().await.refused(406, &[]);
    let mut viewer = watch_list(&server).await;
    assert_eq!(viewer.header("content-type"), Some("text/event-stream; charset=utf-8"));
    assert_eq!(viewer.header("x-accel-buffering"), Some("no"));
    assert_fields(&server.get(STREAM).await.refused(503, &["viewers"]), json!({"code": "too_many_viewers"}));

    assert!(server.stop(Signal::SIGTERM).await.success());
    assert_eq!(viewer.next_without_id().await, None);
}
