use crate::{
    access::{Action, Principal, Target, authorize},
    event::MissionId,
    mission::Command,
    runtime::{
        Agent, AgentOptions, Error, Limits, RuntimeError,
        actor::{CommitObserver, Directory, REQUEST_TIMEOUT, Request},
        attempt_tokens::AttemptTokens,
        catalog::{Catalog, RegisteredAgent},
        changes::Changes,
        fleet::{Fleet, Hearing, IdleWorkers},
        headers::HeldHeaders,
        memory::{Memory, Reservation},
        metrics::{Metrics, StoredGauges},
        scheduler::Scheduler,
        shares::ShareTokens,
        stream::{Admission, ViewerCount, Workers},
    },
    store::{Store, StoreError, StoredMission},
};
use actix::System;
use std::{path::PathBuf, sync::Arc, time::Duration};
use tokio::{
    runtime::Handle,
    sync::{Mutex, OnceCell, Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const LARGE_VALUE_BYTES: usize = 64 << 10;
/// A viewer that does not read holds up a drain no longer.
const DRAIN_VIEWERS: Duration = Duration::from_secs(5);
const DRAIN_POLL: Duration = Duration::from_millis(20);
const SHUTDOWN_STORE: Duration = Duration::from_secs(2);
/// A load balancer waits no longer for a health check.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs missions, on threads of its own. Clones are handles to the same runtime.
///
/// Call [`Runtime::shutdown`] before the process exits, so that agents get to stop in order.
#[derive(Clone)]
pub struct Runtime {
    pub(super) parts: Arc<Parts>,
    pub(super) principal: Principal,
    pub(super) held: Option<Arc<Reservation>>,
}

/// Only the operations in this folder see all of these. Each part knows just what it was given.
pub(super) struct Parts {
    pub store: Store,
    pub sqlite_file: Option<PathBuf>,
    pub tokens: Arc<AttemptTokens>,
    pub limits: Limits,
    pub catalog: Arc<Catalog>,
    pub fleet: Fleet,
    pub idle_workers: Arc<IdleWorkers>,
    pub hearing: Arc<Hearing>,
    pub missions: Directory,
    pub scheduler: Scheduler,
    pub observer: Arc<dyn CommitObserver>,
    pub viewers: ViewerCount,
    pub workers: Arc<Workers>,
    /// Bounds the replies that are being put together, whose size is known only afterwards.
    pub reply_slots: Semaphore,
    /// The same for threads' histories, which take longer.
    pub history_slots: Semaphore,
    /// Held by the viewer of the live list whose turn it is to read something large.
    pub large_list_reads: Mutex<()>,
    pub changes: Arc<Changes>,
    pub headers: Arc<HeldHeaders>,
    pub shares: ShareTokens,
    pub metrics: Arc<Metrics>,
    pub agent_threads: Handle,
    pub background_threads: Handle,
    pub runners: TaskTracker,
    pub stopping: CancellationToken,
    /// Fires with `stopping` or before it.
    pub draining: CancellationToken,
    pub stopped: OnceCell<()>,
    pub system: System,
}

impl Runtime {
    /// A handle that may do only what the principal may. A new runtime acts as [`Principal::Host`].
    #[must_use]
    pub fn acting_as(&self, principal: Principal) -> Self {
        Self { parts: self.parts.clone(), principal, held: None }
    }

    /// A handle whose writes keep this memory reserved until they end, which may be after they have timed out.
    pub(crate) fn holding(&self, memory: Reservation) -> Self {
        Self { held: Some(Arc::new(memory)), ..self.clone() }
    }

    pub(super) fn request(&self, command: Command) -> Request {
        Request { _memory: self.held.clone(), ..Request::new(command, self.principal.clone()) }
    }

    /// Offers an agent from now on, in place of any with that name. Attempts that are running keep the old one.
    pub fn set_agent(&self, name: impl Into<String>, agent: impl Agent, options: AgentOptions) -> Result<(), Error> {
        self.authorize(Action::Operate, Target::Any)?;
        self.parts.catalog.insert(name.into(), agent, options);
        Ok(())
    }

    /// What the runtime refuses.
    pub fn limits(&self) -> &Limits {
        &self.parts.limits
    }

    /// Succeeds if the store can be written, and the runtime is neither draining nor shutting down.
    pub async fn check_ready(&self) -> Result<(), Error> {
        self.check_accepting()?;
        let late = |_| Err(StoreError::Unavailable("it did not answer in time".to_owned()));
        Ok(timeout(PROBE_TIMEOUT, self.parts.store.health.probe()).await.unwrap_or_else(late)?)
    }

    /// The metrics, in Prometheus's text format.
    pub async fn metrics(&self) -> Result<String, Error> {
        self.authorize(Action::Monitor, Target::Any)?;
        let agents = self.parts.catalog.all();
        let agents: Vec<_> = agents.iter().map(|agent| (agent.name.clone(), agent.remote().is_some())).collect();
        let stored = StoredGauges::read(&self.parts.store, &agents).await;
        Ok(self.parts.metrics.to_text(stored, self.parts.viewers.count(), self.memory()))
    }

    /// Begins no more attempts from now on, and returns when those that run in this process are over, and viewers
    /// have had up to 5 seconds to get their endings. All else is served as before, and new missions are queued. Call
    /// [`Self::shutdown`] afterwards, or when you tire of waiting.
    pub async fn drain(&self) {
        self.parts.draining.cancel();
        self.parts.runners.close();
        self.parts.runners.wait().await;
        let endings_sent = async {
            while self.parts.missions.owes_an_ending() {
                sleep(DRAIN_POLL).await;
            }
        };
        let _ = timeout(DRAIN_VIEWERS, endings_sent).await;
    }

    /// Ends every stream, stops the agents and closes the store, within about 3 seconds more than the longest
    /// [`AgentOptions::stop_grace`]. It ends no mission.
    pub async fn shutdown(&self) {
        let Parts { runners, store, system, stopped, .. } = &*self.parts;
        let shut_down = async {
            self.begin_shutdown();
            runners.wait().await;
            if timeout(SHUTDOWN_STORE, store.health.close()).await.is_err() {
                tracing::warn!("shutting down before the store has closed");
            }
            system.stop();
        };
        stopped.get_or_init(|| shut_down).await;
    }

    /// Ends every stream and signals the agents, without waiting for them.
    pub(crate) fn begin_shutdown(&self) {
        self.parts.stopping.cancel();
        self.parts.runners.close();
        self.parts.missions.close_feeds();
    }

    pub(crate) fn principal(&self) -> &Principal {
        &self.principal
    }

    pub(crate) fn memory(&self) -> &Memory {
        self.parts.workers.memory()
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.parts.workers
    }

    /// Runs a reader's heavy work in its turn, off the threads that serve requests.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, RuntimeError> {
        self.workers().compute(self.workers().slot().await, work).await
    }

    pub(crate) async fn history_slot(&self) -> SemaphorePermit<'_> {
        self.parts.history_slots.acquire().await.expect("the semaphore is never closed")
    }

    /// For work that nobody waits for, and that may be lost.
    pub(crate) fn in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.parts.background_threads.spawn(work);
    }

    pub(crate) fn authorize(&self, action: Action, target: Target) -> Result<(), RuntimeError> {
        Ok(authorize(&self.principal, action, target)?)
    }

    /// Runs work away from every actor's thread, and to its end even if the caller hangs up. The caller is not kept
    /// waiting for ever by a store that is away.
    pub(crate) async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let done = timeout(REQUEST_TIMEOUT, self.parts.background_threads.spawn(work)).await;
        done.ok().and_then(Result::ok).ok_or(RuntimeError::Unresponsive)?
    }

    /// Runs a host's code where it can hold up no actor.
    pub(crate) async fn run_user_code<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, RuntimeError> {
        self.parts.agent_threads.spawn(work).await.map_err(|_| RuntimeError::Unresponsive)
    }

    /// The same for a check of a value, which may block. `None` if it panics.
    pub(super) async fn run_check<T: Send + 'static>(
        &self,
        value_bytes: usize,
        check: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        // A parsed value takes many times its text, so this waits for a slot as a projection does.
        let slot = if value_bytes > LARGE_VALUE_BYTES { Some(self.parts.workers.slot().await) } else { None };
        self.parts.agent_threads.spawn_blocking(move || (check(), slot).0).await.ok()
    }

    pub(super) fn check_running(&self) -> Result<(), RuntimeError> {
        if self.parts.stopping.is_cancelled() { Err(RuntimeError::ShuttingDown) } else { Ok(()) }
    }

    pub(super) fn check_accepting(&self) -> Result<(), RuntimeError> {
        if self.parts.draining.is_cancelled() { Err(RuntimeError::ShuttingDown) } else { Ok(()) }
    }

    pub(super) fn admit_viewer(&self) -> Result<Admission, RuntimeError> {
        self.parts.viewers.admit(self.principal.owner())
    }

    /// To the principal, an agent that it may not know of does not exist.
    pub(super) fn knows(&self, agent: &RegisteredAgent) -> bool {
        self.authorize(Action::List, Target::Agent { is_for_users: agent.options.users }).is_ok()
    }

    /// The mission's row, if the principal may do this to it.
    pub(crate) async fn stored(&self, action: Action, id: MissionId) -> Result<StoredMission, RuntimeError> {
        self.authorize(action, Target::Id(id))?;
        let stored =
            self.parts.store.reader.get(id, self.principal.scope()).await?.ok_or(RuntimeError::NoSuchMission)?;
        self.authorize(action, stored.target())?;
        Ok(stored)
    }
}
