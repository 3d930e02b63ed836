//! Missions that a mission starts, and the token with which an attempt does so.

use super::{
    handle::Runtime,
    request::{Parent, StartRequest, Started},
};
use crate::{
    access::{Action, Principal, Scope},
    event::MissionId,
    mission::{Command, Fold, Refusal},
    runtime::{Error, RuntimeError, WhenBusy, log::read_spec},
    store::IdempotencyKey,
};
use std::sync::Arc;

impl Runtime {
    /// Starts a mission that has its parent's owner, and is aborted when its parent ends.
    pub async fn start_child(&self, parent: MissionId, request: StartRequest) -> Result<Started, Error> {
        self.stored(Action::Produce, parent).await?;
        let (parent, fold) = self.as_parent(parent).await?.ok_or(RuntimeError::NoSuchMission)?;
        // What may be started is up to the parent's agent, and not to the caller.
        let host = Self { principal: Principal::Host, ..self.clone() };
        if let Some(name) = &fold.identity.agent {
            let allowed = self.parts.catalog.get(name).map(|agent| agent.options.children.clone()).unwrap_or_default();
            let chosen = host.choose_agent(&request.agent).ok().flatten();
            if !chosen.is_some_and(|child| allowed.contains(&child.name)) {
                return Err(RuntimeError::ChildNotAllowed { parent: name.clone(), allowed }.into());
            }
        }
        // No header has a line break, so a key of one parent's can be no other's.
        let key = request.key.map(|key| IdempotencyKey { key: format!("{}\n{}", parent.id, key.key).into(), ..key });
        host.start(StartRequest { parent: Some(parent), key, when_busy: Some(WhenBusy::Reject), ..request }).await
    }

    pub(super) async fn as_parent(&self, id: MissionId) -> Result<Option<(Parent, Arc<Fold>)>, RuntimeError> {
        let fold = match self.parts.missions.open(id).ask(Command::Read).await {
            Err(RuntimeError::NoSuchMission) => return Ok(None),
            read => read?.fold,
        };
        let spec = read_spec(&*self.parts.store.reader, id).await?;
        let parent = Parent { id, owner: spec.owner, started_by: spec.started_by, traceparent: spec.traceparent };
        Ok(Some((parent, fold)))
    }

    /// What an outside agent hands to a command that it runs, in place of its own token.
    pub(crate) async fn outside_attempt_token(&self, id: MissionId) -> Result<String, RuntimeError> {
        let stored = self.stored(Action::Emit, id).await?;
        match stored.sound_fold() {
            Some(fold) if fold.is_finished() => Err(Refusal::Finished(fold.status()).into()),
            Some(fold) if !fold.is_managed() => Ok(self.parts.tokens.issue(id, 0).token),
            _ => Err(Refusal::Managed.into()),
        }
    }

    /// `None` if this is no attempt's token. It fails if the attempt is over.
    pub(crate) async fn attempt_with_token(&self, token: &str) -> Result<Option<Principal>, RuntimeError> {
        let Some((mission_id, number)) = self.parts.tokens.verify(token) else { return Ok(None) };
        let stored = self.parts.store.log.get(mission_id, Scope::All).await?.ok_or(RuntimeError::NoSuchMission)?;
        match stored.sound_fold() {
            Some(fold) if fold.is_live(number) => Ok(Some(Principal::Attempt { mission_id, number })),
            Some(fold) if fold.is_finished() => Err(Refusal::Finished(fold.status()).into()),
            _ => Err(Refusal::Superseded.into()),
        }
    }
}
