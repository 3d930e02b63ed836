//! The subscriber actor: one for each open stream, holding that stream's one [`SseWriter`].

use super::{
    alarm::Alarm,
    doorbell::{Doorbell, Ring},
    feed::Stall,
    outbox::{self, Outbox, ViewerStream},
    reader::{Reader, Step},
    relay::{self, Membership},
};
use crate::{runtime::metrics::Metrics, sse::SseWriter};
use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, StreamHandler, WrapFuture};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// Proxies close a connection that has been silent for long.
pub const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Less than this is not worth making again. It is also more than any comment, which the reader knows nothing of.
const RECLAIMED_BYTES: usize = 256;

enum Standing {
    New,
    Listening {
        _membership: Membership,
    },
    /// The viewer does not read, so commits wake no thread for its sake.
    Stalled {
        _stall: Stall,
    },
}

pub struct Subscriber {
    writer: SseWriter<Outbox>,
    reader: Reader,
    /// Frames that arrived while a comment was taking up the outbox. Boxed, since few viewers ever have any.
    held: Option<Box<Step>>,
    working: bool,
    written_at: Instant,
    /// The bytes that the response had taken at the last check.
    taken_at_check: Option<u64>,
    stall_limit: Duration,
    metrics: Arc<Metrics>,
    standing: Standing,
    next_check: Option<Alarm>,
}

impl Subscriber {
    /// The stream yields at most `piece_bytes` at a time.
    pub fn spawn(reader: Reader, piece_bytes: usize, stall_limit: Duration, metrics: Arc<Metrics>) -> ViewerStream {
        let (mut ctx, doorbell) = (Context::<Self>::new(), Arc::<Doorbell>::default());
        ctx.add_stream(doorbell.clone().messages());
        let (outbox, stream) = outbox::pair(piece_bytes, doorbell);
        ctx.run(Self {
            writer: SseWriter::new(outbox),
            reader,
            held: None,
            working: false,
            written_at: Instant::now(),
            taken_at_check: None,
            stall_limit,
            metrics,
            standing: Standing::New,
            next_check: None,
        });
        stream
    }

    fn deliver(&mut self, ctx: &mut Context<Self>) {
        while !self.writer.is_closed() && !self.writer.get_ref().is_abandoned() {
            if self.working {
                // Work may wait long for memory, and a shutdown must not.
                if !self.reader.feed().end().closed {
                    return;
                }
                break;
            }
            if !self.writer.get_ref().has_room() {
                if self.writer.get_ref().call_when_room() && !matches!(self.standing, Standing::Stalled { .. }) {
                    self.standing = Standing::Stalled { _stall: self.reader.stall() };
                }
                return;
            }
            // Before it reads, so that no commit falls in between.
            if !matches!(self.standing, Standing::Listening { .. }) {
                let _membership = relay::join(self.reader.feed(), self.writer.get_ref().doorbell());
                self.standing = Standing::Listening { _membership };
            }
            match self.held.take().map_or_else(|| self.reader.next(), |step| *step) {
                Step::Frames { bytes, .. } if bytes.is_empty() => {}
                Step::Frames { bytes, count } => {
                    self.written_at = Instant::now();
                    self.metrics.deliveries.inc_by(count);
                    // A failure closes the writer, which ends this loop.
                    let _ = self.writer.write_encoded(bytes, count);
                    if self.reader.has_caught_up() {
                        return;
                    }
                }
                Step::Work(work) => {
                    self.working = true;
                    ctx.spawn(work.into_actor(self).map(|done, subscriber, ctx| {
                        match done {
                            Ok(projected) => subscriber.held = Some(subscriber.reader.resume(projected).into()),
                            Err(error) => {
                                tracing::warn!(mission = %subscriber.reader.feed().id(), %error, "a stream cannot go on");
                                subscriber.writer.close();
                            }
                        }
                        subscriber.working = false;
                        subscriber.deliver(ctx);
                    }));
                }
                Step::Wait => return,
                Step::End => {
                    self.writer.get_ref().mark_ending();
                    self.writer.close();
                }
                Step::Closed => self.writer.close(),
            }
        }
        ctx.stop();
    }

    /// Keeps a quiet stream open, drops a stalled one, and frees the memory that either holds.
    fn check(&mut self, ctx: &mut Context<Self>) {
        // The socket's own timeout comes first, and unlike this it can tell a slow reader from a stalled one.
        let stall_limit = self.stall_limit.saturating_mul(2);
        let (silence, has_room) = (self.written_at.elapsed(), self.writer.get_ref().has_room());
        if !has_room && silence >= stall_limit {
            return ctx.stop();
        }
        if has_room && silence >= KEEP_ALIVE && self.reader.is_between_frames() {
            self.written_at = Instant::now();
            let _ = self.writer.keep_alive();
        }
        self.reader.trim();
        let taken = self.writer.bytes_written() - self.writer.get_ref().unsent_bytes() as u64;
        if self.taken_at_check.replace(taken) == Some(taken) {
            self.release_memory(ctx);
        }
        let until_comment = KEEP_ALIVE.checked_sub(self.written_at.elapsed()).unwrap_or(KEEP_ALIVE);
        self.check_again_in(until_comment.min(stall_limit));
    }

    /// For a viewer that has taken nothing since the last check. It loses nothing but time.
    fn release_memory(&mut self, ctx: &mut Context<Self>) {
        self.reader.release_memory(!self.writer.get_ref().has_room());
        if !self.reader.workers().memory().frames.has_waiters() {
            return;
        }
        let unsent = match self.held.take().as_deref() {
            Some(Step::Frames { bytes, .. }) => bytes.len(),
            _ if self.writer.get_ref().unsent_bytes() >= RECLAIMED_BYTES => self.writer.get_ref().take_back(),
            _ => 0,
        };
        if unsent > 0 {
            self.reader.unsend(unsent);
            self.deliver(ctx);
        }
    }

    fn check_again_in(&mut self, delay: Duration) {
        let doorbell = self.writer.get_ref().doorbell();
        self.next_check = Some(Alarm::set(Instant::now() + delay, doorbell, self.reader.workers()));
    }
}

impl Actor for Subscriber {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.check_again_in(KEEP_ALIVE.min(self.stall_limit));
        self.deliver(ctx);
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        // The kernel times a stall from when the viewer's window closed, which was before the last write.
        if !self.writer.get_ref().has_room() && self.written_at.elapsed() >= self.stall_limit / 2 {
            self.metrics.dropped_viewers.inc();
        }
        let (frames, bytes) = (self.writer.events_written(), self.writer.bytes_written());
        tracing::debug!(mission = %self.reader.feed().id(), frames, bytes, "a stream closed");
    }
}

impl StreamHandler<Ring> for Subscriber {
    fn handle(&mut self, ring: Ring, ctx: &mut Context<Self>) {
        match ring {
            Ring::Deliver => self.deliver(ctx),
            Ring::Check => self.check(ctx),
        }
    }
}
