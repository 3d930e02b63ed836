//! What a worker can do. Each operation may be repeated, since its reply may be lost.

use super::handle::Runtime;
use crate::{
    access::{Action, Target},
    event::NewEvent,
    mission::{Assignee, Command, Fold, Refusal, Seqs, Source, WorkerId},
    runtime::{
        Error, RuntimeError,
        actor::MissionHandle,
        catalog::RegisteredAgent,
        fleet::{
            WorkerOptions,
            protocol::{Answered, Assignment, Assignments, Briefing, CheckIn, EndAttempt, MAX_SLOTS, Worker},
        },
        log::{read_checkpoint, read_event, read_spec},
    },
    store::{IdempotencyKey, Presence, StoredWorker},
};
use chrono::{DateTime, Utc};
use futures::future::try_join_all;
use std::{collections::HashSet, sync::Arc, time::Duration};
use tokio::time::timeout;

/// Shorter than the 30 s after which the strictest common proxies give up on a reply.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const MAX_NAME_BYTES: usize = 256;
/// An answer may be as large as any event.
const ANSWERS_PER_REPLY: usize = 4;

impl Runtime {
    /// The worker that the principal runs as this session.
    pub(crate) fn worker(&self, session: &str) -> WorkerId {
        WorkerId::of(self.principal.name().as_deref(), session)
    }

    pub(crate) async fn list_workers(&self) -> Result<Vec<Worker>, Error> {
        self.authorize(Action::Monitor, Target::Any)?;
        let listed = |StoredWorker { presence: Presence { name, agent, slots, .. }, seen_at, running }| Worker {
            name,
            agent,
            slots,
            running,
            last_seen_at: seen_at,
        };
        Ok(self.parts.fleet.roster.list().await?.into_iter().map(listed).collect())
    }

    pub(crate) async fn check_in(&self, worker: WorkerId, check_in: CheckIn) -> Result<Assignments, Error> {
        self.authorize(Action::Work, Target::Any)?;
        let runtime = self.clone();
        let answered = self.detached(async move { Ok(runtime.take_check_in(worker, check_in).await?) }).await;
        if let Err(Error(RuntimeError::Store(_) | RuntimeError::Unresponsive)) = answered {
            self.parts.hearing.interrupt();
        }
        answered
    }

    /// Returns when a check-in may get a mission, or is due anyway.
    pub(crate) async fn wait_for_work(&self, agent: &str) -> Result<(), Error> {
        self.authorize(Action::Work, Target::Any)?;
        let (agent, options) = self.remote_agent(agent)?;
        let waiting = self.parts.idle_workers.join(&agent.name);
        let wait = async {
            if !self.parts.fleet.roster.has_work(&agent.name, agent.options.max_running).await? {
                let _ = timeout(check_in_period(options.lost_after), waiting.notified()).await;
            }
            Ok(())
        };
        self.parts.draining.run_until_cancelled(wait).await.ok_or(RuntimeError::ShuttingDown)?
    }

    /// The worker has stopped whatever it still ran, which goes on as after a restart.
    pub(crate) async fn leave(&self, worker: WorkerId) -> Result<(), Error> {
        self.authorize(Action::Work, Target::Any)?;
        let fleet = self.parts.fleet.clone();
        self.detached(async move {
            fleet.take_back(worker, |fold, _| fleet.interruption(fold, worker)).await?;
            Ok(fleet.roster.remove(worker, DateTime::<Utc>::MAX_UTC).await?)
        })
        .await
    }

    pub(crate) async fn briefing(&self, worker: WorkerId, assignment: Assignment) -> Result<Briefing, Error> {
        let (_, fold) = self.live(worker, assignment).await?;
        let (agent, options) = self.remote_agent(fold.identity.agent.as_deref().unwrap_or_default())?;
        let log = &*self.parts.store.log;
        let spec = read_spec(log, fold.id()).await?;
        Ok(Briefing {
            checkpoint: read_checkpoint(log, &fold, &spec).await?,
            params: spec.params,
            owner: spec.owner,
            traceparent: spec.traceparent,
            token: Some(self.parts.tokens.issue(fold.id(), assignment.attempt).token),
            open_inputs: fold.open_inputs(),
            stdin: options.stdin,
            timeout_seconds: agent.options.timeout.as_ref().map(Duration::as_secs_f64),
            stop_grace_seconds: agent.options.stop_grace.as_secs_f64(),
            event_bytes: self.limits().event_bytes,
        })
    }

    pub(crate) async fn emit_from(
        &self,
        worker: WorkerId,
        Assignment { mission_id, attempt }: Assignment,
        events: Vec<NewEvent>,
        key: Option<IdempotencyKey>,
    ) -> Result<Seqs, Error> {
        self.log_events(
            mission_id,
            Command::Emit { events: events.into(), source: Source::Worker(worker, attempt) },
            key,
        )
        .await
    }

