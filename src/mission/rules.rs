//! Decides what each command adds to a mission's log.

use super::{
    Answers, Assignee, Command, Failure, FailureCause, Fold, OnRestart, Outcome, PausedReason, Refusal, Seqs, Source,
    Status, ending::Verdict,
};
use crate::event::{BatchWriter, Batches, Fields, Json, NewEvent, ObjectWriter, kind};
use chrono::{DateTime, Utc};
use std::collections::HashSet;

/// An agent that may be what brings the server down is not started for ever.
const MAX_RESTARTS_WITHOUT_CHECKPOINT: u32 = 3;
/// Open inputs are part of every snapshot.
const MAX_OPEN_INPUTS: usize = 1000;
/// What the log adds to an event: the envelope's keys, its time and its `seq`.
const ENVELOPE_BYTES: usize = 80;
/// Where an abort's reason or a failure's message is cut. Neither may stand in the way of the ending.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub struct SizeLimits {
    pub event_bytes: usize,
    pub mission_bytes: u64,
    /// For the logs of all an owner's missions.
    pub user_bytes: u64,
}

/// A commit in the making. Dropping it leaves the mission as it was; a refused command leaves no trace in it.
pub struct Draft {
    fold: Fold,
    answers: Answers,
    log: BatchWriter,
    limits: SizeLimits,
    /// What the other missions of its owner have stored.
    owners_other_bytes: Option<u64>,
}

impl Draft {
    /// `answers` has to cover the [`Command::input_ids`] of each command.
    pub fn new(fold: Fold, answers: Answers, now: DateTime<Utc>, limits: SizeLimits) -> Self {
        Self { log: BatchWriter::after(fold.last_seq, now), fold, answers, limits, owners_other_bytes: None }
    }

    /// For a mission with an owner, whose other missions have stored this much.
    pub fn beside(self, owners_other_bytes: Option<u64>) -> Self {
        Self { owners_other_bytes, ..self }
    }

    /// The mission and its answers as they will be once the batches are committed.
    pub fn finish(self) -> (Fold, Answers, Batches) {
        (self.fold, self.answers, self.log.finish())
    }

    pub fn decide(&mut self, command: &Command) -> Result<Outcome, Refusal> {
        match command {
            Command::Read => Ok(Outcome::Done),
            Command::Abort { .. } if self.fold.status() == Status::Aborted => Ok(Outcome::Done),
            _ if self.fold.is_finished() => Err(Refusal::Finished(self.fold.status())),
            Command::Emit { events, source } => self.emit(events, source),
            Command::Abort { reason, by } => {
                let reason = reason.as_deref().filter(|reason| !reason.trim().is_empty());
                Ok(self.end(&Verdict::Aborted { reason: cut(reason.unwrap_or("Aborted on request")), by: by.clone() }))
            }
            Command::Answer { input_id, value, by, checked_through } => {
                self.answer(input_id, value, by, *checked_through)
            }
            Command::Attach { attempt: Some(number), .. } if !self.fold.is_live(*number) => Err(Refusal::Superseded),
            Command::Attach { artifact, .. } => {
                self.push_checked(&NewEvent::unchecked(kind::ARTIFACT_STORED, artifact.clone()))
            }
            Command::Heartbeat => {
                self.check_source(&Source::Outside(None))?;
                self.lift(PausedReason::AgentSilent);
                Ok(self.settle_inputs())
            }
            Command::NoteSilence if self.fold.expects_heartbeat() => Ok(self.pause(PausedReason::AgentSilent)),
            Command::NoteSilence => Ok(Outcome::Done),
            Command::Resume if self.fold.paused == Some(PausedReason::ServerRestart) => {
                Ok(self.lift(PausedReason::ServerRestart))
            }
            Command::Resume => Err(Refusal::NotResumable(self.fold.status())),
            Command::BeginAttempt { on_restart } => Ok(self.begin_attempt(*on_restart, None)),
            Command::Assign { worker, on_restart } => Ok(match self.fold.attempt_on(worker.id) {
                Some(attempt) => Outcome::Began(attempt),
                None => self.begin_attempt(*on_restart, Some(worker)),
            }),
            Command::Interrupt { worker, on_restart } => {
                self.fold.attempt_on(*worker).ok_or(Refusal::Superseded)?;
                Ok(self.interrupt(*on_restart))
            }
            Command::Abandon if self.fold.is_queued() => Ok(Outcome::Done),
            Command::Abandon => Ok(self.pause(PausedReason::ServerRestart)),
            Command::EndAttempt { source, result, max_attempts } => {
                self.check_source(source)?;
                Ok(match result {
                    Ok(()) => self.end(&Verdict::Completed),
                    Err(failure) => {
                        self.fail_attempt(&Failure { message: cut(&failure.message), ..*failure }, *max_attempts)
                    }
                })
            }
        }
    }

