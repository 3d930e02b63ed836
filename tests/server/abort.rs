//! `POST /api/mission/{id}/abort`.

use serde_json::json;

use crate::harness::{Server, assert_fields, event, ticks};

#[tokio::test]
async fn the_first_abort_is_the_ending_and_repeats_change_nothing() {
    let server = Server::start().await;
    let mission = server.record().await;
    let viewer = mission.watch().await;
    for reason in ["wrong data", "second thoughts"] {
        assert_eq!(mission.post("abort", json!({"reason": reason})).await.ok(), json!({"status": "aborted"}));
    }

    let frames = viewer.rest().await;
    assert_eq!(frames.len(), 2);
    let expected = json!({"success": false, "status": "aborted", "cause": "aborted", "errorMessage": "wrong data"});
    assert_fields(&frames[1].json()["data"], expected);
    assert_eq!(mission.frames().await, frames);
}

#[tokio::test]
async fn an_abort_without_a_reason_still_has_a_message_and_a_duration() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.abort().await;

    let ending = mission.ending().await;
    assert!(ending["errorMessage"].is_string() && ending["durationMs"].is_u64(), "{ending}");
}

#[tokio::test]
async fn a_completed_or_failed_mission_cannot_be_aborted() {
    let server = Server::start().await;
    for (success, status) in [(true, "completed"), (false, "failed")] {
        let mission = server.record().await;
        mission.emit(event("mission-complete", json!({"success": success}))).await;

        assert_eq!(mission.post("abort", "").await.refused(409, &[])["code"], "mission_finished");
        assert_eq!(mission.snapshot().await["status"], status);
    }
}

#[tokio::test]
async fn an_agent_that_was_away_learns_of_the_abort_even_after_a_crash() {
    let mut server = Server::start().await;
    let mission = server.record().await;
    mission.emit(ticks(1..=5)).await;
    mission.abort().await;
    server.crash_and_restart().await;

    let refusal = mission.post("events", ticks([6])).await.refused(409, &[]);
    assert_fields(&refusal, json!({"code": "mission_finished", "status": "aborted"}));
    assert_eq!(mission.frames().await.len(), 7);
    mission.abort().await;
}
