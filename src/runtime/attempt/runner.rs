//! The runner decides nothing. It reports to the mission, and acts on what the mission has committed, so a mission's
//! ending is in the log before its agent is told to stop. Where the mission goes on, the agent is told first, so that
//! its last checkpoint reaches the next attempt.

use super::{
    failure::{back_off, shown_to_owner},
    sink::AttemptSink,
    supervision::{self, Interruption, Stop},
};
use crate::{
    dialect::translate,
    mission::{Command, Failure, FailureCause, Fold, OnRestart, Outcome, Refusal, Source},
    runtime::{
        Agent, AgentError, Attempt, Canceller, EventEmitter, Headers, RuntimeError, StopCause,
        actor::{Answered, MissionHandle, Request},
        attempt_tokens::AttemptTokens,
        catalog::RegisteredAgent,
    },
    store::{Lease, Log},
};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tracing::Instrument;

/// How long an agent may tidy up after its own ending.
pub const LINGER: Duration = Duration::from_secs(5);

type Work = JoinHandle<Result<(), AgentError>>;

pub struct Runner {
    pub mission: Arc<MissionHandle>,
    pub agent: Arc<RegisteredAgent>,
    /// That agent's code.
    pub local: Arc<dyn Agent>,
    pub lease: Lease,
    pub log: Arc<dyn Log>,
    /// `None` if the start had none to forward, or this process was not the one that took it.
    pub headers: Option<Headers>,
    pub tokens: Arc<AttemptTokens>,
    pub event_bytes: usize,
    pub stop: Stop,
}

impl Runner {
    /// Runs the mission's agent until its slot is no longer needed. `begun` is dropped once that has begun.
    pub async fn run(&self, begun: oneshot::Sender<()>) -> Result<(), RuntimeError> {
        let (mut begun, has_lost_headers) = (Some(begun), self.has_lost_headers().await?);
        // No later attempt could have them either, so there is no point in pausing.
        let on_restart = match self.agent.on_restart() {
            OnRestart::Pause if has_lost_headers => OnRestart::Resume,
            chosen => chosen,
        };
        loop {
            self.stop.check_accepting()?;
            let began = self.ask(Command::BeginAttempt { on_restart }).await;
            begun.take();
            let began = began?;
            let Outcome::Began(number) = began.outcome else { return Ok(()) };
            if has_lost_headers {
                let message = "The request's forwarded headers were lost, since the server that held them has stopped";
                return self.end(number, Err(Failure::new(FailureCause::AgentLost, message)), false).await.map(drop);
            }
            let Outcome::Retry { failures } = self.attempt(number, &began.fold).await? else { return Ok(()) };
            tokio::select! {
                () = sleep(back_off(failures)) => {}
                _ = self.mission.watch_for(|fold| fold.is_finished().then_some(())) => return Ok(()),
                () = self.stop.requested(self.lease) => return Ok(()),
                () = self.stop.drain.cancelled() => return Ok(()),
            }
        }
    }

    async fn has_lost_headers(&self) -> Result<bool, RuntimeError> {
        let may_have = self.headers.is_none() && !self.agent.options.forward_headers.is_empty();
        Ok(may_have && self.ask(Command::Read).await?.fold.identity.has_forwarded_headers)
    }

