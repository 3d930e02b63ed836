//! The `[[schedules]]` tables.

use super::source::{ConfigError, Source};
use crate::{
    Json, RuntimeBuilder,
    event::kind,
    schedules::{Overlap, Schedule, Times},
};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScheduleTable {
    name: Spanned<String>,
    cron: Spanned<String>,
    timezone: Option<Spanned<String>>,
    agent: Spanned<String>,
    #[serde(default)]
    params: toml::Table,
    #[serde(default)]
    overlap: Overlap,
}

/// `agent` checks a name, given its key. The params are checked now, and not in the night.
pub fn schedules(
    source: &Source,
    tables: &[ScheduleTable],
    runtime: &RuntimeBuilder,
    agent: impl Fn(&str, &Spanned<String>) -> Result<String, ConfigError>,
) -> Result<Vec<Schedule>, ConfigError> {
    let mut schedules = Vec::<Schedule>::new();
    for table @ ScheduleTable { name, cron, overlap, .. } in tables {
        let wrong = |key: &str, problem: &dyn std::fmt::Display| source.error(name.span(), key, problem);
        if !kind::is_well_formed(name.get_ref()) {
            return Err(wrong("schedules.name", &"it must be 1 to 64 of A-Z, a-z, 0-9, `.`, `_` and `-`"));
        }
        if schedules.iter().any(|other| other.name == *name.get_ref()) {
            return Err(wrong("schedules.name", &"another schedule has this name"));
        }
        let zone = table.timezone.as_ref().map_or(Ok(TimeZone::UTC), |name| zone(source, name))?;
        let times =
            Times::new(cron.get_ref(), zone).map_err(|error| source.error(cron.span(), "schedules.cron", error))?;
        let agent = agent("schedules.agent", &table.agent)?;
        let params =
            Json::new(&to_json(table.params.clone().into())).map_err(|error| wrong("schedules.params", &error))?;
        runtime.check_params(&agent, &params).map_err(|error| wrong("schedules.params", &error))?;
        schedules.push(Schedule { name: name.get_ref().clone(), times, agent, params, overlap: *overlap });
    }
    Ok(schedules)
}

fn zone(source: &Source, name: &Spanned<String>) -> Result<TimeZone, ConfigError> {
    let unknown = || source.error(name.span(), "schedules.timezone", "it must be an IANA name, such as Europe/Oslo");
    TimeZone::get(name.get_ref().trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(unknown)
}

/// Serializing would make a private table of a date.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
    }
}
