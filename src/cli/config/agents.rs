//! The `[agents.NAME]` tables.

use super::source::{ConfigError, Source};
use crate::{AgentOptions, RuntimeBuilder, WhenBusy, agents::CommandAgent, event::kind};
use serde::Deserialize;
use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentTable {
    command: Option<Spanned<Vec<String>>>,
    cwd: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    triggers: Vec<String>,
    #[serde(default)]
    phases: Vec<String>,
    max_attempts: Option<NonZeroU32>,
    #[serde(default)]
    resume_on_restart: bool,
    max_running: Option<NonZeroU32>,
    timeout_seconds: Option<Spanned<f64>>,
    when_busy: Option<WhenBusy>,
}

/// One table, and where it stands in the file.
pub struct AgentEntry<'a> {
    pub source: &'a Source,
    pub name: &'a Spanned<String>,
    pub table: &'a AgentTable,
}

impl AgentEntry<'_> {
    /// `withheld` names the variables that hold the server's secrets.
    pub fn add_to(&self, runtime: RuntimeBuilder, withheld: &[String]) -> Result<RuntimeBuilder, ConfigError> {
        let name = self.name.get_ref();
        if !kind::is_well_formed(name) {
            return Err(self.error(
                self.name,
                "",
                "an agent's name must be 1 to 64 of A-Z, a-z, 0-9, `.`, `_` and `-`",
            ));
        }
        match &self.table.command {
            Some(command) => Ok(runtime.agent(name, self.command(command, withheld)?, self.options(WhenBusy::Reject)?)),
            None => Err(self.error(self.name, "", "an agent needs a `command`")),
        }
    }

    fn command(&self, command: &Spanned<Vec<String>>, withheld: &[String]) -> Result<CommandAgent, ConfigError> {
        let (program, args) =
            command.get_ref().split_first().ok_or_else(|| self.error(command, ".command", "it must name a program"))?;
        let program = if program.contains('/') { self.source.resolve(program) } else { program.into() };
        let agent = CommandAgent::new(program, args).cwd(self.source.resolve(self.table.cwd.as_deref().unwrap_or(".")));
        let agent = withheld.iter().fold(agent, CommandAgent::env_remove);
        Ok(self.table.env.iter().fold(agent, |agent, (name, value)| agent.env(name, value)))
    }

    fn options(&self, when_busy: WhenBusy) -> Result<AgentOptions, ConfigError> {
        let (table, defaults) = (self.table, AgentOptions::default());
        Ok(AgentOptions {
            description: table.description.clone(),
            triggers: table.triggers.clone(),
            phases: table.phases.clone(),
            max_attempts: table.max_attempts.map_or(defaults.max_attempts, NonZeroU32::get),
            resume_on_restart: table.resume_on_restart,
            max_running: table.max_running.map_or(defaults.max_running, NonZeroU32::get),
            timeout: self.seconds(".timeout_seconds", table.timeout_seconds.as_ref())?,
            when_busy: table.when_busy.unwrap_or(when_busy),
        })
    }

    fn seconds(&self, key: &str, value: Option<&Spanned<f64>>) -> Result<Option<Duration>, ConfigError> {
        let duration = |seconds: &Spanned<f64>| {
            let duration = Duration::try_from_secs_f64(*seconds.get_ref()).ok().filter(|duration| !duration.is_zero());
            duration.ok_or_else(|| self.error(seconds, key, "it must be a number above 0"))
        };
        value.map(duration).transpose()
    }

    fn error<T>(&self, at: &Spanned<T>, key: &str, problem: impl std::fmt::Display) -> ConfigError {
        self.source.error(at.span(), format!("agents.{}{key}", self.name), problem)
    }
}
