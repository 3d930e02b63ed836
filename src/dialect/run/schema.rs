//! The fields of AG-UI 1.0 events. The stock client dies of a wrong or null field and warns of an unknown one,
//! so only what fits is passed on.

use crate::event::{Fields, ObjectWriter};
use Shape::*;
use serde_json::value::RawValue;
use std::borrow::Cow;

/// JavaScript's largest exact integer.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub enum Shape {
    Any,
    Text,
    Boolean,
    Count,
    AnyObject,
    Pointer,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    FilledList(&'static Shape),
    TextOr(&'static Shape),
    Object(&'static [Field]),
    /// An object whose named field says which fields it has, beside the common ones.
    Tagged(&'static str, &'static [Field], &'static [(&'static str, &'static [Field])]),
}

pub struct Field {
    name: &'static str,
    shape: Shape,
    required: bool,
}

const fn need(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, required: true }
}

const fn may(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, required: false }
}

const MESSAGE_ID: Field = need("messageId", Text);
const CALL_ID: Field = need("toolCallId", Text);
const DELTA: Field = need("delta", Text);
const NAME: Field = may("name", Text);
const METADATA: Field = may("metadata", AnyObject);
const SUBAGENT: Field = may("subagentRunId", Text);
const ENCRYPTED: Field = may("encryptedValue", Text);
const PARENT: Field = may("parentMessageId", Text);
const ROLE: Field = may("role", OneOf(&["developer", "system", "assistant", "user"]));
const ACTIVITY_TYPE: Field = need("activityType", Text);

const WITH_VALUE: &[Field] = &[need("value", Any)];
const WITH_SOURCE: &[Field] = &[need("from", Pointer)];
pub const PATCH: Shape = List(&Tagged(
    "op",
    &[need("path", Pointer)],
    &[
        ("add", WITH_VALUE),
        ("replace", WITH_VALUE),
        ("test", WITH_VALUE),
        ("move", WITH_SOURCE),
        ("copy", WITH_SOURCE),
        ("remove", &[]),
    ],
));

const SOURCE: Shape = Tagged(
    "type",
    &[need("value", Text)],
    &[
        ("data", &[need("mimeType", Text)]),
        ("url", &[may("mimeType", Text)]),
        ("file", &[may("provider", Text), may("mimeType", Text)]),
    ],
);
const MEDIA: &[Field] = &[need("source", SOURCE)];
const PART: Shape = Tagged(
    "type",
    &[may("id", Text), may("metadata", Any)],
    &[("text", &[need("text", Text)]), ("image", MEDIA), ("audio", MEDIA), ("video", MEDIA), ("document", MEDIA)],
);
const CONTENT: Field = need("content", TextOr(&List(&PART)));
const FUNCTION: Field = need("function", Object(&[need("name", Text), need("arguments", Text)]));
const TOOL_CALL: Shape = Object(&[need("id", Text), need("type", OneOf(&["function"])), FUNCTION, ENCRYPTED, METADATA]);
const INSTRUCTION: &[Field] = &[need("content", Text), NAME, ENCRYPTED];
const MESSAGE: Shape = Tagged(
    "role",
    &[need("id", Text), SUBAGENT, METADATA],
    &[
        ("developer", INSTRUCTION),
        ("system", INSTRUCTION),
        ("assistant", &[may("content", Text), may("toolCalls", List(&TOOL_CALL)), NAME, ENCRYPTED]),
        ("user", &[CONTENT, NAME, ENCRYPTED]),
        ("tool", &[CONTENT, CALL_ID, may("error", Text), ENCRYPTED]),
        ("activity", &[ACTIVITY_TYPE, need("content", AnyObject)]),
        ("reasoning", &[need("content", Text), ENCRYPTED]),
    ],
);

const INTERRUPT: Shape = Object(&[
    need("id", Text),
    need("reason", Text),
    may("message", Text),
    may("toolCallId", Text),
    may("responseSchema", AnyObject),
    may("expiresAt", Text),
    METADATA,
    SUBAGENT,
]);
/// The outcomes of a run that completed.
pub const OUTCOME: Shape = Tagged(
    "type",
    &[],
    &[
        ("success", &[may("pendingToolCallIds", List(&Text))]),
        ("interrupt", &[need("interrupts", FilledList(&INTERRUPT))]),
    ],
);
pub const USAGE: Shape = List(&Object(&[
    may("provider", Text),
    may("model", Text),
    may("inputTokens", Count),
    may("outputTokens", Count),
    may("totalTokens", Count),
    may("reasoningTokens", Count),
    may("cachedInputTokens", Count),
    may("cacheWriteInputTokens", Count),
]));

const SUBAGENT_ID: Field = need("subagentRunId", Text);
const SUBAGENT_OUTCOME: Shape =
    Tagged("type", &[], &[("success", &[]), ("suspended", &[may("interruptIds", List(&Text))])]);
const EVERY_EVENT: &[Field] = &[may("timestamp", Count), may("rawEvent", Any), METADATA];

/// Every type but the three `RUN_*`, which a log holds as its first and last event.
const EVENTS: &[(&str, &[Field])] = &[
    ("TEXT_MESSAGE_CONTENT", &[MESSAGE_ID, DELTA, SUBAGENT]),
    ("TEXT_MESSAGE_START", &[MESSAGE_ID, ROLE, NAME, SUBAGENT]),
    ("TEXT_MESSAGE_END", &[MESSAGE_ID, SUBAGENT]),
    ("TEXT_MESSAGE_CHUNK", &[may("messageId", Text), ROLE, NAME, may("delta", Text), SUBAGENT]),
    ("TOOL_CALL_START", &[CALL_ID, need("toolCallName", Text), PARENT, SUBAGENT]),
    ("TOOL_CALL_ARGS", &[CALL_ID, DELTA, SUBAGENT]),
    ("TOOL_CALL_END", &[CALL_ID, SUBAGENT]),
    ("TOOL_CALL_CHUNK", &[may("toolCallId", Text), may("toolCallName", Text), PARENT, may("delta", Text), SUBAGENT]),
    ("TOOL_CALL_RESULT", &[MESSAGE_ID, CALL_ID, CONTENT, may("role", OneOf(&["tool"])), SUBAGENT]),
    ("STEP_STARTED", &[need("stepName", Text), SUBAGENT]),
    ("STEP_FINISHED", &[need("stepName", Text), SUBAGENT]),
    ("STATE_SNAPSHOT", &[need("snapshot", Any), SUBAGENT]),
    ("STATE_DELTA", &[need("delta", PATCH), SUBAGENT]),
    ("MESSAGES_SNAPSHOT", &[need("messages", List(&MESSAGE))]),
    ("ACTIVITY_SNAPSHOT", &[MESSAGE_ID, ACTIVITY_TYPE, need("content", AnyObject), may("replace", Boolean), SUBAGENT]),
    ("ACTIVITY_DELTA", &[MESSAGE_ID, ACTIVITY_TYPE, need("patch", PATCH), SUBAGENT]),
    ("REASONING_START", &[MESSAGE_ID, SUBAGENT]),
    ("REASONING_END", &[MESSAGE_ID, SUBAGENT]),
    ("REASONING_MESSAGE_START", &[MESSAGE_ID, SUBAGENT]),
    ("REASONING_MESSAGE_CONTENT", &[MESSAGE_ID, DELTA, SUBAGENT]),
    ("REASONING_MESSAGE_END", &[MESSAGE_ID, SUBAGENT]),
    ("REASONING_MESSAGE_CHUNK", &[may("messageId", Text), may("delta", Text), SUBAGENT]),
    (
        "REASONING_ENCRYPTED_VALUE",
        &[
            need("subtype", OneOf(&["tool-call", "message"])),
            need("entityId", Text),
            need("encryptedValue", Text),
            SUBAGENT,
        ],
    ),
    (
        "SUBAGENT_STARTED",
        &[
            SUBAGENT_ID,
            need("name", Text),
            may("description", Text),
            may("parentSubagentRunId", Text),
            may("parentToolCallId", Text),
            PARENT,
        ],
    ),
    ("SUBAGENT_FINISHED", &[SUBAGENT_ID, may("result", Any), may("outcome", SUBAGENT_OUTCOME)]),
    ("SUBAGENT_ERROR", &[SUBAGENT_ID, need("message", Text), may("code", Text)]),
    ("RAW", &[need("event", Any), may("source", Text), SUBAGENT]),
    ("CUSTOM", &[need("name", Text), need("value", Any), SUBAGENT]),
];

pub type Conformed<'a> = Vec<(&'static str, Cow<'a, str>)>;

/// An event's type and the fields of it that fit. `None` if the type is not AG-UI's, or a required field does not fit.
pub fn conform_event<'a>(kind: &str, data: &Fields<'a>) -> Option<(&'static str, Conformed<'a>)> {
    let (kind, fields) = EVENTS.iter().find(|(name, _)| *name == kind)?;
    Some((kind, conform_fields(data, fields.iter().chain(EVERY_EVENT))?))
}

