mod helpers;

use crate::{
    event::{
        Event, Fields, InvalidEvent, Json, NewEvent, NewEvents,
        payload::{self, IntoEvent},
    },
    mission::Status,
};
use async_trait::async_trait;
use serde::Serialize;
use std::{fmt, sync::Arc, time::Instant};

/// Why an event was not emitted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EmitError {
    /// This event is wrong. The emitter still works.
    #[error(transparent)]
    Invalid(#[from] InvalidEvent),
    /// This event is larger than the server takes. The emitter still works.
    #[error("the event has {size} bytes, and the limit `event_bytes` is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The event's size.
        size: usize,
        /// The server's limit.
        limit: usize,
    },
    /// The mission is over, most likely by an abort.
    #[error("the mission has ended as {0}")]
    Ended(Status),
    /// The attempt was stopped, by a timeout or a shutdown, and the mission goes on without it.
    #[error("the attempt has been stopped")]
    Stopped,
    /// The server refused an earlier event or cannot be reached. No later event is taken.
    #[error("{0}")]
    Failed(String),
}

/// Where an emitter's events go: a mission's actor, or a server far away.
#[async_trait]
pub(crate) trait EventSink: Send + Sync {
    fn max_event_bytes(&self) -> usize;

    /// Waits for room in a bounded queue, and keeps the order of the calls.
    async fn send(self: Arc<Self>, events: NewEvents) -> Result<(), EmitError>;

    /// Waits until all that was sent is durable.
    async fn flush(&self) -> Result<(), EmitError>;

    /// Waits for the `input-received` with this id, which may be in the log already.
    async fn answer(&self, input_id: &str) -> Result<Event, EmitError>;
}

/// Writes to one mission's log. Clones share a queue, and events keep the order in which they were emitted.
///
/// Emitting waits only for room in that queue; [`flush`](Self::flush) waits until the events are durable.
///
/// ```
/// use mission_runtime::{AgentError, EventEmitter, NewEvent};
/// use serde_json::json;
///
/// async fn survey(emitter: &EventEmitter) -> Result<(), AgentError> {
///     emitter.emit_phase_start("discovery", ["Count the rows"]).await?;
///     let rows = emitter.task("count", "discovery", "Count", async { Ok::<_, AgentError>(891) }).await?;
///     emitter.emit(NewEvent::new("rows.counted", &json!({"rows": rows}))?).await?;
///     if emitter.ask("publish", "Publish the count?").await?.parse()? {
///         emitter.emit_mission_complete(true, &json!({"rows": rows})).await?;
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct EventEmitter {
    sink: Arc<dyn EventSink>,
}

impl fmt::Debug for EventEmitter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("EventEmitter").finish_non_exhaustive()
    }
}

impl EventEmitter {
    pub(crate) fn new(sink: Arc<dyn EventSink>) -> Self {
        Self { sink }
    }

    /// Emits a typed [`payload`], or a [`NewEvent`] of any type.
    pub async fn emit(&self, event: impl IntoEvent) -> Result<(), EmitError> {
        self.send(NewEvents::from([event.into_event()?])).await
    }

    /// Emits several events, all or none, which is cheaper than one by one.
    pub async fn emit_all(&self, events: Vec<NewEvent>) -> Result<(), EmitError> {
        self.send(events.into()).await
    }

    async fn send(&self, events: NewEvents) -> Result<(), EmitError> {
        let limit = self.max_event_bytes();
        match events.iter().map(NewEvent::size).find(|size| *size > limit) {
            Some(size) => Err(EmitError::TooLarge { size, limit }),
            None => self.sink.clone().send(events).await,
        }
    }

    /// The largest [`NewEvent::size`] that can be emitted.
    pub fn max_event_bytes(&self) -> usize {
        self.sink.max_event_bytes()
    }

    /// Waits until every event emitted so far is durable.
    pub async fn flush(&self) -> Result<(), EmitError> {
        self.sink.flush().await
    }

    /// Runs `work` as a task: emits `task-start`, and then `task-complete` with its result or `task-error`.
    pub async fn task<T, E>(
        &self,
        task_id: &str,
        phase: &str,
        name: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        T: Serialize,
        E: fmt::Display + From<EmitError>,
    {
        self.emit_task_start(task_id, phase, name).await?;
        let began = Instant::now();
        let outcome = work.await;
        let event = match &outcome {
            Ok(result) => {
                let (result, duration_ms) = (Some(to_json(result)?), began.elapsed().as_millis() as u64);
                payload::TaskComplete { result, duration_ms, ..payload::TaskComplete::new(task_id, true) }.into_event()
            }
            Err(error) => payload::TaskError::new(task_id, error.to_string()).into_event(),
        };
        let reported = self.emit(event.map_err(EmitError::from)?).await;
        outcome.and_then(|result| Ok(reported.map(|()| result)?))
    }

    /// Saves `state` for the mission's next attempt, and waits until it is durable.
    pub async fn checkpoint(&self, name: &str, state: &(impl Serialize + ?Sized)) -> Result<(), EmitError> {
        self.emit(payload::CheckpointCreated { state: Some(to_json(state)?), ..payload::CheckpointCreated::new(name) })
            .await?;
        self.flush().await
    }

    /// Asks a person, and waits for the answer. An `input_id` that was answered before gets that answer at once.
    pub async fn ask(&self, input_id: &str, prompt: &str) -> Result<Json, EmitError> {
        self.pose(payload::InputRequested::new(input_id, prompt)).await
    }

    /// The same, for an answer that has to fit a JSON Schema.
    pub async fn ask_with_schema(
        &self,
        input_id: &str,
        prompt: &str,
        schema: &(impl Serialize + ?Sized),
    ) -> Result<Json, EmitError> {
        let answer_schema = Some(to_json(schema)?);
        self.pose(payload::InputRequested { answer_schema, ..payload::InputRequested::new(input_id, prompt) }).await
    }

    async fn pose(&self, question: payload::InputRequested) -> Result<Json, EmitError> {
        let input_id = question.input_id.clone();
        self.emit(question).await?;
        self.flush().await?;
        let answer = self.answer(&input_id).await?;
        Ok(Fields::of(answer.data.as_str()).raw("value").map_or_else(Json::null, Json::from_compact))
    }

    /// Waits for the `input-received` event of a question that has been asked.
    pub async fn answer(&self, input_id: &str) -> Result<Event, EmitError> {
        self.sink.answer(input_id).await
    }
}

fn to_json(value: &(impl Serialize + ?Sized)) -> Result<Json, EmitError> {
    Ok(Json::new(value).map_err(|error| InvalidEvent::Unserializable(error.to_string()))?)
}