    fn emit(&mut self, events: &[NewEvent], source: &Source) -> Result<Outcome, Refusal> {
        self.check_source(source)?;
        self.check_events(events)?;
        self.lift(PausedReason::AgentSilent);
        let mut seqs = Seqs::default();
        for event in events {
            if event.is_ending() {
                let own = Fields::of(event.data().as_str());
                let sender = if let Source::Outside(name) = source { name.as_deref() } else { None };
                let data = self.prepare_ending(&Verdict::of(&own, sender), &own);
                self.push(&event.with_data(data));
            } else {
                self.push(event);
            }
            seqs = Seqs { first_seq: seqs.first_seq.or(Some(self.fold.last_seq)), last_seq: Some(self.fold.last_seq) };
            if self.fold.is_finished() {
                break;
            }
        }
        self.settle_inputs();
        Ok(Outcome::Logged(seqs))
    }

    fn answer(
        &mut self,
        input_id: &str,
        value: &Json,
        by: &Option<String>,
        checked_through: u64,
    ) -> Result<Outcome, Refusal> {
        if self.answers.contains_key(input_id) {
            return Err(Refusal::AlreadyAnswered(input_id.to_owned()));
        }
        if self.fold.asked_at(input_id).is_none_or(|seq| seq > checked_through) {
            return Err(Refusal::UnknownInput(input_id.to_owned()));
        }
        let data = ObjectWriter::new().field("inputId", input_id).raw("value", value.as_str()).field("answeredBy", by);
        self.push_checked(&NewEvent::unchecked(kind::INPUT_RECEIVED, data.finish()))
    }

    fn push_checked(&mut self, event: &NewEvent) -> Result<Outcome, Refusal> {
        self.check_events(std::slice::from_ref(event))?;
        self.push(event);
        let seq = Some(self.fold.last_seq);
        self.settle_inputs();
        Ok(Outcome::Logged(Seqs { first_seq: seq, last_seq: seq }))
    }

    /// A mission that is neither queued nor between attempts has lost its agent to a restart.
    fn begin_attempt(&mut self, on_restart: OnRestart, worker: Option<&Assignee>) -> Outcome {
        if !self.fold.wants_runner() {
            return Outcome::Done;
        }
        match on_restart {
            _ if self.fold.live_attempt().is_none() => {}
            OnRestart::Resume if self.fold.attempts_without_checkpoint < MAX_RESTARTS_WITHOUT_CHECKPOINT => {}
            OnRestart::Resume | OnRestart::Pause => return self.pause(PausedReason::ServerRestart),
            OnRestart::Fail => {
                let lost = Failure::new(FailureCause::AgentLost, "The server stopped while the agent was running");
                return self.fail_attempt(&lost, 1);
            }
        }
        let name = worker.and_then(|worker| worker.name.as_ref()).filter(|_| self.fold.identity.owner.is_none());
        let started = ObjectWriter::new().field("attempt", &(self.fold.attempt + 1)).field_if("worker", name);
        self.record(kind::MISSION_STARTED, started.field_if("workerId", worker.map(|worker| worker.id)));
        self.settle_inputs();
        Outcome::Began(self.fold.attempt)
    }

    /// What a restart comes to where no next attempt is at hand, since another worker may be long in coming.
    fn interrupt(&mut self, on_restart: OnRestart) -> Outcome {
        match on_restart {
            OnRestart::Pause => self.pause(PausedReason::ServerRestart),
            OnRestart::Resume => {
                self.pause(PausedReason::ServerRestart);
                self.lift(PausedReason::ServerRestart)
            }
            OnRestart::Fail => {
                let lost = Failure::new(FailureCause::AgentLost, "The worker stopped while the agent was running");
                self.fail_attempt(&lost, 1)
            }
        }
    }

    fn fail_attempt(&mut self, failure: &Failure, max_attempts: u32) -> Outcome {
        let (error_id, failures) = (self.fold.error_id(), self.fold.failures + 1);
        let retry = failures < max_attempts;
        let error = ObjectWriter::new()
            .field("id", &error_id)
            .field("category", if retry { "recoverable" } else { "fatal" })
            .field("errorType", failure.cause.as_str())
            .field("message", &failure.message)
            .field("context", &format!("attempt {}", self.fold.attempt))
            .field("recoveryStrategy", if retry { "retry" } else { "abort" })
            .field("recoveryAttempts", &self.fold.failures)
            .field("resolved", &false);
        self.record(kind::ERROR_OCCURRED, error);
        if !retry {
            return self.end(&Verdict::Failed(failure.clone()));
        }
        let recovery = ObjectWriter::new().field("errorId", &error_id).field("strategy", "retry");
        self.record(kind::RECOVERY_ATTEMPT, recovery.field("attempt", &failures));
        Outcome::Retry { failures }
    }

