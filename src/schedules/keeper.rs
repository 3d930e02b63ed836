//! Keeps the schedules of the config, by the clock.

use super::schedule::Schedule;
use crate::{
    Error, Runtime, Started,
    access::{Action, Target},
    event::format_time,
};
use chrono::Utc;
use futures::future::{join, join_all, pending};
use schemars::JsonSchema;
use serde::Serialize;
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, time::sleep};

const RETRY: Duration = Duration::from_secs(1);
/// The clock may be set, or the machine suspended, during a longer sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Clones share everything.
#[derive(Clone, Default)]
pub struct Schedules(watch::Sender<Arc<Vec<Schedule>>>);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Schedule")]
pub struct Listed {
    name: String,
    agent: String,
    cron: String,
    timezone: String,
    /// Null if it has no more instants.
    next_at: Option<String>,
}

impl Schedules {
    pub fn new(schedules: Vec<Schedule>) -> Self {
        Self(watch::Sender::new(Arc::new(schedules)))
    }

    pub fn replace(&self, schedules: Vec<Schedule>) {
        self.0.send_replace(Arc::new(schedules));
    }

    pub fn start(&self, runtime: &Runtime) {
        let (mut schedules, keeper) = (self.0.subscribe(), runtime.clone());
        runtime.until_shutdown(async move {
            loop {
                let before = schedules.borrow_and_update().clone();
                let kept = join_all(before.iter().map(|schedule| keep(&keeper, schedule)));
                tokio::select! {
                    _ = join(kept, pending::<()>()) => {}
                    changed = schedules.changed() => if changed.is_err() { return },
                }
                let after = schedules.borrow().clone();
                forget_removed(&keeper, &before, &after).await;
            }
        });
    }

    pub fn list(&self, caller: &Runtime) -> Result<Vec<Listed>, Error> {
        caller.authorize(Action::Monitor, Target::Any)?;
        let listed = |Schedule { name, agent, times, .. }: &Schedule| Listed {
            name: name.clone(),
            agent: agent.clone(),
            cron: times.expression.clone(),
            timezone: times.zone_name().to_owned(),
            next_at: times.next_after(Utc::now()).map(format_time),
        };
        Ok(self.0.borrow().iter().map(listed).collect())
    }

    /// Fires it now, beside its own instants. `None` if there is no such schedule.
    pub async fn fire(&self, caller: &Runtime, name: &str, key: Option<String>) -> Result<Option<Started>, Error> {
        caller.authorize(Action::Operate, Target::Any)?;
        let schedules = self.0.borrow().clone();
        let Some(schedule) = schedules.iter().find(|schedule| schedule.name == name) else { return Ok(None) };
        schedule.fire(caller, key.map(|key| format!("by hand {key}"))).await.map(Some)
    }
}

async fn keep(runtime: &Runtime, schedule: &Schedule) {
    let mut has_warned = false;
    loop {
        let now = Utc::now();
        if let Err(error) = schedule.catch_up(runtime, now).await {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(schedule = schedule.name, %error, "a firing has to wait");
            }
            sleep(RETRY).await;
            continue;
        }
        has_warned = false;
        let Some(next) = schedule.times.next_after(now) else { return };
        while let Ok(left) = (next - Utc::now()).to_std() {
            sleep(left.min(LONGEST_SLEEP)).await;
        }
    }
}

/// So that one which is put back does not make up what it was not meant to fire.
async fn forget_removed(runtime: &Runtime, before: &[Schedule], after: &[Schedule]) {
    let identity = |schedule: &Schedule| (schedule.name.clone(), schedule.times.to_string());
    let kept: Vec<_> = after.iter().map(identity).collect();
    for (name, times) in before.iter().map(identity).filter(|known| !kept.contains(known)) {
        let _ = runtime.firings().forget(&name, &times).await;
    }
}
