use super::handle::{Parts, Runtime};
use crate::{
    access::Principal,
    descriptors,
    event::Json,
    runtime::{
        Agent, AgentOptions, InvalidParams, Limits, WorkerOptions,
        actor::{CommitHook, Directory, Reporter},
        attempt_tokens::AttemptTokens,
        catalog::{Catalog, Executor},
        changes::Changes,
        cluster::Follower,
        coalescing::Coalescing,
        fleet::{Fleet, Hearing, IdleWorkers, watch_for_lost_workers},
        headers::HeldHeaders,
        housekeeping,
        memory::Memory,
        metrics::Metrics,
        scheduler::{Dispatcher, Scheduler},
        shares::ShareTokens,
        stream::{ViewerCount, Workers},
    },
    store::{OpenError, StoreError, postgres, sqlite},
};
use actix::{Arbiter, ArbiterHandle, System};
use std::{cell::Cell, path::PathBuf, sync::Arc, thread, time::Duration};
use tokio::{
    runtime::{Builder, Handle},
    sync::{Semaphore, oneshot},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const REPLY_SLOTS: usize = 4;

impl Runtime {
    /// Starts with no agents and the default limits, on `missions.db`.
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// Offers the builder's agents in place of all others. Attempts that are running keep theirs.
    pub(crate) fn replace_agents(&self, builder: RuntimeBuilder) {
        self.parts.catalog.replace(builder.catalog);
    }
}

/// Sets up a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    database: Database,
    limits: Limits,
    catalog: Catalog,
    retention: Option<Duration>,
    local_url: Option<String>,
    hook: Option<Arc<dyn CommitHook>>,
}

enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Default for RuntimeBuilder {
    fn default() -> Self {
        Self {
            database: Database::Sqlite("missions.db".into()),
            limits: Limits::default(),
            catalog: Catalog::default(),
            retention: None,
            local_url: None,
            hook: None,
        }
    }
}

impl RuntimeBuilder {
    /// Keeps the missions in this SQLite file, which is created if need be.
    pub fn sqlite(mut self, path: impl Into<PathBuf>) -> Self {
        self.database = Database::Sqlite(path.into());
        self
    }

