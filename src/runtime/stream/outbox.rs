//! The hand-over from a subscriber to its HTTP response, which live on one thread.
//!
//! It holds one write, and is filled only when the response asks for more. A viewer that does not read therefore
//! queues nothing: it only falls behind.

use super::doorbell::Doorbell;
use crate::sse::FrameSink;
use bytes::Bytes;
use futures::Stream;
use std::{
    cell::Cell,
    io,
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker},
};

#[derive(Default)]
struct Slot {
    frames: Cell<Option<Bytes>>,
    /// The most that the response is given at once.
    piece_bytes: usize,
    /// The response has found the slot empty, and waits.
    is_waiting: Cell<bool>,
    response: Cell<Option<Waker>>,
    /// Rung when the response next asks for more, or goes away.
    subscriber: Arc<Doorbell>,
    demand_wanted: Cell<bool>,
    closed: Cell<bool>,
    has_ending: Cell<bool>,
}

impl Slot {
    fn wake_response(&self) {
        self.response.take().into_iter().for_each(Waker::wake);
    }
}

/// The subscriber's end. Dropping it ends the stream, after any frames that it still holds.
pub struct Outbox(Rc<Slot>);

/// The response's end: the bytes of one viewer's stream. Dropping it stops its subscriber, and does nothing else.
pub struct ViewerStream(Rc<Slot>);

pub fn pair(piece_bytes: usize, subscriber: Arc<Doorbell>) -> (Outbox, ViewerStream) {
    let slot = Rc::new(Slot { piece_bytes, subscriber, ..Slot::default() });
    (Outbox(slot.clone()), ViewerStream(slot))
}

impl Outbox {
    pub fn has_room(&self) -> bool {
        self.0.is_waiting.get()
    }

    /// Returns whether that had been asked for already.
    pub fn call_when_room(&self) -> bool {
        self.0.demand_wanted.replace(true)
    }

    pub fn doorbell(&self) -> Arc<Doorbell> {
        self.0.subscriber.clone()
    }

    pub fn unsent_bytes(&self) -> usize {
        let frames = self.0.frames.take();
        let bytes = frames.as_ref().map_or(0, Bytes::len);
        self.0.frames.set(frames);
        bytes
    }

    /// Frees what the response has not taken yet, and returns its size.
    pub fn take_back(&self) -> usize {
        self.0.frames.take().map_or(0, |frames| frames.len())
    }

    /// Says that the mission's last frame has been sent.
    pub fn mark_ending(&self) {
        self.0.has_ending.set(true);
    }

    pub fn is_abandoned(&self) -> bool {
        self.0.closed.get()
    }
}

impl FrameSink for Outbox {
    fn send(&mut self, frames: Bytes) -> io::Result<()> {
        if self.is_abandoned() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if !self.0.is_waiting.replace(false) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        self.0.frames.set(Some(frames));
        self.0.wake_response();
        Ok(())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.0.closed.set(true);
        self.0.wake_response();
    }
}

impl ViewerStream {
    /// Whether it has yielded all of the mission, through its ending.
    pub fn is_complete(&self) -> bool {
        self.0.has_ending.get()
    }
}

impl Stream for ViewerStream {
    type Item = Bytes;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let slot = &self.0;
        match slot.frames.take() {
            None if !slot.closed.get() => {
                slot.is_waiting.set(true);
                slot.response.set(Some(cx.waker().clone()));
                if slot.demand_wanted.replace(false) {
                    slot.subscriber.ring();
                }
                Poll::Pending
            }
            Some(mut frames) if frames.len() > slot.piece_bytes => {
                slot.frames.set(Some(frames.split_off(slot.piece_bytes)));
                Poll::Ready(Some(frames))
            }
            frames => Poll::Ready(frames),
        }
    }
}

impl Drop for ViewerStream {
    fn drop(&mut self) {
        self.0.closed.set(true);
        self.0.subscriber.ring();
    }
}
