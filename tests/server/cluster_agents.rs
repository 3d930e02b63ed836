//! Which node runs a mission, and what becomes of it when that node goes.

use std::time::{Duration, Instant};

use futures::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::join;

use crate::harness::{Database, Processes, Server, Setup, assert_fields, data_of, eventually, seqs, types};

const START: &str = "/api/mission/start";
const RESUMES: &str = "resume_on_restart = true";
const UNTIL_ANSWERED: &str = "ask go; read -r answer";
const CHECKPOINTS: &str = r#"emit checkpoint-created "{\"state\":$attempt}"; emit header "$header"; await_file go"#;

async fn node(database: &Database, script: &str, options: &str) -> Server {
    Setup::on(database).job(script, options).start().await
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn of_simultaneous_starts_on_a_thread_one_wins_across_nodes() {
    let database = Database::postgres();
    let nodes = join_all([0; 2].map(|_| node(&database, UNTIL_ANSWERED, ""))).await;
    for round in 0..5 {
        let start = |n: usize| nodes[n % 2].post(START, json!({"agent": "job", "threadId": "t"}));
        let replies = join_all((0..8).map(start)).await;
        let (won, lost): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
        assert_eq!(won.len(), 1);
        for reply in lost {
            let expected = json!({"code": "thread_busy", "missionId": won[0].ok()["missionId"]});
            assert_fields(&reply.refused(409, &[]), expected);
        }
        nodes[round % 2].post("/api/thread/t/abort", "").await.ok();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn max_running_and_the_order_of_the_queue_hold_across_nodes() {
    let database = Database::postgres();
    let nodes = join_all([0; 2].map(|_| node(&database, UNTIL_ANSWERED, "max_running = 2"))).await;
    let mut missions = Vec::new();
    for n in 0..8 {
        missions.push(nodes[n % 2].start_job().await);
    }

    // The first holds its slot throughout, so the others pass through the second one by one.
    for (place, mission) in missions.iter().enumerate().skip(1) {
        mission.wait_for("input-requested").await;
        for waiting in &missions[place + 1..] {
            assert_fields(&waiting.snapshot().await, json!({"status": "queued", "agentRunning": false}));
        }
        mission.answer("go", json!(true)).await.ok();
        mission.reaches(json!({"status": "completed", "attempt": 1})).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn simultaneous_starts_on_three_nodes_never_share_the_only_slot() {
    let (database, shared) = (Database::postgres(), tempfile::tempdir().unwrap());
    let script = format!("cd '{}'; mkdir slot || exit 1; sleep 0.05; rmdir slot", shared.path().display());
    let nodes = join_all([0; 3].map(|_| node(&database, &script, "max_running = 1"))).await;
    for mission in join_all((0..24).map(|n| nodes[n % 3].start_job())).await {
        assert_eq!(mission.ending().await["status"], "completed");
        assert_eq!(mission.snapshot().await["attempt"], 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn a_node_starts_and_takes_over_only_the_agents_that_it_has() {
    let database = Database::postgres();
    let (mut a, b) = join!(node(&database, CHECKPOINTS, RESUMES), Setup::on(&database).start());
    b.post(START, json!({"agent": "job"})).await.refused(422, &["job"]);
    let mission = b.mission(&a.start_job().await.id);
    mission.wait_for("header").await;
    a.stop(Signal::SIGTERM).await;

    // A whole mission of its own shows that the other node has looked for work since.
    mission.reaches(json!({"agentRunning": false})).await;
    b.start_mission(json!({"agent": "evolve"})).await.wait_for("mission-started").await;
    assert_fields(&mission.snapshot().await, json!({"status": "executing", "agentRunning": false, "attempt": 1}));

    let _c = node(&database, CHECKPOINTS, RESUMES).await;
    assert_fields(&mission.wait_for_nth(2, "header").await, json!({"attempt": 2, "checkpoint": 1}));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn a_killed_nodes_mission_goes_on_from_its_checkpoint_within_twenty_seconds_and_a_viewer_misses_nothing() {
    let database = Database::postgres();
    let mut a = node(&database, CHECKPOINTS, RESUMES).await;
    let on_a = a.start_job().await;
    let mut viewer = on_a.watch().await;
    on_a.wait_for("header").await;
    let b = node(&database, CHECKPOINTS, RESUMES).await;
    let on_b = b.mission(&on_a.id);

    let killed = Instant::now();
    a.stop(Signal::SIGKILL).await;
    let mut seen = viewer.drain().await;
    let resumed = on_b.resume_after(seen.last().unwrap().seq()).await;
    assert_fields(&on_b.wait_for_nth(2, "header").await, json!({"attempt": 2, "checkpoint": 1}));
    assert!(killed.elapsed() < Duration::from_secs(20));

    b.touch("go");
    seen.extend(resumed.rest().await);
    assert_eq!(seqs(&seen), Vec::from_iter(1..=seen.len() as u64));
    assert_eq!(seen, on_b.frames().await);
    assert_eq!(on_b.ending().await["status"], "completed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn without_resume_on_restart_a_killed_nodes_mission_is_paused_until_another_is_told_to_resume_it() {
    let database = Database::postgres();
    let mut a = node(&database, CHECKPOINTS, "").await;
    let on_a = a.start_job().await;
    on_a.wait_for("header").await;
    let b = node(&database, CHECKPOINTS, "").await;
    a.stop(Signal::SIGKILL).await;

    let on_b = b.mission(&on_a.id);
    on_b.reaches(json!({"pausedReason": "server_restart", "attempt": 1, "agentRunning": false})).await;
    on_b.post("resume", "").await.ok();
    assert_fields(&on_b.wait_for_nth(2, "header").await, json!({"attempt": 2, "checkpoint": 1}));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn a_node_that_shuts_down_hands_over_at_once_with_its_last_checkpoint() {
    let script =
        r#"trap 'emit checkpoint-created "{\"state\":\"last\"}"; exit' TERM; emit header "$header"; await_file go"#;
    let database = Database::postgres();
    let mut a = node(&database, script, RESUMES).await;
    let on_a = a.start_job().await;
    on_a.wait_for("header").await;
    let b = node(&database, script, RESUMES).await;

    let told = Instant::now();
    assert!(a.stop(Signal::SIGTERM).await.success());
    let header = b.mission(&on_a.id).wait_for_nth(2, "header").await;
    assert_fields(&header, json!({"attempt": 2, "checkpoint": "last"}));
    assert!(told.elapsed() < Duration::from_secs(5), "it waited for the lease to run out");
    assert_eq!(database.query("SELECT count(*) FROM leases"), "1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn a_node_that_was_frozen_past_its_lease_writes_nothing_for_its_old_attempt_and_stops_that_agent() {
    // Told to stop, it claims success, which must not count either.
    let script = r#"trap 'emit mission-complete "{\"success\":true}"; exit' TERM; emit pids "[$$]"
        for _ in $(seq 1200); do emit tick "{\"attempt\":$attempt}"; sleep 0.05; done"#;
    let database = Database::postgres();
    let a = node(&database, script, RESUMES).await;
    let on_a = a.start_job().await;
    let old_agent = Processes::of(&on_a).await;
    let b = node(&database, script, RESUMES).await;
    let (on_b, viewer) = (b.mission(&on_a.id), on_a.watch().await);
    on_b.wait_for("tick").await;

    a.signal(Signal::SIGSTOP);
    on_b.wait_for_nth(2, "pids").await;
    assert_eq!(old_agent.running(), 1, "its events are piling up in the pipe");
    a.signal(Signal::SIGCONT);
    eventually("the old agent is gone", async || old_agent.running() == 0).await;
    eventually("the node is back", async || a.get("/ready").await.status == 200).await;

    assert_fields(&on_a.snapshot().await, json!({"status": "executing", "attempt": 2, "agentRunning": true}));
    on_a.abort().await;
    let log = on_b.whole_log().await;
    let takeover = types(&log).iter().rposition(|kind| *kind == "mission-started").unwrap();
    assert!(data_of(&log[takeover..], "tick").iter().all(|tick| tick["attempt"] == 2));
    assert_eq!(viewer.rest().await, on_b.frames().await);
}
