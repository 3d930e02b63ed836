//! `POST /api/mission/start`.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Server, assert_fields, types};

const START: &str = "/api/mission/start";

#[tokio::test]
async fn an_empty_body_creates_a_record_and_executes_nothing() {
    let server = Server::start().await;
    let started = server.post(START, "").await.ok();
    assert_eq!(started["status"], "planning");

    let mission = server.mission(started["missionId"].as_str().unwrap());
    assert_eq!(types(&mission.log().await), ["mission-created"]);
}

#[tokio::test]
async fn the_first_event_records_the_request_and_unknown_keys_join_the_params() {
    let server = Server::start().await;
    let request = json!({
        "title": "Churn", "threadId": "t1", "phases": ["load"], "heartbeatSeconds": 600,
        "params": {"depth": 3}, "criteria": {"max_rounds": 2}, "competition_id": "titanic",
    });
    let mission = server.start_mission(request).await;

    let created = &mission.log().await[0];
    assert_fields(created, json!({"seq": 1, "type": "mission-created"}));
    assert_fields(
        &created["data"],
        json!({
            "missionId": mission.id, "title": "Churn", "threadId": "t1", "phases": ["load"], "heartbeatSeconds": 600,
            "params": {"depth": 3, "criteria": {"max_rounds": 2}, "competition_id": "titanic"},
        }),
    );
    assert_fields(&mission.snapshot().await, json!({"title": "Churn", "threadId": "t1", "competitionId": "titanic"}));
}

#[tokio::test]
async fn the_body_is_json_whatever_its_content_type() {
    let server = Server::start().await;
    for content_type in ["application/x-www-form-urlencoded", "text/plain", "application/json"] {
        let request = server.request(Method::POST, START).header("Content-Type", content_type);
        let started = request.body("\u{feff}\r\n{\r\n  \"title\": \"a=b&c\"\r\n}\r\n").send().await.ok();
        assert_eq!(server.mission(started["missionId"].as_str().unwrap()).snapshot().await["title"], "a=b&c");
    }
}

#[tokio::test]
async fn a_bad_request_names_its_fault_and_creates_nothing() {
    let server = Server::start().await;
    server.post(START, r#"{"title": "#).await.refused(400, &[]);
    server.post(START, "[1]").await.refused(422, &["object"]);
    server.post(START, json!({"agent": "nobody"})).await.refused(422, &["nobody", "evolve"]);
    for (field, value) in [
        ("title", json!(7)),
        ("agent", json!(["evolve"])),
        ("phases", json!("load")),
        ("params", json!([1])),
        ("heartbeatSeconds", json!(-1)),
    ] {
        server.post(START, json!({field: value})).await.refused(422, &[field]);
    }
    assert!(server.listed("").await.is_empty());
}

#[tokio::test]
async fn the_default_agent_runs_unless_the_agent_is_null() {
    let server = Server::with_config(r#"default_agent = "evolve""#).await;
    assert_eq!(server.start_mission(json!({})).await.snapshot().await["agent"], "evolve");

    let record = server.start_mission(json!({"agent": null})).await;
    assert_fields(&record.snapshot().await, json!({"agent": null, "status": "planning"}));
}

#[tokio::test]
async fn a_thread_has_one_unfinished_mission_at_a_time() {
    let server = Server::start().await;
    let request = json!({"threadId": "t1"});
    let first = server.start_mission(request.clone()).await;

    let refusal = server.post(START, &request).await.refused(409, &[]);
    assert_fields(&refusal, json!({"code": "thread_busy", "missionId": first.id}));

    first.complete().await;
    assert_ne!(server.start_mission(request).await.id, first.id);
}
