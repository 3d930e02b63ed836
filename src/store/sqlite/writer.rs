//! Group commit: one thread commits whatever arrived, from all missions, during its previous commit.

use super::{checkpointer::Checkpointer, journal::Journal, updates};
use crate::{
    event::MissionId,
    store::{Append, Appended, Pace, StoreError},
};
use foldhash::{HashMap, HashMapExt};
use futures::TryFutureExt;
use rusqlite::{Connection, ErrorCode};
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};
use tokio::sync::{oneshot, watch};

/// How long a group waits for another process to give up the write lock, and in what steps.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const LOCK_STEP: Duration = Duration::from_millis(200);

/// The queue needs no bound of its own: each caller waits for its reply, and a mission has one append in flight.
#[derive(Clone)]
pub struct Writer {
    queue: mpsc::Sender<Order>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// The last commit that had anything to write failed.
    failing: AtomicBool,
    closing: AtomicBool,
    /// A group has been waiting for the write lock for more than a step.
    locked_out: watch::Sender<bool>,
}

enum Order {
    Write(Box<dyn Job>),
    EmptyJournal(oneshot::Sender<()>),
    Close(oneshot::Sender<()>),
}

/// The mission whose log a job touches, and whether it does so under a lease.
type Touched = (MissionId, bool);

trait Job: Send {
    fn mission(&self) -> Option<Touched>;
    /// May be called again after a rollback.
    fn execute(&mut self, db: &Connection, journal: &mut Journal) -> rusqlite::Result<()>;
    fn reply(self: Box<Self>, committed: Result<(), StoreError>);
}

struct Write<F, T, R> {
    mission: Option<Touched>,
    statements: F,
    output: Option<T>,
    reply: R,
}

impl<F, T, R> Job for Write<F, T, R>
where
    F: Fn(&Connection, &mut Journal) -> rusqlite::Result<T> + Send,
    T: Send,
    R: FnOnce(Result<T, StoreError>) + Send,
{
    fn mission(&self) -> Option<Touched> {
        self.mission
    }

    fn execute(&mut self, db: &Connection, journal: &mut Journal) -> rusqlite::Result<()> {
        self.output = Some((self.statements)(db, journal)?);
        Ok(())
    }

    fn reply(self: Box<Self>, committed: Result<(), StoreError>) {
        let Self { output, reply, .. } = *self;
        reply(committed.and_then(|()| output.ok_or_else(StoreError::closed)));
    }
}

impl Writer {
    pub fn start(db: Connection, journal: Journal, checkpointer: Checkpointer, pace: Pace) -> io::Result<Self> {
        let ((queue, orders), state) = (mpsc::channel(), Arc::<State>::default());
        db.busy_timeout(LOCK_STEP).map_err(io::Error::other)?;
        let committer = Committer { checkpointer, db, journal, pace, state: state.clone(), has_stale_leases: true };
        thread::Builder::new().name("sqlite-writer".to_owned()).spawn(move || committer.serve(&orders))?;
        Ok(Self { queue, state })
    }

    /// Runs the statements in a transaction, perhaps with others', and returns once that is synced.
    pub async fn run<T: Send + 'static>(
        &self,
        statements: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run_with_journal(None, move |db, _| statements(db)).await
    }

    pub fn append(
        &self,
        append: Append,
        on_synced: impl FnOnce() + Send + 'static,
    ) -> impl Future<Output = Result<Appended, StoreError>> {
        let mission = Some((append.id, append.lease.is_some()));
        let tell = |appended: &Appended| {
            if *appended == Appended::Done {
                on_synced();
            }
        };
        self.submit(mission, move |db, journal| updates::append(db, journal, &append), tell)
    }

    /// The same as [`Self::run`], for statements that touch one mission's log.
    pub fn run_with_journal<T: Send + 'static>(
        &self,
        mission: Option<Touched>,
        statements: impl Fn(&Connection, &mut Journal) -> rusqlite::Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T, StoreError>> {
        self.submit(mission, statements, |_| ())
    }

    /// The statements are queued at once, so that the future, of which there is one for each token, holds nothing but
    /// the reply.
    fn submit<T: Send + 'static>(
        &self,
        mission: Option<Touched>,
        statements: impl Fn(&Connection, &mut Journal) -> rusqlite::Result<T> + Send + 'static,
        on_synced: impl FnOnce(&T) + Send + 'static,
    ) -> impl Future<Output = Result<T, StoreError>> {
        let (caller, replied) = oneshot::channel();
        let reply = |result: Result<T, StoreError>| drop(caller.send(result.inspect(on_synced)));
        // A closed queue drops the reply.
        let _ = self.queue.send(Order::Write(Box::new(Write { mission, statements, output: None, reply })));
        replied.unwrap_or_else(|_| Err(StoreError::closed()))
    }

    /// Succeeds if a write does. It does not wait for a lock that another process holds.
    pub async fn probe(&self) -> Result<(), StoreError> {
        // On a full disk a small write may still fit where real ones do not.
        let bytes = if self.state.failing.load(Relaxed) { 1 << 20 } else { 8 };
        let mut locked_out = self.state.locked_out.subscribe();
        tokio::select! {
            biased;
            _ = locked_out.wait_for(|locked_out| *locked_out) => {
                Err(StoreError::Unavailable("another process holds its write lock".to_owned()))
            }
            written = self.run(move |db| updates::probe(db, bytes)) => written,
        }
    }

    pub async fn close(&self) {
        self.state.closing.store(true, Relaxed);
        self.carry_out(Order::Close).await;
    }

    /// For statements that delete missions, whose events the journal would keep for some seconds more.
    pub async fn erase<T: Send + 'static>(
        &self,
        statements: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let output = self.run(statements).await?;
        self.carry_out(Order::EmptyJournal).await;
        Ok(output)
    }

    async fn carry_out(&self, order: fn(oneshot::Sender<()>) -> Order) {
        let (done, finished) = oneshot::channel();
        if self.queue.send(order(done)).is_ok() {
            let _ = finished.await;
        }
    }
}

