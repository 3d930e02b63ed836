//! What the server writes to stderr.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::{Setup, assert_mentions, token_of};

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    for setup in [Setup::new().flag("--log-format", "json"), Setup::new().env("MISSIONS_LOG_FORMAT", "json")] {
        let mut server = setup.start().await;
        let mission = server.record().await;
        mission.post("abort", r#"{"reason":"two\n\"lines\""}"#).await.ok();
        server.stop(Signal::SIGTERM).await;

        let stderr = server.stderr();
        assert_mentions(&stderr, &[&mission.id]);
        for line in stderr.lines() {
            let entry: Value = serde_json::from_str(line).unwrap();
            assert!(["timestamp", "level", "message"].iter().all(|key| entry[key].is_string()), "{line}");
        }
    }
}

#[tokio::test]
async fn no_token_is_logged_or_stored_at_any_level() {
    let mut server = Setup::new().tokens().env("MISSIONS_LOG", "trace").start().await;
    let mission = server.signed_in("oncall").record().await;
    let share = mission.share().await;
    server.mission(&mission.id).get(&format!("status?token={share}")).await.ok();
    server.mission(&mission.id).get(&format!("status?token={}", token_of("ci"))).await.refused(401, &[]);
    server.signed_in("nobody").get("/api/missions").await.refused(401, &[]);
    server.signed_in("wallboard").mission(&mission.id).post("abort", "").await.refused(403, &[]);
    mission.abort().await;
    server.stop(Signal::SIGTERM).await;

    let stored = String::from_utf8_lossy(&server.database().contents()).into_owned();
    for written in [server.stdout() + &server.stderr(), stored] {
        assert!(written.contains(&mission.id));
        assert!(!written.contains("secret-of") && !written.contains(&share));
    }
}
