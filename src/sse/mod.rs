//! Writes Server-Sent Events to any stream.

mod accept;
mod encoder;
mod sink;
mod writer;

pub use encoder::{EncodeError, Encoder, JsonEncoder};
pub use sink::{FrameSink, IoSink};
pub use writer::{SseWriter, StreamError, WriteError};