    /// Returns only when the agent is really gone, since its slot is held until then.
    async fn attempt(&self, number: u32, fold: &Fold) -> Result<Outcome, RuntimeError> {
        let canceller = Canceller::new(self.agent.options.stop_grace);
        let sink = Arc::new(AttemptSink {
            mission: self.mission.clone(),
            log: self.log.clone(),
            lease: self.lease,
            attempt: number,
            event_bytes: self.event_bytes,
            cancellation: canceller.cancellation(),
            shutdown: self.stop.shutdown.clone(),
            refusal: Default::default(),
        });
        let attempt = match self.prepare(fold, &sink).await {
            Ok(attempt) => attempt,
            Err(RuntimeError::Store(error)) => {
                let failure = shown_to_owner(fold, Failure::new(FailureCause::AgentError, error));
                return self.end(number, Err(failure), false).await;
            }
            Err(error) => return Err(error),
        };
        tracing::info!(attempt = number, "attempt started");
        let agent = self.local.clone();
        let mut work = tokio::spawn(async move { agent.run(attempt).await }.in_current_span());

        let interruption = tokio::select! {
            biased;
            interruption = supervision::watch(&self.stop, &sink, self.agent.options.timeout) => interruption,
            returned = &mut work => {
                canceller.cancel(StopCause::Abort);
                let result = supervision::result_of(returned).map_err(|failure| shown_to_owner(fold, failure));
                return self.report(number, &sink, result).await;
            }
        };
        let (cause, outcome) = match interruption {
            Interruption::OwnEnding => {
                let lingered = self.stop.shutdown.run_until_cancelled(timeout(LINGER, &mut work)).await;
                if let Some(Ok(_)) = lingered {
                    canceller.cancel(StopCause::Abort);
                    return Ok(Outcome::Done);
                }
                (StopCause::Abort, Ok(Outcome::Done))
            }
            Interruption::Stop(cause) => (cause, Ok(Outcome::Done)),
            Interruption::Refused(failure) => {
                let outcome = self.end(number, Err(failure), false).await;
                // A node that may not even end the mission has lost it to another, unless it is over.
                let is_over = matches!(outcome, Ok(_) | Err(RuntimeError::Refused(Refusal::Finished(_))));
                (if is_over { StopCause::Abort } else { StopCause::Shutdown }, outcome)
            }
            Interruption::TimedOut(failure) if fold.failures + 1 < self.agent.options.max_attempts => {
                self.stop_agent(number, work, &canceller, StopCause::Timeout).await;
                return self.end(number, Err(failure), true).await;
            }
            Interruption::TimedOut(failure) => (StopCause::Timeout, self.end(number, Err(failure), true).await),
        };
        self.stop_agent(number, work, &canceller, cause).await;
        outcome
    }

    /// Returns once the agent is gone, and what it emitted meanwhile has been committed or refused.
    async fn stop_agent(&self, number: u32, mut work: Work, canceller: &Canceller, cause: StopCause) {
        canceller.cancel(cause);
        if timeout(canceller.time_to_return(), &mut work).await.is_err() {
            tracing::warn!(attempt = number, "the agent ignored its cancellation, and is dropped");
            work.abort();
            let _ = work.await;
        }
        let _ = self.ask(Command::Read).await;
    }

    /// Reports how the agent returned, once the events that it emitted have been committed or refused.
    async fn report(
        &self,
        number: u32,
        sink: &AttemptSink,
        result: Result<(), Failure>,
    ) -> Result<Outcome, RuntimeError> {
        self.ask(Command::Read).await?;
        self.stop.check_running()?;
        match sink.refusal() {
            Some(refusal) => self.end(number, Err(refusal), false).await,
            None => self.end(number, result, true).await,
        }
    }

    async fn end(&self, attempt: u32, result: Result<(), Failure>, may_retry: bool) -> Result<Outcome, RuntimeError> {
        let (error, max_attempts) = (result.clone().err(), if may_retry { self.agent.options.max_attempts } else { 1 });
        let source = Source::Attempt(attempt);
        let outcome = self.ask(Command::EndAttempt { source, result, max_attempts }).await?.outcome;
        if let Some(Failure { cause, message }) = error {
            tracing::warn!(attempt, cause = cause.as_str(), error = ?message, "attempt failed");
        }
        Ok(outcome)
    }

    async fn prepare(&self, fold: &Fold, sink: &Arc<AttemptSink>) -> Result<Attempt, RuntimeError> {
        let mut spec = sink.spec().await?;
        let checkpoint = sink.checkpoint(fold, &spec).await?;
        // The agent may have been declared anew since the start, and a mission of format 1 names no protocol.
        spec.protocol = self.agent.protocol();
        let input = translate::agent_input(&spec, spec.input.clone());
        Ok(Attempt {
            mission_id: fold.id(),
            number: fold.attempt,
            params: spec.params,
            checkpoint,
            thread_id: spec.thread_id,
            input,
            open_inputs: fold.open_inputs(),
            owner: spec.owner,
            traceparent: spec.traceparent,
            credential: Some(self.tokens.issue(fold.id(), fold.attempt)),
            headers: self.headers.clone().unwrap_or_default(),
            emitter: EventEmitter::new(sink.clone()),
            cancellation: sink.cancellation.clone(),
        })
    }

    async fn ask(&self, command: Command) -> Answered {
        self.mission.ask(Request::leased(command, self.lease)).await
    }
}
