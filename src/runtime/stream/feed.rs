use super::{
    doorbell::Doorbell,
    lane::Lanes,
    tail::{End, Tail},
};
use crate::{
    event::{Batch, Batches, Event, MissionId},
    runtime::memory::Pool,
};
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{
        AtomicUsize,
        Ordering::{Relaxed, SeqCst},
    },
};
use tokio::sync::{SetOnce, watch};

/// This many subscribers need no relay. Few chats have more, so their tokens are spared one.
const DIRECT_SUBSCRIBERS: usize = 2;
/// A log this short is kept without a viewer too, since its attempt and its starter are about to read it.
const OPENING_EVENTS: u64 = 8;

/// The end of a mission's log, which its actor writes and its subscribers read.
pub struct Feed {
    id: MissionId,
    /// The actor shares these two locks with viewers. They are held to copy pointers or to wake, never for their work.
    tail: Mutex<Tail>,
    direct: Mutex<[Option<Arc<Doorbell>>; DIRECT_SUBSCRIBERS]>,
    /// While there are any, the direct subscribers take part in their rounds. A write to them for each commit would
    /// hold up the next.
    relays: AtomicUsize,
    /// The viewers' own. The actor never touches them.
    pub(super) lanes: Lanes,
    pub(super) viewers: AtomicUsize,
    finished: SetOnce<()>,
    /// Wakes one relay on each thread that has further subscribers. Wake-ups that pile up count as one.
    changed: watch::Sender<()>,
}

/// Counts as one stalled viewer for as long as it lives.
pub struct Stall {
    feed: Arc<Feed>,
    seq: u64,
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.feed.tail.lock().stalls.end(self.seq);
    }
}

impl Feed {
    pub fn new(id: MissionId, tails: Pool) -> Self {
        let (direct, relays, lanes, viewers, finished, changed) = Default::default();
        Self { id, tail: Mutex::new(Tail::new(tails.empty())), direct, relays, lanes, viewers, finished, changed }
    }

    pub fn id(&self) -> MissionId {
        self.id
    }

    pub fn viewers(&self) -> usize {
        self.viewers.load(Relaxed)
    }

    pub fn end(&self) -> End {
        self.tail.lock().end
    }

    pub fn is_finished(&self) -> bool {
        self.finished.initialized()
    }

    /// Gives up `waiting` when the mission ends.
    pub(super) async fn unless_finished<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        tokio::select! { biased; _ = self.finished.wait() => None, done = waiting => Some(done), }
    }

    /// Hands committed batches to the viewers, who are then to be woken. This never waits for one.
    pub fn extend(&self, batches: &[Arc<Batch>], last_seq: u64, finished: bool) {
        let kept = if self.viewers() == 0 && last_seq > OPENING_EVENTS { &[] } else { batches };
        self.tail.lock().extend(kept, last_seq, finished);
        if finished {
            let _ = self.finished.set(());
        }
    }

    /// Evicts what was published before the previous call, so that a quiet mission holds no events in memory.
    pub fn age(&self) {
        self.tail.lock().age();
    }

    /// Ends the streams where they are. That says nothing about the mission, and their viewers reconnect.
    pub fn close(&self) {
        self.tail.lock().end.closed = true;
        self.wake_viewers();
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// `None` unless it is in memory.
    pub fn event(&self, seq: u64) -> Option<Event> {
        Some(self.batches_after(seq - 1)?.first()?.records_after(seq - 1).next()?.to_event())
    }

    pub(super) fn batches_after(&self, after: u64) -> Option<Batches> {
        self.tail.lock().batches_after(after)
    }

    /// The same for a viewer. If no other has any use for them, those that it has read are freed with the next commit:
    /// a chat's few batches then stay in the CPU's cache, where two seconds of them would not.
    pub(super) fn read_on(&self, after: u64) -> Option<Batches> {
        let mut tail = self.tail.lock();
        let evicted = tail.end.evicted;
        if self.viewers() == tail.stalls.left_behind(evicted) + 1 {
            tail.read_through = after.min(tail.end.last_seq);
        }
        tail.batches_after(after)
    }

    /// For a viewer that has been sent the events up to `seq`, and takes no more.
    pub(super) fn note_stall(self: &Arc<Self>, seq: u64) -> Stall {
        self.tail.lock().stalls.begin(seq);
        Stall { feed: self.clone(), seq }
    }

    /// Has each change ring this doorbell, and returns its place. `None` if all are taken.
    pub(super) fn wake_directly(&self, doorbell: &Arc<Doorbell>) -> Option<usize> {
        let mut direct = self.direct.lock();
        direct.iter().position(Option::is_none).inspect(|place| direct[*place] = Some(doorbell.clone()))
    }

    pub(super) fn stop_waking(&self, place: usize) {
        self.direct.lock()[place] = None;
    }

    /// Returns the changes that the relay is to pass on, also to the direct subscribers.
    pub(super) fn add_relay(&self) -> watch::Receiver<()> {
        let changes = self.changes();
        self.relays.fetch_add(1, SeqCst);
        changes
    }

    pub(super) fn remove_relay(&self) {
        self.relays.fetch_sub(1, SeqCst);
        // It may have left a change behind.
        self.wake_direct_subscribers();
    }

    pub(super) fn wake_direct_subscribers(&self) {
        self.direct.lock().iter().flatten().for_each(|doorbell| doorbell.ring());
    }

    pub(super) fn wake_viewers(&self) {
        if self.relays.load(SeqCst) == 0 {
            self.wake_direct_subscribers();
        }
        // Unlike `send_replace`, this costs nothing while no relay or host is listening.
        let _ = self.changed.send(());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        event::{BatchWriter, NewEvent},
        runtime::memory::Memory,
    };

    #[test]
    fn without_a_viewer_only_the_opening_of_a_log_is_kept() {
        let feed = Feed::new(MissionId::random(), Memory::new(1 << 30).tails);
        let kept = [1, OPENING_EVENTS, OPENING_EVENTS + 1].map(|last_seq| {
            let mut log = BatchWriter::after(feed.end().last_seq, chrono::Utc::now());
            (feed.end().last_seq..last_seq).for_each(|_| _ = log.push(&NewEvent::new("a", &()).unwrap()));
            feed.extend(&log.finish(), last_seq, false);
            [1, last_seq].map(|seq| feed.event(seq).map(|event| event.seq))
        });
        assert_eq!(kept, [[Some(1), Some(1)], [Some(1), Some(OPENING_EVENTS)], [None, None]]);
    }
}
