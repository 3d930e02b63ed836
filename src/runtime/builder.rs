use super::{
    Agent, AgentOptions, Limits, Runtime,
    actor::Directory,
    node::{Node, RegisteredAgent},
    registry::Registry,
    stream::ViewerCount,
};
use crate::store::{OpenError, Store, postgres::PostgresStore, sqlite::SqliteStore};
use actix::{Arbiter, System};
use std::{collections::BTreeMap, path::PathBuf, sync::Arc, thread, time::Duration};
use tokio::sync::oneshot;

/// Sets up a [`Runtime`].
#[must_use]
pub struct RuntimeBuilder {
    database: Database,
    limits: Limits,
    agents: BTreeMap<String, Arc<RegisteredAgent>>,
    default_agent: Option<String>,
    retention: Option<Duration>,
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
            agents: BTreeMap::new(),
            default_agent: None,
            retention: None,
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
    pub fn agent(mut self, name: impl Into<String>, agent: impl Agent, options: AgentOptions) -> Self {
        self.agents.insert(name.into(), Arc::new(RegisteredAgent { agent: Arc::new(agent), options }));
        self
    }

    /// The agent of a start that names none. Without one, such a start creates a record for an outside agent.
    pub fn default_agent(mut self, name: impl Into<String>) -> Self {
        self.default_agent = Some(name.into());
        self
    }

    /// Deletes missions this long after they have finished. By default they are kept for ever.
    pub fn keep_finished_for(mut self, retention: Duration) -> Self {
        self.retention = Some(retention);
        self
    }

    /// Opens the store, and resumes or pauses the missions that the last shutdown interrupted.
    pub async fn start(self) -> Result<Runtime, OpenError> {
        let (ready, started) = oneshot::channel();
        thread::Builder::new().name("missions".to_owned()).spawn(|| self.run(ready)).map_err(OpenError::Threads)?;
        started.await.map_err(|error| OpenError::Threads(std::io::Error::other(error)))?
    }

    /// The life of the runtime's first thread.
    fn run(self, ready: oneshot::Sender<Result<Runtime, OpenError>>) {
        let agent_threads = match tokio::runtime::Builder::new_multi_thread().thread_name("agents").enable_all().build()
        {
            Ok(threads) => threads,
            Err(error) => return drop(ready.send(Err(OpenError::Threads(error)))),
        };
        let system = System::new();
        let started = system.block_on(self.open(agent_threads.handle().clone()));
        let runs = started.is_ok();
        if ready.send(started).is_ok() && runs {
            let _ = system.run();
        }
        agent_threads.shutdown_background();
    }

    async fn open(self, agent_threads: tokio::runtime::Handle) -> Result<Runtime, OpenError> {
        let store: Box<dyn Store> = match &self.database {
            Database::Sqlite(path) => Box::new(SqliteStore::open(path)?),
            Database::Postgres(url) => Box::new(PostgresStore::open(url).await?),
        };
        // On a small machine the mission actors share this thread with the store's writer. On a larger one they
        // prepare the next commit during the last, for which a quarter of the cores is plenty.
        let threads = match thread::available_parallelism().map_or(1, usize::from) {
            ..8 => vec![Arbiter::current()],
            cores => (0..cores / 4).map(|_| Arbiter::new().handle()).collect(),
        };
        let node = Arc::new(Node {
            store,
            viewers: ViewerCount::new(self.limits.viewers),
            limits: self.limits,
            agents: self.agents,
            default_agent: self.default_agent,
            directory: Directory::new(threads),
            registry: Default::default(),
            list_watchers: Default::default(),
            revocations: Default::default(),
            metrics: Default::default(),
            retention: self.retention,
            agent_threads,
            runners: Default::default(),
            stopping: Default::default(),
            stopped: Default::default(),
            system: System::current(),
        });
        Registry::recover_and_start(&node).await;
        Ok(Runtime { node })
    }
}
