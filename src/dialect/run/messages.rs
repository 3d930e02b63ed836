//! Text, reasoning and activity messages, and the snapshots that replace them all.

use super::{
    Beat, Beats, Document, Run,
    ids::{Owner, Role, Space},
    spans::SpanKind,
};
use crate::event::Json;
use serde::Deserialize;
use std::collections::HashSet;

/// Past either bound, the oldest activity is no longer followed.
const MAX_ACTIVITIES: usize = 1000;
const ACTIVITY_BYTES: usize = 4 << 20;

impl Run {
    pub(super) fn start_message<'a>(&mut self, kind: SpanKind, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let id = beat
            .id("messageId")
            .filter(|id| self.has_room() && !matches!(self.role_of(id), Some(Role::Activity | Role::Disputed)))?;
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
        let followed = self.activities.iter().rposition(|(known, _)| *known == id);
        if beat.kind == "ACTIVITY_SNAPSHOT" {
            self.ids.note(Space::Message, &id, Role::Activity, Owner::of(beat.subagent().as_deref()));
            if followed.is_none() || beat.get("replace") != Some("false") {
                self.follow_activity(&id, beat.get("content")?);
            }
        } else if let Some(index) = followed {
            self.activities[index].1.takes(beat.get("patch")?).then_some(())?;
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
            content: Option<Json>,
            function: Option<Function>,
        }
        #[derive(Deserialize)]
        struct Function {
            name: String,
        }
        let messages: Vec<Listed> = serde_json::from_str(beat.get("messages")?).ok()?;
        let mut distinct = HashSet::new();
        messages.iter().all(|message| distinct.insert(&message.id)).then_some(())?;
        let (mut texts, mut calls) = (HashSet::new(), HashSet::new());
        for message in &messages {
            let owner = Owner::of(message.subagent_run_id.as_deref());
            let role = match message.role.as_deref() {
                Some("assistant") => Role::Assistant,
                Some("activity") => Role::Activity,
                _ => Role::Other,
            };
            self.ids.note(Space::Message, &message.id, role, owner);
            match &message.content {
                Some(content) if role == Role::Activity => self.follow_activity(&message.id, content.as_str()),
                _ => texts.extend([&message.id]),
            }
            for call in &message.tool_calls {
                self.ids.note(Space::Call, &call.id, Role::Other, owner);
                let name = call.function.as_ref().map(|function| function.name.as_str());
                self.ids.note(Space::CallName, &call.id, Role::Other, Owner::of(name));
                calls.insert(&call.id);
            }
        }
        // A client has nowhere to put more of what the snapshot takes away.
        let listed = |kind| if kind == SpanKind::Arguments { &calls } else { &texts };
        self.close_where(|span| span.kind.is_content() && !listed(span.kind).contains(&span.id), None, out);
        out.push(beat);
        Some(())
    }

    fn follow_activity(&mut self, id: &str, content: &str) {
        self.activities.retain(|(known, _)| known != id);
        self.activities.push((id.to_owned(), Document::new(content)));
        while self.activities.len() > MAX_ACTIVITIES
            || self.activities.iter().map(|(_, content)| content.bytes()).sum::<usize>() > ACTIVITY_BYTES
        {
            self.activities.remove(0);
        }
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
