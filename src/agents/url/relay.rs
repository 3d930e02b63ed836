//! Logs a reply, and reads it to its end.
//!
//! An ending does not end the mission at once, since more may follow it: another run, an error, or further chunks.

use super::{
    endpoint::{Endpoint, excerpt},
    frame::{Frame, FrameParser, Vocabulary},
};
use crate::{
    AgentError, Attempt, EmitError, EventEmitter, NewEvent, descriptors,
    event::Fields,
    outbound::{Boundary, FrameReader},
};
use bytes::Bytes;
use std::{panic, time::Duration};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

/// How long a reply that stays open is waited for after its last ending.
const SETTLE: Duration = Duration::from_secs(1);
/// How long its request is then left open. Agents save their history there, and are cancelled if the reader hangs up.
const DRAIN: Duration = Duration::from_secs(30);

/// What a frame says of the reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Unchanged,
    /// More is to come, even if there has been an ending.
    Running,
    Ended,
}

/// What one protocol makes of a reply's frames.
pub trait Reply: Send + Sync + 'static {
    const VOCABULARY: &'static Vocabulary;
    /// Its endings, for the message that says that there was none.
    const ENDINGS: &'static str;

    /// Takes the next event, and returns the one to log for it.
    fn read(&mut self, event: NewEvent) -> Result<(Option<NewEvent>, Progress), AgentError>;

    fn read_done(&mut self) -> Progress {
        Progress::Unchanged
    }

    /// The `mission-complete` for what has been read, if the reply stops here.
    fn ending(&self) -> Option<NewEvent>;
}

/// Posts `body` and logs the reply. Before its ending, only a cancellation or a lost frame closes the request.
pub async fn relay<R: Reply>(endpoint: &Endpoint, attempt: &Attempt, body: Bytes, reply: R) -> Result<(), AgentError> {
    let cancelled = || AgentError::lost("The request was closed");
    let connect = async { (descriptors::reserve_for_agent(1).await, endpoint.post(attempt, body).await) };
    let (descriptor, response) = tokio::select! {
        connected = connect => connected,
        () = attempt.cancellation.cancelled() => return Err(cancelled()),
    };
    let parser = FrameParser::new(R::VOCABULARY, attempt.emitter.max_event_bytes());
    let (emitter, has_owner, span) = (attempt.emitter.clone(), attempt.owner.is_some(), Span::current());
    let frames = FrameReader::new(response?);
    let mut relay = Relay { emitter, has_owner, span, frames, parser, reply, time_left: None };
    // Tokens get a task of their own, which spares each a look at the cancellation and a way into the span.
    let tokens = AbortOnDropHandle::new(tokio::spawn(async move { (relay.read_to_first_ending().await, relay) }));
    let (read, mut relay) = match attempt.cancellation.run_until_cancelled(tokens).await {
        Some(Ok(returned)) => returned,
        Some(Err(error)) if error.is_panic() => panic::resume_unwind(error.into_panic()),
        Some(Err(_)) | None => return Err(cancelled()),
    };
    let ending = match read.transpose() {
        Some(ending) => ending,
        None => attempt.cancellation.run_until_cancelled(relay.read_to_ending()).await.unwrap_or(Err(cancelled())),
    };
    if relay.time_left.is_some() {
        // On a task of its own, it holds neither the mission's thread nor its slot.
        let drained = timeout(DRAIN, relay.frames.drain());
        tokio::spawn(async move { (drained.await, descriptor) });
    }
    attempt.emitter.emit(ending?).await?;
    Ok(attempt.emitter.flush().await?)
}

struct Relay<R> {
    emitter: EventEmitter,
    has_owner: bool,
    span: Span,
    frames: FrameReader,
    parser: FrameParser,
    reply: R,
    /// What is left of [`SETTLE`] after an ending. Time spent waiting for the log does not count.
    time_left: Option<Duration>,
}

impl<R: Reply> Relay<R> {
    /// `None` if the reply is still open after an ending.
    async fn read_to_first_ending(&mut self) -> Result<Option<NewEvent>, AgentError> {
        while self.time_left.is_none() {
            if let Some(ending) = self.read_frame().await? {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    async fn read_to_ending(&mut self) -> Result<NewEvent, AgentError> {
        loop {
            if let Some(ending) = self.read_frame().await? {
                return Ok(ending);
            }
        }
    }

    /// Returns the mission's ending if the reply is over.
    async fn read_frame(&mut self) -> Result<Option<NewEvent>, AgentError> {
        let read = self.frames.read(|bytes| self.parser.push(bytes));
        let boundary = match self.time_left {
            None => read.await,
            Some(left) => {
                let began = Instant::now();
                let Ok(Ok(boundary)) = timeout(left, read).await else { return self.ending().map(Some) };
                self.time_left = Some(left.saturating_sub(began.elapsed()));
                Ok(boundary)
            }
        };
        match boundary {
            Ok(Boundary::Frame) => self.log_frame().await.map(|()| None),
            // The standard drops a last frame that lacks its blank line, but AG-UI's own client does not.
            Ok(Boundary::Stream) => {
                let logged = self.log_frame().await;
                // Without an ending, a frame that was cut off is a sign of a lost agent and no more.
                self.ending().and_then(|ending| logged.map(|()| Some(ending)))
            }
            Err(error) => {
                let failure = self.reply.ending().filter(|ending| !is_success(ending));
                failure.map(Some).ok_or_else(|| AgentError::lost(format!("The agent's reply ended early: {error}")))
            }
        }
    }

    fn ending(&self) -> Result<NewEvent, AgentError> {
        self.reply.ending().ok_or_else(|| AgentError::lost(format!("The agent's reply ended without {}", R::ENDINGS)))
    }

    async fn log_frame(&mut self) -> Result<(), AgentError> {
        let (event, progress) = match self.parser.finish() {
            Frame::Blank => return Ok(()),
            Frame::Done => (None, self.reply.read_done()),
            Frame::Event(event) => self.reply.read(event)?,
            Frame::Damaged { event, warning, head } => {
                self.warn(&warning, head.as_bytes()).await?;
                event.map_or(Ok((None, Progress::Unchanged)), |event| self.reply.read(event))?
            }
            Frame::Lost(problem) => {
                return Err(AgentError::new(format!("An event of the agent's reply was refused: {problem}")));
            }
        };
        match progress {
            Progress::Unchanged => {}
            Progress::Running => self.time_left = None,
            Progress::Ended => self.time_left = Some(SETTLE),
        }
        if let Some(event) = event {
            self.emitter.emit(event).await?;
        }
        Ok(())
    }

    /// An end user reads the whole log, so the frame itself goes to the server's log instead.
    async fn warn(&self, warning: &str, frame: &[u8]) -> Result<(), EmitError> {
        let detailed = format!("{warning} The frame was: {}", excerpt(frame));
        if self.has_owner {
            self.span.in_scope(|| tracing::warn!(warning = ?detailed, "a frame of the agent's reply is no event"));
        }
        match self.emitter.emit_log("warn", if self.has_owner { warning } else { &detailed }).await {
            Err(EmitError::TooLarge { .. }) => Ok(()),
            emitted => emitted,
        }
    }
}

pub fn is_success(ending: &NewEvent) -> bool {
    Fields::of(ending.data().as_str()).get("success") == Some(true)
}
