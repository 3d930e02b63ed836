//! The chunks of an AI SDK agent's reply as the events of a run.
//!
//! The SDK has one message for a whole reply, with parts whose ids repeat. A run has one for each step, with its text
//! and its tool calls, and one for each piece of reasoning and each result.

use super::{
    approvals::Approvals,
    calls::PendingCalls,
    event::{
        Channel::{self, Reasoning, Text},
        Events, Role, RunEvent, ToolOutput,
    },
    id::{Id, MAX_ID_BYTES, MessageId, MessageIds, StepName, ToolCallId},
};
use crate::event::{Fields, JsonStr, Record};
use std::hash::{DefaultHasher, Hasher};

/// Of open parts, and of a step's calls. Past it the oldest is forgotten.
const MAX_REMEMBERED: usize = 1000;
const DENIED: &str = "Tool call execution denied.";

#[derive(Default)]
pub struct Chunks {
    steps: u64,
    step: Option<StepName<'static>>,
    /// The step's assistant message, once it has one.
    message: Option<MessageId<'static>>,
    /// A result has followed that message, so further text needs another.
    has_result: bool,
    parts: Vec<Part>,
    calls: Vec<Call>,
    approvals: Approvals,
}

/// Text or reasoning that has not ended.
struct Part {
    channel: Channel,
    /// The digest of its own id.
    key: u64,
    message: MessageId<'static>,
}

struct Call {
    id: ToolCallId<'static>,
    state: CallState,
}

enum CallState {
    /// The length and the digest of the arguments so far, which tell what the whole input adds to them.
    Streaming(usize, DefaultHasher),
    /// Its deltas are plain text, so only the whole input is passed on.
    Withheld,
    Available,
    /// Its input was refused, which the SDK then reports once more as its output.
    Refused,
    Answered,
}

/// One chunk being decoded.
struct Chunk<'a, 'r> {
    fields: Fields<'a>,
    /// For a message that begins with it.
    new_id: &'r dyn Fn() -> MessageId<'static>,
    out: Events<'a>,
}

