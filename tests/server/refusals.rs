//! A bad request stores nothing and names its cause.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Mission, PATIENCE, Server, UNKNOWN_ID, event};

/// Sends `bad` behind a good event, and checks that neither is stored.
async fn refuse(mission: &Mission, bad: impl AsRef<[u8]>, status: u16, words: &[&str]) -> Value {
    let before = mission.snapshot().await;
    let body = [b"{\"type\":\"good\"}\n", bad.as_ref()].concat();
    let refusal = mission.request(Method::POST, "events").body(body).send().await.refused(status, words);
    assert_eq!(mission.snapshot().await, before);
    refusal
}

fn nested(depth: usize) -> String {
    format!(r#"{{"type":"deep","data":{}{}}}"#, "[".repeat(depth), "]".repeat(depth))
}

#[tokio::test]
async fn an_unreadable_body_is_refused_with_its_position() {
    let server = Server::start().await;
    let mission = server.record().await;
    refuse(&mission, r#"{"type":"cut","data":{"#, 400, &["line 2"]).await;
    refuse(&mission, "{\"type\":\"a\",\"data\":\"raw\nnewline\"}", 400, &["line"]).await;
    refuse(&mission, r#"{"type":"a","data":{"loss":NaN}}"#, 400, &["NaN", "line 2"]).await;
    refuse(&mission, b"{\"type\":\"a\",\"data\":\"\xff\"}", 400, &["UTF-8"]).await;
    mission.post("events", "").await.refused(400, &[]);
}

#[tokio::test]
async fn a_wrong_event_is_refused_with_its_position_and_field() {
    let server = Server::start().await;
    let mission = server.record().await;
    for (bad, field) in [
        (json!({"data": {}}), "type"),
        (json!({"type": 7}), "type"),
        (json!({"type": ""}), "type"),
        (json!({"type": "two\nlines"}), "type"),
        (json!({"type": "x".repeat(65)}), "type"),
        (json!({"type": "a", "timestamp": "2026-01-01T00:00:00"}), "timestamp"),
        (json!({"type": "a", "timestamp": "yesterday"}), "timestamp"),
        (event("phase-start", json!({})), "phase"),
        (event("phase-complete", json!({"phase": 1})), "phase"),
        (event("phase-error", json!({"error": "x"})), "phase"),
        (event("mission-complete", json!({})), "success"),
        (event("mission-complete", json!({"success": "yes"})), "success"),
        (event("input-requested", json!({"prompt": "Go on?"})), "inputId"),
        (json!("not an event"), "object"),
    ] {
        refuse(&mission, bad.to_string(), 422, &["event 2", field]).await;
    }
}

#[tokio::test]
async fn only_the_runtime_writes_its_own_types() {
    let server = Server::start().await;
    let mission = server.record().await;
    for kind in ["mission-created", "mission-started", "mission-paused", "mission-resumed", "input-received"] {
        refuse(&mission, event(kind, json!({})).to_string(), 422, &[kind]).await;
    }
}

#[tokio::test]
async fn an_event_behind_an_ending_refuses_the_ending_too() {
    let server = Server::start().await;
    let mission = server.record().await;
    let ending = event("mission-complete", json!({"success": true}));
    refuse(&mission, format!("{ending}\n{}", event("late", json!({}))), 422, &["event 3"]).await;
}

#[tokio::test]
async fn deep_nesting_is_refused_and_harms_nothing() {
    let server = Server::start().await;
    let mission = server.record().await;
    for depth in [101, 200_000] {
        assert_eq!(refuse(&mission, nested(depth), 422, &["100"]).await["code"], "too_deep");
        assert_eq!(server.post("/api/mission/start", nested(depth)).await.refused(422, &[])["code"], "too_deep");
    }
    mission.emit(nested(95)).await;
    mission.emit(event("brackets-in-text", json!("[".repeat(500)))).await;
}

#[tokio::test]
async fn a_size_limit_is_refused_by_name() {
    let server = Server::with_config("[limits]\nevent_bytes = 1000\nbody_bytes = 5000").await;
    let mission = server.record().await;
    let sized = |bytes| format!("{}\n", event("blob", json!("x".repeat(bytes))));

    refuse(&mission, sized(1_001), 413, &["event_bytes"]).await;
    refuse(&mission, sized(800).repeat(7), 413, &["body_bytes"]).await;
    server.post("/api/mission/start", sized(5_001)).await.refused(413, &["body_bytes"]);
    assert_eq!(mission.emit(sized(800).repeat(5)).await, 6);
}

#[tokio::test]
async fn a_full_mission_takes_nothing_but_its_ending() {
    let server = Server::with_config("[limits]\nmission_bytes = 10000").await;
    let blob = event("blob", json!("x".repeat(6_000)));
    let (completing, aborting) = (server.record().await, server.record().await);
    for mission in [&completing, &aborting] {
        mission.emit(&blob).await;
        refuse(mission, blob.to_string(), 413, &["mission_bytes"]).await;
    }
    completing.emit(event("mission-complete", json!({"success": true, "report": blob}))).await;
    aborting.abort().await;
}

#[tokio::test]
async fn a_body_that_never_finishes_is_given_up_on() {
    let server = Server::with_config("[limits]\nbody_seconds = 1").await;
    let mission = server.record().await;
    let (host, path) = (server.address(), mission.path("events"));
    let half = format!("POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 99\r\n\r\n{{\"type\":\"a\"}}\n");
    let mut socket = TcpStream::connect(host).await.unwrap();
    socket.write_all(half.as_bytes()).await.unwrap();

    let mut reply = Vec::new();
    while !String::from_utf8_lossy(&reply).contains("body_seconds") {
        let read = tokio::time::timeout(PATIENCE, socket.read_buf(&mut reply)).await.unwrap().unwrap();
        assert_ne!(read, 0, "closed without naming the limit");
    }
    assert!(reply.starts_with(b"HTTP/1.1 4"));
    assert_eq!(mission.snapshot().await["lastSeq"], 1);
}

#[tokio::test]
async fn an_unknown_or_malformed_id_is_not_found_on_any_route() {
    let server = Server::start().await;
    for id in [UNKNOWN_ID, "not-an-id", "%00%ff"] {
        let mission = server.mission(id);
        for route in ["status", "events", "stream", "state"] {
            mission.get(route).await.refused(404, &[]);
        }
        mission.post("events", event("a", json!({}))).await.refused(404, &[]);
        mission.post("abort", "").await.refused(404, &[]);
    }
    server.get("/api/nothing").await.refused(404, &[]);
}
