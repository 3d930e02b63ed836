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
    let asked = Instant::now();
    mission.abort().await;

    let killed = async {
        within(Duration::from_secs(6), "the processes are gone", async || processes.running() == 0).await;
        assert!(asked.elapsed() >= Duration::from_secs(5), "{:?}", asked.elapsed());
    };
    let reported = async {
        assert_fields(&mission.snapshot().await, json!({"status": "aborted", "agentRunning": true}));
        mission.reaches(json!({"agentRunning": false})).await;
        assert_eq!(processes.running(), 0);
    };
    tokio::join!(killed, reported);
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

/// Ways in which a descendant leaves the command's process group. Each runs `leaf.sh`.
#[cfg(target_os = "linux")]
const ESCAPES: [&str; 5] = [
    "timeout 600 sh leaf.sh wrapped &",
    "setsid sh leaf.sh session &",
    "(setsid sh leaf.sh orphan &)",
    "(env -i setsid sh leaf.sh bare &)",
    "(setsid prlimit --locks=unlimited sh leaf.sh unlimited &)",
];

/// A command with a descendant for each of [`ESCAPES`]. They note SIGTERM in a file, and go on.
#[cfg(target_os = "linux")]
async fn escaped() -> (Server, Mission, Processes) {
    let leaf = r#"exec >/dev/null 2>&1; trap 'echo $1 >>warned' TERM; echo $$ >>pids; for _ in $(seq 1200); do sleep 0.1; done"#;
    let script = format!(
        r#": >pids; {}
           until [ $(wc -l <pids) = {} ]; do sleep 0.02; done
           emit pids "[$(paste -sd, pids)]"; await_file go"#,
        ESCAPES.join("\n"),
        ESCAPES.len()
    );
    let server = crate::harness::Setup::new().job(&script, "").file("leaf.sh", leaf).start().await;
    let mission = server.start_job().await;
    let processes = Processes::of(&mission).await;
    assert_eq!(processes.running(), ESCAPES.len());
    (server, mission, processes)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn descendants_outside_the_group_get_sigterm_and_then_sigkill_however_the_attempt_ends() {
    let end = async |how: &str| {
        let (mut server, mission, processes) = escaped().await;
        match how {
            "abort" => mission.abort().await,
            "exit" => server.touch("go"),
            _ => drop(server.stop(Signal::SIGKILL).await),
        }
        within(Duration::from_secs(15), how, async || processes.running() == 0).await;
        let warned = std::fs::read_to_string(server.path("warned")).unwrap();
        crate::harness::assert_mentions(&warned, &["wrapped", "session", "orphan", "bare", "unlimited"]);
    };
    tokio::join!(end("abort"), end("exit"), end("crash"));
}

#[tokio::test]
async fn stopping_a_command_spares_those_of_other_missions_and_other_servers() {
    let (mut server, aborted, aborted_processes) = running(WITH_CHILD).await;
    let sibling = Processes::of(&server.start_job().await).await;
    let (_other_server, _, stranger) = running(WITH_CHILD).await;

    aborted.abort().await;
    aborted.reaches(json!({"agentRunning": false})).await;
    assert_eq!((aborted_processes.running(), sibling.running(), stranger.running()), (0, 2, 2));
    server.stop(Signal::SIGKILL).await;
    eventually("the crashed server's command is gone", async || sibling.running() == 0).await;
    assert_eq!(stranger.running(), 2);
}

#[tokio::test]
async fn a_suspended_command_is_continued_so_that_it_can_act_on_sigterm() {
    let script = r#"trap 'touch warned; exit' TERM; (kill -STOP $$; emit pids "[$$]") & wait; await_file never"#;
    let server = Server::with_job(script, "").await;
    let mission = server.start_job().await;
    Processes::of(&mission).await;
    mission.abort().await;
    mission.reaches(json!({"agentRunning": false})).await;
    assert!(server.path("warned").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_cannot_start_for_lack_of_descriptors_waits_and_can_be_aborted() {
    let server = Server::with_job("emit server $PPID", "").await;
    let first = server.start_job().await;
    let descriptors = format!("/proc/{}/fd", first.wait_for("server").await);
    first.reaches(json!({"status": "completed", "agentRunning": false})).await;
    // The limit is on a descriptor's number, and the open ones leave gaps. Five are enough for this test's requests,
    // and too few for a command's pipes.
    let is_free = |number: &usize| std::fs::read_link(format!("{descriptors}/{number}")).is_err();
    server.limit("nofile", (0..).filter(is_free).nth(5).unwrap());
    let (aborted, patient) = (server.start_job().await, server.start_job().await);
    eventually("both wait", async || server.stderr().matches("waits for the server's resources").count() == 2).await;
    aborted.abort().await;
    aborted.reaches(json!({"status": "aborted", "agentRunning": false})).await;

    server.limit("nofile", 1024);
    patient.reaches(json!({"status": "completed", "attempt": 1})).await;
}