struct Committer {
    /// Dropped before `db`, which as the last connection empties the write-ahead log.
    checkpointer: Checkpointer,
    db: Connection,
    journal: Journal,
    pace: Pace,
    state: Arc<State>,
    /// The previous server's leases are ended by the first commit, so that opening needs no write.
    has_stale_leases: bool,
}

impl Committer {
    fn serve(mut self, orders: &mpsc::Receiver<Order>) {
        while let Some(first) = self.next_order(orders) {
            self.pace.delay(Instant::now()).into_iter().for_each(thread::sleep);
            let (mut jobs, mut closing) = (Vec::new(), None);
            for order in Vec::from_iter([first].into_iter().chain(orders.try_iter())) {
                match order {
                    Order::Write(job) => jobs.push(job),
                    Order::EmptyJournal(_done) => self.empty_journal(),
                    Order::Close(done) => closing = Some(done),
                }
            }
            while !jobs.is_empty() {
                let mut missions = HashMap::with_capacity(jobs.len());
                let repeat = jobs.iter().position(|job| {
                    job.mission().is_some_and(|(id, is_leased)| missions.insert(id, is_leased).is_some())
                });
                let later = jobs.split_off(repeat.unwrap_or(jobs.len()));
                self.pace.begin_commit(Instant::now(), missions);
                self.commit(std::mem::replace(&mut jobs, later));
            }
            if let Some(done) = closing {
                self.empty_journal();
                drop(self);
                let _ = done.send(());
                return;
            }
        }
    }

    /// Empties the journal whenever that falls due meanwhile.
    fn next_order(&mut self, orders: &mpsc::Receiver<Order>) -> Option<Order> {
        while let Some(due_at) = self.journal.due_at() {
            match due_at.checked_duration_since(Instant::now()).map(|left| orders.recv_timeout(left)) {
                None | Some(Err(mpsc::RecvTimeoutError::Timeout)) => self.empty_journal(),
                Some(received) => return received.ok(),
            }
        }
        orders.recv().ok()
    }

    /// A failure loses nothing: the journal is read again when the file is opened.
    fn empty_journal(&mut self) {
        if self.journal.postpone() {
            let statements = |db: &Connection, journal: &mut Journal| journal.empty(db);
            self.commit(vec![Box::new(Write { mission: None, statements, output: None, reply: drop })]);
        }
    }

    fn commit(&mut self, mut group: Vec<Box<dyn Job>>) {
        let changes_before = self.db.total_changes();
        let committed = self.transact(&mut group);
        if committed.as_ref().is_err_and(|error| !is_busy(error)) && group.len() > 1 {
            // One job may have spoilt it for all, and each deserves its own result.
            return group.into_iter().for_each(|job| self.commit(vec![job]));
        }
        if committed.is_err() || self.db.total_changes() != changes_before {
            self.state.failing.store(committed.is_err(), Relaxed);
        }
        let committed = committed.map_err(StoreError::from);
        group.into_iter().for_each(|job| job.reply(committed.clone()));
        self.pace.end_commit();
        self.checkpointer.keep_up(&self.db);
    }

    fn transact(&mut self, group: &mut [Box<dyn Job>]) -> rusqlite::Result<()> {
        self.begin()?;
        let committed = (if self.has_stale_leases { updates::release_all(&self.db) } else { Ok(()) })
            .and_then(|()| group.iter_mut().try_for_each(|job| job.execute(&self.db, &mut self.journal)))
            .and_then(|()| self.journal.flush(&self.db))
            .and_then(|()| self.execute("COMMIT"));
        if committed.is_ok() {
            self.journal.commit()
        } else {
            self.journal.roll_back()
        }
        // Some failures roll back by themselves.
        if !self.db.is_autocommit() {
            self.execute("ROLLBACK")?;
        }
        self.has_stale_leases &= committed.is_err();
        committed
    }

    fn begin(&self) -> rusqlite::Result<()> {
        let began = Instant::now();
        loop {
            let begun = self.execute("BEGIN IMMEDIATE");
            let waits = begun.as_ref().is_err_and(is_busy)
                && began.elapsed() < LOCK_TIMEOUT
                && !self.state.closing.load(Relaxed);
            self.state.locked_out.send_if_modified(|locked_out| std::mem::replace(locked_out, waits) != waits);
            if !waits {
                return begun;
            }
        }
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.db.prepare_cached(sql)?.execute([]).map(drop)
    }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}
