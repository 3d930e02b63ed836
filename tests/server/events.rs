//! What `POST events` stores, and how `GET events` pages through it.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::harness::{Server, assert_fields, assert_mentions, event, ticks, types};

fn time(value: &Value) -> DateTime<Utc> {
    let text = value.as_str().unwrap();
    assert!(text.ends_with('Z'), "{text} is not in UTC");
    text.parse().unwrap()
}

#[tokio::test]
async fn a_body_is_one_event_an_array_or_json_lines() {
    let server = Server::start().await;
    let mission = server.record().await;
    for (body, first, last) in [
        (r#"{"type":"a"}"#, 2, 2),
        (r#"[{"type":"b"},{"type":"c"}]"#, 3, 4),
        ("{\"type\":\"d\"}\n{\"type\":\"e\"}\n", 5, 6),
        ("\u{feff}\r\n  {\"type\":\"f\"}\r\n\r\n\t{\"type\":\"g\"}", 7, 8),
    ] {
        assert_eq!(mission.post("events", body).await.ok(), json!({"firstSeq": first, "lastSeq": last}));
    }

    let log = mission.log().await;
    assert_eq!(types(&log[1..]), ["a", "b", "c", "d", "e", "f", "g"]);
    assert_eq!(log[1]["data"], json!({}));
}

#[tokio::test]
async fn a_body_with_nothing_to_store_is_answered_with_nulls() {
    let server = Server::start().await;
    let mission = server.record().await;
    for body in [json!([]), json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r"})] {
        assert_eq!(mission.post("events", body).await.ok(), json!({"firstSeq": null, "lastSeq": null}));
    }
    assert_fields(&mission.snapshot().await, json!({"status": "planning", "lastSeq": 1}));
}

#[tokio::test]
async fn data_keeps_its_keys_their_order_and_its_numbers() {
    let server = Server::start().await;
    let mission = server.record().await;
    let fields = r#""z":1.10,"big":123456789012345678901234567890,"a":[1E+2,-0.0,1e-400],"none":null"#;
    // The server reads the last two types, which must not rewrite them.
    mission.emit(format!(r#"{{"type":"mine","data":{{{fields}}}}}"#)).await;
    mission.emit(format!(r#"{{"type":"phase-start","data":{{{fields},"phase":"p"}}}}"#)).await;
    mission.emit(format!(r#"{{"type":"mission-complete","data":{{{fields},"success":true}}}}"#)).await;

    for frame in &mission.frames().await[1..] {
        assert_mentions(frame.text(), &[fields]);
    }
    assert_eq!(mission.get("events").await.text.matches(fields).count(), 3);
    assert_mentions(&mission.get("status").await.text, &[fields]);
}

#[tokio::test]
async fn data_may_be_any_json() {
    let server = Server::start().await;
    let mission = server.record().await;
    let values = [json!(null), json!(3), json!("two  spaces"), json!([1, {}]), json!(false)];
    mission.emit(values.iter().map(|data| event("mine", data.clone())).collect::<Value>()).await;

    let stored: Vec<_> = mission.log().await[1..].iter().map(|event| event["data"].clone()).collect();
    assert_eq!(stored, values);
}

#[tokio::test]
async fn pretty_printing_and_newlines_in_strings_cannot_break_a_frame() {
    let server = Server::start().await;
    let text = "one\n\nid: 99\r\nevent: x\ndata: {\"a\": \"\\\"} \u{2028}\0 🚀\\";
    let data = json!({"message": text, text: [1, {"deep": true}]});
    let pretty = |value: Value| format!("{value:#}").replace('\n', "\r\n");
    let started = server.post("/api/mission/start", pretty(json!({"title": text, "params": data}))).await.ok();
    let mission = server.mission(started["missionId"].as_str().unwrap());
    let live = mission.watch().await;

    mission.emit(pretty(event("log", data.clone()))).await;
    mission.emit(pretty(json!({"type": "CUSTOM", "name": text, "value": data}))).await;
    mission.post("abort", pretty(json!({"reason": text}))).await.ok();

    let frames = live.rest().await;
    assert_eq!(frames.len(), 4);
    assert_eq!(frames[0].json()["data"]["params"], data);
    assert_eq!(frames[1].json()["data"], data);
    assert_eq!(frames[2].json()["data"]["value"], data);
    assert_eq!(frames[3].json()["data"]["errorMessage"], text);
    assert_eq!(mission.frames().await, frames);
}

#[tokio::test]
async fn the_timestamp_is_the_emitters_in_utc_or_else_the_servers() {
    let server = Server::start().await;
    let mission = server.record().await;
    let before = Utc::now() - TimeDelta::milliseconds(1);
    mission.emit(json!([{"type": "a", "timestamp": "2026-01-01T01:30:00.250+02:00"}, {"type": "b"}])).await;

    let log = mission.log().await;
    assert_eq!(log[1]["timestamp"], "2025-12-31T23:30:00.250Z");
    assert!((before..=Utc::now()).contains(&time(&log[2]["timestamp"])));
}

#[tokio::test]
async fn an_ag_ui_event_is_stored_with_its_other_fields_as_data() {
    let server = Server::start().await;
    let mission = server.record().await;
    let delta =
        json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "hi", "timestamp": 1_767_225_600_500_u64});
    mission.emit(delta).await;

    let stored = &mission.log().await[1];
    assert_fields(stored, json!({"type": "TEXT_MESSAGE_CONTENT", "timestamp": "2026-01-01T00:00:00.500Z"}));
    assert_fields(&stored["data"], json!({"messageId": "m", "delta": "hi"}));
}

#[tokio::test]
async fn every_kind_of_ending_is_stored_as_the_mission_complete_that_it_means() {
    let server = Server::start().await;
    for (sent, expected) in [
        (
            event("mission-complete", json!({"success": true, "finalScore": 0.5, "durationMs": 12})),
            json!({"success": true, "status": "completed", "finalScore": 0.5, "durationMs": 12}),
        ),
        (
            event("mission-complete", json!({"success": false, "errorMessage": "diverged"})),
            json!({"success": false, "status": "failed", "cause": "agent_error", "errorMessage": "diverged"}),
        ),
        (
            json!({"type": "RUN_FINISHED", "result": {"answer": 42}, "usage": [{"inputTokens": 3}]}),
            json!({"success": true, "status": "completed", "result": {"answer": 42}, "usage": [{"inputTokens": 3}]}),
        ),
        (
            json!({"type": "RUN_ERROR", "message": "no quota", "code": "quota"}),
            json!({"status": "failed", "cause": "agent_error", "errorMessage": "no quota", "code": "quota"}),
        ),
        (
            json!({"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}),
            json!({"success": false, "status": "aborted", "cause": "aborted", "abortedBy": "agent"}),
        ),
    ] {
        let mission = server.record().await;
        mission.emit(sent).await;
        let ending = mission.ending().await;
        assert!(ending["durationMs"].is_u64(), "{ending}");
        assert_fields(&mission.snapshot().await, json!({"status": expected["status"], "result": ending}));
        assert_fields(&ending, expected);
    }
}

#[tokio::test]
async fn an_agent_cannot_pass_its_failure_off_as_an_abort() {
    let server = Server::start().await;
    let mission = server.record().await;
    let forged = json!({"success": false, "status": "aborted", "cause": "aborted", "abortedBy": "ops"});
    mission.emit(event("mission-complete", forged)).await;

    let ending = mission.ending().await;
    assert_fields(&ending, json!({"status": "failed", "cause": "agent_error"}));
    assert!(ending["abortedBy"].is_null() && ending["errorMessage"].is_string(), "{ending}");
}

#[tokio::test]
async fn pages_follow_next_until_it_is_null() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.emit(ticks(0..1_200)).await;
    mission.emit(json!([{"type": "a"}, {"type": "b"}, {"type": "a"}])).await;

    for (query, expected, next) in [
        ("", Vec::from_iter(1..=1_000), json!(1_000)),
        ("?after=1000", Vec::from_iter(1_001..=1_204), json!(null)),
        ("?after=5&limit=2", vec![6, 7], json!(7)),
        ("?after=1204", vec![], json!(null)),
        ("?after=1100&types=a", vec![1_202, 1_204], json!(null)),
        ("?after=1100&types=a,b&limit=2", vec![1_202, 1_203], json!(1_203)),
    ] {
        let page = mission.get(&format!("events{query}")).await.ok();
        let seqs: Vec<_> = page["events"].as_array().unwrap().iter().map(|event| event["seq"].clone()).collect();
        assert_eq!(seqs, expected, "{query}");
        assert_eq!(page["next"], next, "{query}");
    }
    mission.get("events?after=soon").await.refused(400, &["after"]);
    mission.get("events?limit=-1").await.refused(400, &["limit"]);
}

#[tokio::test]
async fn a_page_is_bounded_in_bytes_too() {
    let server = Server::start().await;
    let mission = server.record().await;
    let large = event("blob", json!("x".repeat(2_000_000))).to_string();
    for _ in 0..6 {
        mission.emit(&large).await;
    }
    assert!(mission.get("events").await.ok()["next"].is_u64());
    assert_eq!(mission.log().await.len(), 7);
}
