//! One test for each promise in `docs/architecture.md`.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use socket2::SockRef;
use tokio::io::AsyncReadExt;
use tokio::join;
use tokio::time::timeout;

use crate::harness::{
    Database, FORMATS, Frame, Mission, Server, Setup, assert_fields, event, eventually, seqs, ticks, types, within,
};

/// How long a test listens for what must not come.
const A_WHILE: Duration = Duration::from_millis(500);

#[tokio::test]
async fn the_log_is_the_truth() {
    let mut server = Server::start().await;
    let plan = json!({"title": "Churn", "phases": ["load", "fit"]});
    let story = [
        event("phase-start", json!({"phase": "load"})),
        event("phase-complete", json!({"phase": "load", "success": true})),
        event("phase-start", json!({"phase": "fit"})),
        event("mission-complete", json!({"success": false, "errorMessage": "diverged"})),
    ];

    // One mission stops at each point of the story.
    let mut before = Vec::new();
    for length in 0..=story.len() {
        let mission = server.start_mission(plan.clone()).await;
        for event in &story[..length] {
            mission.emit(event).await;
        }
        before.push((mission.snapshot().await, mission.log().await, mission));
    }
    server.crash_and_restart().await;
    for (snapshot, _, mission) in &before {
        assert_eq!(&mission.snapshot().await, snapshot);
    }

    // Without the stored folds, there is only the log to go by.
    server.stop(Signal::SIGKILL).await;
    server.database().execute("UPDATE missions SET fold = ''");
    server.restart().await;
    for (snapshot, log, mission) in before {
        assert_eq!(mission.log().await, log);
        assert_eq!(mission.snapshot().await, snapshot);
        let last = log.last().unwrap();
        assert_fields(&snapshot, json!({"lastSeq": last["seq"], "createdAt": log[0]["timestamp"]}));

        // The same events, given to another mission all at once, lead to the same status.
        let copy = server.start_mission(plan.clone()).await;
        let events = log[1..].iter().map(|logged| json!({"type": logged["type"], "data": logged["data"]}));
        copy.post("events", events.collect::<Value>()).await.ok();
        let copied = copy.snapshot().await;
        for field in ["status", "currentPhase", "progress", "errorMessage", "lastSeq"] {
            assert_eq!(copied[field], snapshot[field], "{field} after {:?}", types(&log));
        }
    }
}

#[tokio::test]
async fn nothing_is_acknowledged_or_shown_before_it_is_durable() {
    #[cfg(target_os = "linux")]
    every_change_waits_for_its_sync().await;

    let mut server = Server::start().await;
    if server.database().is_postgres() {
        commits_are_synchronous_whatever_the_sessions_default().await;
    }
    let mission = server.record().await;
    let mut viewer = mission.watch().await;
    let mut shown = viewer.take(1).await;

    // While the commit is held up, there is no answer and nothing to see.
    let blocked = server.database().block_writes();
    let mut append = Box::pin(mission.emit(ticks([1])));
    let (answer, frame) = join!(timeout(A_WHILE, &mut append), timeout(A_WHILE, viewer.next()));
    assert!(answer.is_err(), "acknowledged before the commit");
    assert!(frame.is_err(), "shown before the commit");
    drop(blocked);
    assert_eq!(append.await, 2);

    // The server dies amid numbered appends.
    let append = |n: u64| {
        let request = mission.request(Method::POST, "events");
        request.header("Idempotency-Key", &format!("tick-{n}")).body(ticks([n]).to_string())
    };
    let acknowledged = Cell::new(1);
    let agent = async {
        while let Ok(reply) = append(acknowledged.get() + 1).try_send().await {
            reply.ok();
            acknowledged.update(|n| n + 1);
        }
    };
    let crash = async {
        eventually("appends are under way", async || acknowledged.get() >= 50).await;
        server.stop(Signal::SIGKILL).await;
    };
    shown.extend(join!(agent, crash, viewer.drain()).2);
    server.restart().await;

    let log = mission.log().await;
    assert!(log.len() as u64 > acknowledged.get(), "an acknowledged event was lost");
    assert_eq!(log[..shown.len()], shown.iter().map(Frame::json).collect::<Vec<_>>());

    // The append that got no answer is sent again, and exists once whether or not it had landed.
    let unanswered = acknowledged.get() + 1;
    append(unanswered).send().await.ok();
    let numbers: Vec<_> = mission.log().await[1..].iter().map(|tick| tick["data"]["n"].clone()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=unanswered));
}

