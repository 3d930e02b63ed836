//! Tool calls of both vocabularies, each under an id that is unique in the run.

use super::{
    Beat, Beats, Returned, Run,
    ids::{Owner, Role, Space},
    spans::SpanKind,
};
use crate::event::{ObjectWriter, Record};

/// Past this many calls without a result, the oldest is given up.
const MAX_PENDING: usize = 1000;

pub struct Call {
    /// The `taskId` of a `tool-start`, as JSON. Tasks reuse each other's call ids.
    task: Option<String>,
    logged_id: String,
    id: String,
}

impl Call {
    pub fn failed<'a>(&self, error: String, seq: u64) -> Beat<'a> {
        result(Returned::Error(error), seq, &self.id).text("toolCallId", &self.id)
    }
}

impl Run {
    pub(super) fn start_call<'a>(
        &mut self,
        task: Option<String>,
        beat: Beat<'a>,
        seq: u64,
        out: &mut Beats<'a>,
    ) -> Option<()> {
        let logged_id = beat.id("toolCallId").filter(|id| id.len() <= 512 && self.has_room())?;
        let repeated = self.calls.iter().position(|call| call.task == task && call.logged_id == logged_id);
        if let Some(index) = repeated.or((self.calls.len() >= MAX_PENDING).then_some(0)) {
            let earlier = self.take_call(index, out);
            out.push(earlier.failed("The call never returned".to_owned(), seq));
        }
        let id = self.unique_call_id(&logged_id, beat.id("toolCallName").as_deref(), seq);
        let beat = self.placed(&id, beat.text("toolCallId", &id));
        self.calls.push(Call { task, logged_id, id });
        self.begin(SpanKind::Arguments, beat, out)
    }

    pub(super) fn continue_call<'a>(&mut self, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        self.extend(SpanKind::Arguments, self.renamed(beat)?, out)
    }

    pub(super) fn call_chunk<'a>(&mut self, chunk: &Beat<'a>, seq: u64, out: &mut Beats<'a>) -> Option<()> {
        let id = chunk.id("toolCallId").or_else(|| self.chunked(SpanKind::Arguments, chunk))?;
        let arguments = chunk.derive("TOOL_CALL_ARGS", &["delta", "rawEvent"]).text("toolCallId", &id);
        if self.renamed(arguments.clone()).and_then(|beat| self.find(SpanKind::Arguments, &beat)).is_none() {
            chunk.get("toolCallName")?;
            self.start_call(
                None,
                chunk.derive("TOOL_CALL_START", &["toolCallName", "parentMessageId"]).text("toolCallId", &id),
                seq,
                out,
            )?;
            self.mark_chunked(id);
        }
        if chunk.get("delta").is_some() {
            self.continue_call(arguments, out);
        }
        Some(())
    }

    /// An AG-UI result may belong to a call of the thread's previous run, so it needs none here.
    pub(super) fn finish_call<'a>(&mut self, task: Option<String>, beat: Beat<'a>, out: &mut Beats<'a>) -> Option<()> {
        let (logged_id, message_id) = (beat.id("toolCallId")?, beat.id("messageId")?);
        let named = |call: &Call| call.logged_id == logged_id;
        let pending = self
            .calls
            .iter()
            .position(|call| named(call) && call.task == task)
            .or_else(|| self.calls.iter().rposition(named));
        let id = match pending {
            Some(index) => self.take_call(index, out).id,
            None if task.is_some() => return None,
            None => logged_id,
        };
        self.ids.note(Space::Message, &message_id, Role::Other, Owner::of(beat.subagent().as_deref()));
        out.push(beat.text("toolCallId", &id));
        Some(())
    }

    /// A `tool-start` has its arguments whole: they are whatever it says beside its names.
    pub(super) fn start_own_call<'a>(&mut self, record: Record<'a>, out: &mut Beats<'a>) -> Option<()> {
        let data = record.fields();
        let call = |kind| Beat::new(kind).json_if("toolCallId", data.raw("toolCallId"));
        let name = data.text("toolType").or_else(|| data.text("operation")).unwrap_or("tool".into());
        self.start_call(Some(task_of(record)), call("TOOL_CALL_START").text("toolCallName", &name), record.seq, out)?;
        let id = self.open.pop()?.id;
        let arguments = data.without(&["taskId", "toolCallId", "toolType"]).into_text();
        out.push(Beat::new("TOOL_CALL_ARGS").text("toolCallId", &id).text("delta", &arguments));
        out.push(Beat::new("TOOL_CALL_END").text("toolCallId", &id));
        Some(())
    }

    pub(super) fn finish_own_call<'a>(&mut self, record: Record<'a>, out: &mut Beats<'a>) -> Option<()> {
        let data = record.fields();
        let returned = match record.kind() {
            "tool-result" => Returned::Json(data.raw("result").unwrap_or("null")),
            _ => Returned::Error(
                data.get("error").unwrap_or_else(|| data.given("error").unwrap_or("The call failed").to_owned()),
            ),
        };
        let id = data.text("toolCallId")?;
        self.finish_call(Some(task_of(record)), result(returned, record.seq, &id).text("toolCallId", &id), out)
    }

    /// Gives an AG-UI event the id that its pending call goes by.
    pub(super) fn renamed<'a>(&self, beat: Beat<'a>) -> Option<Beat<'a>> {
        let logged_id = beat.id("toolCallId")?;
        let call = self.calls.iter().rfind(|call| call.task.is_none() && call.logged_id == logged_id)?;
        Some(beat.text("toolCallId", &call.id))
    }

    fn take_call(&mut self, index: usize, out: &mut Beats) -> Call {
        let call = self.calls.remove(index);
        self.close_where(|span| span.kind == SpanKind::Arguments && span.id == call.id, None, out);
        call
    }

    fn unique_call_id(&mut self, logged_id: &str, name: Option<&str>, seq: u64) -> String {
        let is_another_tools =
            self.ids.get(Space::CallName, logged_id).is_some_and(|listed| listed.owner != Owner::of(name));
        if self.ids.note(Space::StartedCall, logged_id, Role::Other, Owner::Agent) && !is_another_tools {
            return logged_id.to_owned();
        }
        let mut candidates = (0..)
            .map(|clash| if clash == 0 { format!("{logged_id}~{seq}") } else { format!("{logged_id}~{seq}~{clash}") });
        let id = candidates.find(|id| self.ids.get(Space::StartedCall, id).is_none()).unwrap_or_default();
        self.ids.note(Space::StartedCall, &id, Role::Other, Owner::Agent);
        id
    }

    /// A call belongs to its parent message. The link is dropped where a client would find the two at odds.
    fn placed<'a>(&mut self, id: &str, beat: Beat<'a>) -> Beat<'a> {
        let parent_id = beat.id("parentMessageId");
        let parent = parent_id.as_ref().and_then(|parent| self.ids.get(Space::Message, parent));
        let claimed = beat.subagent().map(|subagent| Owner::of(Some(&subagent)));
        let owner = claimed.or(parent.map(|parent| parent.owner)).unwrap_or(Owner::Agent);
        self.ids.note(Space::Call, id, Role::Other, owner);
        let undisputed = self.ids.get(Space::Call, id).is_none_or(|call| call.owner != Owner::Disputed);
        let fits = undisputed && parent.is_none_or(|parent| parent.role == Role::Assistant && parent.owner == owner);
        let parent_id = parent_id.filter(|_| fits);
        if parent_id.is_none() {
            // It inherits no owner after all.
            self.ids.note(Space::Call, id, Role::Other, claimed.unwrap_or(Owner::Agent));
        }
        // Without a parent, a client makes a message with the call's id.
        self.ids.note(Space::Message, parent_id.as_deref().unwrap_or(id), Role::Assistant, owner);
        if parent_id.is_some() { beat } else { beat.without("parentMessageId") }
    }
}

fn task_of(record: Record) -> String {
    record.fields().raw("taskId").filter(|task| task.len() <= 512).unwrap_or_default().to_owned()
}

fn result<'a>(returned: Returned<'a>, seq: u64, call_id: &str) -> Beat<'a> {
    let beat = Beat::new("TOOL_CALL_RESULT").text("messageId", &format!("{call_id}~result~{seq}")).text("role", "tool");
    let mut beat = match &returned {
        Returned::Json(text) if text.starts_with('"') => beat.json("content", *text),
        Returned::Json(json) => beat.text("content", json),
        Returned::Error(error) => beat.text("content", &ObjectWriter::new().field("error", error).into_text()),
    };
    beat.returned = Some(returned);
    beat
}
