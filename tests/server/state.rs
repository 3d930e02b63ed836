//! `GET /api/mission/{id}/state`.

use serde_json::{Value, json};

use crate::harness::{Server, assert_fields, event, ticks};

fn replace(path: &str, value: u64) -> Value {
    json!({"op": "replace", "path": path, "value": value})
}

#[tokio::test]
async fn there_is_no_state_until_an_agent_sends_one() {
    let server = Server::start().await;
    assert_fields(&server.record().await.get("state").await.ok(), json!({"state": null, "skipped": []}));
}

#[tokio::test]
async fn state_is_the_last_snapshot_with_later_deltas_of_either_vocabulary() {
    let mut server = Server::start().await;
    let mission = server.record().await;
    mission.emit(json!({"type": "STATE_SNAPSHOT", "snapshot": {"old": 0}})).await;
    mission.emit(event("state-delta", json!([replace("/old", 1)]))).await;
    assert_eq!(mission.get("state").await.ok(), json!({"seq": 3, "state": {"old": 1}, "skipped": []}));

    mission.emit(event("state-snapshot", json!({"a": 0, "b": 0, "c": 0}))).await;
    mission.emit(event("state-delta", json!([replace("/a", 1)]))).await;
    mission.emit(ticks(0..1_500)).await;
    mission.emit(event("state-delta", json!({"patches": [replace("/b", 2)]}))).await;
    let seq = mission.emit(json!({"type": "STATE_DELTA", "delta": [replace("/c", 3)]})).await;

    let expected = json!({"seq": seq, "state": {"a": 1, "b": 2, "c": 3}, "skipped": []});
    assert_eq!(mission.get("state").await.ok(), expected);
    server.crash_and_restart().await;
    assert_eq!(mission.get("state").await.ok(), expected);
}

#[tokio::test]
async fn a_delta_that_does_not_apply_is_skipped_whole_and_listed() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.emit(event("state-snapshot", json!({"a": 0, "b": 0}))).await;
    let half_right = mission.emit(event("state-delta", json!([replace("/a", 1), replace("/missing", 1)]))).await;
    let no_patch = mission.emit(event("state-delta", json!("nonsense"))).await;
    mission.emit(event("state-delta", json!([replace("/b", 2)]))).await;

    let expected = json!({"state": {"a": 0, "b": 2}, "skipped": [half_right, no_patch]});
    assert_fields(&mission.get("state").await.ok(), expected);
}
