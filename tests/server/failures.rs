//! Attempts, back-off, checkpoints and timeouts.

use chrono::{DateTime, TimeDelta};
use serde_json::{Value, json};

use crate::harness::{Processes, Server, assert_fields, assert_mentions, data_of, types};

const RETRY: [&str; 3] = ["error-occurred", "recovery-attempt", "mission-started"];

fn times_of(log: &[Value], kind: &str) -> Vec<DateTime<chrono::FixedOffset>> {
    let events = log.iter().filter(|event| event["type"] == kind);
    events.map(|event| event["timestamp"].as_str().unwrap().parse().unwrap()).collect()
}

#[tokio::test]
async fn a_failure_is_not_retried_unless_that_is_asked_for() {
    let server = Server::with_job("exit 1", "").await;
    let log = server.start_job().await.whole_log().await;
    assert_eq!(types(&log), ["mission-created", "mission-started", "error-occurred", "mission-complete"]);
}

#[tokio::test]
async fn a_retry_starts_from_the_last_checkpoint_and_the_recovery_closes_before_the_ending() {
    let script = r#"
        if [ "$attempt" = 2 ]; then emit header "$header"; exit 0; fi
        emit checkpoint-created '{"state":{"epoch":1}}'
        emit checkpoint-created '{"state":{"epoch":2}}'
        exit 1"#;
    let server = Server::with_job(script, "max_attempts = 3").await;
    let mission = server.start_job().await;
    let log = mission.whole_log().await;

    assert_eq!(types(&log[4..]), [RETRY, ["header", "recovery-complete", "mission-complete"]].concat());
    assert_fields(&data_of(&log, "header")[0], json!({"attempt": 2, "checkpoint": {"epoch": 2}}));
    let error_id = &data_of(&log, "error-occurred")[0]["id"];
    assert_eq!(&data_of(&log, "recovery-attempt")[0]["errorId"], error_id);
    assert_fields(&data_of(&log, "recovery-complete")[0], json!({"errorId": error_id, "success": true}));
    assert_fields(&mission.snapshot().await, json!({"status": "completed", "attempt": 2, "errorMessage": null}));
}

#[tokio::test]
async fn the_back_off_doubles_and_the_last_attempts_error_ends_the_mission() {
    let server = Server::with_job("exit 7$attempt", "max_attempts = 3").await;
    let log = server.start_job().await.whole_log().await;

    assert_eq!(types(&log[2..]), [RETRY, RETRY, ["error-occurred", "recovery-complete", "mission-complete"]].concat());
    assert_eq!(data_of(&log, "recovery-complete")[0]["success"], false);
    assert_mentions(data_of(&log, "mission-complete")[0]["errorMessage"].as_str().unwrap(), &["73"]);

    let (failed, started) = (times_of(&log, "error-occurred"), times_of(&log, "mission-started"));
    assert!(started[1] - failed[0] >= TimeDelta::seconds(1), "{failed:?} {started:?}");
    assert!(started[2] - failed[1] >= TimeDelta::seconds(2), "{failed:?} {started:?}");
}

#[tokio::test]
async fn an_abort_during_the_back_off_starts_no_further_attempt() {
    let server = Server::with_job("exit 1", "max_attempts = 9").await;
    let mission = server.start_job().await;
    mission.wait_for("recovery-attempt").await;
    mission.abort().await;

    mission.reaches(json!({"agentRunning": false})).await;
    assert_eq!(types(&mission.log().await[3..]), ["recovery-attempt", "recovery-complete", "mission-complete"]);
}

#[tokio::test]
async fn an_agents_own_ending_is_never_retried() {
    let script = r#"emit mission-complete '{"success":false,"errorMessage":"no data"}'; exit 1"#;
    let server = Server::with_job(script, "max_attempts = 3").await;
    let mission = server.start_job().await;

    mission.reaches(json!({"status": "failed", "errorMessage": "no data", "agentRunning": false})).await;
    assert_eq!(types(&mission.log().await), ["mission-created", "mission-started", "mission-complete"]);
}

#[tokio::test]
async fn a_timeout_fails_the_mission_and_stops_its_processes() {
    let script = r#"trap 'exit 0' TERM; sleep 120 & emit pids "[$$,$!]"; wait"#;
    let server = Server::with_job(script, "timeout_seconds = 1").await;
    let mission = server.start_job().await;
    let processes = Processes::of(&mission).await;

    let ending = mission.ending().await;
    assert_fields(&ending, json!({"status": "failed", "cause": "timeout"}));
    assert!(ending["durationMs"].as_u64() >= Some(1_000), "{ending}");
    mission.reaches(json!({"agentRunning": false})).await;
    assert_eq!(processes.running(), 0);
}

#[tokio::test]
async fn the_attempt_after_a_timeout_has_time_of_its_own() {
    let server = Server::with_job(r#"[ "$attempt" = 2 ] || sleep 120"#, "timeout_seconds = 1\nmax_attempts = 2").await;
    let mission = server.start_job().await;
    assert_eq!(mission.wait_for("error-occurred").await["errorType"], "timeout");
    assert_eq!(mission.ending().await["status"], "completed");
}

#[tokio::test]
async fn the_timeout_stands_still_while_the_mission_awaits_input() {
    let script = r#"case $header in *curious*) ask go; read -r answer; esac; sleep 120"#;
    let server = Server::with_job(script, "timeout_seconds = 1").await;
    let asking = server.start_mission(json!({"agent": "job", "params": {"curious": true}})).await;
    asking.wait_for("mission-paused").await;

    // A mission that started later serves as the clock.
    assert_eq!(server.start_job().await.ending().await["cause"], "timeout");
    assert_eq!(asking.snapshot().await["pausedReason"], "awaiting_input");

    asking.answer("go", json!(true)).await.ok();
    assert_eq!(asking.ending().await["cause"], "timeout");
}

#[tokio::test]
async fn a_log_that_outgrows_mission_bytes_fails_the_attempt_and_stops_the_agent() {
    let server = Server::with_job("exec yes 'more output'", "[limits]\nmission_bytes = 20000").await;
    let mission = server.start_job().await;

    let ending = mission.ending().await;
    assert_eq!(ending["status"], "failed");
    assert_mentions(ending["errorMessage"].as_str().unwrap(), &["mission_bytes"]);
    mission.reaches(json!({"agentRunning": false})).await;
}
