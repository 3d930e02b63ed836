//! Removing finished missions, on request and by age.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Server, Setup, UNKNOWN_ID, assert_mentions, eventually, ticks};

#[tokio::test]
async fn only_a_finished_mission_can_be_deleted_and_then_it_is_gone_for_good() {
    let mut server = Server::start().await;
    let (mission, bystander) = (server.record().await, server.record().await);
    mission.emit(ticks(0..100)).await;
    assert_eq!(mission.delete().await.refused(409, &[])["code"], "mission_unfinished");
    mission.complete().await;
    assert_eq!(mission.delete().await.status, 204);

    for _ in ["before a crash", "after it"] {
        for route in ["status", "events", "state", "stream"] {
            mission.get(route).await.refused(404, &[]);
        }
        mission.post("events", ticks([0])).await.refused(404, &[]);
        mission.post("abort", "").await.refused(404, &[]);
        mission.delete().await.refused(404, &[]);
        assert_eq!(server.listed("").await, [bystander.id.as_str()]);
        server.crash_and_restart().await;
    }
    server.mission(UNKNOWN_ID).delete().await.refused(404, &[]);
}

#[tokio::test]
async fn a_missions_start_key_and_shares_go_with_it() {
    let server = Server::with_tokens().await;
    let operator = server.signed_in("oncall");
    let start = async || {
        let request = operator.request(Method::POST, "/api/mission/start").header("Idempotency-Key", "k");
        operator.mission(request.send().await.ok()["missionId"].as_str().unwrap())
    };
    let first = start().await;
    let guest = server.bearing(&first.share().await);
    first.abort().await;
    assert_eq!(first.delete().await.status, 204);

    let second = start().await;
    assert_ne!(second.id, first.id);
    assert_eq!(second.log().await.len(), 1);
    guest.get("/api/session").await.refused(401, &[]);
}

#[tokio::test]
async fn keep_days_removes_old_finished_missions_and_never_an_unfinished_one() {
    // About a second.
    let server = Server::with_config("keep_days = 0.00001").await;
    let (unfinished, completed, aborted) = (server.record().await, server.record().await, server.record().await);
    completed.complete().await;
    aborted.abort().await;
    eventually("only the unfinished one is left", async || server.listed("").await == [unfinished.id.as_str()]).await;
    completed.get("events").await.refused(404, &[]);
}

#[tokio::test]
async fn keep_days_goes_by_the_servers_clock_and_not_the_agents() {
    let server = Server::with_config("keep_days = 0.00005").await;
    let (first, backdated) = (server.record().await, server.record().await);
    let began = std::time::Instant::now();
    first.complete().await;
    let ending = json!({"type": "mission-complete", "data": {"success": true}, "timestamp": "2001-01-01T00:00:00Z"});
    backdated.emit(ending).await;

    eventually("a mission is removed", async || server.listed("").await.len() < 2).await;
    assert!(began.elapsed().as_secs_f64() >= 0.00005 * 86_400.0);
}

#[tokio::test]
async fn keep_days_must_be_above_zero() {
    for value in ["0", "-1", "nan", "\"30\""] {
        assert_mentions(&Setup::new().config(&format!("keep_days = {value}")).refusal().await, &["keep_days"]);
    }
}
