//! The vocabulary: events as agents write them, and as the log keeps them.
//!
//! Payloads stay JSON text from end to end, so keys, their order and numbers reach every viewer as they were sent.

pub(crate) mod ag_ui;
mod batch;
mod fields;
mod id;
pub(crate) mod ingest;
mod json;
pub(crate) mod kind;
mod message;
mod new_event;
mod outline;
mod parser;
pub mod payload;
mod record;
mod repair;
pub(crate) mod scan;
mod string;

pub(crate) use batch::{Batch, BatchWriter, Batches, CorruptBatch};
pub(crate) use fields::{Fields, ObjectWriter};
pub use id::MissionId;
pub use json::Json;
pub(crate) use json::{MAX_DEPTH, TooDeep};
pub(crate) use message::ChatMessage;
pub use new_event::{InvalidEvent, NewEvent};
pub(crate) use new_event::{NewEvents, ReplyKind};
pub(crate) use outline::Remains;
pub use parser::{EventParser, ParsedEvent};
pub use record::Event;
pub(crate) use record::{Record, format_time, serialize_time};
pub(crate) use string::LossyString;
pub(crate) use string::{DeltaDecoder, JsonStr};