/// A kill leaves the system's cache intact, so only this can tell a synced commit from a written one.
#[cfg(target_os = "linux")]
async fn every_change_waits_for_its_sync() {
    let server = Setup::new().with_slow_disk().start().await;
    let mission = server.record().await;
    let mut viewer = mission.watch().await;
    viewer.take(1).await;
    let readable = async || (server.get("/api/missions").await.ok(), mission.log().await);

    let changes = [
        ("/api/mission/start".to_owned(), json!({})),
        (mission.path("events"), ticks([1])),
        // This one changes no status, and so is answered without its actor.
        (mission.path("events"), ticks([2])),
        (mission.path("abort"), json!({})),
    ];
    for (path, body) in changes {
        let (before, held) = (readable().await, server.hold_syncs());
        let mut change = Box::pin(server.post(&path, body));
        let look = async {
            held.one_waits().await;
            assert!(timeout(A_WHILE, viewer.next()).await.is_err(), "{path} was streamed before its sync");
            assert_eq!(readable().await, before, "{path} could be read before its sync");
        };
        tokio::select! {
            _ = &mut change => panic!("{path} was acknowledged without a sync"),
            () = look => drop(held),
        }
        if change.await.ok().get("missionId").is_none() {
            viewer.take(1).await;
        }
    }
}

/// The sync itself is PostgreSQL's business. The server's part is to ask for it.
async fn commits_are_synchronous_whatever_the_sessions_default() {
    let database = Database::postgres();
    let careless = database.location().replace("options=", "options=-csynchronous_commit%3Doff%20");
    let server = Setup::on(&Database::at(careless)).start().await;
    database.execute("ALTER TABLE log ADD committed_with text DEFAULT current_setting('synchronous_commit')");
    let mission = server.record().await;
    mission.emit(ticks([1])).await;
    mission.abort().await;
    assert_eq!(database.query("SELECT committed_with FROM log"), "on\non\non");
}

#[tokio::test]
async fn everyone_sees_the_same() {
    let mut server = Server::start().await;
    let mission = server.record().await;
    let live = mission.watch().await;

    let agents = join_all((0..4).map(async |agent| {
        for n in 0..25 {
            let nested = json!({"agent": agent, "unknown": {"n": [n, null, {"é": "\n"}]}});
            mission.emit(json!([event("my.own-type", nested), event("log", json!({"message": n}))])).await;
        }
    }));
    let reconnecting = async {
        let mut frames = mission.watch().await.take(1).await;
        while frames.len() < 201 {
            let last = frames.last().unwrap().seq();
            frames.extend(mission.resume_after(last).await.take(8).await);
        }
        frames
    };
    let (_, mut resumed) = join!(agents, reconnecting);
    mission.complete().await;
    resumed.extend(mission.resume_after(201).await.rest().await);

    let live = live.rest().await;
    assert_eq!(seqs(&live), Vec::from_iter(1..=202));
    assert!(live.iter().all(|frame| frame.json()["seq"] == frame.seq()));
    assert_eq!(resumed, live);
    assert_eq!(mission.frames().await, live);
    assert_eq!(mission.log().await, live.iter().map(Frame::json).collect::<Vec<_>>());
    server.crash_and_restart().await;
    assert_eq!(mission.frames().await, live);
}

