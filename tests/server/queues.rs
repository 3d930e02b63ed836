//! Slots, and the missions that wait for one.

use serde_json::json;

use crate::harness::{Server, assert_fields, types};

const UNTIL_ANSWERED: &str = "ask go; read -r answer";

#[tokio::test]
async fn missions_past_max_running_are_served_in_order_and_awaiting_input_keeps_a_slot() {
    let server = Server::with_job(UNTIL_ANSWERED, "max_running = 2").await;
    let mut missions = Vec::new();
    for _ in 0..6 {
        missions.push(server.start_job().await);
    }

    // The first holds its slot throughout, so the others pass through the second one by one.
    for (place, mission) in missions.iter().enumerate().skip(1) {
        mission.wait_for("input-requested").await;
        for waiting in &missions[place + 1..] {
            assert_fields(&waiting.snapshot().await, json!({"status": "queued", "agentRunning": false}));
        }
        mission.answer("go", json!(true)).await.ok();
        assert_eq!(mission.ending().await["status"], "completed");
    }
}

#[tokio::test]
async fn an_aborted_agent_keeps_its_slot_until_it_is_gone() {
    let script = "trap '' TERM; mkdir slot || exit 1; emit working; await_file go; rmdir slot";
    let server = Server::with_job(script, "max_running = 1").await;
    let first = server.start_job().await;
    first.wait_for("working").await;
    first.abort().await;

    let second = server.start_job().await;
    assert_eq!(second.snapshot().await["status"], "queued");
    assert_eq!(first.snapshot().await["agentRunning"], true);
    server.touch("go");
    assert_eq!(second.ending().await["status"], "completed");
}

#[tokio::test]
async fn a_full_queue_refuses_a_start_until_there_is_room() {
    let server = Server::with_job(UNTIL_ANSWERED, "max_running = 1\n[limits]\nqueued_missions = 1").await;
    server.start_job().await.wait_for("input-requested").await;
    let queued = server.start_job().await;

    let reply = server.post("/api/mission/start", json!({"agent": "job"})).await;
    assert_eq!(reply.refused(503, &["queued_missions"])["code"], "queue_full");
    assert!(reply.headers.contains_key("retry-after"));
    assert_eq!(server.listed("").await.len(), 2);

    queued.abort().await;
    assert_eq!(types(&queued.log().await), ["mission-created", "mission-complete"]);
    assert_eq!(server.start_job().await.snapshot().await["status"], "queued");
}

#[tokio::test]
async fn one_agents_queue_does_not_hold_up_another_agent() {
    let server = Server::with_job(UNTIL_ANSWERED, "max_running = 1\n[agents.quick]\ncommand = [\"true\"]").await;
    server.start_job().await;
    let queued = server.start_job().await;

    assert_eq!(server.start_mission(json!({"agent": "quick"})).await.ending().await["status"], "completed");
    assert_eq!(queued.snapshot().await["status"], "queued");
}