    /// Keeps the missions in PostgreSQL, at a `postgres://` URL. All runtimes with that database act as one server.
    pub fn postgres(mut self, url: impl Into<String>) -> Self {
        self.database = Database::Postgres(url.into());
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Offers an agent under a name, in place of any earlier one with that name.
    pub fn agent(self, name: impl Into<String>, agent: impl Agent, options: AgentOptions) -> Self {
        self.catalog.insert(name.into(), agent, options);
        self
    }

    /// Offers an agent that has no code here: `missions worker` takes its missions and runs them.
    pub fn remote_agent(self, name: impl Into<String>, workers: WorkerOptions, options: AgentOptions) -> Self {
        self.catalog.register(name.into(), Executor::Workers(workers), options);
        self
    }

    /// The agent of a start that names none. Without one, such a start creates a record for an outside agent.
    pub fn default_agent(self, name: impl Into<String>) -> Self {
        self.catalog.set_default_agent(name.into());
        self
    }

    /// Deletes missions this long after they have finished. By default they are kept for ever.
    pub fn keep_finished_for(mut self, retention: Duration) -> Self {
        self.retention = Some(retention);
        self
    }

    /// Where agents in this process reach its routes, for their files and children. Without it they can do so only once
    /// [`Api::serve`](crate::Api::serve) runs, which knows its own address.
    pub fn local_url(self, url: impl Into<String>) -> Self {
        Self { local_url: Some(url.into()), ..self }
    }

    pub(crate) fn on_commit(self, hook: Arc<dyn CommitHook>) -> Self {
        Self { hook: Some(hook), ..self }
    }

    /// What a start of this agent would say to these params.
    pub(crate) fn check_params(&self, agent: &str, params: &Json) -> Result<(), InvalidParams> {
        self.catalog.get(agent).map_or(Ok(()), |agent| agent.check(params))
    }

    /// What can be said of the database without opening it.
    pub(crate) fn check_database(&self) -> Result<(), OpenError> {
        match &self.database {
            Database::Sqlite(_) => Ok(()),
            Database::Postgres(url) => postgres::check_url(url),
        }
    }

    /// Opens the store, and resumes or pauses the missions that the last shutdown interrupted.
    /// It raises the soft limit on open files to fit the limit `viewers`, as far as the hard limit allows.
    pub async fn start(self) -> Result<Runtime, OpenError> {
        descriptors::raise_limit(self.limits.viewers);
        let (ready, started) = oneshot::channel();
        thread::Builder::new().name("missions".to_owned()).spawn(|| self.run(ready)).map_err(OpenError::Threads)?;
        started.await.map_err(|error| OpenError::Threads(std::io::Error::other(error)))?
    }

    /// The life of the runtime's first thread.
    fn run(self, ready: oneshot::Sender<Result<Runtime, OpenError>>) {
        let coalescing = Coalescing::default();
        let threads = || {
            let agents = coalescing
                .apply_to_agents(&mut Builder::new_multi_thread())
                .thread_name("agents")
                .enable_all()
                .build()?;
            let background = Builder::new_multi_thread().thread_name("background").enable_all().build()?;
            let mut own = Builder::new_current_thread();
            // PostgreSQL's connections are served there too, and each round trip would wait.
            if matches!(self.database, Database::Sqlite(_)) {
                coalescing.apply_to_actors(&mut own);
            }
            Ok((agents, background, own.enable_all().build()?))
        };
        let (agents, background, own) = match threads() {
            Ok(threads) => threads,
            Err(error) => return drop(ready.send(Err(OpenError::Threads(error)))),
        };
        let own = Cell::new(Some(own));
        let system = System::with_tokio_rt(|| own.take().expect("a system has one thread"));
        let started = system.block_on(self.open(agents.handle().clone(), background.handle().clone(), &coalescing));
        let runs = started.is_ok();
        if ready.send(started).is_ok() && runs {
            let _ = system.run();
        }
        agents.shutdown_background();
        background.shutdown_background();
    }

    /// Makes the parts, and gives each what it needs of the others.
    async fn open(
        self,
        agent_threads: Handle,
        background_threads: Handle,
        coalescing: &Coalescing,
    ) -> Result<Runtime, OpenError> {
        let Self { database, limits, catalog, retention, local_url, hook } = self;
        let store = match &database {
            Database::Sqlite(path) => sqlite::open(path)?,
            Database::Postgres(url) => postgres::open(url, background_threads.clone()).await?,
        };
        coalescing.follow(store.pace.clone());
        let unusable = |error: StoreError| OpenError::Unusable {
            location: "at its table `signing_key`".to_owned(),
            reason: error.to_string(),
        };
        let (signing_key, renewed) = tokio::join!(store.signing_key.read(), store.deadlines.renew_all());
        let tokens = Arc::new(AttemptTokens::new(&signing_key.map_err(unusable)?, local_url));
        let (catalog, changes, metrics) = (Arc::new(catalog), Arc::<Changes>::default(), Metrics::default());
        let (memory, shares) = (Memory::new(limits.memory_bytes), ShareTokens::new(store.shares.clone()));
        let (runners, stopping, headers) =
            (TaskTracker::new(), CancellationToken::new(), Arc::<HeldHeaders>::default());
        let (draining, idle_workers) = (stopping.child_token(), Arc::<IdleWorkers>::default());
        let observer = Arc::new(Reporter { metrics: metrics.clone(), changes: changes.clone(), hook });
        let missions = Directory::new(
            actor_threads(),
            store.log.clone(),
            store.pace.clone(),
            limits.sizes(),
            observer.clone(),
            memory.tails.clone(),
        );

        let scheduler = Scheduler::recover_and_start(Dispatcher {
            catalog: catalog.clone(),
            queue: store.queue.clone(),
            roster: store.roster.clone(),
            idle_workers: idle_workers.clone(),
            log: store.log.clone(),
            cluster: store.cluster.clone(),
            missions: missions.clone(),
            headers: headers.clone(),
            tokens: tokens.clone(),
            event_bytes: limits.event_bytes,
            agent_threads: agent_threads.clone(),
            runners: runners.clone(),
            stopping: stopping.clone(),
            draining: draining.clone(),
        })
        .await;
        let fleet = Fleet {
            roster: store.roster.clone(),
            missions: missions.clone(),
            catalog: catalog.clone(),
            scheduler: scheduler.clone(),
        };
        let hearing = Arc::new(Hearing::from_now());
        let sweeps = futures::future::join5(
            housekeeping::abort_orphans(store.children.clone(), missions.clone()),
            watch_for_lost_workers(fleet.clone(), store.health.clone(), hearing.clone()),
            headers.clone().sweep(store.reader.clone()),
            housekeeping::pause_silent_missions(store.deadlines.clone(), missions.clone(), renewed.is_err()),
            housekeeping::enforce_retention(store.retention.clone(), retention, missions.clone()),
        );
        actix::spawn(stopping.clone().run_until_cancelled_owned(sweeps));
        if let Some(cluster) = store.cluster.clone() {
            let follower = Follower {
                cluster,
                missions: missions.clone(),
                changes: changes.clone(),
                shares: shares.clone(),
                catalog: catalog.clone(),
                scheduler: scheduler.clone(),
            };
            actix::spawn(follower.run());
        }

        let parts = Parts {
            viewers: ViewerCount::new(limits.viewers, limits.user_streams),
            workers: Arc::new(Workers::new(store.reader.clone(), memory, background_threads.clone())),
            reply_slots: Semaphore::new(REPLY_SLOTS),
            history_slots: Semaphore::new(REPLY_SLOTS),
            large_list_reads: Default::default(),
            stopped: Default::default(),
            system: System::current(),
            sqlite_file: if let Database::Sqlite(path) = database { Some(path) } else { None },
            tokens,
            store,
            limits,
            catalog,
            fleet,
            idle_workers,
            hearing,
            missions,
            scheduler,
            observer,
            changes,
            headers,
            shares,
            metrics: Arc::new(metrics),
            agent_threads,
            background_threads,
            runners,
            stopping,
            draining,
        };
        Ok(Runtime { parts: Arc::new(parts), principal: Principal::Host, held: None })
    }
}

/// Mission actors only decide and hand over, for which a quarter of the cores is plenty.
fn actor_threads() -> Vec<ArbiterHandle> {
    match thread::available_parallelism().map_or(1, usize::from) {
        ..8 => vec![Arbiter::current()],
        cores => (0..cores / 4).map(|_| Arbiter::new().handle()).collect(),
    }
}
