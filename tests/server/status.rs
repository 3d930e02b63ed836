//! The snapshot, and how status and progress follow the log.

use serde_json::{Value, json};

use crate::harness::{Mission, Server, assert_fields, event};

fn phase(step: &str, name: &str) -> Value {
    event(&format!("phase-{step}"), json!({"phase": name, "success": true}))
}

async fn progress_after(mission: &Mission, event: Value) -> Option<f64> {
    mission.emit(event).await;
    mission.snapshot().await["progress"].as_f64()
}

#[tokio::test]
async fn a_new_record_has_every_field_with_null_for_what_is_absent() {
    let server = Server::start().await;
    let mission = server.record().await;
    let (snapshot, log) = (mission.snapshot().await, mission.log().await);

    assert_fields(
        &snapshot,
        json!({
            "missionId": mission.id, "status": "planning", "lastSeq": 1, "viewers": 0,
            "createdAt": log[0]["timestamp"], "updatedAt": log[0]["timestamp"],
            "currentPhase": null, "competitionId": null, "errorMessage": null, "agent": null, "title": null,
            "threadId": null, "pausedReason": null, "result": null, "agentRunning": null,
        }),
    );
    assert_eq!(snapshot["progress"].as_f64(), Some(0.0));
    assert!(snapshot.get("attempt").is_some());
}

#[tokio::test]
async fn progress_counts_completed_phases_and_half_of_the_one_under_way() {
    let server = Server::start().await;
    let mission = server.start_mission(json!({"phases": ["a", "b", "c", "d"]})).await;
    let unsuccessful = event("phase-complete", json!({"phase": "b", "success": false}));

    assert_eq!(progress_after(&mission, phase("start", "a")).await, Some(12.5));
    assert_fields(&mission.snapshot().await, json!({"status": "executing", "currentPhase": "a"}));
    assert_eq!(progress_after(&mission, phase("complete", "a")).await, Some(25.0));
    assert_eq!(progress_after(&mission, phase("complete", "a")).await, Some(25.0), "a repeat counts once");
    assert_eq!(progress_after(&mission, phase("start", "b")).await, Some(37.5));
    assert_eq!(progress_after(&mission, unsuccessful).await, Some(50.0));
    assert_eq!(progress_after(&mission, event("mission-complete", json!({"success": true}))).await, Some(100.0));
}

#[tokio::test]
async fn without_a_plan_only_the_five_standard_phases_give_progress() {
    let server = Server::start().await;
    assert_eq!(progress_after(&server.record().await, phase("start", "discovery")).await, Some(10.0));

    let unplanned = server.record().await;
    assert_eq!(progress_after(&unplanned, phase("start", "warm-up")).await, None);
    assert_eq!(progress_after(&unplanned, phase("start", "discovery")).await, None);
    assert_eq!(progress_after(&unplanned, event("mission-complete", json!({"success": true}))).await, Some(100.0));
}

#[tokio::test]
async fn a_failed_or_aborted_mission_keeps_the_progress_it_reached() {
    let server = Server::start().await;
    let plan = json!({"phases": ["a", "b"]});
    let (failed, aborted) = (server.start_mission(plan.clone()).await, server.start_mission(plan).await);
    failed.emit(phase("start", "a")).await;
    aborted.emit(phase("start", "a")).await;

    failed.emit(event("mission-complete", json!({"success": false, "errorMessage": "no disk"}))).await;
    aborted.post("abort", json!({"reason": "no time"})).await.ok();

    for (mission, status, message) in [(failed, "failed", "no disk"), (aborted, "aborted", "no time")] {
        let snapshot = mission.snapshot().await;
        assert_fields(&snapshot, json!({"status": status, "errorMessage": message}));
        assert_eq!(snapshot["progress"].as_f64(), Some(25.0));
    }
}

#[tokio::test]
async fn errors_along_the_way_end_nothing() {
    let server = Server::start().await;
    let mission = server.record().await;
    for trouble in [
        event("phase-error", json!({"phase": "a", "error": "aborted_via_api", "recoverable": false})),
        event("error-occurred", json!({"message": "out of memory"})),
        event("phase-complete", json!({"phase": "a", "success": false})),
        event("task-progress", json!({"taskId": "t", "progress": 250})),
    ] {
        mission.emit(trouble).await;
        assert_fields(&mission.snapshot().await, json!({"status": "executing", "result": null}));
    }
}
