//! Copies the write-ahead log into the database on a thread of its own, so that commits go on meanwhile.

use super::file::DURABLE;
use rusqlite::Connection;
use std::{
    io,
    sync::mpsc::{self, SyncSender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// The journal reuses its pages, and a rare checkpoint copies each of them only once.
const DUE_PAGES: i64 = 8000;
/// A sync takes twice as long while the file grows, which adds up if commits are small. So these reuse a short log.
const DUE_COMMITS: u32 = 256;
/// Looking takes locks, which not every commit should pay for.
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub struct Checkpointer {
    requests: Option<SyncSender<()>>,
    thread: Option<JoinHandle<()>>,
    looked_at: Instant,
    /// Since the last checkpoint was begun.
    commits: u32,
}

impl Checkpointer {
    /// Takes a connection that can write.
    pub fn start(db: Connection) -> io::Result<Self> {
        // Without a buffer, a request is taken only while no checkpoint runs.
        let (requests, requested) = mpsc::sync_channel(0);
        let serve = move || {
            let mut is_durable = false;
            for () in requested {
                // Not at start-up, since this parses the schema.
                is_durable = is_durable || db.execute_batch(DURABLE).is_ok();
                if is_durable {
                    checkpoint(&db);
                }
            }
        };
        let thread = thread::Builder::new().name("sqlite-wal".to_owned()).spawn(serve)?;
        Ok(Self { requests: Some(requests), thread: Some(thread), looked_at: Instant::now(), commits: 0 })
    }

    /// To be called by the writer between its transactions.
    pub fn keep_up(&mut self, writer: &Connection) {
        self.commits += 1;
        if self.looked_at.elapsed() < LOOK_EVERY {
            return;
        }
        self.looked_at = Instant::now();
        let pages = writer
            .prepare_cached("PRAGMA wal_checkpoint(NOOP)")
            .and_then(|mut pragma| pragma.query_row([], |row| Ok((row.get::<_, i64>(1)?, row.get::<_, i64>(2)?))));
        match pages {
            Ok((logged @ 1.., 0)) if logged >= DUE_PAGES || self.commits >= DUE_COMMITS => {
                self.commits = 0;
                _ = self.requests.as_ref().map(|requests| requests.try_send(()));
            }
            // The log begins again only once all of it is copied, which nobody but the writer can catch up with.
            Ok((logged, copied @ 1..)) if copied < logged => checkpoint(writer),
            _ => {}
        }
    }
}

/// What fails, as on a full disk, stays in the log for the next one.
fn checkpoint(db: &Connection) {
    let _ = db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
}

/// Waits until its connection is closed.
impl Drop for Checkpointer {
    fn drop(&mut self) {
        self.requests.take();
        self.thread.take().map(JoinHandle::join);
    }
}
