//! Starting a mission.

use super::{
    handle::Runtime,
    request::{AgentChoice, StartRequest, Started},
};
use crate::{
    access::{Action, Target},
    event::{BatchWriter, Json, MissionId},
    mission::{Command, Fold, MissionSpec, Protocol, Refusal, SentMessages, Status},
    runtime::{Error, InvalidParams, RuntimeError, WhenBusy, actor::Request, catalog::RegisteredAgent},
    store::{Created, NewMission, ThreadUpdate},
};
use chrono::Utc;
use std::{sync::Arc, time::Duration};

/// How often a start finds its thread's mission ended by someone else before it gives way to them.
const MAX_REPLACEMENTS: usize = 8;
/// How long a start that found a free slot waits to see its attempt begin.
const BEGIN_WAIT: Duration = Duration::from_secs(2);

impl Runtime {
    /// Creates a mission, durably, and runs its agent as soon as that has a free slot. A refusal changes nothing.
    pub async fn start(&self, request: StartRequest) -> Result<Started, Error> {
        self.authorize(Action::Start, Target::Any)?;
        let runtime = self.clone();
        self.detached(async move { runtime.create(request).await }).await
    }

    /// What the agent speaks, if it relays a chat agent.
    pub(crate) fn protocol_of(&self, name: &str) -> Result<Option<Protocol>, RuntimeError> {
        Ok(self.choose_agent(&AgentChoice::Named(name.to_owned()))?.and_then(|registered| registered.protocol()))
    }

    async fn create(&self, mut request: StartRequest) -> Result<Started, Error> {
        self.check_running()?;
        let agent = self.choose_agent(&request.agent)?;
        let traceparent = request.headers.traceparent().or_else(|| request.parent.as_ref()?.traceparent.clone());
        request.headers = request.headers.only(agent.as_ref().map_or(&[], |agent| &agent.options.forward_headers));
        request.check(agent.is_some())?;
        if !request.headers.is_empty() {
            // Only this process would have them, and it begins no more attempts.
            self.check_accepting()?;
        }
        let params = self.checked_params(agent.clone(), request.params.take()).await?;
        let replaces =
            request.when_busy.or(agent.as_ref().map(|agent| agent.options.when_busy)) == Some(WhenBusy::Abort);
        let (headers, mission) =
            (request.headers.clone(), self.new_mission(request, params, traceparent, agent.as_deref())?);
        let id = mission.fold.id();
        // Before the mission exists, since it may get its slot at once.
        if !headers.is_empty() {
            self.parts.headers.hold(id, headers);
        }
        let mut actor = if mission.max_running > 0 { self.parts.missions.prepare(&mission) } else { None };
        let created = self.admit(&mission, replaces).await;
        if let Some(unused) = actor.take_if(|_| !matches!(created, Ok(Created::New { status: Status::Executing }))) {
            self.parts.missions.discard(unused);
        }
        if !matches!(created, Ok(Created::New { .. })) {
            self.parts.headers.release(id);
        }
        let status = match created? {
            Created::New { status } => status,
            Created::Repeat { id, status } => return Ok(Started { mission_id: id, status }),
            Created::SameRun(id) => return self.attach(id, &mission).await,
            Created::ThreadMoved => return Err(RuntimeError::ThreadMoved.into()),
            Created::ParentEnded => return Err(self.why_ended(mission.fold.identity.parent_id).await),
            Created::KeyConflict => return Err(RuntimeError::IdempotencyConflict.into()),
            Created::TooManyUnfinished => return Err(RuntimeError::TooManyMissions(mission.max_unfinished).into()),
            Created::StorageFull => {
                return Err(RuntimeError::from(Refusal::StorageFull(mission.max_stored_bytes)).into());
            }
            Created::QueueFull => return Err(RuntimeError::QueueFull(mission.max_queued).into()),
            Created::ThreadBusy(busy) => return Err(RuntimeError::ThreadBusy(busy).into()),
        };
        self.parts.observer.created(&mission.fold);
        drop(mission);
        agent.inspect(|agent| self.parts.scheduler.dispatch(&agent.name));
        if status == Status::Executing {
            self.wait_until_begun(id).await;
        }
        Ok(Started { mission_id: id, status })
    }

    async fn why_ended(&self, parent: Option<MissionId>) -> Error {
        let Some(id) = parent else { return RuntimeError::NoSuchMission.into() };
        self.snapshot(id)
            .await
            .map_or_else(|error| error, |parent| RuntimeError::from(Refusal::Finished(parent.status)).into())
    }

    async fn attach(&self, id: MissionId, repeat: &NewMission) -> Result<Started, Error> {
        let earlier = self.snapshot(id).await?;
        if earlier.agent != repeat.fold.identity.agent {
            return Err(RuntimeError::RunIdTaken.into());
        }
        Ok(Started { mission_id: id, status: earlier.status })
    }

    pub(super) fn choose_agent(&self, choice: &AgentChoice) -> Result<Option<Arc<RegisteredAgent>>, RuntimeError> {
        let catalog = &self.parts.catalog;
        let is_hidden = |name: &String| catalog.get(name).is_some_and(|agent| !self.knows(&agent));
        let default = catalog.default_agent();
        let name = match choice {
            AgentChoice::Default => default.as_ref().filter(|name| !is_hidden(name)),
            AgentChoice::Outside => None,
            AgentChoice::Named(name) => Some(name),
        };
        let Some(name) = name else { return self.authorize(Action::Record, Target::Any).map(|()| None) };
        let unknown = || {
            let known = catalog.all().into_iter().filter(|agent| self.knows(agent)).map(|agent| agent.name.clone());
            RuntimeError::UnknownAgent { name: name.clone(), known: known.collect() }
        };
        catalog.get(name).filter(|agent| self.knows(agent)).map(Some).ok_or_else(unknown)
    }