impl Chunks {
    /// `None` for a chunk whose fields do not fit its type.
    pub fn decode<'a>(&mut self, record: Record<'a>, ids: &MessageIds, calls: &PendingCalls) -> Option<Events<'a>> {
        let chunk = &mut Chunk { fields: record.fields(), new_id: &|| ids.at(record.seq), out: Events::new() };
        let kind = chunk.fields.string("type")?;
        let custom = RunEvent::Custom { name: kind.clone(), value: record.data().into() };
        match &*kind.decode() {
            "start-step" => self.start_step(chunk),
            "finish-step" => self.finish_step(chunk),
            "reset-step" => {
                self.reset_step(chunk);
                chunk.push(custom);
            }
            "text-start" => drop(self.start_part(Text, chunk)?),
            "text-delta" => self.add_to_part(Text, chunk)?,
            "text-end" => self.end_part(Text, chunk)?,
            "reasoning-start" => drop(self.start_part(Reasoning, chunk)?),
            "reasoning-delta" => self.add_to_part(Reasoning, chunk)?,
            "reasoning-end" => self.end_part(Reasoning, chunk)?,
            "tool-input-start" => {
                let is_text = chunk.fields.text("inputEncoding").is_some_and(|encoding| encoding == "text");
                self.start_call(
                    if is_text { CallState::Withheld } else { CallState::Streaming(0, DefaultHasher::new()) },
                    chunk,
                )?;
            }
            "tool-input-delta" => self.add_to_input(chunk)?,
            "tool-input-available" => self.end_input(chunk)?,
            "tool-input-error" => {
                self.end_input(chunk);
                self.result(ToolOutput::Error(chunk.fields.text("errorText")?), CallState::Refused, chunk)?;
            }
            "tool-output-available" if chunk.fields.get("preliminary") != Some(true) => {
                self.result(
                    ToolOutput::Value(chunk.fields.raw("output").unwrap_or("null")),
                    CallState::Answered,
                    chunk,
                )?;
            }
            "tool-output-error" => {
                self.result(ToolOutput::Error(chunk.fields.text("errorText")?), CallState::Answered, chunk)?;
            }
            "tool-output-denied" => self.result(ToolOutput::Error(DENIED.into()), CallState::Answered, chunk)?,
            "tool-approval-request" => {
                let id = chunk.call_id()?;
                self.approvals.ask(&id, &calls.renamed(&id).unwrap_or_else(|| id.to_static()), &chunk.fields)?;
                chunk.push(custom);
            }
            "tool-approval-response" => {
                self.approvals.answer(&chunk.fields)?;
                chunk.push(custom);
            }
            _ => chunk.push(custom),
        }
        Some(std::mem::take(&mut chunk.out))
    }

    /// AG-UI's outcome, if approvals are waiting for an answer.
    pub fn interrupt(&self) -> Option<String> {
        self.approvals.outcome()
    }

    pub fn memory_bytes(&self) -> usize {
        let entries = self.parts.capacity() * size_of::<Part>() + self.calls.capacity() * size_of::<Call>();
        entries + (self.parts.len() + self.calls.len()) * MAX_ID_BYTES + self.approvals.memory_bytes()
    }

    fn start_step(&mut self, chunk: &mut Chunk) {
        self.finish_step(chunk);
        self.calls.retain(|call| matches!(call.state, CallState::Streaming(..) | CallState::Withheld));
        self.steps += 1;
        let name = self.step.insert(Id::new(&format!("step-{}", self.steps))).clone();
        chunk.push(RunEvent::StepStarted { name });
    }

    fn finish_step(&mut self, chunk: &mut Chunk) {
        (self.message, self.has_result) = (None, false);
        chunk.out.extend(self.step.take().map(|name| RunEvent::StepFinished { name }.bare()));
    }

    /// A run cannot take back what it has sent. It leaves nothing of the step open, or for the page to run.
    fn reset_step(&mut self, chunk: &mut Chunk) {
        (self.message, self.has_result) = (None, false);
        self.parts.drain(..).for_each(|part| part.end(chunk));
        for (number, Call { id, state }) in self.calls.drain(..).enumerate() {
            if !matches!(state, CallState::Refused | CallState::Answered) {
                self.approvals.settle(&id);
                let message_id = (chunk.new_id)().with_suffix(&format!("-{number}"));
                chunk.push(RunEvent::ToolResult {
                    id,
                    message_id,
                    output: ToolOutput::Error("The step was retried".into()),
                });
            }
        }
    }

    fn start_part(&mut self, channel: Channel, chunk: &mut Chunk) -> Option<MessageId<'static>> {
        let key = chunk.part_key()?;
        let is_full = self.parts.len() >= MAX_REMEMBERED;
        if let Some(index) = self.part(channel, key).or(is_full.then_some(0)) {
            self.parts.remove(index).end(chunk);
        }
        // Parts that stream at the same time must not be mixed.
        let is_taken = self.parts.iter().any(|part| Some(&part.message) == self.message.as_ref());
        let id = match channel {
            Text if std::mem::take(&mut self.has_result) => self.message.insert((chunk.new_id)()).clone(),
            Text if !is_taken => self.message.get_or_insert_with(chunk.new_id).clone(),
            Text | Reasoning => (chunk.new_id)(),
        };
        chunk.out.extend((channel == Reasoning).then(|| RunEvent::ReasoningStart { id: id.clone() }.bare()));
        let role = (channel == Text).then_some(Role::Assistant);
        chunk.push(RunEvent::MessageStart { channel, id: id.clone(), role, name: None });
        self.parts.push(Part { channel, key, message: id.clone() });
        Some(id)
    }

    fn add_to_part(&mut self, channel: Channel, chunk: &mut Chunk) -> Option<()> {
        let delta = chunk.fields.string("delta")?;
        let id = match self.part(channel, chunk.part_key()?) {
            Some(index) => self.parts[index].message.clone(),
            None => self.start_part(channel, chunk)?,
        };
        // Older AG-UI clients refuse an empty one, which models send with a signature.
        chunk.out.extend((!delta.is_empty()).then(|| RunEvent::MessageDelta { channel, id, delta }.bare()));
        Some(())
    }

    fn end_part(&mut self, channel: Channel, chunk: &mut Chunk) -> Option<()> {
        self.part(channel, chunk.part_key()?).map(|index| self.parts.remove(index).end(chunk))
    }

    fn part(&self, channel: Channel, key: u64) -> Option<usize> {
        self.parts.iter().rposition(|part| (part.channel, part.key) == (channel, key))
    }

    fn start_call(&mut self, state: CallState, chunk: &mut Chunk) -> Option<()> {
        let (id, name) = (chunk.call_id()?, chunk.fields.string("toolName")?);
        self.calls.retain(|call| call.id != id);
        self.calls.drain(..usize::from(self.calls.len() >= MAX_REMEMBERED));
        self.calls.push(Call { id: id.to_static(), state });
        let parent = Some(self.message.get_or_insert_with(chunk.new_id).clone());
        chunk.push(RunEvent::ToolCallStart { id, name, parent });
        Some(())
    }

    fn add_to_input(&mut self, chunk: &mut Chunk) -> Option<()> {
        let (id, delta) = (chunk.call_id()?, chunk.fields.string("inputTextDelta")?);
        match self.call(&id)? {
            CallState::Streaming(length, digest) => {
                let text = delta.clone().decode();
                *length += text.len();
                digest.write(text.as_bytes());
                chunk.push(RunEvent::ToolCallArgs { id, delta });
            }
            CallState::Withheld => {}
            CallState::Available | CallState::Refused | CallState::Answered => return None,
        }
        Some(())
    }

    fn end_input(&mut self, chunk: &mut Chunk) -> Option<()> {
        let (id, input) = (chunk.call_id()?, chunk.fields.raw("input").unwrap_or("{}"));
        if matches!(self.call(&id), None | Some(CallState::Refused | CallState::Answered)) {
            self.start_call(CallState::Withheld, chunk)?;
        }
        let rest = match std::mem::replace(self.call(&id)?, CallState::Available) {
            CallState::Streaming(length, streamed) => input
                .split_at_checked(length)
                .filter(|(start, _)| digest(start) == streamed.finish())
                .map_or("", |(_, rest)| rest),
            CallState::Withheld => input,
            CallState::Available | CallState::Refused | CallState::Answered => return None,
        };
        if !rest.is_empty() {
            chunk.push(RunEvent::ToolCallArgs { id: id.clone(), delta: JsonStr::encode(rest) });
        }
        chunk.push(RunEvent::ToolCallEnd { id });
        Some(())
    }

    /// The call may be of an earlier run.
    fn result<'a>(&mut self, output: ToolOutput<'a>, state: CallState, chunk: &mut Chunk<'a, '_>) -> Option<()> {
        let id = chunk.call_id()?;
        self.approvals.settle(&id);
        if !matches!(self.call(&id).map(|known| std::mem::replace(known, state)), Some(CallState::Refused)) {
            self.has_result = true;
            chunk.push(RunEvent::ToolResult { id, message_id: (chunk.new_id)().with_suffix("-result"), output });
        }
        Some(())
    }

    fn call(&mut self, id: &ToolCallId) -> Option<&mut CallState> {
        self.calls.iter_mut().rfind(|call| call.id == *id).map(|call| &mut call.state)
    }
}

impl Part {
    fn end(self, chunk: &mut Chunk) {
        let Self { channel, message: id, .. } = self;
        chunk.push(RunEvent::MessageEnd { channel, id: id.clone() });
        chunk.out.extend((channel == Reasoning).then(|| RunEvent::ReasoningEnd { id }.bare()));
    }
}

impl<'a> Chunk<'a, '_> {
    fn push(&mut self, event: RunEvent<'a>) {
        self.out.push(event.bare());
    }

    fn part_key(&self) -> Option<u64> {
        Some(digest(self.fields.string("id")?.canonical().as_json()))
    }

    fn call_id(&self) -> Option<ToolCallId<'a>> {
        Id::parse(self.fields.raw("toolCallId")?)
    }
}

fn digest(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}
