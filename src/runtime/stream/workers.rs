//! Runs viewers' heavy work a few at a time, within the memory budget, and off the threads that serve requests.

use super::{
    feed::Feed,
    projection::{Cut, Projected, Projection},
    tail::WRITE_BYTES,
};
use crate::{
    event::Batches,
    runtime::{
        RuntimeError,
        log::{STORE_RETRY, bytes_of, read_more},
        memory::Memory,
    },
    store::{Reader, StoreError},
};
use std::sync::Arc;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};

/// How many pages are read or projected at once. Their size is known only afterwards, so this is what bounds them.
const SLOTS: usize = 4;

pub struct Workers {
    store: Arc<dyn Reader>,
    memory: Memory,
    threads: Handle,
    slots: Arc<Semaphore>,
}

impl Workers {
    pub fn new(store: Arc<dyn Reader>, memory: Memory, threads: Handle) -> Self {
        Self { store, memory, threads, slots: Arc::new(Semaphore::new(SLOTS)) }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Slots go in order of arrival. Nobody waits for memory while holding one.
    pub async fn slot(&self) -> OwnedSemaphorePermit {
        self.slots.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    pub async fn compute<T: Send + 'static>(
        &self,
        slot: OwnedSemaphorePermit,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, RuntimeError> {
        let done = self.threads.spawn_blocking(move || (work(), slot)).await;
        done.map(|(result, _slot)| result).map_err(|_| RuntimeError::Unresponsive)
    }

    /// The next batches of a log that is known to go beyond `after`.
    pub async fn read(&self, feed: &Feed, after: u64) -> Result<Batches, RuntimeError> {
        match feed.batches_after(after) {
            Some(batches) => Ok(batches),
            None => Ok(read_more(&*self.store, feed.id(), after, WRITE_BYTES).await?.into()),
        }
    }

    /// Advances a projection on this thread if that is quick and has room. Otherwise it is handed back.
    pub(super) fn try_advance(&self, feed: &Feed, projection: Projection, cut: Cut) -> Result<Projected, Projection> {
        let batches = feed.read_on(projection.last_seq()).filter(|batches| projection.is_light(batches));
        match batches.and_then(|batches| Some((self.memory.frames.try_reserve(bytes_of(&batches))?, batches))) {
            Some((_room, batches)) => Ok(projection.advance(&batches, cut, &self.memory.frames)),
            None => Err(projection),
        }
    }

    /// Advances a projection by one page. It waits for memory, and for a store that is away.
    pub(super) async fn advance(
        &self,
        feed: &Feed,
        projection: Projection,
        cut: Cut,
    ) -> Result<Projected, RuntimeError> {
        let frames = self.memory.frames.clone();
        let mut room = frames.empty();
        loop {
            let slot = self.slot().await;
            let batches = match self.read(feed, projection.last_seq()).await {
                Err(RuntimeError::Store(StoreError::Unavailable(_))) => {
                    drop(slot);
                    room.shrink_to(0);
                    tokio::time::sleep(STORE_RETRY).await;
                    continue;
                }
                read => read?,
            };
            let bytes = bytes_of(&batches);
            if !room.try_resize(bytes) {
                drop((batches, slot, room));
                room = frames.reserve(bytes).await;
            } else if projection.is_light(&batches) {
                return Ok(projection.advance(&batches, cut, &frames));
            } else {
                return self.compute(slot, move || (projection.advance(&batches, cut, &frames), room).0).await;
            }
        }
    }
}
