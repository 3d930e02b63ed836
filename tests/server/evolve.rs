//! The built-in agent, as the server runs it.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{Mission, Server, Setup, assert_fields, assert_mentions, eventually, ticks, types};

async fn evolve(server: &Server, params: Value) -> Mission {
    server.start_mission(json!({"agent": "evolve", "params": params})).await
}

#[tokio::test]
async fn serve_run_starts_a_mission_and_says_where_to_watch_it() {
    let server = Setup::new().flag("--run", "evolve").start().await;
    eventually("a second line is printed", async || server.stdout().matches('\n').count() > 1).await;

    let ids = server.listed("?agent=evolve").await;
    assert_eq!(ids.len(), 1);
    assert_mentions(&server.stdout(), &[&ids[0]]);
    server.mission(&ids[0]).wait_for("generation-complete").await;
}

#[tokio::test]
async fn it_goes_through_five_phases_and_fits_the_planets_after_its_viewer_has_left() {
    let server = Server::start().await;
    let mission = evolve(&server, json!({"seed": 1, "paceMs": 5})).await;
    mission.watch().await.take(3).await;
    eventually("the mission ends", async || !mission.snapshot().await["result"].is_null()).await;

    let log = mission.log().await;
    assert_eq!(types(&log[..2]), ["mission-created", "mission-started"]);
    let completed = log.iter().filter(|event| event["type"] == "phase-complete");
    let phases: Vec<_> = completed.map(|event| event["data"]["phase"].clone()).collect();
    assert_eq!(phases, ["discovery", "research", "prototype", "evolution", "submission"]);

    let ending = mission.ending().await;
    assert_eq!(ending["status"], "completed");
    assert!(ending["finalScore"].as_f64().unwrap() > 0.999, "{ending}");
    assert_mentions(ending["formula"].as_str().unwrap(), &["sqrt"]);
}

#[tokio::test]
async fn it_fits_a_table_of_the_callers() {
    let server = Server::start().await;
    let x = Vec::from_iter(1..=12);
    let y = Vec::from_iter(x.iter().map(|x| x * x + x));
    let ending = evolve(&server, json!({"x": x, "y": y, "seed": 1, "paceMs": 0})).await.ending().await;
    assert!(ending["finalScore"].as_f64().unwrap() > 0.99, "{ending}");
}

#[tokio::test]
async fn bad_params_are_refused_at_the_start() {
    let server = Server::start().await;
    for (params, words) in [
        (json!({"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [1, 2, 3, 4, 5, 6, 7]}), &["8", "7"][..]),
        (json!({"x": [1, 2], "y": [1, 2]}), &["rows"]),
        (json!({"x": [1, 2, 3, 4, 5, 6, 7, 8]}), &["y"]),
        (json!({"population": 0}), &["population"]),
        (json!({"generations": "many"}), &["generations"]),
    ] {
        server.post("/api/mission/start", json!({"agent": "evolve", "params": params})).await.refused(422, words);
    }
    assert!(server.listed("").await.is_empty());
}

#[tokio::test]
async fn nobody_else_may_emit_to_a_mission_that_the_server_runs() {
    let server = Server::start().await;
    let mission = evolve(&server, json!({"paceMs": 1_000})).await;
    assert_eq!(mission.post("events", ticks([1])).await.refused(409, &[])["code"], "mission_managed");
}

#[tokio::test]
async fn an_abort_stops_the_agent_for_good_and_a_bystander_sees_it() {
    let mut server = Server::start().await;
    let mission = evolve(&server, json!({"paceMs": 1_000})).await;
    let bystander = mission.watch().await;
    mission.wait_for("generation-complete").await;
    assert_fields(&mission.snapshot().await, json!({"status": "executing", "agentRunning": true, "attempt": 1}));

    mission.abort().await;
    eventually("the agent is gone", async || mission.snapshot().await["agentRunning"] == false).await;
    let seen = bystander.rest().await;
    assert_eq!(seen.last().unwrap().json()["data"]["status"], "aborted");

    server.crash_and_restart().await;
    assert_fields(&mission.snapshot().await, json!({"status": "aborted", "agentRunning": false, "attempt": 1}));
    assert_eq!(mission.frames().await, seen);
}

#[tokio::test]
async fn an_interrupted_search_reaches_the_formula_of_an_undisturbed_one() {
    let mut server = Server::start().await;
    let undisturbed = evolve(&server, json!({"seed": 3, "paceMs": 0})).await.ending().await;

    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mission = evolve(&server, json!({"seed": 3, "paceMs": 100})).await;
        mission.wait_for("generation-complete").await;
        mission.wait_for("checkpoint-created").await;
        server.stop(signal).await;
        server.restart().await;

        let expected =
            json!({"status": "completed", "formula": undisturbed["formula"], "finalScore": undisturbed["finalScore"]});
        assert_fields(&mission.ending().await, expected);
        assert_eq!(mission.snapshot().await["attempt"], 2);
    }
}
