//! The agents that can be started. Whoever uses one holds it, so a replacement disturbs no running attempt.

use super::{
    Agent, AgentOptions, InvalidParams, WorkerOptions,
    schema::{Schema, SchemaError},
};
use crate::{
    event::Json,
    mission::{OnRestart, Protocol},
};
use parking_lot::RwLock;
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

pub struct RegisteredAgent {
    pub name: String,
    pub executor: Executor,
    pub options: AgentOptions,
    /// Compiled for the first start, since the compiler's code alone takes megabytes of memory.
    params_schema: OnceLock<Result<Schema, SchemaError>>,
}

/// Where an agent's attempts run.
pub enum Executor {
    Local(Arc<dyn Agent>),
    Workers(WorkerOptions),
}

impl RegisteredAgent {
    pub fn local(&self) -> Option<&Arc<dyn Agent>> {
        if let Executor::Local(agent) = &self.executor { Some(agent) } else { None }
    }

    pub fn remote(&self) -> Option<&WorkerOptions> {
        if let Executor::Workers(options) = &self.executor { Some(options) } else { None }
    }

    pub fn checks_params(&self) -> bool {
        self.options.params_schema.is_some() || self.local().is_some()
    }

    /// It may block.
    pub fn check(&self, params: &Json) -> Result<(), InvalidParams> {
        // First, since an agent's own message is likely to be the clearer.
        self.local().map_or(Ok(()), |agent| agent.check(params))?;
        let Some(schema) = &self.options.params_schema else { return Ok(()) };
        match self.params_schema.get_or_init(|| Schema::compile(schema)) {
            Ok(schema) => schema.check(params).map_err(|misfit| {
                InvalidParams::new(format_args!("the params do not fit the agent's schema: {misfit}"))
            }),
            Err(unusable) => Err(InvalidParams::new(format_args!("the agent's `params_schema`: {unusable}"))),
        }
    }

    pub fn protocol(&self) -> Option<Protocol> {
        self.local()?.protocol()
    }

    pub fn on_restart(&self) -> OnRestart {
        match self.options.on_restart {
            Some(chosen) => chosen,
            None if self.options.resume_on_restart => OnRestart::Resume,
            // `useChat` has no way to show a pause, and would wait for ever.
            None if self.protocol() == Some(Protocol::AiSdk) => OnRestart::Fail,
            None => OnRestart::Pause,
        }
    }
}

#[derive(Default)]
pub struct Catalog(RwLock<Offer>);

#[derive(Default)]
struct Offer {
    agents: BTreeMap<String, Arc<RegisteredAgent>>,
    default_agent: Option<String>,
}

impl Catalog {
    pub fn insert(&self, name: String, agent: impl Agent, options: AgentOptions) {
        self.register(name, Executor::Local(Arc::new(agent)), options);
    }

    pub fn register(&self, name: String, executor: Executor, options: AgentOptions) {
        let agent = RegisteredAgent { name: name.clone(), executor, options, params_schema: OnceLock::new() };
        self.0.write().agents.insert(name, Arc::new(agent));
    }

    pub fn set_default_agent(&self, name: String) {
        self.0.write().default_agent = Some(name);
    }

    pub fn replace(&self, other: Self) {
        *self.0.write() = other.0.into_inner();
    }

    pub fn get(&self, name: &str) -> Option<Arc<RegisteredAgent>> {
        self.0.read().agents.get(name).cloned()
    }

    pub fn default_agent(&self) -> Option<String> {
        self.0.read().default_agent.clone()
    }

    /// By name.
    pub fn all(&self) -> Vec<Arc<RegisteredAgent>> {
        self.0.read().agents.values().cloned().collect()
    }
}