    async fn checked_params(
        &self,
        agent: Option<Arc<RegisteredAgent>>,
        params: Option<Json>,
    ) -> Result<Json, RuntimeError> {
        let params = params.unwrap_or_else(Json::empty_object);
        let Some(agent) = agent.filter(|agent| agent.checks_params()) else { return Ok(params) };
        let checked = self.run_check(params.as_str().len(), move || agent.check(&params).map(|()| params)).await;
        Ok(checked.unwrap_or_else(|| Err(InvalidParams::new("the agent panicked while it checked the params")))?)
    }

    fn new_mission(
        &self,
        request: StartRequest,
        params: Json,
        traceparent: Option<String>,
        agent: Option<&RegisteredAgent>,
    ) -> Result<NewMission, RuntimeError> {
        let has_phases = |phases: &Vec<String>| !phases.is_empty();
        let (started_by, owner) = match (&request.retry, &request.parent) {
            (Some(retry), _) => (self.principal.name(), retry.owner.clone()),
            (None, Some(parent)) => (parent.started_by.clone(), parent.owner.clone()),
            (None, None) => (self.principal.name(), self.principal.owner().cloned()),
        };
        let mut spec = MissionSpec {
            mission_id: MissionId::random(),
            agent: agent.map(|agent| agent.name.clone()),
            title: request.title,
            thread_id: request.thread_id,
            run_id: request.run_id,
            params,
            phases: request
                .phases
                .filter(has_phases)
                .or_else(|| Some(agent?.options.phases.clone()).filter(has_phases)),
            heartbeat_seconds: request.heartbeat_seconds,
            input: request.input,
            started_by,
            owner,
            forwarded_headers: request.headers.iter().map(|(name, _)| name.to_owned()).collect(),
            protocol: agent.and_then(|agent| agent.protocol()),
            turn: request.turn,
            retry_of: request.retry.as_ref().map(|retry| retry.of),
            checkpoint: None,
            parent_id: request.parent.map(|parent| parent.id),
            traceparent,
        };
        let mut thread = request.thread_update;
        if spec.thread_id.is_some() {
            thread = ThreadUpdate { title: spec.thread_title(), messages: take_messages(&mut spec), ..thread };
        }
        spec.checkpoint = request.retry.and_then(|retry| retry.checkpoint);
        let (created, limit) = (spec.to_event(), self.limits().event_bytes);
        // A checkpoint has been held to the limit already, in an event of its own.
        let size = created.size() - spec.checkpoint.as_ref().map_or(0, |state| state.as_str().len());
        if size > limit {
            return Err(Refusal::EventTooLarge { position: 1, size, limit }.into());
        }
        let begins_here = |agent: &&RegisteredAgent| agent.local().is_some() && !self.parts.draining.is_cancelled();
        let mut log = BatchWriter::after(0, Utc::now());
        log.push(&created);
        let first_batch = log.finish().remove(0);
        Ok(NewMission {
            fold: Arc::new(Fold::begin(&first_batch).expect("a spec reads back")),
            first_batch,
            key: request.key,
            thread,
            // A free slot does not mean that a worker or another node is there.
            max_running: agent.filter(begins_here).map_or(0, |agent| agent.options.max_running),
            max_queued: self.limits().queued_missions,
            max_unfinished: self.limits().user_unfinished_missions,
            max_stored_bytes: self.limits().user_bytes,
        })
    }

    async fn admit(&self, mission: &NewMission, replaces: bool) -> Result<Created, RuntimeError> {
        let mut replacements = 0..if replaces { MAX_REPLACEMENTS } else { 0 };
        loop {
            let created = self.parts.store.queue.create(mission.clone()).await?;
            let (Created::ThreadBusy(busy), Some(_)) = (created, replacements.next()) else { return Ok(created) };
            if let Some(created) = self.replace(busy, mission).await? {
                return Ok(created);
            }
        }
    }

    /// Aborts one mission and creates the other in a single commit. `None` if the first has ended in another way.
    async fn replace(&self, busy: MissionId, successor: &NewMission) -> Result<Option<Created>, RuntimeError> {
        let reason = Some("Replaced by a newer mission on its thread".to_owned());
        let abort = self.request(Command::Abort { reason, by: self.principal.name() });
        match self
            .parts
            .missions
            .open(busy)
            .ask(Request { successor: Some(Box::new(successor.clone())), ..abort })
            .await
        {
            Ok(committed) => Ok(committed.successor),
            Err(
                RuntimeError::Refused(Refusal::Finished(_)) | RuntimeError::NoSuchMission | RuntimeError::SetAside(_),
            ) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// So that a caller who was told `executing` does not then read `queued`.
    async fn wait_until_begun(&self, id: MissionId) {
        let mission = self.parts.missions.open(id);
        if mission.ask(Command::Read).await.is_ok() {
            let _ = tokio::time::timeout(BEGIN_WAIT, mission.watch_for(|fold| (!fold.is_queued()).then_some(()))).await;
        }
    }
}

/// Leaves them in the spec if they are few.
fn take_messages(spec: &mut MissionSpec) -> Option<Arc<SentMessages>> {
    let turn = spec.turn.as_mut()?;
    let sent = SentMessages::of(spec.input.take_if(|input| !SentMessages::are_small(input, turn.route))?, turn.route);
    (spec.input, turn.messages) = (Some(sent.abridged_input()), sent.links().last().map(|link| link.digest.clone()));
    Some(Arc::new(sent))
}
