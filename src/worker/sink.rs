//! Stands between a job's command and the server: events go out through the spool, and answers come in.

use super::{session::AttemptRoutes, spool::Spool};
use crate::{
    Cancellation, EmitError, Event, NewEvent, StopCause,
    client::{ClientError, UploadCause},
    event::{Fields, NewEvents},
    runtime::EventSink,
};
use async_trait::async_trait;
use chrono::{SubsecRound, Utc};
use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::sync::{Mutex, SetOnce, watch};

/// Keeps a server that has nothing to say, and says so at once, from being asked in a tight loop.
const SHORTEST_EMPTY_WAIT: Duration = Duration::from_millis(50);

/// Why an attempt takes no more events.
#[derive(Clone, Debug)]
pub enum Over {
    /// Its mission has ended, or goes on without it.
    Stopped(StopCause),
    /// Something of it was refused, which has to fail it.
    Refused(String),
}

impl From<ClientError> for Over {
    fn from(verdict: ClientError) -> Self {
        match &verdict {
            ClientError::Refused { code, .. } if code == "attempt_superseded" => Self::Stopped(StopCause::Shutdown),
            ClientError::Finished(_) | ClientError::Refused { status: 404, .. } => Self::Stopped(StopCause::Abort),
            _ => Self::Refused(verdict.to_string()),
        }
    }
}

pub struct SpoolingSink {
    spool: Spool,
    event_bytes: usize,
    cancellation: Cancellation,
    /// Keeps stdout and stderr from overtaking each other while they wait for room.
    turn: Mutex<()>,
    has_ending: AtomicBool,
    /// How many of the spool's bytes the server has.
    stored_bytes: watch::Sender<u64>,
    /// The questions that the command has asked, and has no answer to.
    asked: watch::Sender<BTreeSet<String>>,
    /// Those of them that the server knows of.
    logged: watch::Sender<BTreeSet<String>>,
    answers: watch::Sender<HashMap<String, Event>>,
    over: SetOnce<Over>,
}

impl SpoolingSink {
    pub fn new(spool: Spool, event_bytes: usize, cancellation: Cancellation) -> Self {
        Self {
            spool,
            event_bytes,
            cancellation,
            turn: Mutex::new(()),
            has_ending: AtomicBool::new(false),
            stored_bytes: watch::Sender::default(),
            asked: watch::Sender::default(),
            logged: watch::Sender::default(),
            answers: watch::Sender::default(),
            over: SetOnce::new(),
        }
    }

    /// Talks to the server until the attempt is over.
    pub async fn relay(&self, server: &AttemptRoutes) {
        let over = tokio::select! {
            over = self.upload(server) => over,
            over = self.listen(server) => over,
        };
        let _ = self.over.set(over);
    }

    pub async fn over(&self) -> Over {
        self.over.wait().await.clone()
    }

    /// Whether the command has ended the mission itself.
    pub fn has_ending(&self) -> bool {
        self.has_ending.load(Relaxed)
    }

    /// Resolves once the command does, or does not, wait for an answer.
    pub async fn awaits_input(&self, wanted: bool) -> Option<()> {
        self.asked.subscribe().wait_for(|asked| asked.is_empty() != wanted).await.ok().map(drop)
    }

    /// Waits until the server has all that was sent so far.
    pub async fn delivered(&self) -> Result<(), Over> {
        let (sent, mut stored) = (self.spool.total_bytes().await, self.stored_bytes.subscribe());
        self.unless_over(async { drop(stored.wait_for(|stored| *stored >= sent).await) }).await
    }

    async fn upload(&self, server: &AttemptRoutes) -> Over {
        let mut uploader = server.uploader().await;
        loop {
            let lines = match self.spool.take().await {
                Ok(lines) => lines,
                Err(error) => return Over::Refused(format!("The worker cannot read its spool: {error}")),
            };
            match uploader.upload_lines(&lines).await.map_err(|error| error.cause) {
                Ok(()) => self.stored_bytes.send_modify(|stored| *stored += lines.len() as u64),
                Err(UploadCause::Refused(verdict)) => return verdict.into(),
                Err(cause) => return Over::Refused(cause.about("An event")),
            }
        }
    }

    async fn listen(&self, server: &AttemptRoutes) -> Over {
        let mut logged = self.logged.subscribe();
        loop {
            let awaiting = logged.borrow_and_update().iter().cloned().collect();
            let pause = tokio::time::sleep(SHORTEST_EMPTY_WAIT);
            let answered = tokio::select! {
                answered = server.wait_for_answers(awaiting) => answered,
                _ = logged.changed() => continue,
            };
            match answered {
                Ok(answered) if answered.answers.is_empty() => pause.await,
                Ok(answered) => answered.answers.into_iter().for_each(|answer| self.accept(answer)),
                Err(verdict) => return verdict.into(),
            }
        }
    }

    fn accept(&self, answer: Event) {
        let input_id: String = Fields::of(answer.data.as_str()).get("inputId").unwrap_or_default();
        self.logged.send_if_modified(|logged| logged.remove(&input_id));
        self.asked.send_if_modified(|asked| asked.remove(&input_id));
        self.answers.send_modify(|answers| drop(answers.insert(input_id, answer)));
    }

    async fn unless_over<T>(&self, work: impl Future<Output = T>) -> Result<T, Over> {
        tokio::select! {
            biased;
            over = self.over() => Err(over),
            done = work => Ok(done),
        }
    }
}

#[async_trait]
impl EventSink for SpoolingSink {
    fn max_event_bytes(&self) -> usize {
        self.event_bytes
    }

    async fn send(self: Arc<Self>, mut events: NewEvents) -> Result<(), EmitError> {
        // Whatever the command makes of being stopped is not an outcome.
        if self.cancellation.is_cancelled() {
            events.retain(|event| !event.is_ending());
        }
        let ending = events.iter().position(NewEvent::is_ending);
        events.truncate(ending.map_or(usize::MAX, |ending| ending + 1));
        let (now, mut lines) = (Utc::now().trunc_subsecs(3), String::new());
        for event in &mut events {
            event.stamp(now);
            event.write_line(&mut lines);
        }
        // The server refuses a whole request in which anything follows the ending.
        let _turn = self.turn.lock().await;
        if self.has_ending.fetch_or(ending.is_some(), Relaxed) {
            return Err(EmitError::Stopped);
        }
        self.unless_over(self.spool.push(&lines)).await.map_err(|_| EmitError::Stopped)
    }

    async fn flush(&self) -> Result<(), EmitError> {
        self.delivered().await.map_err(|_| EmitError::Stopped)
    }

    async fn answer(&self, input_id: &str) -> Result<Event, EmitError> {
        self.asked.send_if_modified(|asked| asked.insert(input_id.to_owned()));
        self.flush().await?;
        self.logged.send_if_modified(|logged| logged.insert(input_id.to_owned()));
        let mut answers = self.answers.subscribe();
        let arrived = async { drop(answers.wait_for(|answers| answers.contains_key(input_id)).await) };
        self.unless_over(arrived).await.map_err(|_| EmitError::Stopped)?;
        let mut answer = None;
        self.answers.send_modify(|answers| answer = answers.remove(input_id));
        answer.ok_or(EmitError::Stopped)
    }
}
