//! Reads run on threads and connections of their own, so that they never wait for a commit or hold one up.

use crate::store::StoreError;
use parking_lot::Mutex;
use rusqlite::Connection;
use std::{io, thread};
use tokio::sync::oneshot;

/// A reader drops its cache after every commit, and the kernel has the pages anyway.
const CACHE_KIB: i32 = 256;

type Query = Box<dyn FnOnce(&Connection) + Send>;

/// When each connection parses the schema, which takes a millisecond of its own thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Warming {
    AtOnce,
    AtFirstQuery,
}

/// The queue needs no bound of its own: each caller waits for its reply.
pub struct Readers {
    queue: Mutex<Option<flume::Sender<Query>>>,
    /// Each resolves when its thread has closed its connection.
    stopped: Mutex<Vec<oneshot::Receiver<()>>>,
}

impl Readers {
    pub fn start(connections: Vec<Connection>, warming: Warming) -> io::Result<Self> {
        let (queue, queries) = flume::unbounded::<Query>();
        let start = |db: Connection| {
            let (queries, (running, stopped)) = (queries.clone(), oneshot::channel());
            thread::Builder::new().name("sqlite-reader".to_owned()).spawn(move || {
                let mut queries = queries.iter().peekable();
                // This parses the schema.
                if (warming == Warming::AtOnce || queries.peek().is_some())
                    && let Err(error) = db.pragma_update(None, "cache_size", -CACHE_KIB)
                {
                    tracing::warn!(%error, "a reader keeps SQLite's larger default cache");
                }
                queries.for_each(|query| query(&db));
                drop((db, running));
            })?;
            Ok(stopped)
        };
        let stopped = connections.into_iter().map(start).collect::<io::Result<_>>()?;
        Ok(Self { queue: Mutex::new(Some(queue)), stopped: Mutex::new(stopped) })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, replied) = oneshot::channel();
        let query: Query = Box::new(move |db| {
            if !reply.is_closed() {
                let _ = reply.send(query(db));
            }
        });
        self.queue.lock().as_ref().and_then(|queue| queue.send(query).ok()).ok_or_else(StoreError::closed)?;
        replied.await.map_err(|_| StoreError::closed())?
    }

    pub async fn close(&self) {
        self.queue.lock().take();
        let stopped = std::mem::take(&mut *self.stopped.lock());
        futures::future::join_all(stopped).await;
    }
}
