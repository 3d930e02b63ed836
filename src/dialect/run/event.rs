//! What happens in a run, whichever vocabulary the log has it in.
//!
//! Text is a [`JsonStr`] and any other payload is JSON text, so both reach a viewer as the agent wrote them.

use super::id::{MessageId, StepName, SubagentId, ToolCallId};
use crate::event::{JsonStr, Record};
use smallvec::SmallVec;
use std::borrow::Cow;

#[derive(Clone, Debug)]
pub enum RunEvent<'a> {
    RunStarted(Box<RunStart<'a>>),
    RunEnded(Box<Ending<'a>>),
    /// `role` and `name` are those of text.
    MessageStart {
        channel: Channel,
        id: MessageId<'a>,
        role: Option<Role>,
        name: Option<JsonStr<'a>>,
    },
    MessageDelta {
        channel: Channel,
        id: MessageId<'a>,
        delta: JsonStr<'a>,
    },
    MessageEnd {
        channel: Channel,
        id: MessageId<'a>,
    },
    /// The bracket around reasoning messages.
    ReasoningStart {
        id: MessageId<'a>,
    },
    ReasoningEnd {
        id: MessageId<'a>,
    },
    EncryptedReasoning {
        of: Encrypted<'a>,
        value: JsonStr<'a>,
    },
    ToolCallStart {
        id: ToolCallId<'a>,
        name: JsonStr<'a>,
        parent: Option<MessageId<'a>>,
    },
    ToolCallArgs {
        id: ToolCallId<'a>,
        delta: JsonStr<'a>,
    },
    /// The end of the arguments.
    ToolCallEnd {
        id: ToolCallId<'a>,
    },
    ToolResult {
        id: ToolCallId<'a>,
        message_id: MessageId<'a>,
        output: ToolOutput<'a>,
    },
    StepStarted {
        name: StepName<'a>,
    },
    StepFinished {
        name: StepName<'a>,
    },
    SubagentStarted(Box<Subagent<'a>>),
    SubagentFinished {
        id: SubagentId<'a>,
        result: Option<&'a str>,
        outcome: Option<String>,
    },
    SubagentFailed {
        id: SubagentId<'a>,
        message: JsonStr<'a>,
        code: Option<JsonStr<'a>>,
    },
    StateSnapshot {
        state: &'a str,
    },
    /// An RFC 6902 patch, which may not apply.
    StateDelta {
        patch: String,
    },
    /// An array of AG-UI messages, which replaces the conversation.
    MessagesSnapshot {
        messages: String,
    },
    ActivitySnapshot {
        id: MessageId<'a>,
        kind: JsonStr<'a>,
        content: &'a str,
        replace: Option<bool>,
    },
    ActivityDelta {
        id: MessageId<'a>,
        kind: JsonStr<'a>,
        patch: String,
    },
    /// An event of the agent's provider.
    Raw {
        event: &'a str,
        source: Option<JsonStr<'a>>,
    },
    /// The agent's own, or any record that is none of the above.
    Custom {
        name: JsonStr<'a>,
        value: Cow<'a, str>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Text,
    Reasoning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Developer,
    System,
    Assistant,
    User,
}

#[derive(Clone, Debug)]
pub enum Encrypted<'a> {
    Message(MessageId<'a>),
    ToolCall(ToolCallId<'a>),
}

#[derive(Clone, Debug)]
pub enum ToolOutput<'a> {
    /// AG-UI's: a string or an array of parts, as JSON. `has_role` says whether the event named its role, `tool`.
    Content {
        json: String,
        has_role: bool,
    },
    /// Any JSON.
    Value(&'a str),
    Error(Cow<'a, str>),
}

#[derive(Clone, Debug)]
pub struct Subagent<'a> {
    pub id: SubagentId<'a>,
    pub name: JsonStr<'a>,
    pub description: Option<JsonStr<'a>>,
    pub parent: Option<SubagentId<'a>>,
    pub parent_call: Option<ToolCallId<'a>>,
    pub parent_message: Option<MessageId<'a>>,
}

#[derive(Clone, Debug)]
pub struct RunStart<'a> {
    pub mission_id: Cow<'a, str>,
    pub thread_id: Cow<'a, str>,
    pub run_id: Cow<'a, str>,
    /// The state that the caller began with, unless that is empty.
    pub state: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Ending<'a> {
    pub outcome: Outcome<'a>,
    /// AG-UI's array of token counts.
    pub usage: Option<String>,
    /// The whole of `mission-complete`.
    pub data: &'a str,
    /// Whether a tool call has no result, and so is for the page to run.
    pub has_waiting_call: bool,
}

#[derive(Clone, Debug)]
pub enum Outcome<'a> {
    /// `outcome` is AG-UI's, such as an interrupt. It is an error where the agent gave one that does not fit.
    Completed {
        result: Option<&'a str>,
        outcome: Option<Result<String, Malformed>>,
    },
    Aborted {
        reason: Cow<'a, str>,
    },
    Failed {
        message: Cow<'a, str>,
        code: Cow<'a, str>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Malformed;

/// What any event may have beside its own fields.
#[derive(Clone, Debug, Default)]
pub struct Meta<'a> {
    pub subagent: Option<SubagentId<'a>>,
    /// In milliseconds since 1970.
    pub timestamp: Option<u64>,
    pub raw_event: Option<&'a str>,
    pub metadata: Option<&'a str>,
    pub key_order: KeyOrder,
}

/// Where AG-UI's frame has the event's id. A log's frames stay the same bytes from one release to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyOrder {
    #[default]
    IdFirst,
    /// For an event that is made from a chunk, or that closes what the log left open.
    IdLast,
}

#[derive(Clone, Debug)]
pub struct WithMeta<'a> {
    pub event: RunEvent<'a>,
    pub meta: Meta<'a>,
}

/// The events that one record stands for.
pub type Events<'a> = SmallVec<[WithMeta<'a>; 1]>;

impl<'a> RunEvent<'a> {
    /// Any record, carried whole.
    pub fn custom(record: Record<'a>) -> Self {
        Self::Custom { name: JsonStr::encode(record.kind()), value: record.payload() }
    }

    pub fn with(self, meta: Meta<'a>) -> WithMeta<'a> {
        WithMeta { event: self, meta }
    }

    pub fn bare(self) -> WithMeta<'a> {
        self.with(Meta::default())
    }
}

impl Meta<'_> {
    pub fn id_last(self) -> Self {
        Self { key_order: KeyOrder::IdLast, ..self }
    }

    /// What carries the metadata of a chunk that has nothing else.
    pub fn empty_delta(&self) -> Option<JsonStr<'static>> {
        self.metadata.map(|_| JsonStr::encode(""))
    }

    /// For the start that an event implies, which leaves the provider's event to that one.
    pub fn of_implied_start(&self) -> Self {
        Self { raw_event: None, ..self.clone() }
    }
}
