//! However a command's attempt ends, none of its processes is left.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Mission, Processes, Server, assert_fields, data_of, eventually, within};

const WITH_CHILD: &str = r#"sleep 120 & emit pids "[$$,$!]"; wait"#;
/// The child inherits the ignored signal.
const STUBBORN: &str = r#"trap '' TERM; sleep 120 & emit pids "[$$,$!]"; wait"#;

async fn running(script: &str) -> (Server, Mission, Processes) {
    let server = Server::with_job(script, "").await;
    let mission = server.start_job().await;
    let processes = Processes::of(&mission).await;
    assert_eq!(processes.running(), 2);
    (server, mission, processes)
}

#[tokio::test]
async fn an_abort_stops_the_agent_and_its_child_within_a_second_and_a_bystander_sees_it() {
    let (_server, mission, processes) = running(WITH_CHILD).await;
    let bystander = mission.watch().await;

    mission.abort().await;
    within(Duration::from_secs(1), "the processes are gone", async || processes.running() == 0).await;
    assert_eq!(bystander.rest().await.last().unwrap().json()["data"]["status"], "aborted");
}

#[tokio::test]
async fn an_agent_that_ignores_sigterm_is_gone_with_its_child_within_6_s_of_an_abort() {
    let (_server, mission, processes) = running(STUBBORN).await;
    let aborted = Instant::now();
    mission.abort().await;
    assert_fields(&mission.snapshot().await, json!({"status": "aborted", "agentRunning": true}));

    mission.reaches(json!({"agentRunning": false})).await;
    assert_eq!(processes.running(), 0);
    let took = aborted.elapsed();
    assert!((Duration::from_secs(5)..Duration::from_secs(6)).contains(&took), "{took:?}");
}

#[tokio::test]
async fn a_command_that_prints_without_end_is_aborted_within_a_second_in_bounded_memory() {
    for line in ["plain text", r#"{"type":"tick"}"#] {
        let server = Server::with_job(&format!(r#"emit pids "[$$]"; exec yes '{line}'"#), "").await;
        let mission = server.start_job().await;
        let processes = Processes::of(&mission).await;
        eventually("the flood is on", async || mission.snapshot().await["lastSeq"].as_u64() > Some(50_000)).await;

        let began = Instant::now();
        mission.abort().await;
        eventually("the command is gone", async || processes.running() == 0).await;
        assert!(began.elapsed() < Duration::from_secs(1), "{:?}", began.elapsed());
        #[cfg(target_os = "linux")]
        assert!(server.peak_memory_mib() < 200, "{} MiB", server.peak_memory_mib());
    }
}

#[tokio::test]
async fn no_grandchild_survives_kill_9_of_the_server() {
    let (mut server, _, processes) = running(STUBBORN).await;
    server.stop(Signal::SIGKILL).await;
    within(Duration::from_secs(10), "the processes are gone", async || processes.running() == 0).await;
}

#[tokio::test]
async fn no_grandchild_survives_kill_9_of_the_server_between_sigterm_and_sigkill() {
    let script = r#"trap '' TERM; sleep 120 & trap 'touch warned' TERM; emit pids "[$$,$!]"; wait; wait"#;
    let (mut server, mission, processes) = running(script).await;
    mission.abort().await;
    eventually("the agent has had SIGTERM", async || server.path("warned").exists()).await;

    server.stop(Signal::SIGKILL).await;
    within(Duration::from_secs(10), "the processes are gone", async || processes.running() == 0).await;
}

#[tokio::test]
async fn a_child_that_holds_the_output_open_neither_outlives_the_command_nor_holds_up_the_ending() {
    let (server, mission, processes) = running(r#"sleep 120 & emit pids "[$$,$!]"; await_file go"#).await;
    server.touch("go");

    assert_eq!(mission.ending().await["status"], "completed");
    mission.reaches(json!({"agentRunning": false})).await;
    assert_eq!(processes.running(), 0);
}

#[tokio::test]
async fn a_command_has_5_s_to_tidy_up_after_its_own_ending() {
    let script = r#"sleep 120 & emit pids "[$$,$!]"; await_file go; emit mission-complete '{"success":true}'; wait"#;
    let (server, mission, processes) = running(script).await;
    let began = Instant::now();
    server.touch("go");
    assert_eq!(mission.ending().await["status"], "completed");

    within(Duration::from_secs(8), "the processes are gone", async || processes.running() == 0).await;
    assert!(began.elapsed() >= Duration::from_secs(5), "{:?}", began.elapsed());
}

#[tokio::test]
async fn an_agent_that_exits_0_on_a_shutdown_does_not_complete_its_mission() {
    for farewell in [":", r#"emit mission-complete '{"success":true}'"#] {
        let leave = format!(r#"leave() {{ emit checkpoint-created '{{"state":7}}'; {farewell}; exit 0; }}"#);
        let (mut server, mission, processes) = running(&format!("{leave}; trap leave TERM; {WITH_CHILD}")).await;
        assert!(server.stop(Signal::SIGTERM).await.success());
        assert_eq!(processes.running(), 0);

        server.restart().await;
        mission.reaches(json!({"status": "paused", "pausedReason": "server_restart", "result": null})).await;
        assert_eq!(data_of(&mission.log().await, "checkpoint-created"), [json!({"state": 7})]);
    }
}
