use bytes::Bytes;
use serde::Serialize;
use std::error::Error;

/// An event could not be turned into a frame. Nothing was written.
#[derive(Debug, thiserror::Error)]
#[error("the event cannot be encoded: {0}")]
pub struct EncodeError(#[source] Box<dyn Error + Send + Sync>);

impl EncodeError {
    /// Wraps an error or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}

/// Turns an event into one whole frame, with its closing blank line. A closure will do.
pub trait Encoder<T: ?Sized> {
    /// Encodes one event.
    fn encode(&mut self, event: &T) -> Result<Bytes, EncodeError>;
}

impl<T: ?Sized, F: FnMut(&T) -> Result<Bytes, EncodeError>> Encoder<T> for F {
    fn encode(&mut self, event: &T) -> Result<Bytes, EncodeError> {
        self(event)
    }
}

/// Encodes anything that serializes as a single `data:` line of JSON.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct JsonEncoder;

impl<T: Serialize + ?Sized> Encoder<T> for JsonEncoder {
    fn encode(&mut self, event: &T) -> Result<Bytes, EncodeError> {
        let mut frame = b"data: ".to_vec();
        serde_json::to_writer(&mut frame, event).map_err(EncodeError::new)?;
        // Strings have theirs escaped, so these can only be the white space of a `RawValue`.
        frame.retain(|byte| !matches!(byte, b'\r' | b'\n'));
        frame.extend_from_slice(b"\n\n");
        Ok(frame.into())
    }
}