    /// Returns when one of these questions has an answer, or after a while. It fails as soon as the attempt is over.
    pub(crate) async fn wait_for_answers(
        &self,
        worker: WorkerId,
        assignment: Assignment,
        awaiting: Vec<String>,
    ) -> Result<Answered, Error> {
        let (mission, fold) = self.live(worker, assignment).await?;
        let has_news = |fold: &Fold| {
            let is_answered = |id: &String| !fold.awaits_answer_to(id);
            (check_live(fold, worker, assignment).is_err() || awaiting.iter().any(is_answered)).then_some(())
        };
        let wait = timeout(LONGEST_WAIT, mission.watch_for(has_news));
        let _ = self.parts.stopping.run_until_cancelled(wait).await.ok_or(RuntimeError::ShuttingDown)?;
        let fold = mission.committed().unwrap_or(fold);
        check_live(&fold, worker, assignment)?;

        let closed: Vec<_> = awaiting.into_iter().filter(|id| !fold.awaits_answer_to(id)).collect();
        if closed.is_empty() {
            return Ok(Answered { answers: Vec::new() });
        }
        let log = &*self.parts.store.log;
        let mut seqs: Vec<_> = log.answers(fold.id(), closed).await?.into_values().collect();
        seqs.sort_unstable();
        let answers = seqs.into_iter().take(ANSWERS_PER_REPLY).map(|seq| read_event(log, fold.id(), seq));
        Ok(Answered { answers: try_join_all(answers).await? })
    }

    pub(crate) async fn end_attempt(
        &self,
        worker: WorkerId,
        assignment: Assignment,
        end: EndAttempt,
    ) -> Result<(), Error> {
        let ((mission, fold), attempt) = (self.live(worker, assignment).await?, assignment.attempt);
        if let Some(failure) = &end.failure {
            let (cause, error) = (failure.cause.as_str(), &failure.message);
            tracing::warn!(mission = %fold.id(), attempt, cause, ?error, "attempt failed");
        }
        let ending = self.parts.fleet.ending(&fold, Source::Worker(worker, attempt), end.failure, !end.is_final);
        Ok(mission.ask(self.request(ending)).await.map(drop)?)
    }

    async fn take_check_in(&self, worker: WorkerId, check_in: CheckIn) -> Result<Assignments, RuntimeError> {
        check_fields(&check_in)?;
        let (CheckIn { agent: agent_name, name, slots, held, free }, fleet) = (check_in, &self.parts.fleet);
        let holdings = fleet.roster.holdings(worker).await?;
        // The jobs of an agent that a reload has taken away still run to their end.
        let agent = match self.remote_agent(&agent_name) {
            Err(unknown) if holdings.is_empty() => return Err(unknown),
            agent => agent.ok(),
        };
        let lost_after = agent.as_ref().map_or(WorkerOptions::default().lost_after, |(_, options)| options.lost_after);
        fleet.roster.touch(Presence { id: worker, name: name.clone(), agent: agent_name, slots, lost_after }).await?;

        let held: HashSet<_> = held.into_iter().collect();
        let (running, others): (Vec<_>, Vec<_>) = holdings.into_iter().partition(|id| held.contains(id));
        let settled = try_join_all(others.into_iter().map(|id| fleet.settle(worker, id))).await?;
        let mut attempts: Vec<_> = settled.into_iter().flatten().collect();
        if let Some((agent, _)) =
            agent.filter(|_| free as usize > attempts.len() && !self.parts.draining.is_cancelled())
        {
            let assignee = Assignee { id: worker, name: Some(name) };
            attempts.extend(fleet.assign(assignee, &agent, running.len() as u32 + free).await?);
        }
        // A worker that was given up for lost may get a mission again while it still stops the earlier attempt.
        attempts.retain(|assignment| !held.contains(&assignment.mission_id));
        Ok(Assignments { attempts, check_in_seconds: check_in_period(lost_after).as_secs_f64() })
    }

    fn remote_agent(&self, name: &str) -> Result<(Arc<RegisteredAgent>, WorkerOptions), RuntimeError> {
        let remote = |agent: Arc<RegisteredAgent>| agent.remote().cloned().map(|options| (agent, options));
        self.parts.catalog.get(name).and_then(remote).ok_or_else(|| RuntimeError::NotRemote(name.to_owned()))
    }

    /// The mission, if this attempt is the live one and the worker's.
    async fn live(
        &self,
        worker: WorkerId,
        assignment: Assignment,
    ) -> Result<(Arc<MissionHandle>, Arc<Fold>), RuntimeError> {
        let id = assignment.mission_id;
        self.authorize(Action::Work, Target::Id(id))?;
        let mission = self.parts.missions.open(id);
        let fold = mission.ask(Command::Read).await?.fold;
        check_live(&fold, worker, assignment)?;
        Ok((mission, fold))
    }
}

/// One check-in may go astray without the worker being lost.
fn check_in_period(lost_after: Duration) -> Duration {
    (lost_after / 3).min(LONGEST_WAIT)
}

fn check_live(fold: &Fold, worker: WorkerId, assignment: Assignment) -> Result<(), RuntimeError> {
    match fold.attempt_on(worker) {
        Some(attempt) if attempt == assignment.attempt => Ok(()),
        _ if fold.is_finished() => Err(Refusal::Finished(fold.status()).into()),
        _ => Err(Refusal::Superseded.into()),
    }
}

fn check_fields(CheckIn { agent, name, slots, held, free }: &CheckIn) -> Result<(), RuntimeError> {
    let is_name = |name: &str| (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    RuntimeError::require(is_name(name), "name", "a line of 1 to 256 bytes")?;
    RuntimeError::require(is_name(agent), "agent", "an agent's name")?;
    RuntimeError::require((1..=MAX_SLOTS).contains(slots), "slots", "from 1 to 1024")?;
    RuntimeError::require(held.len() + *free as usize <= *slots as usize, "free", "at most the slots that are not held")
}
