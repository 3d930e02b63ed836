//! `GET /api/mission/{id}/stream`.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Mission, PATIENCE, Server, seqs, ticks};

/// A mission whose log is `mission-created`, `a`, `b`, `c`, `a`.
async fn five_events(server: &Server) -> Mission {
    let mission = server.record().await;
    mission.emit(json!([{"type": "a"}, {"type": "b"}, {"type": "c"}, {"type": "a"}])).await;
    mission
}

#[tokio::test]
async fn a_frame_is_an_id_line_and_a_data_line() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.emit(json!({"timestamp": "2026-01-01T00:00:00Z", "data": {"phase": "fit"}, "type": "phase-start"})).await;
    mission.complete().await;

    let frame = concat!(
        "id: 2\n",
        r#"data: {"type":"phase-start","data":{"phase":"fit"},"timestamp":"2026-01-01T00:00:00.000Z","seq":2}"#,
        "\n\nid: 3\n",
    );
    let body = mission.get("stream").await.text;
    assert!(body.contains(frame), "{body}");
}

#[tokio::test]
async fn headers_go_out_at_once_and_nothing_is_compressed_or_held_back() {
    let server = Server::start().await;
    let mission = server.record().await;
    let request = mission.request(Method::GET, "stream?after=1").header("Accept-Encoding", "gzip, br");
    let mut viewer = request.watch().await;

    assert_eq!(viewer.header("content-type"), Some("text/event-stream; charset=utf-8"));
    assert_eq!(viewer.header("cache-control"), Some("no-cache, no-transform"));
    assert_eq!(viewer.header("x-accel-buffering"), Some("no"));
    assert!(matches!(viewer.header("content-encoding"), None | Some("identity")));

    // The very next line is the event, so no keep-alive comment had to push anything out.
    mission.emit(ticks([1])).await;
    assert_eq!(viewer.line().await.unwrap(), "id: 2");
}

#[tokio::test]
async fn a_silent_stream_gets_a_comment_and_stays_open() {
    let server = Server::start().await;
    let mission = server.record().await;
    let mut viewer = mission.watch().await;
    viewer.take(1).await;

    let line = tokio::time::timeout(PATIENCE, viewer.line()).await.unwrap().unwrap();
    assert!(line.starts_with(b":"), "{line:?}");
    mission.complete().await;
    assert_eq!(seqs(&viewer.rest().await), [2]);
}

#[tokio::test]
async fn a_query_selects_the_same_events_live_and_in_replay() {
    let server = Server::start().await;
    let mission = five_events(&server).await;
    let cases: [(&str, &[u64]); 9] = [
        ("", &[1, 2, 3, 4, 5, 6, 7, 8]),
        ("?format=native&after=0", &[1, 2, 3, 4, 5, 6, 7, 8]),
        ("?after=3", &[4, 5, 6, 7, 8]),
        ("?after=5", &[6, 7, 8]),
        ("?tail=99", &[1, 2, 3, 4, 5, 6, 7, 8]),
        ("?types=a", &[2, 5, 7, 8]),
        ("?types=b,c", &[3, 4, 6, 8]),
        ("?types=a&after=2", &[5, 7, 8]),
        ("?types=never-sent", &[8]),
    ];
    let mut live = Vec::new();
    for (query, _) in cases {
        live.push(mission.watch_with(query).await);
    }
    mission.emit(json!([{"type": "b"}, {"type": "a"}])).await;
    mission.complete().await;

    for ((query, expected), viewer) in cases.into_iter().zip(live) {
        assert_eq!(seqs(&viewer.rest().await), expected, "live {query}");
        assert_eq!(seqs(&mission.watch_with(query).await.rest().await), expected, "replayed {query}");
    }
}

#[tokio::test]
async fn tail_counts_back_from_the_end_at_the_time_of_joining() {
    let server = Server::start().await;
    let mission = five_events(&server).await;
    let (two, none) = (mission.watch_with("?tail=2").await, mission.watch_with("?tail=0").await);
    mission.complete().await;

    assert_eq!(seqs(&two.rest().await), [4, 5, 6]);
    assert_eq!(seqs(&none.rest().await), [6]);
    assert_eq!(seqs(&mission.watch_with("?tail=2").await.rest().await), [5, 6]);
}

#[tokio::test]
async fn last_event_id_beats_the_stale_url_that_an_event_source_reconnects_to() {
    let server = Server::start().await;
    let mission = five_events(&server).await;
    mission.complete().await;
    for route in ["stream?after=1", "stream?after=5", "stream?tail=1"] {
        let viewer = mission.request(Method::GET, route).header("Last-Event-ID", "3").watch().await;
        assert_eq!(seqs(&viewer.rest().await), [4, 5, 6], "{route}");
    }
}

#[tokio::test]
async fn a_cursor_at_the_end_of_a_finished_mission_gets_no_content() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.complete().await;

    let by_header = mission.request(Method::GET, "stream").header("Last-Event-ID", "2").send().await;
    for reply in [by_header, mission.get("stream?after=2").await] {
        assert_eq!((reply.status, reply.text.as_str()), (204, ""));
    }
}

#[tokio::test]
async fn a_bad_cursor_or_query_is_refused() {
    let server = Server::start().await;
    let mission = five_events(&server).await;
    for cursor in ["abc", "-1", "6", "99999999999999999999999"] {
        mission.get(&format!("stream?after={cursor}")).await.refused(400, &[]);
        mission.request(Method::GET, "stream").header("Last-Event-ID", cursor).send().await.refused(400, &[]);
    }
    for query in ["tail=few", "format=xml", "format=ag-ui&tail=1", "format=ai-sdk&types=a"] {
        mission.get(&format!("stream?{query}")).await.refused(400, &[]);
    }
    assert_eq!(mission.snapshot().await["viewers"], 0);
}

#[tokio::test]
async fn the_accept_header_must_allow_an_event_stream() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.complete().await;
    let accepting = |accept| mission.request(Method::GET, "stream").header("Accept", accept).send();

    for accept in ["", "*/*", "text/*", "TEXT/Event-Stream; charset=utf-8", "text/html, */*;q=0.1"] {
        assert_eq!(accepting(accept).await.status, 200, "{accept}");
    }
    for accept in ["application/json", "text/html", "text/event-stream;q=0", "*/*; q=0.0"] {
        accepting(accept).await.refused(406, &["text/event-stream"]);
    }
}
