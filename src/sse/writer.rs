use super::{EncodeError, Encoder, FrameSink, IoSink, JsonEncoder, accept};
use bytes::Bytes;
use std::io;

const CONTENT_TYPE: &str = "text/event-stream; charset=utf-8";

/// The stream takes no more frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// The stream failed just now. Only the error's kind is kept, since its message may hold a path or an address.
    #[error("the event stream failed: {0}")]
    Io(io::ErrorKind),
    /// The writer was closed, or failed earlier.
    #[error("the event stream is closed")]
    Closed,
}

/// Why [`SseWriter::write`] wrote nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The writer is closed for good.
    #[error(transparent)]
    Stream(#[from] StreamError),
    /// The writer is still open.
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

/// Writes events to one stream, in order, each as a whole frame. It owns the framing and not the transport:
/// closing the writer leaves the stream to its owner.
///
/// ```
/// use mission_runtime::SseWriter;
///
/// assert!(SseWriter::accepts(Some("text/event-stream")));
///
/// let mut body = Vec::new();
/// let mut writer = SseWriter::from_io(&mut body);
/// writer.write(&serde_json::json!({"text": "two\nlines"}))?;
/// assert_eq!(writer.events_written(), 1);
///
/// writer.close();
/// assert!(writer.write("too late").is_err());
/// assert_eq!(body, b"data: {\"text\":\"two\\nlines\"}\n\n");
/// # Ok::<(), mission_runtime::sse::WriteError>(())
/// ```
#[derive(Debug)]
pub struct SseWriter<S = (), E = JsonEncoder> {
    sink: S,
    encoder: E,
    closed: bool,
    events_written: u64,
    bytes_written: u64,
}

impl SseWriter {
    /// Whether a request with this `Accept` header, or with none, can be answered with an event stream.
    pub fn accepts(header: Option<&str>) -> bool {
        header.is_none_or(accept::allows_event_stream)
    }

    /// The `Content-Type` of an event stream.
    pub fn content_type() -> &'static str {
        CONTENT_TYPE
    }

    /// The response headers of an event stream, which also keep proxies from buffering or compressing it.
    pub fn headers() -> &'static [(&'static str, &'static str)] {
        &[
            ("Content-Type", CONTENT_TYPE),
            ("Cache-Control", "no-cache, no-transform"),
            ("Connection", "keep-alive"),
            ("X-Accel-Buffering", "no"),
        ]
    }
}

impl<W: io::Write> SseWriter<IoSink<W>> {
    /// Writes JSON frames to any [`io::Write`].
    pub fn from_io(stream: W) -> Self {
        Self::new(IoSink(stream))
    }
}

impl<S: FrameSink> SseWriter<S> {
    /// Writes JSON frames to a sink.
    pub fn new(sink: S) -> Self {
        Self::with_encoder(sink, JsonEncoder)
    }
}

impl<S: FrameSink, E> SseWriter<S, E> {
    /// Writes frames of your own making to a sink.
    pub fn with_encoder(sink: S, encoder: E) -> Self {
        Self { sink, encoder, closed: false, events_written: 0, bytes_written: 0 }
    }

    /// Encodes, writes and flushes one event, and returns its frame.
    pub fn write<T: ?Sized>(&mut self, event: &T) -> Result<Bytes, WriteError>
    where
        E: Encoder<T>,
    {
        if self.closed {
            return Err(StreamError::Closed.into());
        }
        let frame = self.encoder.encode(event)?;
        self.write_encoded(frame.clone(), 1)?;
        Ok(frame)
    }

    /// Writes and flushes whole frames that hold `events` events, so that many writers can share one encoding.
    pub fn write_encoded(&mut self, frames: Bytes, events: u64) -> Result<(), StreamError> {
        let bytes = frames.len() as u64;
        self.attempt(|sink| sink.send(frames).and_then(|()| sink.flush()))?;
        self.events_written += events;
        self.bytes_written += bytes;
        Ok(())
    }

