//! The library in a host's own process, with agents written in Rust.

use mission_runtime::{Agent, AgentError, AgentOptions, Api, Attempt, Runtime, StartRequest, async_trait};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Client, assert_fields, eventually, types};

/// Serves `agent` as "it", from an app that has a route of its own.
async fn host(agent: impl Agent, max_attempts: u32) -> (Runtime, Client, TempDir) {
    let (folder, mut options) = (TempDir::new().unwrap(), AgentOptions::default());
    options.max_attempts = max_attempts;
    let runtime =
        Runtime::builder().sqlite(folder.path().join("db")).agent("it", agent, options).start().await.unwrap();
    let api = Api::new(runtime.clone(), Default::default());
    let app = move || {
        let own_route = actix_web::web::to(async || "{\"own\":true}");
        actix_web::App::new().configure(|app| api.mount(app)).route("/own", own_route)
    };
    let server = actix_web::HttpServer::new(app).workers(1).disable_signals().bind("127.0.0.1:0").unwrap();
    let client = Client::new(&server.addrs()[0].to_string());
    tokio::spawn(server.run());
    (runtime, client, folder)
}

struct PanicsOnce;

#[async_trait]
impl Agent for PanicsOnce {
    async fn run(&self, attempt: Attempt) -> Result<(), AgentError> {
        attempt.emitter.checkpoint("before", &attempt.number).await?;
        assert!(attempt.number > 1, "out of luck");
        Ok(attempt.emitter.emit_mission_complete(true, &json!({"from": attempt.checkpoint})).await?)
    }
}

#[tokio::test]
async fn a_panic_fails_one_attempt_and_the_next_starts_from_its_checkpoint() {
    let (runtime, client, _folder) = host(PanicsOnce, 2).await;
    let mission = client.start_mission(json!({"agent": "it"})).await;
    assert_fields(&mission.ending().await, json!({"status": "completed", "from": 1}));
    assert_eq!(mission.log().await[3]["data"]["message"], "The agent panicked: out of luck");
    assert_eq!(client.get("/own").await.ok(), json!({"own": true}));
    runtime.shutdown().await;
}

struct NeverListens;

#[async_trait]
impl Agent for NeverListens {
    async fn run(&self, _: Attempt) -> Result<(), AgentError> {
        std::future::pending().await
    }
}

#[tokio::test]
async fn an_agent_that_ignores_its_cancellation_is_dropped() {
    let (runtime, _client, _folder) = host(NeverListens, 1).await;
    let id = runtime.start(StartRequest::agent("it")).await.unwrap().mission_id;
    runtime.abort(id, None).await.unwrap();
    assert_eq!(runtime.snapshot(id).await.unwrap().agent_running, Some(true));
    eventually("it is gone", async || runtime.snapshot(id).await.unwrap().agent_running == Some(false)).await;
    runtime.shutdown().await;
}

struct SaysEverything;

#[async_trait]
impl Agent for SaysEverything {
    async fn run(&self, Attempt { emitter, .. }: Attempt) -> Result<(), AgentError> {
        emitter.emit_state_snapshot(&json!({"n": 1})).await?;
        emitter.emit_state_delta(&json!([{"op": "replace", "path": "/n", "value": 2}])).await?;
        emitter.emit_phase_start("p", ["goal"]).await?;
        emitter.task("t", "p", "Works", async { Ok::<_, AgentError>(7) }).await?;
        emitter.task("u", "p", "Fails", async { Err::<(), _>(AgentError::new("no")) }).await.unwrap_err();
        emitter.emit_task_progress("t", f64::NAN, None).await?;
        emitter.emit_tool_start("t", "c", "search", "find").await?;
        emitter.emit_tool_thinking("t", "c", "hm").await?;
        emitter.emit_tool_error("t", "c", "no").await?;
        emitter.emit_tool_result("t", "c", &json!({"count": 10}), 250).await?;
        emitter.emit_generation_start(1, 50).await?;
        emitter.emit_generation_complete(1, 0.9, 0.5, 0.1, 50, [("point", 3)]).await?;
        emitter.emit_fitness_update(0.9, true).await?;
        emitter.emit_submission_result("s", 1, 0.9, None, Some(5), Some(200)).await?;
        emitter.emit_convergence_detected(1, "flat").await?;
        emitter.emit_memory_store("k", "session", "notes").await?;
        emitter.emit_memory_retrieve("k", true).await?;
        emitter.emit_checkpoint_created("c", "p").await?;
        emitter.emit_error("e", "transient", "Timeout", "slow", "p", "retry").await?;
        emitter.emit_recovery_attempt("e", "retry", 1).await?;
        emitter.emit_recovery_complete("e", true, None).await?;
        emitter.emit_phase_error("p", "no", true).await?;
        emitter.emit_phase_complete("p", true, 5).await?;
        Ok(emitter.emit_mission_complete(true, &()).await?)
    }
}

#[tokio::test]
async fn the_helpers_emit_all_25_types_with_their_payloads() {
    let (runtime, client, _folder) = host(SaysEverything, 1).await;
    let mission = client.start_mission(json!({"agent": "it"})).await;
    assert_eq!(mission.ending().await["status"], "completed");
    let log = mission.log().await.split_off(2);
    assert_eq!(types(&log).into_iter().collect::<std::collections::HashSet<_>>().len(), 25);

    let data = |kind: &str| -> &Value { &log.iter().find(|event| event["type"] == kind).unwrap()["data"] };
    assert_eq!(
        data("tool-result"),
        &json!({"taskId": "t", "toolCallId": "c", "result": {"count": 10}, "durationMs": 250})
    );
    assert_eq!(data("task-progress"), &json!({"taskId": "t", "progress": null, "message": null}));
    assert_eq!(data("task-error"), &json!({"taskId": "u", "error": "no"}));
    assert_fields(data("task-complete"), json!({"taskId": "t", "success": true, "result": 7}));
    assert_fields(data("submission-result"), json!({"publicScore": null, "percentile": 2.5}));
    assert_eq!(mission.get("state").await.ok()["state"], json!({"n": 2}));
    runtime.shutdown().await;
}