/// The value, less the optional parts that do not fit. `None` if a required one does not.
pub fn conform<'a>(json: &'a str, shape: &Shape) -> Option<Cow<'a, str>> {
    let text = || serde_json::from_str::<String>(json).ok();
    let fits = match shape {
        Any => true,
        Text => json.starts_with('"'),
        Boolean => matches!(json, "true" | "false"),
        Count => json.parse().is_ok_and(|count: u64| count <= MAX_SAFE_INTEGER),
        AnyObject => json.starts_with('{'),
        Pointer => text().is_some_and(|pointer| is_pointer(&pointer)),
        OneOf(choices) => text().is_some_and(|choice| choices.contains(&choice.as_str())),
        TextOr(other) => return conform(json, &Text).or_else(|| conform(json, other)),
        FilledList(item) => return conform(json, &List(item)).filter(|list| list != "[]"),
        List(item) => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let items: Vec<_> = items.into_iter().map(|value| conform(value.get(), item)).collect::<Option<_>>()?;
            return Some(format!("[{}]", items.join(",")).into());
        }
        Object(fields) => {
            return Some(write(ObjectWriter::new(), &conform_fields(&Fields::parse(json)?, fields.iter())?).into());
        }
        Tagged(key, common, variants) => {
            let object = Fields::parse(json)?;
            let (tag, fields) = object.text(key).and_then(|given| variants.iter().find(|(tag, _)| *tag == given))?;
            return Some(
                write(ObjectWriter::new().field(key, tag), &conform_fields(&object, common.iter().chain(*fields))?)
                    .into(),
            );
        }
    };
    fits.then_some(json.into())
}

pub fn write(object: ObjectWriter, fields: &Conformed) -> String {
    fields.iter().fold(object, |object, (name, value)| object.raw(name, value)).into_text()
}

fn conform_fields<'a>(object: &Fields<'a>, fields: impl Iterator<Item = &'static Field>) -> Option<Conformed<'a>> {
    let mut kept = Vec::new();
    for Field { name, shape, required } in fields {
        let value = if *required { object.raw(name) } else { object.given(name) };
        match value.and_then(|value| conform(value, shape)) {
            Some(value) => kept.push((*name, value)),
            None if *required => return None,
            None => {}
        }
    }
    Some(kept)
}

fn is_pointer(pointer: &str) -> bool {
    (pointer.is_empty() || pointer.starts_with('/'))
        && pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']))
}
