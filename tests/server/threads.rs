//! A thread has one unfinished mission, and can be stopped by its own name.

use futures::future::join_all;
use serde_json::json;

use crate::harness::{Processes, Server, assert_fields, eventually};

const START: &str = "/api/mission/start";
const WAITS: &str = r#"emit pids "[$$]"; await_file go"#;

#[tokio::test]
async fn of_simultaneous_starts_on_a_thread_one_wins_and_the_others_are_told_which() {
    let server = Server::with_job(WAITS, "").await;
    let replies = join_all((0..8).map(|_| server.post(START, json!({"agent": "job", "threadId": "t"})))).await;

    let (won, lost): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    assert_eq!(won.len(), 1);
    for reply in lost {
        assert_fields(&reply.refused(409, &[]), json!({"code": "thread_busy", "missionId": won[0].ok()["missionId"]}));
    }
}

#[tokio::test]
async fn when_busy_abort_replaces_the_threads_mission() {
    let server = Server::with_job(WAITS, r#"when_busy = "abort""#).await;
    let request = json!({"agent": "job", "threadId": "t"});
    let old = server.start_mission(request.clone()).await;
    let processes = Processes::of(&old).await;

    let new = server.start_mission(request).await;
    assert_eq!(old.snapshot().await["status"], "aborted");
    eventually("the old agent is gone", async || processes.running() == 0).await;
    server.touch("go");
    assert_eq!(new.ending().await["status"], "completed");
}

#[tokio::test]
async fn the_thread_route_aborts_that_threads_mission_alone() {
    let server = Server::start().await;
    let bystander = server.start_mission(json!({"threadId": "chat"})).await;
    for (thread, encoded) in
        [("chat-1", "chat-1"), ("chat/é 1?#+", "chat%2F%C3%A9%201%3F%23%2B"), ("chat%2F100%", "chat%252F100%25")]
    {
        let (mission, route) =
            (server.start_mission(json!({"threadId": thread})).await, format!("/api/thread/{encoded}/abort"));
        assert_eq!(server.post(&route, json!({"reason": "Stop pressed"})).await.ok()["status"], "aborted");
        assert_fields(&mission.snapshot().await, json!({"status": "aborted", "errorMessage": "Stop pressed"}));
        server.post(&route, "").await.refused(404, &["thread"]);
    }
    assert_eq!(bystander.snapshot().await["status"], "planning");
}
