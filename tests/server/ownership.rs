//! What an agent's token may do to a mission depends on who started it.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Client, Server, Setup, assert_fields, event, token_of};

const START: &str = "/api/mission/start";

/// Every way to abort the mission of the thread `t`.
#[derive(Clone, Copy, Debug)]
enum Way {
    Mission,
    Thread,
    Chat,
    NewStart,
    NewRun,
}

impl Way {
    async fn abort(self, client: &Client, id: &str) -> u16 {
        let (path, body) = match self {
            Self::Mission => (format!("/api/mission/{id}/abort"), json!({})),
            Self::Thread => ("/api/thread/t/abort".into(), json!({})),
            Self::Chat => (
                "/agentic_generative_ui/".into(),
                json!({"id": "t", "messages": [{"role": "user", "content": "stop"}]}),
            ),
            Self::NewStart => (START.into(), json!({"agent": "job", "threadId": "t"})),
            Self::NewRun => ("/ag-ui/job".into(), json!({"threadId": "t", "runId": "r", "messages": []})),
        };
        client.request(Method::POST, &path).body(body.to_string()).status().await
    }
}

#[tokio::test]
async fn by_every_route_only_its_starter_or_an_operator_aborts_a_mission_and_is_named() {
    for way in [Way::Mission, Way::Thread, Way::Chat, Way::NewStart, Way::NewRun] {
        for entitled in ["ci", "oncall"] {
            let server = Setup::new().job("await_file go", r#"when_busy = "abort""#).tokens().start().await;
            let mission = server.signed_in("ci").start_mission(json!({"agent": "job", "threadId": "t"})).await;

            assert_eq!(way.abort(&server.signed_in("notebook"), &mission.id).await, 403, "{way:?}");
            assert_fields(&mission.snapshot().await, json!({"status": "executing", "startedBy": "ci"}));
            assert_eq!(server.signed_in("ci").listed("").await, [mission.id.as_str()], "{way:?}");

            assert_eq!(way.abort(&server.signed_in(entitled), &mission.id).await, 200, "{way:?} by {entitled}");
            assert_fields(&mission.ending().await, json!({"status": "aborted", "abortedBy": entitled}));
        }
    }
}

#[tokio::test]
async fn only_its_starter_or_an_operator_answers_a_mission_also_after_a_restart() {
    let mut server = Server::with_tokens().await;
    let mission = server.signed_in("ci").record().await;
    mission.emit(json!(["a", "b"].map(|id| event("input-requested", json!({"inputId": id}))))).await;
    server.crash_and_restart().await;

    let seen_by = |name| server.signed_in(name).mission(&mission.id);
    assert_eq!(seen_by("notebook").answer("a", json!(0)).await.refused(403, &["started"])["code"], "forbidden");
    assert_eq!(mission.snapshot().await["openInputs"], json!(["a", "b"]));
    seen_by("ci").answer("a", json!(1)).await.ok();
    seen_by("oncall").answer("b", json!(2)).await.ok();
    assert_eq!(mission.snapshot().await["openInputs"], json!([]));
}

#[tokio::test]
async fn an_agent_may_report_to_a_record_that_an_operator_made_for_it() {
    let server = Server::with_tokens().await;
    let mission = server.signed_in("ci").mission(&server.signed_in("oncall").record().await.id);
    mission.post("heartbeat", "").await.ok();
    mission.post("abort", "").await.refused(403, &[]);
    mission.complete().await;
    assert_fields(&mission.snapshot().await, json!({"status": "completed", "startedBy": "oncall"}));
}

#[tokio::test]
async fn each_token_has_its_own_start_keys() {
    let server = Server::with_tokens().await;
    let start = async |name, title| {
        let request = server.signed_in(name).request(Method::POST, START).header("Idempotency-Key", "nightly");
        request.body(json!({"title": title}).to_string()).send().await
    };
    let first = start("ci", "a").await.ok();
    assert_ne!(start("notebook", "a").await.ok()["missionId"], first["missionId"]);
    start("oncall", "b").await.ok();
    assert_eq!(start("ci", "a").await.ok(), first);
    assert_eq!(start("ci", "b").await.refused(409, &[])["code"], "idempotency_conflict");
}

#[tokio::test]
async fn a_new_secret_under_the_same_name_keeps_its_missions() {
    let successor = "[[tokens]]\nname = \"ci\"\nrole = \"agent\"\ntoken_env = \"NEXT_TOKEN\"";
    let server = Setup::new().tokens().more_config(successor).env("NEXT_TOKEN", &token_of("next")).start().await;
    let mission = server.signed_in("ci").record().await;
    server.signed_in("next").mission(&mission.id).abort().await;
    assert_eq!(mission.ending().await["abortedBy"], "ci");
}
