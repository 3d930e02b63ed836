//! The config file: read, checked, and turned into the options of the modules that it configures.

mod agents;
mod file;
mod source;

pub use source::ConfigError;

use crate::{Limits, Runtime, RuntimeBuilder, agents::Evolve};
use agents::AgentEntry;
use file::File;
use source::Source;
use std::path::{Path, PathBuf};

const DEFAULT_PATH: &str = "missions.toml";
const BUILT_IN_AGENT: &str = "evolve";

pub struct Config {
    pub listen: Option<String>,
    pub db: Option<PathBuf>,
    pub limits: Limits,
    /// Has the agents.
    pub runtime: RuntimeBuilder,
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let source = match path.or(Some(Path::new(DEFAULT_PATH)).filter(|path| path.exists())) {
            Some(path) => Source::read(path)?,
            None => Source::default(),
        };
        let file: File = source.parse()?;
        let mut runtime = Runtime::builder().agent(BUILT_IN_AGENT, Evolve::default(), Evolve::options());
        for (name, table) in &file.agents {
            runtime = AgentEntry { source: &source, name, table }.add_to(runtime, &[])?;
        }
        if let Some(name) = file.default_agent {
            if name.get_ref() != BUILT_IN_AGENT && !file.agents.contains_key(&name) {
                return Err(source.error(name.span(), "default_agent", format!("there is no agent named `{name}`")));
            }
            runtime = runtime.default_agent(name.into_inner());
        }
        Ok(Self {
            listen: file.listen,
            db: file.db.map(|db| source.resolve(db)),
            limits: file.limits.over_defaults(),
            runtime,
        })
    }
}
