//! The only way to send a mission a command.

use crate::{
    access::{Action, Denied, Principal, Target, authorize},
    event::NewEvent,
    mission::{Command, Fold, Outcome, Source},
    runtime::{RuntimeError, memory::Reservation, stream::Feed},
    store::{Created, IdempotencyKey, Lease, NewMission, OnSynced, Statement},
};
use actix::{Message, Recipient};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Semaphore, oneshot, watch},
    time::{Instant, timeout_at},
};

/// The events that may wait for one mission's commit. An emitter that finds no room waits; an abort needs none.
const QUEUE_BYTES: usize = 2 << 20;
/// What an event costs in memory beside its text.
const EVENT_OVERHEAD_BYTES: usize = 128;
/// How long a caller from outside waits for room and for the commit.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Request {
    pub command: Command,
    pub principal: Principal,
    pub key: Option<IdempotencyKey>,
    /// Set for the commands of an attempt. These outlast an outage of the store, since nobody would send them again.
    pub lease: Option<Lease>,
    /// For an abort: the mission that takes this one's place. Both happen, or neither.
    pub successor: Option<Box<NewMission>>,
    /// Written in the same transaction, if the command is carried out.
    pub consequences: Vec<Statement>,
    /// Keeps the command counted against the memory budget, also once its caller has given up.
    pub _memory: Option<Arc<Reservation>>,
}

impl Request {
    pub fn new(command: Command, principal: Principal) -> Self {
        Self { command, principal, key: None, lease: None, successor: None, consequences: Vec::new(), _memory: None }
    }

    pub fn leased(command: Command, lease: Lease) -> Self {
        Self { lease: Some(lease), ..command.into() }
    }

    pub fn authorize(&self, target: Target) -> Result<(), Denied> {
        let action = match &self.command {
            Command::Read => Action::Read,
            Command::Emit { source: Source::Worker(..), .. }
            | Command::EndAttempt { source: Source::Worker(..), .. }
            | Command::Assign { .. }
            | Command::Interrupt { .. } => Action::Work,
            Command::Emit { .. } if self.command.aborts() => Action::Abort,
            Command::Emit { .. } | Command::Heartbeat => Action::Emit,
            Command::Abort { .. } => Action::Abort,
            Command::Answer { .. } => Action::Answer,
            Command::Attach { .. } => Action::Produce,
            Command::Resume
            | Command::NoteSilence
            | Command::BeginAttempt { .. }
            | Command::Abandon
            | Command::EndAttempt { .. } => Action::Operate,
        };
        authorize(&self.principal, action, target)
    }
}

/// A command of the runtime's own.
impl From<Command> for Request {
    fn from(command: Command) -> Self {
        Self::new(command, Principal::Host)
    }
}

pub struct Committed {
    pub outcome: Outcome,
    /// The mission after the commit that held the command.
    pub fold: Arc<Fold>,
    /// What became of the request's successor. `None` if the mission had ended already, and nothing was tried.
    pub successor: Option<Created>,
}

pub type Answered = Result<Committed, RuntimeError>;

/// Sends requests without waiting for their commits, and so hears only of those that fail.
pub trait Teller: Send + Sync {
    /// It is called on the actor's thread, so it must not wait.
    fn note_refusal(&self, error: RuntimeError);
}

enum Reply {
    Asker(Arc<Asker>),
    Teller(Arc<dyn Teller>),
    Nobody,
}

/// Takes the first answer, from whichever thread has one.
struct Asker(Mutex<Option<oneshot::Sender<Answered>>>);

impl Asker {
    fn answer(&self, answer: Answered) {
        let _ = self.0.lock().take().map(|reply| reply.send(answer));
    }
}

/// Keeps a mission's actor in memory, and takes up some of its queue.
struct Place {
    mission: Arc<MissionHandle>,
    bytes: usize,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.mission.room.add_permits(self.bytes);
    }
}

/// A request in the mailbox. Its reply rides inside, because dropping the future of `Addr::send` would cancel it.
#[derive(Message)]
#[rtype(result = "()")]
pub(super) struct Submission {
    pub request: Request,
    reply: Reply,
    deadline: Option<Instant>,
    _place: Place,
}