#[tokio::test]
async fn a_finished_log_has_one_ending() {
    let mut server = Server::start().await;
    let ending = |success| event("mission-complete", json!({"success": success}));
    let mut rng = fastrand::Rng::with_seed(4);
    let mut finished = Vec::new();

    for _ in 0..20 {
        let mission = server.record().await;
        let mut rivals = [
            ("completed", "events", ending(true)),
            ("failed", "events", ending(false)),
            ("aborted", "abort", json!({})),
        ];
        rng.shuffle(&mut rivals);
        let race = join_all(rivals.iter().map(|(_, route, body)| mission.post(route, body)));
        let (replies, _) = join!(race, mission.post("events", ticks(0..3)));

        let log = mission.log().await;
        let first_ending = types(&log).iter().position(|kind| *kind == "mission-complete");
        assert_eq!(first_ending, Some(log.len() - 1));
        let winner = &log[log.len() - 1]["data"]["status"];
        for ((outcome, ..), reply) in rivals.iter().zip(replies) {
            if winner == outcome {
                reply.ok();
            } else {
                assert_fields(&reply.refused(409, &[]), json!({"code": "mission_finished", "status": winner}));
            }
        }
        finished.push((mission, log));
    }

    server.crash_and_restart().await;
    for (mission, log) in finished {
        mission.post("events", ticks([1])).await.refused(409, &[]);
        mission.post("events", ending(true)).await.refused(409, &[]);
        mission.post("abort", json!({"reason": "too late"})).await;
        assert_eq!(mission.log().await, log);
    }
}

#[tokio::test]
async fn a_closed_stream_is_not_an_outcome() {
    let mut server = Server::start().await;
    let mission = server.record().await;
    let staying = mission.watch().await;
    mission.emit(ticks(1..=3)).await;
    let before = mission.snapshot().await;
    assert_fields(&before, json!({"status": "executing", "viewers": 1}));

    for reset in [false, true] {
        let mut socket = server.raw(Method::GET, &mission.path("stream?after=4"), "").await;
        // Unread bytes would turn the close into a reset.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap());
        }
        assert_eq!(mission.snapshot().await["viewers"], 2);
        SockRef::from(&socket).set_linger(reset.then_some(Duration::ZERO)).unwrap();
        drop(socket);

        let noticed = async || mission.snapshot().await["viewers"] == 1;
        within(Duration::from_secs(1), "the idle viewer is missed", noticed).await;
        assert_eq!(mission.snapshot().await, before);
    }

    // Nor is a shutdown, which closes every stream.
    server.stop(Signal::SIGTERM).await;
    assert_eq!(seqs(&staying.rest().await), [1, 2, 3, 4]);
    server.restart().await;
    assert_fields(&mission.snapshot().await, json!({"status": "executing", "lastSeq": 4}));
    mission.emit(ticks(4..=20)).await;
    assert_eq!(mission.complete().await, 22);
}

#[tokio::test]
async fn nobody_waits_for_a_viewer() {
    let server = Server::with_config("[limits]\nstalled_viewer_seconds = 3600").await;
    for format in FORMATS {
        nobody_waits_for_a_stalled_viewer(&server, &format!("?format={format}")).await;
    }
    // The native format only copies text, so no event is costly in it.
    nobody_waits_for_a_costly_projection(&server, "?format=ag-ui", &deep_patches()).await;
    nobody_waits_for_a_costly_projection(&server, "?format=ai-sdk", &rewritten_json()).await;
}

/// For AG-UI patches are checked, and one into a fresh copy reads all of that once for every level.
fn deep_patches() -> String {
    const DEPTH: usize = 90;
    let nested = (0..DEPTH).fold(json!(vec![[0]; 100_000]), |inner, _| json!({"a": inner}));
    let copy = json!({"op": "copy", "from": "/a", "path": "/b"});
    let reach = json!({"op": "add", "path": format!("/b{}/-", "/a".repeat(DEPTH)), "value": 0});
    let patches = [json!({"op": "add", "path": "/a", "value": nested})].into_iter();
    event("state-delta", patches.chain([copy, reach].into_iter().cycle().take(12)).collect()).to_string()
}

