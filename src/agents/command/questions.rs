//! The questions of a command that has no stdin, and so can get no answer.

use crate::{
    EmitError, Event, EventEmitter,
    event::{Fields, NewEvents, kind},
    payload::{IntoEvent, Log},
    runtime::EventSink,
};
use async_trait::async_trait;
use std::sync::Arc;

/// An emitter that logs a warning in place of each question. Left open, one would pause the mission, stop its timeout
/// and ask a person for nothing.
pub fn as_warnings(emitter: EventEmitter) -> EventEmitter {
    EventEmitter::new(Arc::new(WithoutQuestions(emitter)))
}

struct WithoutQuestions(EventEmitter);

#[async_trait]
impl EventSink for WithoutQuestions {
    fn max_event_bytes(&self) -> usize {
        self.0.max_event_bytes()
    }

    async fn send(self: Arc<Self>, mut events: NewEvents) -> Result<(), EmitError> {
        for question in events.iter_mut().filter(|event| event.kind() == kind::INPUT_REQUESTED) {
            let id: String = Fields::of(question.data().as_str()).get("inputId").unwrap_or_default();
            let message = format!("The question `{id:.100}` is not asked: with stdin = \"none\" no answer can arrive");
            *question = Log::new("warn", message).into_event()?;
        }
        self.0.emit_all(events.into_vec()).await
    }

    async fn flush(&self) -> Result<(), EmitError> {
        self.0.flush().await
    }

    async fn answer(&self, input_id: &str) -> Result<Event, EmitError> {
        self.0.answer(input_id).await
    }
}
