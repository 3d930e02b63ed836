//! Text, reasoning and activity messages, and the snapshots that replace them all.

use super::{
    Beat, Beats, Run,
    ids::{Owner, Role, Space},
    spans::SpanKind,
};
use serde::Deserialize;
use std::collections::HashSet;

impl Run {
    pub(super) fn start_message<'a>(&mut self, kind: SpanKind, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let id = beat.id("messageId").filter(|id| self.has_room() && self.role_of(id) != Some(Role::Activity))?;
        let from_assistant = kind == SpanKind::Text && beat.id("role").is_none_or(|role| role == "assistant");
        self.ids.note(
            Space::Message,
            &id,
            if from_assistant { Role::Assistant } else { Role::Other },
            Owner::of(beat.subagent().as_deref()),
        );
        self.begin(kind, if kind == SpanKind::Reasoning { beat.text("role", "reasoning") } else { beat }, out)
    }

    pub(super) fn continue_message<'a>(&mut self, kind: SpanKind, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        if self.find(kind, &beat).is_none() {
            self.start_message(kind, beat.derive(start_and_content(kind).0, &["messageId"]), out)?;
        }
        self.extend(kind, beat, out)
    }

    /// Chunks are spelt out, since a `CUSTOM` between two of them would end the message for a client.
    pub(super) fn message_chunk<'a>(&mut self, kind: SpanKind, chunk: &Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let id = chunk.id("messageId").or_else(|| self.chunked(kind, chunk))?;
        let (start, content) = start_and_content(kind);
        let start = chunk.derive(start, &["role", "name"]).text("messageId", &id);
        if self.find(kind, &start).is_none() {
            self.start_message(kind, start, out)?;
            self.mark_chunked(id.clone());
        }
        if chunk.get("delta").is_some() {
            self.extend(kind, chunk.derive(content, &["delta", "rawEvent"]).text("messageId", &id), out);
        }
        Some(())
    }

    pub(super) fn activity<'a>(&mut self, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let id = beat.id("messageId").filter(|id| self.role_of(id).is_none_or(|role| role == Role::Activity))?;
        if beat.kind == "ACTIVITY_SNAPSHOT" {
            self.ids.note(Space::Message, &id, Role::Activity, Owner::of(beat.subagent().as_deref()));
        }
        out.push(self.attributed(Space::Message, &id, beat));
        Some(())
    }

    pub(super) fn replace_messages<'a>(&mut self, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            id: String,
            role: Option<String>,
            subagent_run_id: Option<String>,
            #[serde(default)]
            tool_calls: Vec<Listed>,
        }
        let messages: Vec<Listed> = serde_json::from_str(beat.get("messages")?).ok()?;
        let (mut texts, mut calls) = (HashSet::new(), HashSet::new());
        for message in &messages {
            let owner = Owner::of(message.subagent_run_id.as_deref());
            let role = match message.role.as_deref() {
                Some("assistant") => Role::Assistant,
                Some("activity") => Role::Activity,
                _ => Role::Other,
            };
            self.ids.note(Space::Message, &message.id, role, owner);
            texts.extend((role != Role::Activity).then_some(&message.id));
            for call in &message.tool_calls {
                self.ids.note(Space::Call, &call.id, Role::Other, owner);
                calls.insert(&call.id);
            }
        }
        // A client has nowhere to put more of what the snapshot takes away.
        let listed = |kind| if kind == SpanKind::Arguments { &calls } else { &texts };
        self.close_where(|span| span.kind.is_content() && !listed(span.kind).contains(&span.id), None, out);
        out.push(beat);
        Some(())
    }

    fn role_of(&self, message_id: &str) -> Option<Role> {
        self.ids.get(Space::Message, message_id).map(|known| known.role)
    }
}

fn start_and_content(kind: SpanKind) -> (&'static str, &'static str) {
    match kind {
        SpanKind::Reasoning => ("REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT"),
        _ => ("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT"),
    }
}
