//! Many viewers, slow viewers and long logs.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Server, event, eventually, seqs, ticks};

#[tokio::test]
async fn forty_viewers_who_join_at_random_moments_get_the_identical_sequence() {
    let server = Server::start().await;
    let mission = server.record().await;
    let mut rng = fastrand::Rng::with_seed(40);
    let mut arrivals: Vec<u64> = (0..40).map(|_| rng.u64(..2_000)).collect();

    let (mut sent, mut viewers) = (0, Vec::new());
    while sent < 2_000 {
        let until = (sent + rng.u64(1..20)).min(2_000);
        // Spawned, not awaited, so that each arrival races the next commit.
        for _ in arrivals.extract_if(.., |moment| *moment < until) {
            let mission = mission.clone();
            viewers.push(tokio::spawn(async move { mission.frames().await }));
        }
        mission.emit(ticks(sent..until)).await;
        sent = until;
    }
    mission.complete().await;

    let replay = mission.frames().await;
    assert_eq!(seqs(&replay), Vec::from_iter(1..=2_002));
    assert_eq!(viewers.len(), 40);
    for viewer in viewers {
        assert!(viewer.await.unwrap() == replay, "a viewer saw something else");
    }
}

#[tokio::test]
async fn the_first_viewers_miss_no_event_while_others_come_and_go() {
    let server = Server::start().await;
    let mission = server.record().await;
    let mut first = mission.watch().await;
    let mut second = mission.watch().await;
    for n in 0..60 {
        let mut passing = join_all((0..[0, 1, 50][n as usize % 3]).map(|_| mission.watch())).await;
        // They stay for this event, or leave as it is committed.
        if n % 2 == 1 {
            passing.clear();
        }
        mission.emit(ticks([n])).await;
        for viewer in [&mut first, &mut second] {
            while viewer.next().await.unwrap().seq() < n + 2 {}
        }
    }
    mission.complete().await;
    assert_eq!([seqs(&first.rest().await), seqs(&second.rest().await)], [[62], [62]]);
}

#[tokio::test]
async fn resuming_anywhere_in_a_burst_gives_exactly_the_rest() {
    let server = Server::start().await;
    let mission = server.record().await;
    mission.emit(ticks(0..10_000)).await;
    mission.complete().await;
    let whole = mission.frames().await;
    assert_eq!(seqs(&whole), Vec::from_iter(1..=10_002));

    let mut rng = fastrand::Rng::with_seed(7);
    for after in (0..8).map(|_| rng.usize(..10_002)).chain([0, 1, 10_001]) {
        let rest = mission.resume_after(after as u64).await.rest().await;
        assert!(rest == whole[after..], "after {after}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn fifty_viewers_that_never_read_cost_little_memory_and_miss_nothing() {
    let server = Server::with_config("[limits]\nstalled_viewer_seconds = 3600").await;
    let mission = server.record().await;
    let stalled = join_all((0..50).map(|_| mission.watch())).await;

    let megabyte = Value::from(vec![event("blob", json!("x".repeat(100_000))); 10]).to_string();
    for _ in 0..200 {
        mission.emit(&megabyte).await;
    }
    assert_eq!(mission.snapshot().await["viewers"], 50);
    mission.complete().await;
    let peak = server.peak_memory_mib();
    assert!(peak < 150, "{peak} MiB with every viewer stalled");

    let replay = mission.frames().await;
    assert_eq!(seqs(&replay), Vec::from_iter(1..=2_002));
    join_all(stalled.into_iter().map(async |mut viewer| {
        for expected in &replay {
            assert!(viewer.next().await.as_ref() == Some(expected), "event {} differs", expected.id);
        }
        assert_eq!(viewer.rest().await, []);
    }))
    .await;
    let peak = server.peak_memory_mib();
    assert!(peak < 150, "{peak} MiB with every viewer catching up");
}

#[tokio::test]
async fn a_viewer_that_accepts_no_bytes_is_dropped_and_can_resume() {
    let server = Server::with_config("[limits]\nstalled_viewer_seconds = 1").await;
    let mission = server.record().await;
    let mut stalled = mission.watch().await;
    let mut frames = stalled.take(1).await;

    let megabyte = event("blob", json!("x".repeat(1_000_000))).to_string();
    for _ in 0..20 {
        mission.emit(&megabyte).await;
    }
    eventually("the viewer is dropped", async || mission.snapshot().await["viewers"] == 0).await;
    assert_eq!(mission.snapshot().await["status"], "executing");
    mission.complete().await;

    frames.extend(stalled.drain().await);
    frames.extend(mission.resume_after(frames.last().unwrap().seq()).await.rest().await);
    assert_eq!(seqs(&frames), Vec::from_iter(1..=22));
}

#[tokio::test]
async fn the_viewer_limit_spans_missions_and_a_place_that_is_left_is_free_again() {
    let server = Server::with_config("[limits]\nviewers = 1").await;
    let (first, second) = (server.record().await, server.record().await);
    second.complete().await;
    let viewer = first.watch().await;

    let reply = second.get("stream").await;
    reply.refused(503, &["viewers"]);
    assert!(reply.headers.contains_key("retry-after"));

    drop(viewer);
    eventually("the place is free", async || second.get("stream").await.status == 200).await;
}
