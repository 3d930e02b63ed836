use crate::{
    event::{Event, Json, NewEvents},
    mission::{Command, Failure, FailureCause, Fold, MissionSpec, Refusal, Source},
    runtime::{
        Cancellation, EmitError, EventSink, RuntimeError,
        actor::{MissionHandle, Request, Teller},
        log::{STORE_RETRY, complete_spec, read_checkpoint, read_event},
    },
    store::{Lease, Log, StoreError},
};
use async_trait::async_trait;
use std::sync::Arc;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

/// Carries one attempt's events to its mission's actor.
pub struct AttemptSink {
    pub mission: Arc<MissionHandle>,
    pub log: Arc<dyn Log>,
    pub lease: Lease,
    pub attempt: u32,
    pub event_bytes: usize,
    pub cancellation: Cancellation,
    pub shutdown: CancellationToken,
    /// The first refusal. Emitting does not wait for the commit, so it is the next call that learns of one.
    pub refusal: SetOnce<EmitError>,
}

impl AttemptSink {
    pub fn refusal(&self) -> Option<Failure> {
        self.refusal.get().map(|error| Failure::new(FailureCause::AgentError, error))
    }

    pub async fn refused(&self) -> Failure {
        Failure::new(FailureCause::AgentError, self.refusal.wait().await)
    }

    async fn read(&self, seq: u64) -> Result<Event, RuntimeError> {
        match self.mission.feed().event(seq) {
            Some(event) => Ok(event),
            None => self.retrying(|| read_event(&*self.log, self.mission.feed().id(), seq)).await,
        }
    }

    pub async fn spec(&self) -> Result<MissionSpec, RuntimeError> {
        let created = self.read(1).await?;
        self.retrying(|| complete_spec(&*self.log, self.mission.feed().id(), &created)).await
    }

    pub async fn checkpoint(&self, fold: &Fold, spec: &MissionSpec) -> Result<Option<Json>, RuntimeError> {
        self.retrying(|| read_checkpoint(&*self.log, fold, spec)).await
    }

    /// Waits for the answer to a question, which may not even be committed yet. `None` if the actor dies.
    async fn await_answer(&self, input_id: &str) -> Option<Result<Event, RuntimeError>> {
        let (id, mut tried) = (self.mission.feed().id(), 0);
        loop {
            let is_worth_a_look = |fold: &Fold| fold.revision > tried && !fold.awaits_answer_to(input_id);
            tried = self.mission.watch_for(|fold| is_worth_a_look(fold).then_some(fold.revision)).await?;
            let look_up = || async { Ok(self.log.answers(id, vec![input_id.to_owned()]).await?.remove(input_id)) };
            match self.retrying(look_up).await {
                Ok(Some(seq)) => return Some(self.read(seq).await),
                Ok(None) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }

    /// Waits out an outage of the store.
    async fn retrying<T, F: Future<Output = Result<T, RuntimeError>>>(&self, read: impl Fn() -> F) -> F::Output {
        loop {
            match read().await {
                Err(RuntimeError::Store(StoreError::Unavailable(_))) => tokio::time::sleep(STORE_RETRY).await,
                read => return read,
            }
            if self.shutdown.is_cancelled() {
                return Err(RuntimeError::ShuttingDown);
            }
        }
    }

    fn check(&self) -> Result<(), EmitError> {
        self.refusal.get().cloned().map_or(Ok(()), Err)
    }

    fn ended(&self) -> Option<EmitError> {
        let fold = self.mission.feed().is_finished().then(|| self.mission.committed()).flatten();
        fold.filter(|fold| fold.is_finished()).map(|fold| EmitError::Ended(fold.status()))
    }
}

#[async_trait]
impl EventSink for AttemptSink {
    fn max_event_bytes(&self) -> usize {
        self.event_bytes
    }

    async fn send(self: Arc<Self>, mut events: NewEvents) -> Result<(), EmitError> {
        self.check()?;
        if let Some(ended) = self.ended() {
            return Err(ended);
        }
        // Whatever the agent makes of being stopped is not an outcome.
        events
            .retain(|event| !(event.is_ending() && (self.shutdown.is_cancelled() || self.cancellation.is_cancelled())));
        let command = Command::Emit { events, source: Source::Attempt(self.attempt) };
        self.mission.tell(Request::leased(command, self.lease), self.clone()).await;
        Ok(())
    }

    async fn flush(&self) -> Result<(), EmitError> {
        self.mission.ask(Request::leased(Command::Read, self.lease)).await.map_err(emit_error)?;
        self.check()
    }

    async fn answer(&self, input_id: &str) -> Result<Event, EmitError> {
        let answer = self.cancellation.run_until_cancelled(self.await_answer(input_id)).await.flatten();
        answer.ok_or_else(|| self.ended().unwrap_or(EmitError::Stopped))?.map_err(emit_error)
    }
}

impl Teller for AttemptSink {
    fn note_refusal(&self, error: RuntimeError) {
        let _ = self.refusal.set(emit_error(error));
    }
}

fn emit_error(error: RuntimeError) -> EmitError {
    match error {
        RuntimeError::Refused(Refusal::Finished(status)) => EmitError::Ended(status),
        RuntimeError::Refused(Refusal::Superseded) | RuntimeError::ShuttingDown | RuntimeError::Unresponsive => {
            EmitError::Stopped
        }
        other => EmitError::Failed(other.to_string()),
    }
}
