//! Gives each decoded record its place in the run.

use super::{
    activities::Activities,
    calls::{Calls, PendingCalls},
    decode::{self, Decoded},
    decoder::Decoder,
    event::{Encrypted, Events, Meta, Outcome, RunEvent, Subagent, WithMeta},
    id::{Id, MessageId, StepName, SubagentId, ToolCallId},
    known_ids::{Key, KnownIds, Owner, Usage},
    listed,
    messages::Messages,
    spans::{Chunked, SpanId, Spans},
};
use crate::event::{Fields, Record, scan};
use std::collections::HashSet;

/// What a client that has read a run so far holds of it.
#[derive(Default)]
pub struct Run {
    decoder: Decoder,
    spans: Spans,
    calls: PendingCalls,
    activities: Activities,
    ids: KnownIds,
    /// The last snapshot of the messages has a call without a result.
    lists_waiting_call: bool,
}

impl Run {
    /// The events that the log's next record stands for, behind any that close what it leaves open.
    pub fn read<'a>(&mut self, record: Record<'a>) -> Events<'a> {
        let mut out = Events::new();
        let decoded = self.decoder.decode(record, &self.calls);
        if decoded.and_then(|decoded| self.place(decoded, record, &mut out)).is_none() {
            out.push(RunEvent::custom(record).bare());
        }
        out
    }

    pub fn memory_bytes(&self) -> usize {
        let open = self.decoder.memory_bytes() + self.spans.memory_bytes() + self.calls.memory_bytes();
        open + self.activities.memory_bytes() + self.ids.memory_bytes()
    }

    fn place<'a>(&mut self, decoded: Decoded<'a>, record: Record<'a>, out: &mut Events<'a>) -> Option<()> {
        let seq = record.seq;
        match decoded {
            Decoded::Event(RunEvent::RunEnded(mut ending), meta) => {
                ending.has_waiting_call = self.lists_waiting_call || self.calls.has_ag_ui_call();
                let cut_off = match ending.outcome {
                    Outcome::Completed { .. } => None,
                    Outcome::Aborted { .. } => Some("The mission ended as aborted"),
                    Outcome::Failed { .. } => Some("The mission ended as failed"),
                };
                if self.decoder.is_relayed_failure(record) {
                    // The client is left with what the agent left it, and no result of ours.
                    self.calls.give_up(None, seq, out);
                }
                self.close_all(cut_off, seq, out);
                out.push(RunEvent::RunEnded(ending).with(meta));
                Some(())
            }
            Decoded::Events(events) => self.place_all(events, seq, out),
            Decoded::AgentRunStarted(input) => {
                self.close_all(None, seq, out);
                for message in listed::items(&input, "messages") {
                    let id = decode::id(&message, "id").filter(|id| self.ids.usage(id).is_none());
                    let events = id.and_then(|id| listed::events_of(&message, id));
                    self.place_all(events.unwrap_or_default(), seq, out);
                }
                self.calls.give_up(None, seq, out);
                Some(())
            }
            Decoded::Event(event, meta) => {
                self.close_chunks_before(&event, meta.subagent.as_ref(), out);
                self.place_event(event, meta, seq, out)
            }
            Decoded::MessageChunk(chunk, meta) => {
                let next = Chunked::Message(chunk.channel, chunk.id.clone());
                self.spans.close_chunked(meta.subagent.as_ref(), Some(&next), out);
                self.messages(out).chunk(chunk, meta)
            }
            Decoded::CallChunk(chunk, meta) => {
                self.spans.close_chunked(meta.subagent.as_ref(), Some(&Chunked::Call(chunk.id.clone())), out);
                self.calls(seq, out).chunk(chunk, meta)
            }
            Decoded::TaskCall { task, id, name, arguments } => {
                self.calls(seq, out).task_call(task, &id, name, arguments)
            }
            Decoded::TaskResult { task, id, output } => self.calls(seq, out).task_result(task, &id, output),
            // A phase is a step, with its payload as a custom event inside.
            Decoded::PhaseStarted(name) => {
                self.start_step(name, Meta::default(), out);
                None
            }
            Decoded::PhaseEnded(name) => {
                out.push(RunEvent::custom(record).bare());
                self.finish_step(name, Meta::default(), out);
                Some(())
            }
            Decoded::AttemptStarted => {
                self.close_all(Some("The attempt was cut off"), seq, out);
                None
            }
        }
    }

    /// `None` if any has no place.
    fn place_all<'a>(&mut self, events: Events<'a>, seq: u64, out: &mut Events<'a>) -> Option<()> {
        let mut placed = Some(());
        for WithMeta { event, meta } in events {
            placed = placed.and(self.place_event(event, meta, seq, out));
        }
        placed
    }

    fn place_event<'a>(&mut self, event: RunEvent<'a>, meta: Meta<'a>, seq: u64, out: &mut Events<'a>) -> Option<()> {
        use RunEvent::*;
        let meta = match event {
            MessageStart { channel, id, role, name } => return self.messages(out).start(channel, id, role, name, meta),
            MessageDelta { channel, id, delta } => return self.messages(out).delta(channel, id, delta, meta),
            MessageEnd { channel, id } => return self.messages(out).end(channel, id, meta),
            ReasoningStart { id } => return self.messages(out).start_reasoning(id, meta),
            ReasoningEnd { id } => return self.messages(out).end_reasoning(id, meta),
            ToolCallStart { id, name, parent } => {
                return self.calls(seq, out).start(None, &id, name, parent, meta).map(drop);
            }
            ToolCallArgs { id, delta } => return self.calls(seq, out).arguments(&id, delta, meta),
            ToolCallEnd { id } => return self.calls(seq, out).end(&id, meta),
            ToolResult { id, message_id, output } => {
                return self.calls(seq, out).result(None, &id, message_id, output, meta);
            }
            StepStarted { name } => return self.start_step(name, meta, out),
            StepFinished { name } => return self.finish_step(name, meta, out),
            SubagentStarted(subagent) => return self.start_subagent(subagent, meta, out),
            SubagentFinished { ref id, .. } | SubagentFailed { ref id, .. } => {
                self.spans.end(&SpanId::Subagent(id.clone()))?;
                meta
            }
            EncryptedReasoning { of: Encrypted::Message(ref id), .. } => self.ids.attributed(Key::Message(id), meta),
            EncryptedReasoning { of: Encrypted::ToolCall(ref id), .. } => self.ids.attributed(Key::Call(id), meta),
            MessagesSnapshot { ref messages } => {
                self.replace_messages(messages, out)?;
                meta
            }
            ActivitySnapshot { ref id, content, replace, .. } => {
                self.may_be_activity(id).then_some(())?;
                self.ids.note(Key::Message(id), Usage::Activity, Owner::of(meta.subagent.as_ref()));
                if replace != Some(false) || !self.activities.is_followed(id) {
                    self.activities.follow(id, content);
                }
                self.ids.attributed(Key::Message(id), meta)
            }
            ActivityDelta { ref id, ref patch, .. } => {
                (self.may_be_activity(id) && self.activities.accepts(id, patch)).then_some(())?;
                self.ids.attributed(Key::Message(id), meta)
            }
            RunStarted(_) | RunEnded(_) | StateSnapshot { .. } | StateDelta { .. } | Raw { .. } | Custom { .. } => meta,
        };
        out.push(event.with(meta));
        Some(())
    }

    fn close_chunks_before(&mut self, event: &RunEvent, agent: Option<&SubagentId>, out: &mut Events) {
        use RunEvent::*;
        let (agent, next) = match event {
            MessageStart { channel, id, .. } | MessageDelta { channel, id, .. } | MessageEnd { channel, id } => {
                (agent, Some(Chunked::Message(*channel, Some(id.clone()))))
            }
            ToolCallStart { id, .. } | ToolCallArgs { id, .. } | ToolCallEnd { id } | ToolResult { id, .. } => {
                (agent, Some(Chunked::Call(Some(id.clone()))))
            }
            ReasoningStart { .. } | ReasoningEnd { .. } | StepStarted { .. } | StepFinished { .. } => (agent, None),
            SubagentStarted(subagent) => (Some(&subagent.id), None),
            SubagentFinished { id, .. } | SubagentFailed { id, .. } => (Some(id), None),
            RunStarted(_)
            | RunEnded(_)
            | EncryptedReasoning { .. }
            | StateSnapshot { .. }
            | StateDelta { .. }
            | MessagesSnapshot { .. }
            | ActivitySnapshot { .. }
            | ActivityDelta { .. }
            | Raw { .. }
            | Custom { .. } => return,
        };
        self.spans.close_chunked(agent, next.as_ref(), out);
    }

    fn start_step<'a>(&mut self, name: StepName<'a>, meta: Meta<'a>, out: &mut Events<'a>) -> Option<()> {
        self.spans.has_room().then(|| {
            self.spans.open(&SpanId::Step(name.clone(), meta.subagent.clone()), out);
            out.push(RunEvent::StepStarted { name }.with(meta));
        })
    }

    fn finish_step<'a>(&mut self, name: StepName<'a>, meta: Meta<'a>, out: &mut Events<'a>) -> Option<()> {
        self.spans.end(&SpanId::Step(name.clone(), meta.subagent.clone()))?;
        out.push(RunEvent::StepFinished { name }.with(meta));
        Some(())
    }

    fn start_subagent<'a>(
        &mut self,
        mut subagent: Box<Subagent<'a>>,
        meta: Meta<'a>,
        out: &mut Events<'a>,
    ) -> Option<()> {
        subagent.parent.take_if(|parent| self.ids.get(Key::Subagent(parent)).is_none());
        let is_new = self.spans.has_room() && self.ids.note(Key::Subagent(&subagent.id), Usage::Other, Owner::Agent);
        is_new.then(|| {
            self.spans.open(&SpanId::Subagent(subagent.id.clone()), out);
            out.push(RunEvent::SubagentStarted(subagent).with(meta));
        })
    }

    /// `None` if an id is repeated.
    fn replace_messages(&mut self, messages: &str, out: &mut Events) -> Option<()> {
        let listed = || scan::items(messages).into_iter().flatten().map(Fields::of);
        let mut texts: HashSet<MessageId> = HashSet::new();
        listed().try_for_each(|message| texts.insert(any_id(&message, "id")?).then_some(()))?;
        let mut calls: HashSet<ToolCallId> = HashSet::new();
        for message in listed() {
            let id = any_id(&message, "id")?;
            let owner = Owner::of(any_id(&message, "subagentRunId").as_ref());
            let usage = match message.text("role").as_deref() {
                Some("assistant") => Usage::Assistant,
                Some("activity") => Usage::Activity,
                _ => Usage::Other,
            };
            self.ids.note(Key::Message(&id), usage, owner);
            if usage == Usage::Activity && !id.is_too_long() {
                self.activities.follow(&id, message.raw("content")?);
                texts.remove(&id);
            }
            for call in message.raw("toolCalls").and_then(scan::items).into_iter().flatten().map(Fields::of) {
                let (id, name) = (any_id(&call, "id")?, Fields::of(call.raw("function")?).string("name")?);
                self.ids.note(Key::Call(&id), Usage::Other, owner);
                self.ids.note(Key::ListedCall(&id), Usage::Other, Owner::tool(&name));
                calls.insert(id);
            }
        }
        let answered: HashSet<ToolCallId> = listed().filter_map(|message| any_id(&message, "toolCallId")).collect();
        self.lists_waiting_call = !calls.is_subset(&answered);
        // A client has nowhere to put more of what the snapshot takes away.
        let is_listed = |span: &SpanId| match span {
            SpanId::Message(_, id) => texts.contains(id),
            SpanId::Arguments(id) => calls.contains(id),
            SpanId::Reasoning(_) | SpanId::Step(..) | SpanId::Subagent(_) => true,
        };
        self.spans.close_unless(is_listed, out);
        Some(())
    }

    fn may_be_activity(&self, id: &MessageId) -> bool {
        self.ids.usage(id).is_none_or(|usage| usage == Usage::Activity)
    }

    /// `cut_off` says why, unless the mission completed.
    fn close_all(&mut self, cut_off: Option<&str>, seq: u64, out: &mut Events) {
        self.spans.close_unless(|span| !matches!(span, SpanId::Message(..) | SpanId::Arguments(_)), out);
        self.calls.give_up(cut_off, seq, out);
        self.spans.close_all(cut_off, out);
    }

    fn messages<'r, 'a>(&'r mut self, out: &'r mut Events<'a>) -> Messages<'r, 'a> {
        Messages { spans: &mut self.spans, ids: &mut self.ids, out }
    }

    fn calls<'r, 'a>(&'r mut self, seq: u64, out: &'r mut Events<'a>) -> Calls<'r, 'a> {
        let keeps_ids = self.decoder.relays_first_attempt();
        Calls { pending: &mut self.calls, spans: &mut self.spans, ids: &mut self.ids, keeps_ids, seq, out }
    }
}

fn any_id<'a, Kind>(fields: &Fields<'a>, key: &str) -> Option<Id<'a, Kind>> {
    Id::of_any_length(fields.raw(key)?)
}