    fn end(&mut self, verdict: &Verdict) -> Outcome {
        let data = self.prepare_ending(verdict, &Fields::default());
        self.push(&NewEvent::unchecked(kind::MISSION_COMPLETE, data));
        Outcome::Done
    }

    /// Closes any recovery, since nothing may follow the ending, and returns the ending's data.
    fn prepare_ending(&mut self, verdict: &Verdict, own: &Fields) -> Json {
        if self.fold.failures > 0 {
            let (success, resolution) = match verdict {
                Verdict::Completed => (true, "mission_completed"),
                Verdict::Failed(_) => (false, "exhausted"),
                Verdict::Aborted { .. } => (false, "aborted"),
            };
            let recovery = ObjectWriter::new().field("errorId", &self.fold.error_id()).field("success", &success);
            self.record(kind::RECOVERY_COMPLETE, recovery.field("resolution", resolution));
        }
        verdict.data(own, (self.log.now() - self.fold.identity.created_at).num_milliseconds().max(0))
    }

    /// Pauses a mission that has an open question, unless it is paused already, and resumes one that has none left.
    fn settle_inputs(&mut self) -> Outcome {
        let waiting = !self.fold.open_inputs.is_empty();
        match (waiting, self.fold.status()) {
            (true, Status::Executing) => self.pause(PausedReason::AwaitingInput),
            (true, _) => Outcome::Done,
            (false, _) => self.lift(PausedReason::AwaitingInput),
        }
    }

    fn pause(&mut self, reason: PausedReason) -> Outcome {
        self.record(kind::MISSION_PAUSED, ObjectWriter::new().field("reason", &reason));
        Outcome::Done
    }

    fn lift(&mut self, reason: PausedReason) -> Outcome {
        if self.fold.paused == Some(reason) {
            self.record(kind::MISSION_RESUMED, ObjectWriter::new());
        }
        Outcome::Done
    }

    fn record(&mut self, kind: &str, data: ObjectWriter) {
        self.push(&NewEvent::unchecked(kind, data.finish()));
    }

    fn push(&mut self, event: &NewEvent) {
        let now = self.log.now();
        self.fold.apply(self.log.push(event), now, &mut self.answers);
    }

    /// Only the live attempt speaks for a mission that the server runs.
    fn check_source(&self, source: &Source) -> Result<(), Refusal> {
        let fold = &self.fold;
        match source {
            Source::Outside(_) if fold.is_managed() => Err(Refusal::Managed),
            Source::Attempt(number) if fold.live_attempt() != Some(*number) => Err(Refusal::Superseded),
            Source::Worker(worker, number) if fold.attempt_on(*worker) != Some(*number) => Err(Refusal::Superseded),
            _ => Ok(()),
        }
    }

    fn is_new_question(&self, input_id: &str) -> bool {
        !self.fold.awaits_answer_to(input_id) && !self.answers.contains_key(input_id)
    }

    fn check_events(&self, events: &[NewEvent]) -> Result<(), Refusal> {
        let (mut bytes, mut asked) = (0, HashSet::new());
        for (position, event) in (1..).zip(events) {
            self.check_size(position, event)?;
            let text = |key| Fields::of(event.data().as_str()).text(key).unwrap_or_default();
            match event.kind() {
                kind::MISSION_COMPLETE => continue,
                kind::INPUT_REQUESTED if self.is_new_question(&text("inputId")) => {
                    asked.insert(text("inputId"));
                }
                kind::RECOVERY_ATTEMPT if text("errorId") == self.fold.error_id() => {
                    return Err(Refusal::ReservedErrorId(self.fold.error_id()));
                }
                _ => {}
            }
            bytes += (event.size() + ENVELOPE_BYTES) as u64;
        }
        if !asked.is_empty() && asked.len() + self.fold.open_inputs.len() > MAX_OPEN_INPUTS {
            return Err(Refusal::TooManyInputs(MAX_OPEN_INPUTS));
        }
        if bytes > 0 && self.fold.log_bytes + bytes > self.limits.mission_bytes {
            return Err(Refusal::MissionTooLarge(self.limits.mission_bytes));
        }
        if bytes > 0
            && self.owners_other_bytes.is_some_and(|other| other + self.fold.log_bytes + bytes > self.limits.user_bytes)
        {
            return Err(Refusal::StorageFull(self.limits.user_bytes));
        }
        Ok(())
    }

    fn check_size(&self, position: usize, event: &NewEvent) -> Result<(), Refusal> {
        let (size, limit) = (event.size(), self.limits.event_bytes);
        if size <= limit { Ok(()) } else { Err(Refusal::EventTooLarge { position, size, limit }) }
    }
}

fn cut(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
}
