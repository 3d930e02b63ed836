//! A disk that fills up or takes no writes at all. A limit on the size of the server's files stands in for it.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Reply, Server, Setup, data_of, event, eventually, seqs, ticks, types};

/// The limit reaches only a SQLite file, whichever store the other tests run on.
async fn on_a_file(setup: Setup) -> Server {
    setup.flag("--db", "disk.db").start().await
}

#[track_caller]
fn assert_unavailable(reply: &Reply) {
    assert_eq!(reply.refused(503, &["database"])["code"], "store_unavailable");
    assert!(reply.header("retry-after").is_some());
}

#[tokio::test]
async fn a_full_disk_loses_nothing_acknowledged_and_the_server_recovers_by_itself() {
    let mut server = on_a_file(Setup::new()).await;
    let mission = server.record().await;
    let viewer = mission.watch().await;
    let send = async |n: u64| {
        let blob = event("blob", json!({"n": n, "padding": "x".repeat(100_000)}));
        let request = mission.request(Method::POST, "events").header("Idempotency-Key", &n.to_string());
        request.body(blob.to_string()).send().await
    };

    server.limit("fsize", 1 << 20);
    let mut acknowledged = 0;
    while send(acknowledged).await.status == 200 {
        acknowledged += 1;
        assert!(acknowledged < 30, "the disk never filled up");
    }
    assert!(acknowledged > 0);
    assert_unavailable(&send(acknowledged).await);
    assert_unavailable(&server.get("/ready").await);
    assert_eq!(mission.log().await.len() as u64, 1 + acknowledged);

    server.limit("fsize", "unlimited");
    server.get("/ready").await.ok();
    assert_eq!(send(acknowledged).await.ok()["lastSeq"], acknowledged + 2, "a failure must not spend the key");
    let ending = mission.complete().await;
    let seen = viewer.rest().await;
    assert_eq!(seqs(&seen), Vec::from_iter(1..=ending));

    server.crash_and_restart().await;
    assert_eq!(mission.frames().await, seen);
}

#[tokio::test]
async fn a_failing_disk_refuses_every_change_serves_every_read_and_keeps_no_refused_change() {
    let mut server = on_a_file(Setup::new()).await;
    let (open, finished) = (server.record().await, server.record().await);
    open.emit(event("input-requested", json!({"inputId": "go"}))).await;
    finished.complete().await;
    let log = open.log().await;

    server.limit("fsize", 0);
    assert_unavailable(&server.get("/ready").await);
    assert_unavailable(&server.post("/api/mission/start", "").await);
    assert_unavailable(&open.post("events", ticks(0..3)).await);
    assert_unavailable(&open.answer("go", json!(true)).await);
    assert_unavailable(&open.post("abort", "").await);
    assert_unavailable(&open.post("share", "").await);
    assert_unavailable(&finished.delete().await);

    server.get("/health").await.ok();
    assert_eq!(open.snapshot().await["status"], "paused");
    assert_eq!(finished.ending().await["status"], "completed");

    server.crash_and_restart().await;
    assert_eq!(server.listed("").await, [finished.id, open.id.clone()]);
    assert_eq!(open.log().await, log);
}

#[tokio::test]
async fn an_agent_that_runs_and_exits_while_the_disk_fails_loses_no_event() {
    let script = "emit begun; await_file go; for n in $(seq 500); do emit tick $n; done; touch done";
    let server = on_a_file(Setup::new().job(script, "max_running = 1")).await;
    let (running, queued) = (server.start_job().await, server.start_job().await);
    running.wait_for("begun").await;

    server.limit("fsize", 0);
    server.touch("go");
    eventually("the agent is done, and a commit has failed", async || {
        let metrics = server.get("/metrics").await.text;
        server.path("done").exists() && !metrics.contains("failed_commits_total 0")
    })
    .await;
    assert_unavailable(&server.get("/ready").await);
    assert_eq!(types(&running.log().await), ["mission-created", "mission-started", "begun"]);

    server.limit("fsize", "unlimited");
    for mission in [running, queued] {
        assert_eq!(data_of(&mission.whole_log().await, "tick"), Vec::from_iter((1..=500).map(|n| json!(n))));
        mission.reaches(json!({"status": "completed", "attempt": 1})).await;
    }
}
