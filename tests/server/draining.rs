//! A node that has been asked to stop, and lets its running attempts finish first.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{Database, Mission, Server, Setup, assert_fields, assert_mentions, data_of, eventually, types};

const START: &str = "/api/mission/start";
const UNTIL_ANSWERED: &str = "ask go; read -r answer";
const SAVES_WHEN_STOPPED: &str = r#"
save() { emit checkpoint-created "{\"state\":\"$(cat "$MISSIONS_STOP_FILE")\"}"; exit; }
trap save TERM
emit ready
while :; do sleep 0.05; done"#;

fn with_drain(setup: Setup, script: &str, options: &str) -> Setup {
    setup.job(script, options).first_config("drain_seconds = 600")
}

async fn begin_drain(server: &Server) {
    server.get("/ready").await.ok();
    server.signal(Signal::SIGTERM);
    eventually("the node is not ready", async || server.get("/ready").await.status == 503).await;
}

async fn asking_job(server: &Server) -> Mission {
    let mission = server.start_job().await;
    mission.wait_for("input-requested").await;
    mission
}

#[tokio::test]
async fn a_draining_node_serves_streams_aborts_and_answers_and_exits_with_its_last_attempt() {
    let mut server = with_drain(Setup::new(), UNTIL_ANSWERED, "").start().await;
    let (aborted, answered) = (asking_job(&server).await, asking_job(&server).await);
    let early = answered.watch().await;
    begin_drain(&server).await;

    server.get("/health").await.ok();
    let late = answered.watch().await;
    aborted.abort().await;
    aborted.reaches(json!({"agentRunning": false})).await;
    answered.answer("go", json!(true)).await.ok();
    for viewer in [early, late] {
        assert_eq!(viewer.rest().await.last().unwrap().json()["data"]["status"], "completed");
    }
    assert!(server.exit_status().await.success());
}

#[tokio::test]
async fn a_drain_lets_a_viewer_that_is_behind_read_on_to_the_ending() {
    // More than the socket buffers of a viewer that does not read can hold.
    let flood = r#"blob=$(printf '"%0100000d"' 0); for _ in $(seq 40); do emit blob "$blob"; done"#;
    let mut server = with_drain(Setup::new(), &format!("{flood}; {UNTIL_ANSWERED}"), "").start().await;
    let mission = asking_job(&server).await;
    let (behind, prompt) = (mission.watch().await, mission.watch().await);
    let finish = async {
        begin_drain(&server).await;
        mission.answer("go", json!(true)).await.ok();
    };
    let ((), seen) = tokio::join!(finish, prompt.rest());
    mission.reaches(json!({"status": "completed", "agentRunning": false})).await;

    assert!(behind.rest().await == seen, "the viewer was cut short");
    assert!(server.exit_status().await.success());
}

#[tokio::test]
async fn a_start_during_a_drain_is_queued_and_runs_after_the_restart() {
    let mut server = with_drain(Setup::new(), UNTIL_ANSWERED, "").start().await;
    let running = asking_job(&server).await;
    begin_drain(&server).await;

    let started = server.post(START, json!({"agent": "job"})).await.ok();
    assert_eq!(started["status"], "queued");
    running.answer("go", json!(true)).await.ok();
    assert!(server.exit_status().await.success());

    server.restart().await;
    let queued = server.mission(started["missionId"].as_str().unwrap());
    queued.reaches(json!({"pausedReason": "awaiting_input", "attempt": 1})).await;
}

#[tokio::test]
async fn neither_a_freed_slot_nor_a_retry_starts_an_attempt_during_a_drain() {
    let script = format!("echo $attempt >> attempts; [ -e restarted ] && exit; {UNTIL_ANSWERED}; exit 1");
    let mut server = with_drain(Setup::new(), &script, "max_running = 1\nmax_attempts = 2").start().await;
    let (failing, queued) = (asking_job(&server).await, server.start_job().await);
    begin_drain(&server).await;
    failing.answer("go", json!(true)).await.ok();
    assert!(server.exit_status().await.success());
    assert_eq!(std::fs::read_to_string(server.path("attempts")).unwrap(), "1\n");

    server.touch("restarted");
    server.restart().await;
    failing.reaches(json!({"status": "completed", "attempt": 2})).await;
    queued.reaches(json!({"status": "completed", "attempt": 1})).await;
}

