//! AG-UI 1.0.

use super::{
    frames::Frames,
    projector::Projector,
    run::{
        Channel, Encrypted, Ending, FollowedDocument, Id, KeyOrder, Meta, Outcome, Run, RunEvent, ToolOutput, WithMeta,
    },
    translate::json::typed,
};
use crate::event::{JsonStr, ObjectWriter, Record, ag_ui};
use smallvec::SmallVec;

/// Of one event's frames.
type Payloads = SmallVec<[String; 2]>;

#[derive(Default)]
pub struct AgUi {
    run: Run,
    thread_id: String,
    run_id: String,
    state: FollowedDocument,
    /// The state that the caller began with. Other viewers lack it, so it is sent before a delta that builds on it.
    unsent_state: Option<String>,
}

impl Projector for AgUi {
    fn project(&mut self, record: Record, out: &mut Frames) {
        let mut frames = Payloads::new();
        for event in self.run.read(record) {
            self.write(&event, record, &mut frames);
        }
        out.write_event(record.seq, &frames);
    }

    fn memory_bytes(&self) -> usize {
        let own = self.thread_id.len() + self.run_id.len() + self.unsent_state.as_ref().map_or(0, String::len);
        size_of::<Self>() + own + self.run.memory_bytes() + self.state.memory_bytes()
    }
}

impl AgUi {
    fn write(&mut self, WithMeta { event, meta }: &WithMeta, record: Record, frames: &mut Payloads) {
        use {Channel::*, RunEvent::*};
        let frame = |kind| Frame::new(kind, meta);
        let written = match event {
            RunStarted(start) => {
                (self.thread_id, self.run_id) = (start.thread_id.to_string(), start.run_id.to_string());
                self.unsent_state = start.state.clone();
                self.of_run("RUN_STARTED").field("protocolVersion", "1.0")
            }
            RunEnded(ending) => self.ending(ending),
            MessageStart { channel: Text, id, role, name } => {
                frame("TEXT_MESSAGE_START").id("messageId", id).value("role", *role).text("name", name).end()
            }
            MessageDelta { channel: Text, id, delta } => {
                frame("TEXT_MESSAGE_CONTENT").id("messageId", id).text("delta", delta).end()
            }
            MessageEnd { channel: Text, id } => frame("TEXT_MESSAGE_END").id("messageId", id).end(),
            MessageStart { channel: Reasoning, id, .. } => {
                frame("REASONING_MESSAGE_START").id("messageId", id).end().field("role", "reasoning")
            }
            MessageDelta { channel: Reasoning, id, delta } => {
                frame("REASONING_MESSAGE_CONTENT").id("messageId", id).text("delta", delta).end()
            }
            MessageEnd { channel: Reasoning, id } => frame("REASONING_MESSAGE_END").id("messageId", id).end(),
            ReasoningStart { id } => frame("REASONING_START").id("messageId", id).end(),
            ReasoningEnd { id } => frame("REASONING_END").id("messageId", id).end(),
            EncryptedReasoning { of, value } => {
                let (subtype, id) = match of {
                    Encrypted::Message(id) => ("message", id.as_json()),
                    Encrypted::ToolCall(id) => ("tool-call", id.as_json()),
                };
                let subject = frame("REASONING_ENCRYPTED_VALUE").value("subtype", Some(subtype)).json("entityId", id);
                subject.text("encryptedValue", value).end()
            }
            ToolCallStart { id, name, parent } => {
                let call = frame("TOOL_CALL_START").id("toolCallId", id).text("toolCallName", name);
                call.link("parentMessageId", parent).end()
            }
            ToolCallArgs { id, delta } => frame("TOOL_CALL_ARGS").id("toolCallId", id).text("delta", delta).end(),
            ToolCallEnd { id } => frame("TOOL_CALL_END").id("toolCallId", id).end(),
            ToolResult { id, message_id, output } => {
                tool_result(frame("TOOL_CALL_RESULT").id("messageId", message_id), id.as_json(), output).end()
            }
            StepStarted { name } => frame("STEP_STARTED").id("stepName", name).end(),
            StepFinished { name } => frame("STEP_FINISHED").id("stepName", name).end(),
            SubagentStarted(subagent) => frame("SUBAGENT_STARTED")
                .id("subagentRunId", &subagent.id)
                .text("name", &subagent.name)
                .text("description", &subagent.description)
                .link("parentSubagentRunId", &subagent.parent)
                .link("parentToolCallId", &subagent.parent_call)
                .link("parentMessageId", &subagent.parent_message)
                .end(),
            SubagentFinished { id, result, outcome } => {
                let finished = frame("SUBAGENT_FINISHED").id("subagentRunId", id);
                finished.json("result", *result).json("outcome", outcome.as_deref()).end()
            }
            SubagentFailed { id, message, code } => {
                frame("SUBAGENT_ERROR").id("subagentRunId", id).text("message", message).text("code", code).end()
            }
            StateSnapshot { state } => {
                (self.state, self.unsent_state) = (FollowedDocument::new(state), None);
                frame(ag_ui::STATE_SNAPSHOT).json("snapshot", *state).end()
            }
            StateDelta { patch } => {
                if let Some(state) = self.unsent_state.take() {
                    self.write(&StateSnapshot { state: &state }.bare(), record, frames);
                }
                if !self.state.accepts(patch) {
                    return self.write(&RunEvent::custom(record).bare(), record, frames);
                }
                frame(ag_ui::STATE_DELTA).json("delta", patch.as_str()).end()
            }
            MessagesSnapshot { messages } => frame("MESSAGES_SNAPSHOT").json("messages", messages.as_str()).end(),
            ActivitySnapshot { id, kind, content, replace } => {
                let activity = frame("ACTIVITY_SNAPSHOT").id("messageId", id).text("activityType", kind);
                activity.json("content", *content).value("replace", *replace).end()
            }
            ActivityDelta { id, kind, patch } => frame("ACTIVITY_DELTA")
                .id("messageId", id)
                .text("activityType", kind)
                .json("patch", patch.as_str())
                .end(),
            Raw { event, source } => frame("RAW").json("event", *event).text("source", source).end(),
            Custom { name, value } => frame("CUSTOM").text("name", name).json("value", &**value).end(),
        };
        frames.push(written.into_text());
    }

