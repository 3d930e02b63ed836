use super::{Fields, Json, MAX_DEPTH, TooDeep, ag_ui, format_time, json::compact, kind};
use chrono::{DateTime, Datelike, Utc};
use compact_str::CompactString;
use serde::Serialize;
use smallvec::SmallVec;
use std::borrow::Cow;

/// Phase names and input ids are kept in memory for as long as their mission is.
const MAX_NAME_BYTES: usize = 256;
const ENVELOPE: [&str; 5] = ["type", "data", "timestamp", "seq", "schema_version"];

/// Why an event was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidEvent {
    /// The text is not JSON.
    #[error("{0}")]
    Syntax(String),
    /// The event is some other kind of JSON value.
    #[error("an event must be a JSON object")]
    NotAnObject,
    /// The object has no `type`, so it may not be meant as an event.
    #[error("`type` must be a string")]
    MissingType,
    /// A field that the server reads is missing or wrong.
    #[error("`{field}` must be {expected}")]
    #[non_exhaustive]
    Field {
        /// The field's path within the event.
        field: &'static str,
        /// What it has to be.
        expected: &'static str,
    },
    /// The type is one that only the runtime writes.
    #[error("the type `{0}` is written by the runtime alone")]
    RuntimeOnly(String),
    /// Arrays and objects are nested too deeply.
    #[error("{TooDeep}")]
    TooDeep,
    /// The event is larger than the server takes.
    #[error("it is larger than the limit `event_bytes` of {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The largest [`NewEvent::size`].
        limit: usize,
    },
    /// The payload cannot be written as JSON.
    #[error("`data` cannot be written as JSON: {0}")]
    Unserializable(String),
}

impl From<TooDeep> for InvalidEvent {
    fn from(_: TooDeep) -> Self {
        Self::TooDeep
    }
}

/// How JSON is read as an event.
#[derive(Clone, Copy)]
pub(super) struct ReadOptions {
    /// Whether a type has its fields beside `type`, as AG-UI's have, and not in `data`.
    pub is_flat: fn(&str) -> bool,
    /// Whether a `timestamp` that cannot be read is left out, and not refused.
    pub ignores_bad_time: bool,
    pub reply: Option<ReplyKind>,
}

/// The JSON is a frame of a chat agent's reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplyKind {
    /// `RUN_STARTED` is an event too, for the reader to keep or drop.
    AgUi,
    /// Each chunk is the data of an `ai-sdk-chunk`.
    AiSdk,
}

impl ReadOptions {
    pub const STRICT: Self = Self { is_flat: ag_ui::is_type, ignores_bad_time: false, reply: None };
}

/// Events that are logged together. A token is one, and needs no allocation.
pub(crate) type NewEvents = SmallVec<[NewEvent; 1]>;

/// An event on its way to a mission's log. Whatever exists has passed the checks of its type.
///
/// [`EventParser`](crate::EventParser) makes them of JSON text.
#[derive(Clone, Debug, PartialEq)]
pub struct NewEvent {
    kind: CompactString,
    data: Json,
    timestamp: Option<DateTime<Utc>>,
    /// The sender's own fields beside `type` and `data`.
    extras: Option<Json>,
}

impl NewEvent {
    /// An event of any type: one of the built-in ones, or 1 to 64 of `A-Za-z0-9._-`.
    pub fn new(kind: &str, data: &(impl Serialize + ?Sized)) -> Result<Self, InvalidEvent> {
        let data = serde_json::to_string(data).map_err(|error| InvalidEvent::Unserializable(error.to_string()))?;
        Self::unchecked(kind, Json::from_valid(&data, MAX_DEPTH - 1)?).checked()
    }

    /// The event's type.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The event's payload.
    pub fn data(&self) -> &Json {
        &self.data
    }

    /// For the runtime's own events.
    pub(crate) fn unchecked(kind: &str, data: Json) -> Self {
        Self { kind: kind.into(), data, timestamp: None, extras: None }
    }

    /// Reads one valid JSON value as an event of either vocabulary. `None` is an event that is not stored.
    pub(crate) fn from_json(text: &str) -> Result<Option<Self>, InvalidEvent> {
        Self::read(text, ReadOptions::STRICT)
    }