impl Submission {
    pub fn answer(self, answer: Answered) {
        match (self.reply, answer) {
            (Reply::Asker(asker), answer) => asker.answer(answer),
            (Reply::Teller(teller), Err(error)) => teller.note_refusal(error),
            (Reply::Teller(_) | Reply::Nobody, _) => {}
        }
    }

    /// Lets the store give this answer ahead of the actor. `None` if nobody is waiting for one.
    pub fn answer_on_sync(&self, outcome: Outcome, fold: &Arc<Fold>) -> Option<OnSynced> {
        let Reply::Asker(asker) = &self.reply else { return None };
        let (asker, committed) = (asker.clone(), Committed { outcome, fold: fold.clone(), successor: None });
        Some(Box::new(move || asker.answer(Ok(committed))))
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline < Instant::now())
    }
}

pub struct MissionHandle {
    address: Recipient<Submission>,
    feed: Arc<Feed>,
    view: watch::Receiver<Option<Arc<Fold>>>,
    room: Semaphore,
}

impl MissionHandle {
    pub(super) fn new(
        address: Recipient<Submission>,
        feed: Arc<Feed>,
        view: watch::Receiver<Option<Arc<Fold>>>,
    ) -> Self {
        Self { address, feed, view, room: Semaphore::new(QUEUE_BYTES) }
    }

    pub fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }

    /// Sends a request and waits for its commit. Once sent, it is carried out even if this future is dropped.
    pub async fn ask(self: &Arc<Self>, request: impl Into<Request>) -> Answered {
        let (request, (reply, replied)) = (request.into(), oneshot::channel());
        let deadline = request.lease.is_none().then(|| Instant::now() + REQUEST_TIMEOUT);
        let exchange = async {
            self.enqueue(request, deadline, Reply::Asker(Arc::new(Asker(Mutex::new(Some(reply)))))).await;
            replied.await.ok()
        };
        let answer = match deadline {
            Some(deadline) => timeout_at(deadline, exchange).await.ok().flatten(),
            None => exchange.await,
        };
        answer.unwrap_or(Err(RuntimeError::Unresponsive))
    }

    /// Sends a request, waiting only for room. If the actor dies, `teller` hears nothing.
    pub async fn tell(self: &Arc<Self>, request: Request, teller: Arc<dyn Teller>) {
        self.enqueue(request, None, Reply::Teller(teller)).await;
    }

    /// Has the actor read what other nodes have appended.
    pub fn refresh(self: &Arc<Self>) {
        self.send(Command::Read.into(), Some(Instant::now() + REQUEST_TIMEOUT), 0, Reply::Nobody);
    }

    /// Waits until the mission is in memory, but not for any commit that is under way.
    pub async fn load(self: &Arc<Self>) -> Result<(), RuntimeError> {
        tokio::select! {
            biased;
            Some(()) = self.watch_for(|_| Some(())) => Ok(()),
            read = self.ask(Command::Read) => read.map(drop),
        }
    }

    /// The mission at its latest revision.
    pub fn committed(&self) -> Option<Arc<Fold>> {
        self.view.borrow().clone()
    }

    /// Waits until `found` finds something in the committed mission. `None` if the actor dies first.
    pub async fn watch_for<T>(&self, mut found: impl FnMut(&Fold) -> Option<T>) -> Option<T> {
        let (mut view, mut result) = (self.view.clone(), None);
        let _ = view
            .wait_for(|fold| {
                result = fold.as_deref().and_then(&mut found);
                result.is_some()
            })
            .await;
        result
    }

    async fn enqueue(self: &Arc<Self>, request: Request, deadline: Option<Instant>, reply: Reply) {
        let bytes = if let Command::Emit { events, .. } = &request.command { cost(events) } else { 0 };
        if bytes > 0 {
            self.room.acquire_many(bytes as u32).await.expect("the semaphore is never closed").forget();
        }
        self.send(request, deadline, bytes, reply);
    }

    fn send(self: &Arc<Self>, request: Request, deadline: Option<Instant>, bytes: usize, reply: Reply) {
        self.address.do_send(Submission { request, reply, deadline, _place: Place { mission: self.clone(), bytes } });
    }
}

/// A body that is larger than the whole queue waits until it is alone.
fn cost(events: &[NewEvent]) -> usize {
    let bytes: usize = events.iter().map(|event| event.size() + EVENT_OVERHEAD_BYTES).sum();
    bytes.clamp(EVENT_OVERHEAD_BYTES, QUEUE_BYTES)
}