    fn ending(&self, Ending { outcome, usage, data, has_waiting_call }: &Ending) -> ObjectWriter {
        // Where the event has no field for the rest of the ending, its metadata carries that.
        let whole = |event: ObjectWriter| event.raw("metadata", &ObjectWriter::new().raw("mission", data).into_text());
        let event = match outcome {
            Outcome::Completed { result, outcome } => {
                let event = self.of_run("RUN_FINISHED").raw("result", result.unwrap_or(data));
                // Given a success, some clients take the message as complete, and its call cannot be answered.
                let success = (!has_waiting_call).then_some(r#"{"type":"success"}"#);
                match outcome {
                    Some(Ok(outcome)) => event.raw("outcome", outcome),
                    Some(Err(_)) => whole(event).raw_if("outcome", success),
                    None => event.raw_if("outcome", success),
                }
            }
            Outcome::Aborted { .. } => whole(self.of_run("RUN_FINISHED").raw("outcome", r#"{"type":"cancelled"}"#)),
            Outcome::Failed { message, code } => {
                whole(typed("RUN_ERROR").field("message", message).field("code", code))
            }
        };
        event.raw_if("usage", usage.as_deref())
    }

    fn of_run(&self, kind: &str) -> ObjectWriter {
        typed(kind).field("threadId", &self.thread_id).field("runId", &self.run_id)
    }
}

/// AG-UI's content is text, so any other output goes as its JSON.
fn tool_result<'a>(frame: Frame<'a>, call_id: &str, output: &ToolOutput) -> Frame<'a> {
    let content = match output {
        ToolOutput::Content { json, has_role } => {
            return frame
                .json("toolCallId", call_id)
                .json("content", json.as_str())
                .value("role", has_role.then_some("tool"));
        }
        ToolOutput::Value(json) => JsonStr::parse(json).unwrap_or_else(|| JsonStr::encode(json)),
        ToolOutput::Error(error) => JsonStr::encode(&ObjectWriter::new().field("error", error).into_text()),
    };
    frame.value("role", Some("tool")).text("content", &content).json("toolCallId", call_id)
}

/// An event being written. A field that is `None` is left out.
struct Frame<'a> {
    object: ObjectWriter,
    meta: &'a Meta<'a>,
    last_field: Option<(&'static str, &'a str)>,
}

impl<'a> Frame<'a> {
    fn new(kind: &str, meta: &'a Meta) -> Self {
        Self { object: typed(kind), meta, last_field: None }
    }

    /// The event's own id.
    fn id<Kind>(self, key: &'static str, id: &'a Id<Kind>) -> Self {
        match self.meta.key_order {
            KeyOrder::IdFirst => self.json(key, id.as_json()),
            KeyOrder::IdLast => Self { last_field: Some((key, id.as_json())), ..self },
        }
    }

    /// The id of something else.
    fn link<Kind>(self, key: &str, id: &Option<Id<Kind>>) -> Self {
        self.json(key, id.as_ref().map(Id::as_json))
    }

    fn text<'t>(self, key: &str, text: impl Into<Option<&'t JsonStr<'t>>>) -> Self {
        self.json(key, text.into().map(JsonStr::as_json))
    }

    fn json<'j>(self, key: &str, json: impl Into<Option<&'j str>>) -> Self {
        Self { object: self.object.raw_if(key, json.into()), ..self }
    }

    fn value(self, key: &str, value: Option<impl serde::Serialize>) -> Self {
        Self { object: self.object.field_if(key, value), ..self }
    }

    fn end(self) -> ObjectWriter {
        let Meta { subagent, timestamp, raw_event, metadata, key_order: _ } = self.meta;
        let frame = self.link("subagentRunId", subagent).value("timestamp", *timestamp);
        let Self { object, last_field, .. } = frame.json("rawEvent", *raw_event).json("metadata", *metadata);
        last_field.into_iter().fold(object, |object, (key, json)| object.raw(key, json))
    }
}