/// For the AI SDK, JSON with this key is written anew, token by token.
fn rewritten_json() -> String {
    format!(r#"{{"type":"table","data":{{"__proto__":[{}0]}}}}"#, "[0.5],".repeat(650_000))
}

async fn nobody_waits_for_a_stalled_viewer(server: &Server, query: &str) {
    let mission = server.record().await;
    let stalled = mission.watch_with(query).await;
    let reading = mission.watch_with(query).await;

    // More than the mission's tail and the socket buffers of the stalled viewer can hold.
    let megabyte = Value::from(vec![event("blob", json!("x".repeat(100_000))); 10]).to_string();
    let agent = async {
        for _ in 0..10 {
            mission.emit(&megabyte).await;
        }
        mission.abort().await;
    };
    let ((), seen) = join!(agent, reading.rest());

    assert_eq!(seen.iter().filter(|frame| frame.text().len() > 100_000).count(), 100);
    assert_eq!(seen.last().unwrap().seq(), 102);
    assert!(stalled.rest().await == seen, "the stalled viewer saw something else");
}

async fn nobody_waits_for_a_costly_projection(server: &Server, query: &str, costly: &str) {
    let (mission, other) = (server.record().await, server.record().await);
    let mut viewer = mission.watch_with(query).await;
    viewer.take(1).await;
    let delivered = server.metric("missions_deliveries_total").await;
    let seq = mission.emit(costly).await;

    // Connections go to the server's threads in turn, so these also reach the viewer's own.
    for n in 0..4 {
        mission.emit(ticks([n])).await;
        other.emit(ticks([n])).await;
    }
    other.abort().await;
    mission.abort().await;
    assert_eq!(server.metric("missions_deliveries_total").await, delivered, "{query} was projected first");
    assert_eq!(viewer.rest().await.last().unwrap().seq(), seq + 5);
}

#[tokio::test]
async fn abort_always_gets_through() {
    let server = Server::with_config("[limits]\nviewers = 3").await;
    abort_under_a_flood(&server.record().await).await;
    abort_from_callers_that_hang_up(&server).await;
    abort_at_the_viewer_limit(&server.record().await).await;
    #[cfg(target_os = "linux")]
    abort_ahead_of_waiting_events().await;
}

#[cfg(target_os = "linux")]
async fn abort_ahead_of_waiting_events() {
    let server = Setup::new().with_slow_disk().start().await;
    let mission = server.record().await;
    let held = server.hold_syncs();
    let behind_the_first = async {
        held.one_waits().await;
        let mut waiting = Box::pin(mission.post("events", ticks([2])));
        let mut abort = Box::pin(mission.abort());
        timeout(A_WHILE, &mut waiting).await.expect_err("it waits for the first commit");
        timeout(A_WHILE, &mut abort).await.expect_err("it waits for the first commit");
        drop(held);
        join!(waiting, abort).0
    };
    let (_, overtaken) = join!(mission.emit(ticks([1])), behind_the_first);
    assert_eq!(overtaken.refused(409, &[])["status"], "aborted");
}

async fn abort_under_a_flood(mission: &Mission) {
    const AGENTS: u64 = 10;
    const BATCHES: u64 = 50;
    const BATCH: u64 = 100;
    let batch = ticks(0..BATCH).to_string();
    let accepted = Cell::new(0);
    let flood = join_all((0..AGENTS).map(async |_| {
        for _ in 0..BATCHES {
            let reply = mission.post("events", &batch).await;
            match reply.status {
                200 => accepted.update(|events| events + BATCH),
                503 => assert!(reply.headers.contains_key("retry-after")),
                _ => assert_eq!(reply.refused(409, &[])["status"], "aborted"),
            }
        }
    }));
    let operator = async {
        eventually("the flood is under way", async || accepted.get() >= 2_000).await;
        mission.abort().await;
    };
    join!(flood, operator);

    assert!(accepted.get() < AGENTS * BATCHES * BATCH, "the abort waited for the whole flood");
    // Exactly what was acknowledged lies between the creation and the ending.
    assert_fields(&mission.snapshot().await, json!({"status": "aborted", "lastSeq": accepted.get() + 2}));
}

async fn abort_from_callers_that_hang_up(server: &Server) {
    for body in ["", r#"{"reason":"gone"}"#].repeat(10) {
        let mission = server.record().await;
        drop(server.raw(Method::POST, &mission.path("abort"), body).await);
        eventually("the abort lands", async || mission.snapshot().await["status"] == "aborted").await;
    }
}

async fn abort_at_the_viewer_limit(mission: &Mission) {
    let viewers = join_all((0..3).map(|_| mission.watch())).await;
    mission.get("stream").await.refused(503, &["viewers"]);

    mission.abort().await;
    for viewer in viewers {
        assert_eq!(viewer.rest().await[1].json()["data"]["status"], "aborted");
    }
}
