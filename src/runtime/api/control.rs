//! What can be done to a mission that exists. Each operation returns once it is durable.

use super::handle::Runtime;
use crate::{
    access::{Action, Target},
    event::{MissionId, NewEvent},
    mission::{Command, Outcome, Seqs, Source, Status},
    runtime::{
        Error, RuntimeError,
        actor::{Answered, Request},
        shares::ShareTokens,
    },
    store::{Changed, Deleted, IdempotencyKey, StoreError},
};
use chrono::{DateTime, Utc};
use std::time::Duration;

impl Runtime {
    /// Stops an unfinished mission for good. Aborting it again changes nothing and succeeds.
    pub async fn abort(&self, id: MissionId, reason: Option<&str>) -> Result<(), Error> {
        let abort = || Command::Abort { reason: reason.map(str::to_owned), by: self.principal.name() };
        let aborted = match self.ask(id, abort()).await {
            // The log was damaged under an actor that had it in memory. The next one sets it aside.
            Err(RuntimeError::Store(StoreError::Corrupt(_))) => self.ask(id, abort()).await,
            answered => answered,
        };
        match aborted {
            Ok(_) | Err(RuntimeError::SetAside(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Aborts the thread's unfinished mission, and returns it. `None` if there is none.
    pub async fn abort_thread(&self, thread_id: &str, reason: Option<&str>) -> Result<Option<MissionId>, Error> {
        self.abort_thread_if(thread_id, reason, None, None).await
    }

    /// A Stop button names what it means, so that it cannot hit a newer mission.
    pub(crate) async fn abort_thread_if(
        &self,
        thread_id: &str,
        reason: Option<&str>,
        mission_id: Option<String>,
        run_id: Option<String>,
    ) -> Result<Option<MissionId>, Error> {
        self.authorize(Action::Abort, Target::Any)?;
        let (runtime, thread_id, reason) = (self.clone(), thread_id.to_owned(), reason.map(str::to_owned));
        self.detached(async move {
            // From the log's own connections, since an abort must not wait behind viewers.
            let log = &runtime.parts.store.log;
            let found = log.unfinished_on_thread(runtime.principal.owner().cloned(), thread_id).await?;
            let Some(id) = found
                .filter(|id| mission_id.is_none_or(|named| named.parse().is_ok_and(|named: MissionId| named == *id)))
            else {
                return Ok(None);
            };
            // A mission without a run id is streamed under its own.
            if run_id.as_ref().is_some_and(|run_id| *run_id != id.to_string()) {
                let stored = log.get(id, runtime.principal.scope()).await?.and_then(|stored| stored.fold);
                if stored.is_none_or(|stored| stored.fold.identity.run_id != run_id) {
                    return Ok(None);
                }
            }
            runtime.abort(id, reason.as_deref()).await.map(|()| Some(id))
        })
        .await
    }

    /// Logs the events of an outside agent, all or none, and returns the last one's `seq`.
    pub async fn emit(&self, id: MissionId, events: Vec<NewEvent>) -> Result<Option<u64>, Error> {
        Ok(self.emit_once(id, events, None).await?.last_seq)
    }

    /// With a key, a repeat gets the first answer and stores nothing.
    pub(crate) async fn emit_once(
        &self,
        id: MissionId,
        events: Vec<NewEvent>,
        key: Option<IdempotencyKey>,
    ) -> Result<Seqs, Error> {
        let command = Command::Emit { events: events.into(), source: Source::Outside(self.principal.name()) };
        self.log_events(id, command, key).await
    }

    pub(super) async fn log_events(
        &self,
        id: MissionId,
        emit: Command,
        key: Option<IdempotencyKey>,
    ) -> Result<Seqs, Error> {
        let request = Request { key, ..self.request(emit) };
        match self.parts.missions.open(id).ask(request).await?.outcome {
            Outcome::Logged(seqs) => Ok(seqs),
            _ => Ok(Seqs::default()),
        }
    }

    /// Says that an outside agent is alive, and returns its mission's status.
    pub async fn heartbeat(&self, id: MissionId) -> Result<Status, Error> {
        Ok(self.ask(id, Command::Heartbeat).await?.fold.status())
    }

    /// Runs a mission again that a restart has paused, and returns its status.
    pub async fn resume(&self, id: MissionId) -> Result<Status, Error> {
        let fold = self.ask(id, Command::Resume).await?.fold;
        fold.identity.agent.iter().for_each(|agent| self.parts.scheduler.dispatch(agent));
        Ok(fold.status())
    }

    /// Deletes a finished mission, or one that cannot be read, with its log.
    pub async fn delete(&self, id: MissionId) -> Result<(), Error> {
        let runtime = self.clone();
        self.detached(async move { runtime.remove(id).await }).await
    }

    /// Makes a token that reads this mission alone. Returns its secret, and when it expires.
    pub async fn share(&self, id: MissionId, lifetime: Duration) -> Result<(String, DateTime<Utc>), Error> {
        self.stored(Action::Share, id).await?;
        Ok(self.parts.shares.create(id, lifetime).await?)
    }

    /// Revokes all the mission's share tokens, and closes their streams.
    pub async fn revoke_shares(&self, id: MissionId) -> Result<(), Error> {
        self.stored(Action::Share, id).await?;
        Ok(self.parts.shares.revoke(id).await?)
    }

    /// For finding out who a caller is, which comes before there is a principal.
    pub(crate) fn share_tokens(&self) -> &ShareTokens {
        &self.parts.shares
    }

    async fn remove(&self, id: MissionId) -> Result<(), Error> {
        let stored = self.stored(Action::Delete, id).await?;
        let thread_id = stored.fold.as_ref().and_then(|stored| stored.fold.identity.thread_id.as_deref());
        let changed = Changed::new(id, stored.owner.as_ref(), thread_id);
        let mut deleted = self.parts.store.retention.delete(id, self.principal.scope()).await?;
        if matches!(deleted, Deleted::Unfinished(_))
            && let Err(RuntimeError::Store(StoreError::Corrupt(_))) = self.ask(id, Command::Read).await
        {
            self.abort(id, None).await?;
            deleted = self.parts.store.retention.delete(id, self.principal.scope()).await?;
        }
        match deleted {
            Deleted::Done => self.parts.missions.forget(changed),
            Deleted::Unfinished(status) => return Err(RuntimeError::Unfinished(status).into()),
            Deleted::NoSuchMission => return Err(RuntimeError::NoSuchMission.into()),
        }
        tracing::info!(mission = %id, "mission deleted");
        Ok(())
    }

    /// The mission's actor checks the principal, against the mission as it has it.
    async fn ask(&self, id: MissionId, command: Command) -> Answered {
        self.parts.missions.open(id).ask(self.request(command)).await
    }
}
