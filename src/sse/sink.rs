use bytes::Bytes;
use std::io;

/// Where an [`SseWriter`](super::SseWriter) sends its frames. They are `Bytes`, so that many sinks can share them.
pub trait FrameSink {
    /// Takes one or more whole frames.
    fn send(&mut self, frames: Bytes) -> io::Result<()>;

    /// Passes on whatever the sink has buffered.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes a [`FrameSink`] of any [`io::Write`].
#[derive(Debug)]
pub struct IoSink<W>(pub W);

impl<W: io::Write> FrameSink for IoSink<W> {
    fn send(&mut self, frames: Bytes) -> io::Result<()> {
        self.0.write_all(&frames)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