    /// Writes a comment, which clients ignore and which keeps a quiet connection open.
    pub fn keep_alive(&mut self) -> Result<(), StreamError> {
        self.write_encoded(Bytes::from_static(b": keep-alive\n\n"), 0)
    }

    /// Flushes the stream.
    pub fn flush(&mut self) -> Result<(), StreamError> {
        self.attempt(S::flush)
    }

    /// Refuses all further writes. Every earlier one has been flushed already.
    pub fn close(&mut self) {
        self.closed = true;
    }

    /// Whether the writer was closed or has failed.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// The events that were written and flushed.
    pub fn events_written(&self) -> u64 {
        self.events_written
    }

    /// The bytes that were written and flushed, comments included.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    /// The sink.
    pub fn get_ref(&self) -> &S {
        &self.sink
    }

    /// A failure may leave half a frame behind, which nothing can safely follow.
    fn attempt(&mut self, operation: impl FnOnce(&mut S) -> io::Result<()>) -> Result<(), StreamError> {
        if self.closed {
            return Err(StreamError::Closed);
        }
        operation(&mut self.sink).map_err(|error| {
            self.closed = true;
            tracing::debug!(kind = ?error.kind(), "an event stream failed");
            StreamError::Io(error.kind())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    /// Takes every write, and fails the flush with this number.
    struct FlakyStream {
        flushes_left: u32,
    }

    impl io::Write for FlakyStream {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            self.flushes_left = self.flushes_left.wrapping_sub(1);
            if self.flushes_left == 0 { Err(io::Error::new(io::ErrorKind::BrokenPipe, "/secret/path")) } else { Ok(()) }
        }
    }

    #[test]
    fn an_io_failure_closes_the_writer_for_good_and_tells_only_its_kind() {
        let mut writer = SseWriter::from_io(FlakyStream { flushes_left: 2 });
        let frame = writer.write(&1).unwrap();
        let error = writer.write(&2).unwrap_err();
        assert!(matches!(error, WriteError::Stream(StreamError::Io(io::ErrorKind::BrokenPipe))));
        assert!(!format!("{error} {error:?}").contains("secret"));
        assert!(matches!(writer.write(&3), Err(WriteError::Stream(StreamError::Closed))));
        assert_eq!(writer.write_encoded(frame.clone(), 1), Err(StreamError::Closed));
        assert_eq!(writer.flush(), Err(StreamError::Closed));
        assert_eq!(
            (writer.is_closed(), writer.events_written(), writer.bytes_written()),
            (true, 1, frame.len() as u64)
        );
    }

    #[test]
    fn an_encoding_failure_writes_nothing_and_leaves_the_writer_open() {
        let mut writer = SseWriter::from_io(Vec::new());
        assert!(matches!(writer.write(&HashMap::from([((1, 2), 3)])), Err(WriteError::Encode(_))));
        writer.write("next").unwrap();
        assert_eq!((writer.get_ref().0.as_slice(), writer.events_written()), (&b"data: \"next\"\n\n"[..], 1));
    }

    #[test]
    fn raw_json_with_line_breaks_stays_one_frame() {
        let pretty = serde_json::value::RawValue::from_string("[\r\n\n1\n]".to_owned()).unwrap();
        assert_eq!(SseWriter::from_io(Vec::new()).write(&pretty).unwrap(), "data: [1]\n\n");
    }

    #[test]
    fn the_encoder_can_be_replaced_and_shared_frames_are_counted() {
        let shout = |text: &str| Ok(Bytes::from(format!("data: {}\n\n", text.to_uppercase())));
        let mut writer = SseWriter::with_encoder(IoSink(Vec::new()), shout);
        writer.write("a").unwrap();
        writer.write_encoded(Bytes::from("data: b\n\ndata: c\n\n"), 2).unwrap();
        assert_eq!(writer.get_ref().0, b"data: A\n\ndata: b\n\ndata: c\n\n");
        assert_eq!((writer.events_written(), writer.bytes_written()), (3, 27));
    }
}
