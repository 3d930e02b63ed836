//! What cannot be brought about from outside.

use super::*;
use crate::{
    dialect::{Cursor, Format},
    mission::{Command, PausedReason, Status},
    runtime::{Agent, AgentError, AgentOptions, Attempt, RuntimeError, Selection, actor::Teller},
};
use futures::StreamExt;
use std::{sync::Arc, time::Duration};

struct Patient;

#[async_trait::async_trait]
impl Agent for Patient {
    async fn run(&self, attempt: Attempt) -> Result<(), AgentError> {
        attempt.cancellation.cancelled().await;
        Ok(())
    }
}

struct Panicking;

impl Teller for Panicking {
    fn note_refusal(&self, _: RuntimeError) {
        panic!("a planted fault");
    }
}

#[actix::test]
async fn a_panic_in_a_missions_actor_stays_in_that_mission_which_comes_back_from_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let builder =
        Runtime::builder().sqlite(folder.path().join("db")).agent("patient", Patient, AgentOptions::default());
    let runtime = builder.start().await.unwrap();
    let start = async || runtime.start(StartRequest::agent("patient")).await.unwrap().mission_id;
    let (struck, bystander) = (start().await, start().await);
    let watch = async |id| {
        let stream =
            runtime.subscribe(id, StreamStart::After(Cursor::default()), Selection::All(Format::Native), 1 << 20);
        stream.await.unwrap().unwrap().map(|frames| String::from_utf8(frames.into()).unwrap())
    };
    let (cut_off, undisturbed) = (watch(struck).await, watch(bystander).await);

    // This is refused, and the refusal is noted inside the actor.
    runtime.parts.missions.open(struck).tell(Command::Resume.into(), Arc::new(Panicking)).await;
    let recover = async {
        assert!(!cut_off.collect::<String>().await.contains("mission-complete"));
        // Its agent was stopped, which counts as a restart.
        while runtime.snapshot(struck).await.unwrap().paused_reason != Some(PausedReason::ServerRestart) {
            tokio::task::yield_now().await;
        }
        assert_eq!(runtime.snapshot(bystander).await.unwrap().status, Status::Executing);
        for id in [struck, bystander] {
            runtime.abort(id, None).await.unwrap();
        }
        for stream in [watch(struck).await, undisturbed] {
            let frames: String = stream.collect().await;
            assert!(frames.starts_with("id: 1\n") && frames.contains(r#""status":"aborted""#), "{frames}");
        }
    };
    tokio::time::timeout(Duration::from_secs(60), recover).await.unwrap();
    runtime.shutdown().await;
}

#[actix::test]
async fn a_start_that_is_queued_or_refused_leaves_no_actor_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Runtime::builder().sqlite(folder.path().join("db"));
    let one_at_a_time = AgentOptions { max_running: 1, ..AgentOptions::default() };
    let runtime = builder.agent("patient", Patient, one_at_a_time).start().await.unwrap();
    let start = async |thread: &str| {
        let request = StartRequest { thread_id: Some(thread.to_owned()), ..StartRequest::agent("patient") };
        runtime.start(request).await.ok().map(|started| started.status)
    };
    let statuses = [start("first").await, start("second").await, start("first").await];
    assert_eq!(statuses, [Some(Status::Executing), Some(Status::Queued), None]);
    assert_eq!(runtime.parts.missions.count(), 1);
    runtime.shutdown().await;
}
