//! Group commit: one writer commits whatever arrived, from all missions, during its previous commit.

use super::closed;
use crate::store::StoreError;
use rusqlite::Connection;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};
use tokio::sync::{mpsc, oneshot};

/// How often the writer lets the thread's other tasks add to a group. It never waits for a clock.
const GATHER_TURNS: usize = 8;

/// The queue needs no bound of its own: each caller waits for its reply, and a mission has one append in flight.
#[derive(Clone)]
pub struct Writer {
    queue: mpsc::UnboundedSender<Order>,
    failing: Arc<AtomicBool>,
}

enum Order {
    Write(Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

trait Job: Send {
    /// May be called again after a rollback.
    fn execute(&mut self, db: &Connection) -> rusqlite::Result<()>;
    fn reply(self: Box<Self>, committed: Result<(), StoreError>);
}

struct Write<F, T> {
    statements: F,
    output: Option<T>,
    reply: oneshot::Sender<Result<T, StoreError>>,
}

impl<F: Fn(&Connection) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn execute(&mut self, db: &Connection) -> rusqlite::Result<()> {
        self.output = Some((self.statements)(db)?);
        Ok(())
    }

    fn reply(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self { output, reply, .. } = *self;
        let _ = reply.send(committed.and_then(|()| output.ok_or_else(closed)));
    }
}

impl Writer {
    /// The writer is a task on the calling thread, and blocks that for each commit. Mission actors that share the
    /// thread would be waiting for the commit anyway, and save two wake-ups, which cost as much as the sync.
    pub fn start(db: Connection) -> Self {
        let ((queue, orders), failing) = (mpsc::unbounded_channel(), Arc::<AtomicBool>::default());
        tokio::spawn(serve(db, orders, failing.clone()));
        Self { queue, failing }
    }

    /// Runs the statements in a transaction, perhaps with others', and returns once that is synced.
    pub async fn run<T: Send + 'static>(
        &self,
        statements: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, replied) = oneshot::channel();
        self.queue.send(Order::Write(Box::new(Write { statements, output: None, reply }))).map_err(|_| closed())?;
        replied.await.map_err(|_| closed())?
    }

    /// Whether the last commit that had anything to write failed.
    pub fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        if self.queue.send(Order::Close(done)).is_ok() {
            let _ = closed.await;
        }
    }
}

async fn serve(db: Connection, mut orders: mpsc::UnboundedReceiver<Order>, failing: Arc<AtomicBool>) {
    let mut arrived = Vec::new();
    while orders.recv_many(&mut arrived, usize::MAX).await > 0 {
        // Where several missions are writing, others on this thread may be about to.
        for _ in 0..if arrived.len() > 1 { GATHER_TURNS } else { 0 } {
            tokio::task::yield_now().await;
            if orders.is_empty() {
                break;
            }
            orders.recv_many(&mut arrived, usize::MAX).await;
        }
        let (mut group, mut closing) = (Vec::new(), None);
        for order in arrived.drain(..) {
            match order {
                Order::Write(job) => group.push(job),
                Order::Close(done) => closing = Some(done),
            }
        }
        commit_group(&db, group, &failing);
        if let Some(done) = closing {
            drop(db);
            let _ = done.send(());
            return;
        }
    }
}

fn commit_group(db: &Connection, mut group: Vec<Box<dyn Job>>, failing: &AtomicBool) {
    let changes_before = db.total_changes();
    let committed = transact(db, &mut group).map_err(StoreError::from);
    if committed.is_err() && group.len() > 1 {
        // One job may have spoilt it for all, and each deserves its own result.
        return group.into_iter().for_each(|job| commit_group(db, vec![job], failing));
    }
    if committed.is_err() || db.total_changes() != changes_before {
        failing.store(committed.is_err(), Ordering::Relaxed);
    }
    group.into_iter().for_each(|job| job.reply(committed.clone()));
}

fn transact(db: &Connection, group: &mut [Box<dyn Job>]) -> rusqlite::Result<()> {
    let command = |sql| db.prepare_cached(sql)?.execute([]).map(drop);
    command("BEGIN IMMEDIATE")?;
    let committed = group.iter_mut().try_for_each(|job| job.execute(db)).and_then(|()| command("COMMIT"));
    // Some failures roll back by themselves.
    if !db.is_autocommit() {
        command("ROLLBACK")?;
    }
    committed
}