    pub(super) fn read(text: &str, options: ReadOptions) -> Result<Option<Self>, InvalidEvent> {
        let text = compact(text, MAX_DEPTH)?;
        let fields = Fields::parse_compact(&text).ok_or(InvalidEvent::NotAnObject)?;
        let kind = fields.text("type").ok_or_else(|| match fields.raw("type") {
            Some(_) => wrong("type", "a string"),
            None => InvalidEvent::MissingType,
        })?;
        if options.reply == Some(ReplyKind::AiSdk) {
            return Ok(Some(Self::unchecked(kind::AI_SDK_CHUNK, Json::from_valid(&text, MAX_DEPTH - 1)?)));
        }
        // No AG-UI event has a `data` field, so one that does is in our envelope already, as in an export.
        // In a reply, beside the event's own fields, it is just an unknown one.
        let has_own_fields = || options.reply.is_some() && ag_ui::is_type(&kind) && has_extras(&fields);
        let mut event = if (options.is_flat)(&kind) && (fields.raw("data").is_none() || has_own_fields()) {
            // The envelope will add a level, and the stored event has to be readable in its turn.
            compact(&text, MAX_DEPTH - 1)?;
            let sent_at = fields.get("timestamp").and_then(DateTime::from_timestamp_millis).filter(fits_rfc3339);
            Self { timestamp: sent_at, ..Self::unchecked(&kind, fields.without(&["type"]).finish()) }
        } else {
            Self::from_envelope(&kind, &fields, options)?
        };
        if &*event.kind == ag_ui::RUN_STARTED && options.reply.is_none() {
            return Ok(None);
        }
        if let Some(ending) = ag_ui::ending(&event.kind, &event.data) {
            (event.kind, event.data) = (kind::MISSION_COMPLETE.into(), ending);
        }
        event.checked().map(Some)
    }

    fn from_envelope(kind: &str, fields: &Fields, options: ReadOptions) -> Result<Self, InvalidEvent> {
        let timestamp = fields.given("timestamp").map(|_| {
            let parsed = fields.text("timestamp").and_then(|text| DateTime::parse_from_rfc3339(&text).ok());
            let expected = "an RFC 3339 time with an offset, such as 2026-01-01T00:00:00Z";
            parsed.map(|time| time.to_utc()).filter(fits_rfc3339).ok_or(wrong("timestamp", expected))
        });
        Ok(Self {
            kind: kind.into(),
            data: fields.raw("data").map_or_else(Json::empty_object, Json::from_compact),
            timestamp: timestamp.filter(|time| time.is_ok() || !options.ignores_bad_time).transpose()?,
            extras: has_extras(fields).then(|| fields.without(&ENVELOPE).finish()),
        })
    }

    fn checked(self) -> Result<Self, InvalidEvent> {
        let data = || Fields::of(self.data.as_str());
        let is_name = |name: Option<Cow<str>>| name.is_some_and(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
        match &*self.kind {
            name if !kind::is_well_formed(name) => Err(wrong("type", "1 to 64 of A-Z, a-z, 0-9, `.`, `_` and `-`")),
            name if kind::is_runtime_only(name) => Err(InvalidEvent::RuntimeOnly(name.to_owned())),
            kind::PHASE_START | kind::PHASE_COMPLETE | kind::PHASE_ERROR if !is_name(data().text("phase")) => {
                Err(wrong("data.phase", "a string of 1 to 256 bytes"))
            }
            kind::INPUT_REQUESTED if !is_name(data().text("inputId")) => {
                Err(wrong("data.inputId", "a string of 1 to 256 bytes"))
            }
            kind::MISSION_COMPLETE if data().get::<bool>("success").is_none() => {
                Err(wrong("data.success", "true or false"))
            }
            _ => Ok(self),
        }
    }

    /// Whether it ends its mission: a `mission-complete`, which is also what AG-UI's endings are read as.
    pub fn is_ending(&self) -> bool {
        &*self.kind == kind::MISSION_COMPLETE
    }

    pub(crate) fn with_data(&self, data: Json) -> Self {
        Self { kind: self.kind.clone(), data, timestamp: self.timestamp, extras: self.extras.clone() }
    }

    /// For an event that may reach the server long after it happened.
    pub(crate) fn stamp(&mut self, now: DateTime<Utc>) {
        self.timestamp.get_or_insert(now);
    }

    pub(crate) fn timestamp(&self) -> Option<DateTime<Utc>> {
        self.timestamp
    }

    /// The size that `event_bytes` limits: the type, the payload and any fields beside them.
    pub fn size(&self) -> usize {
        self.kind.len() + self.data.as_str().len() + self.extras.as_ref().map_or(0, |extras| extras.as_str().len())
    }

    /// Writes the envelope up to the end of `data`. [`super::Record`] relies on this order.
    pub(super) fn write_head(&self, out: &mut String) {
        out.extend([r#"{"type":""#, self.kind(), r#"","#]);
        if let Some(extras) = self.extras.as_ref().map(Json::as_str) {
            out.extend([&extras[1..extras.len() - 1], ","]);
        }
        out.extend([r#""data":"#, self.data.as_str()]);
    }

    /// Writes the event as a line that [`Self::from_json`] reads back.
    pub(crate) fn write_line(&self, out: &mut String) {
        self.write_head(out);
        if let Some(timestamp) = self.timestamp {
            out.extend([r#","timestamp":""#, &format_time(timestamp), "\""]);
        }
        out.push_str("}\n");
    }
}

fn has_extras(fields: &Fields) -> bool {
    fields.iter().any(|(key, _)| !ENVELOPE.contains(&key))
}

fn wrong(field: &'static str, expected: &'static str) -> InvalidEvent {
    InvalidEvent::Field { field, expected }
}

fn fits_rfc3339(time: &DateTime<Utc>) -> bool {
    (0..=9999).contains(&time.year())
}
