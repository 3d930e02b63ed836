//! `Idempotency-Key` on `start` and `events`.

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Mission, Reply, Request, Server, event, ticks};

async fn send(request: Request, key: &str, body: &Value) -> Reply {
    request.header("Idempotency-Key", key).body(body.to_string()).send().await
}

async fn start(server: &Server, key: &str, body: &Value) -> Reply {
    send(server.request(Method::POST, "/api/mission/start"), key, body).await
}

async fn append(mission: &Mission, key: &str, body: &Value) -> Reply {
    send(mission.request(Method::POST, "events"), key, body).await
}

#[tokio::test]
async fn a_repeated_start_gets_the_first_answer_even_after_the_end_and_a_crash() {
    let mut server = Server::start().await;
    let request = json!({"threadId": "t1"});
    let first = start(&server, "k", &request).await.ok();
    assert_eq!(start(&server, "k", &request).await.ok(), first, "a repeat is not a busy thread");

    server.mission(first["missionId"].as_str().unwrap()).complete().await;
    server.crash_and_restart().await;
    assert_eq!(start(&server, "k", &request).await.ok(), first);
    assert_eq!(server.listed("").await.len(), 1);
}

#[tokio::test]
async fn a_repeated_append_gets_the_first_answer_even_after_the_end_and_a_crash() {
    let mut server = Server::start().await;
    let mission = server.record().await;
    let batches = [("a", ticks(0..3)), ("b", event("mission-complete", json!({"success": true})))];
    let answers = [json!({"firstSeq": 2, "lastSeq": 4}), json!({"firstSeq": 5, "lastSeq": 5})];

    for round in 0..3 {
        if round == 2 {
            server.crash_and_restart().await;
        }
        for ((key, body), answer) in batches.iter().zip(&answers) {
            assert_eq!(&append(&mission, key, body).await.ok(), answer);
        }
    }
    assert_eq!(mission.log().await.len(), 5);
}

#[tokio::test]
async fn simultaneous_repeats_take_effect_once() {
    let server = Server::start().await;
    let (request, batch) = (json!({}), ticks(0..2));

    let starts = join_all((0..10).map(|_| start(&server, "k", &request))).await;
    let ids = server.listed("").await;
    assert_eq!(ids.len(), 1);
    assert!(starts.iter().all(|reply| reply.ok()["missionId"] == ids[0]));

    let mission = server.mission(&ids[0]);
    for reply in join_all((0..10).map(|_| append(&mission, "k", &batch))).await {
        assert_eq!(reply.ok(), json!({"firstSeq": 2, "lastSeq": 3}));
    }
    assert_eq!(mission.log().await.len(), 3);
}

#[tokio::test]
async fn the_same_key_with_another_body_is_a_conflict() {
    let server = Server::start().await;
    let mission = server.record().await;
    start(&server, "k", &json!({"title": "one"})).await.ok();
    append(&mission, "k", &ticks([1])).await.ok();

    for reply in [start(&server, "k", &json!({"title": "two"})).await, append(&mission, "k", &ticks([2])).await] {
        assert_eq!(reply.refused(409, &[])["code"], "idempotency_conflict");
    }
    assert_eq!((server.listed("").await.len(), mission.log().await.len()), (2, 2));
}

#[tokio::test]
async fn an_event_key_belongs_to_one_mission_and_a_refusal_does_not_spend_it() {
    let server = Server::start().await;
    for n in 0..2 {
        let mission = server.record().await;
        append(&mission, "k", &event("phase-start", json!({}))).await.refused(422, &[]);
        append(&mission, "k", &ticks([n])).await.ok();
        assert_eq!(mission.log().await[1]["data"]["n"], n);
    }
}