#[tokio::test]
async fn a_node_without_attempts_does_not_wait_out_its_drain() {
    let mut server = with_drain(Setup::new(), UNTIL_ANSWERED, "").start().await;
    let _viewer = server.record().await.watch().await;
    assert!(server.stop(Signal::SIGTERM).await.success());
}

async fn assert_was_stopped_by_a_shutdown(mut server: Server, mission: Mission) {
    assert!(server.exit_status().await.success());
    server.restart().await;
    assert_eq!(data_of(&mission.log().await, "checkpoint-created")[0]["state"], "shutdown");
    assert_eq!(mission.snapshot().await["pausedReason"], "server_restart");
}

#[tokio::test]
async fn an_attempt_that_outlasts_the_drain_is_stopped_as_by_any_shutdown() {
    let server = Setup::new().job(SAVES_WHEN_STOPPED, "").first_config("drain_seconds = 0.2").start().await;
    let mission = server.start_job().await;
    mission.wait_for("ready").await;
    server.signal(Signal::SIGTERM);
    assert_was_stopped_by_a_shutdown(server, mission).await;
}

#[tokio::test]
async fn a_second_signal_ends_the_drain() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let server = with_drain(Setup::new(), SAVES_WHEN_STOPPED, "").start().await;
        let mission = server.start_job().await;
        mission.wait_for("ready").await;
        begin_drain(&server).await;
        server.signal(signal);
        assert_was_stopped_by_a_shutdown(server, mission).await;
    }
}

#[tokio::test]
async fn a_draining_node_refuses_a_start_whose_forwarded_headers_would_go_down_with_it() {
    let agent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let chat = format!("[agents.chat]\nurl = 'http://{}/'\nforward_headers = ['cookie']", agent.local_addr().unwrap());
    let server = with_drain(Setup::new(), UNTIL_ANSWERED, &chat).start().await;
    asking_job(&server).await;
    begin_drain(&server).await;

    let refused = server.sending("Cookie", "crumb").post(START, json!({"agent": "chat"})).await;
    assert_eq!(refused.refused(503, &[])["code"], "shutting_down");
    assert_eq!(server.post(START, json!({"agent": "chat"})).await.ok()["status"], "queued");
}

#[tokio::test]
async fn a_drain_that_is_no_length_of_time_is_refused() {
    for value in ["-1", "inf", "nan", "'long'"] {
        let refusal = Setup::new().config(&format!("drain_seconds = {value}")).refusal().await;
        assert_mentions(&refusal, &["line 1", "drain_seconds"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn cluster_nodes_that_restart_in_turn_interrupt_no_job() {
    let database = Database::postgres();
    let node = async || with_drain(Setup::on(&database), UNTIL_ANSWERED, "").start().await;
    let mut first = node().await;
    let on_first = asking_job(&first).await;
    let mut second = node().await;

    // Each node exits while the job that it accepted during its drain still runs, so that one runs on the other.
    begin_drain(&first).await;
    let on_second = asking_job(&first).await;
    second.mission(&on_first.id).answer("go", json!(true)).await.ok();
    assert!(first.exit_status().await.success());
    first.restart().await;

    begin_drain(&second).await;
    let last = first.mission(&asking_job(&second).await.id);
    on_second.answer("go", json!(true)).await.ok();
    assert!(second.exit_status().await.success());
    last.answer("go", json!(true)).await.ok();

    for mission in [on_first, on_second, last] {
        let log = mission.whole_log().await;
        assert_eq!(types(&log).iter().filter(|kind| **kind == "mission-started").count(), 1);
        assert_fields(&mission.snapshot().await, json!({"status": "completed", "attempt": 1}));
    }
}
