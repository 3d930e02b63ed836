//! `GET /api/missions`.

use serde_json::json;

use crate::harness::{Server, ticks};

#[tokio::test]
async fn the_list_holds_snapshots_newest_first() {
    let server = Server::start().await;
    assert_eq!(server.get("/api/missions").await.ok(), json!({"missions": [], "next": null}));

    let (older, newer) = (server.record().await, server.record().await);
    older.emit(ticks(0..3)).await;
    let _viewer = older.watch().await;

    let expected = json!({"missions": [newer.snapshot().await, older.snapshot().await], "next": null});
    assert_eq!(server.get("/api/missions").await.ok(), expected);
}

#[tokio::test]
async fn filters_narrow_the_list() {
    let server = Server::start().await;
    let done = server.start_mission(json!({"threadId": "it's a&b"})).await;
    done.complete().await;
    let waiting = server.start_mission(json!({"threadId": "it's a&b"})).await;
    let evolving = server.start_mission(json!({"agent": "evolve", "params": {"paceMs": 1_000}})).await;

    assert_eq!(server.listed("?status=completed").await, [&*done.id]);
    assert_eq!(server.listed("?agent=evolve").await, [&*evolving.id]);
    assert_eq!(server.listed("?thread=it%27s%20a%26b").await, [&*waiting.id, &*done.id]);
    assert_eq!(server.listed("?thread=it%27s%20a%26b&status=planning").await, [&*waiting.id]);
    assert!(server.listed("?status=failed").await.is_empty());
}

#[tokio::test]
async fn paging_visits_each_mission_once_while_new_ones_arrive() {
    let server = Server::start().await;
    let mut newest_first = Vec::new();
    for _ in 0..7 {
        newest_first.insert(0, server.record().await.id);
    }

    let mut query = "?limit=3".to_owned();
    for (index, expected) in newest_first.chunks(3).enumerate() {
        assert_eq!(server.listed(&query).await, expected);
        let next = server.get(&format!("/api/missions{query}")).await.ok()["next"].take();
        assert_eq!(next.is_null(), index == 2);
        query = format!("?limit=3&cursor={}", next.to_string().trim_matches('"'));
        server.record().await;
    }
}

#[tokio::test]
async fn a_bad_query_names_its_parameter() {
    let server = Server::start().await;
    for name in ["status", "limit", "cursor"] {
        server.get(&format!("/api/missions?{name}=nonsense")).await.refused(400, &[name]);
    }
}
