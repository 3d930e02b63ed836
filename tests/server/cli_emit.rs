//! `missions emit` and `missions export`.

use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::cli::{Exit, missions, spawn};
use crate::harness::{Mission, Server, assert_fields, assert_mentions, data_of, event, ticks};

async fn emit_file(server: &Server, text: &str) -> (Mission, Exit) {
    let mission = server.record().await;
    std::fs::write(server.path("events.json"), text).unwrap();
    let exit = missions(server, &["emit", &mission.id, "events.json"]).await;
    (mission, exit)
}

fn lines(count: u64) -> String {
    ticks(0..count).as_array().unwrap().iter().map(|event| format!("{event}\n")).collect()
}

#[tokio::test]
async fn input_far_beyond_the_body_limit_arrives_in_order_however_it_is_laid_out() {
    let server = Server::with_config("[limits]\nevent_bytes = 4096\nbody_bytes = 16384").await;
    let windows = format!("\u{feff}{}", lines(3000).replace('\n', "\r\n\r\n"));
    for text in [lines(3000), windows, ticks(0..3000).to_string(), format!("{:#}", ticks(0..3000))] {
        let (mission, exit) = emit_file(&server, &text).await;
        assert_eq!(exit.ok(), "stored 3000 events\n");
        assert_eq!(data_of(&mission.log().await, "tick"), (0..3000).map(|n| json!({"n": n})).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_slow_pipe_is_sent_as_it_comes() {
    let server = Server::start().await;
    let mission = server.record().await;
    let mut child = spawn(&server, &["emit", &mission.id, "--json"]);
    for (piece, kind) in [(r#"[{"type":"first"}"#, "first"), (r#",{"type":"second"}]"#, "second")] {
        child.stdin.as_mut().unwrap().write_all(piece.as_bytes()).await.unwrap();
        mission.wait_for(kind).await;
    }
    assert_fields(&Exit::of(child).await.json()[0], json!({"stored": 2, "leftOut": 0, "lastSeq": 3}));
}

#[tokio::test]
async fn an_error_names_its_place_and_exactly_the_events_before_it_are_stored() {
    let server = Server::with_config("[limits]\nevent_bytes = 4096").await;
    let oversized = event("big", json!("x".repeat(5000))).to_string();
    for (bad, words) in [
        (r#"{"type":"phase-start"}"#, ["event 5001 (line 5001)", "data.phase"]),
        (r#"{"type":"a","data":NaN}"#, ["line 5001 column 20", "NaN"]),
        (&oversized, ["event 5001 (line 5001): it has", "event_bytes"]),
    ] {
        let (mission, exit) = emit_file(&server, &format!("{}{bad}\n{}", lines(5000), lines(10))).await;
        exit.refused(&[words[0], words[1], "5000 events were stored"]);
        assert_eq!(mission.snapshot().await["lastSeq"], 5001);
    }
}

#[tokio::test]
async fn an_export_is_the_stored_log_and_can_be_emitted_again() {
    let server = Server::start().await;
    let original = server.record().await;
    original.emit(ticks(0..12_000)).await;
    original.emit("{\"type\":\"a\",\"trace\":\"\u{202e}\",\"data\":{\"z\":1.50,\"a\":1e400}}").await;
    assert_eq!(missions(&server, &["export", &original.id]).await.ok().lines().count(), 12_002);
    original.complete().await;
    let export = missions(&server, &["export", &original.id]).await.ok();
    assert_mentions(&export, &["{\"type\":\"a\",\"trace\":\"\u{202e}\",\"data\":{\"z\":1.50,\"a\":1e400},"]);

    let (copy, exit) = emit_file(&server, &export).await;
    assert_eq!(exit.ok(), "stored 12002 events, and left out 1 runtime event\n");
    let copied = missions(&server, &["export", &copy.id]).await.ok();
    assert!(copied.lines().skip(1).eq(export.lines().skip(1)));
}
