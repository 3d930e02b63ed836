//! What a restart of the server does to the missions that it runs.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Server, Setup, assert_fields, data_of, types};

const CHECKPOINTS: &str = r#"emit checkpoint-created "{\"state\":$attempt}"; emit header "$header"; await_file go"#;
const NEVER_CHECKPOINTS: &str = "emit working; await_file go";

#[tokio::test]
async fn resume_on_restart_runs_the_agent_again_from_its_checkpoint() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mut server = Server::with_job(CHECKPOINTS, "resume_on_restart = true").await;
        let mission = server.start_job().await;
        mission.wait_for("header").await;
        server.stop(signal).await;
        server.restart().await;

        assert_fields(&mission.wait_for_nth(2, "header").await, json!({"attempt": 2, "checkpoint": 1}));
        server.touch("go");
        assert_eq!(mission.ending().await["status"], "completed");
        assert!(data_of(&mission.log().await, "error-occurred").is_empty());
    }
}

#[tokio::test]
async fn by_default_the_mission_is_paused_until_someone_resumes_it() {
    let mut server = Server::with_job(CHECKPOINTS, "").await;
    let mission = server.start_job().await;
    mission.wait_for("header").await;
    assert_eq!(mission.post("resume", "").await.refused(409, &["executing"])["code"], "not_resumable");

    for _ in 0..2 {
        server.crash_and_restart().await;
        mission.reaches(json!({"pausedReason": "server_restart", "attempt": 1, "agentRunning": false})).await;
    }
    mission.post("resume", "").await.ok();
    assert_fields(&mission.wait_for_nth(2, "header").await, json!({"attempt": 2, "checkpoint": 1}));
    assert_eq!(types(&mission.log().await[4..7]), ["mission-paused", "mission-resumed", "mission-started"]);

    server.touch("go");
    assert_eq!(mission.ending().await["status"], "completed");
    mission.post("resume", "").await.refused(409, &["completed"]);
}

#[tokio::test]
async fn three_restarts_without_a_checkpoint_pause_the_mission() {
    let mut server = Server::with_job(NEVER_CHECKPOINTS, "resume_on_restart = true").await;
    let mission = server.start_job().await;
    for attempt in 1..=3 {
        mission.wait_for_nth(attempt, "working").await;
        server.crash_and_restart().await;
    }
    mission.reaches(json!({"pausedReason": "server_restart", "attempt": 3})).await;

    server.touch("go");
    mission.post("resume", "").await.ok();
    mission.reaches(json!({"status": "completed", "attempt": 4})).await;
}

#[tokio::test]
async fn an_agent_that_checkpoints_is_resumed_however_often() {
    let mut server = Server::with_job(CHECKPOINTS, "resume_on_restart = true").await;
    let mission = server.start_job().await;
    for attempt in 1..=4 {
        mission.wait_for_nth(attempt, "header").await;
        server.crash_and_restart().await;
    }
    assert_fields(&mission.wait_for_nth(5, "header").await, json!({"attempt": 5, "checkpoint": 4}));
}

#[tokio::test]
async fn a_restart_spends_none_of_max_attempts() {
    let script = "emit working; case $attempt in 1) await_file go;; 2) exit 1;; esac";
    let mut server = Server::with_job(script, "resume_on_restart = true\nmax_attempts = 2").await;
    let mission = server.start_job().await;
    mission.wait_for("working").await;
    server.crash_and_restart().await;

    assert_eq!(mission.ending().await["status"], "completed");
    assert_eq!(mission.snapshot().await["attempt"], 3);
}

#[tokio::test]
async fn queued_missions_stay_queued_and_aborted_ones_stay_aborted() {
    let mut server = Server::with_job(NEVER_CHECKPOINTS, "resume_on_restart = true\nmax_running = 1").await;
    let (running, aborted, queued) = (server.start_job().await, server.start_job().await, server.start_job().await);
    aborted.abort().await;
    running.wait_for("working").await;
    server.crash_and_restart().await;

    running.wait_for_nth(2, "working").await;
    assert_eq!(queued.snapshot().await["status"], "queued");
    server.touch("go");
    queued.reaches(json!({"status": "completed", "attempt": 1})).await;
    assert_eq!(types(&aborted.log().await), ["mission-created", "mission-complete"]);
}

#[tokio::test]
async fn a_mission_whose_agent_has_left_the_config_is_paused_and_can_be_aborted() {
    // In a cluster it waits for a node that has the agent.
    let alone = Setup::new().flag("--db", "alone.db");
    let mut server = alone.job(NEVER_CHECKPOINTS, "resume_on_restart = true").start().await;
    let mission = server.start_job().await;
    mission.wait_for("working").await;
    std::fs::remove_file(server.path("missions.toml")).unwrap();
    server.crash_and_restart().await;

    mission.reaches(json!({"pausedReason": "server_restart", "agentRunning": false})).await;
    mission.abort().await;
}
