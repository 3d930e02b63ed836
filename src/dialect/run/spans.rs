//! Everything that is opened by one event and has to be closed by another.

use super::{Beat, Beats, Run, ids::Space};

const MAX_OPEN: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpanKind {
    Text,
    Reasoning,
    /// The bracket around reasoning messages.
    ReasoningSpan,
    /// A tool call while its arguments stream.
    Arguments,
    Step,
    Subagent,
}

impl SpanKind {
    pub fn is_content(self) -> bool {
        matches!(self, Self::Text | Self::Reasoning | Self::Arguments)
    }

    pub fn id_key(self) -> &'static str {
        match self {
            Self::Text | Self::Reasoning | Self::ReasoningSpan => "messageId",
            Self::Arguments => "toolCallId",
            Self::Step => "stepName",
            Self::Subagent => "subagentRunId",
        }
    }

    fn space(self) -> Option<Space> {
        match self {
            Self::Text | Self::Reasoning | Self::ReasoningSpan => Some(Space::Message),
            Self::Arguments => Some(Space::Call),
            Self::Step | Self::Subagent => None,
        }
    }
}

pub struct Span {
    pub kind: SpanKind,
    /// As the client knows it.
    pub id: String,
    pub subagent: Option<String>,
    /// The id in the log, if `*_CHUNK` events opened it. Those have no closer, and may leave out the id.
    pub chunk_id: Option<String>,
}

impl Span {
    fn closer<'a>(&self, cut_off: Option<&str>) -> Beat<'a> {
        let beat = match (self.kind, cut_off) {
            (SpanKind::Text, _) => Beat::new("TEXT_MESSAGE_END"),
            (SpanKind::Reasoning, _) => Beat::new("REASONING_MESSAGE_END"),
            (SpanKind::ReasoningSpan, _) => Beat::new("REASONING_END"),
            (SpanKind::Arguments, _) => Beat::new("TOOL_CALL_END"),
            (SpanKind::Step, _) => {
                self.subagent.iter().fold(Beat::new("STEP_FINISHED"), |beat, id| beat.text("subagentRunId", id))
            }
            (SpanKind::Subagent, None) => Beat::new("SUBAGENT_FINISHED"),
            (SpanKind::Subagent, Some(reason)) => Beat::new("SUBAGENT_ERROR").text("message", reason),
        };
        beat.text(self.kind.id_key(), &self.id)
    }
}

impl Run {
    pub(super) fn has_room(&self) -> bool {
        self.open.len() < MAX_OPEN
    }

    /// Each subagent has step names of its own.
    pub(super) fn find(&self, kind: SpanKind, beat: &Beat) -> Option<usize> {
        let id = beat.id(kind.id_key())?;
        self.open.iter().rposition(|span| {
            span.kind == kind && span.id == id && (kind != SpanKind::Step || span.subagent == beat.subagent())
        })
    }

    /// Opens a span, after closing any that has its id.
    pub(super) fn begin<'a>(&mut self, kind: SpanKind, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let id = beat.id(kind.id_key()).filter(|_| self.has_room())?;
        out.extend(self.find(kind, &beat).map(|index| self.open.remove(index).closer(None)));
        let subagent = beat.subagent();
        out.push(self.within(kind, &id, beat));
        self.open.push(Span { kind, id, subagent, chunk_id: None });
        Some(())
    }

    pub(super) fn extend<'a>(&mut self, kind: SpanKind, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let index = self.find(kind, &beat)?;
        out.push(self.within(kind, &self.open[index].id, beat));
        Some(())
    }

    pub(super) fn end<'a>(&mut self, kind: SpanKind, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let span = self.open.remove(self.find(kind, &beat)?);
        out.push(self.within(kind, &span.id, beat));
        Some(())
    }

    /// Innermost first.
    pub(super) fn close_where(&mut self, closes: impl Fn(&Span) -> bool, cut_off: Option<&str>, out: &mut Beats) {
        let closed: Vec<_> = self.open.extract_if(.., |span| closes(span)).collect();
        out.extend(closed.iter().rev().map(|span| span.closer(cut_off)));
    }

    /// The id of the span of this kind that the beat's agent has open in chunks.
    pub(super) fn chunked(&self, kind: SpanKind, beat: &Beat) -> Option<String> {
        let subagent = beat.subagent();
        self.open
            .iter()
            .rev()
            .filter(|span| span.kind == kind && span.subagent == subagent)
            .find_map(|span| span.chunk_id.clone())
    }

    pub(super) fn mark_chunked(&mut self, id: String) {
        self.open.last_mut().into_iter().for_each(|span| span.chunk_id = Some(id.clone()));
    }

    /// Chunks end when their agent goes on to another message, call or step.
    pub(super) fn end_chunks_before(&mut self, beat: &Beat, out: &mut Beats) {
        let (kind, named) = match beat.kind.rsplit_once('_') {
            Some(("TEXT_MESSAGE", _)) => (Some(SpanKind::Text), beat.id("messageId")),
            Some(("REASONING_MESSAGE", _)) => (Some(SpanKind::Reasoning), beat.id("messageId")),
            Some(("TOOL_CALL", _)) => (Some(SpanKind::Arguments), beat.id("toolCallId")),
            Some(("STEP" | "SUBAGENT" | "REASONING", _)) => (None, None),
            _ => return,
        };
        let subagent = beat.subagent();
        let goes_on = |span: &Span| Some(span.kind) == kind && (named.is_none() || named == span.chunk_id);
        self.close_where(|span| span.chunk_id.is_some() && span.subagent == subagent && !goes_on(span), None, out);
    }

    fn within<'a>(&self, kind: SpanKind, id: &str, beat: Beat<'a>) -> Beat<'a> {
        match kind.space() {
            Some(space) => self.attributed(space, id, beat),
            None if beat.subagent().is_none() => beat.without("subagentRunId"),
            None => beat,
        }
    }
}
