//! One commit, from commands to replies: decide, append, and only then show anyone.

use super::{
    decision::{Decision, Outcomes},
    handle::{Committed, Request, Submission},
    observer::CommitObserver,
    recovery,
};
use crate::{
    access::{Scope, Target},
    event::{Batch, MissionId},
    mission::{Answers, Command, Draft, Fold, Outcome, Refusal, SizeLimits, Status, StoredFold},
    runtime::{
        RuntimeError,
        log::bytes_of,
        stream::{Feed, Throttle},
    },
    store::{Append, Appended, Created, Deadline, Log, LogLock, Receipt, StoreError, StoredMission, Summary},
};
use chrono::Utc;
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::watch;

/// A fold is stored again after this much log, which bounds what a mission replays when it comes back into memory.
const FOLD_EVERY_BYTES: u64 = 1 << 20;
const CATCH_UP_BYTES: usize = 1 << 20;
/// A node that is further behind goes straight to the stored fold, and leaves its viewers to read the gap.
const CATCH_UP_PAGES: usize = 8;
/// Viewers keep a mission in memory, but not a fold that is larger than this.
const RESIDENT_FOLD_BYTES: usize = 4 << 10;

/// A heartbeat deadline is set a tenth of its period late, or at most this. Events within that time need not renew it.
const MAX_HEARTBEAT_SLACK: Duration = Duration::from_secs(1);

/// A new mission's fold and first event.
pub type Beginning = (Arc<Fold>, Arc<Batch>);

pub struct Ledger {
    id: MissionId,
    log: Arc<dyn Log>,
    limits: SizeLimits,
    observer: Arc<dyn CommitObserver>,
    feed: Arc<Feed>,
    throttle: Throttle,
    /// Tells attempts of each new revision.
    view: watch::Sender<Option<Arc<Fold>>>,
    /// Exactly what is committed. `None` until it is loaded.
    fold: Option<Arc<Fold>>,
    /// Stands in for the store at the first load.
    beginning: Option<Beginning>,
    /// Answers that the store's index may lack. They go with the next fold that is stored.
    unindexed: Answers,
    /// The log's size at the last stored fold.
    folded_bytes: u64,
    /// What the other missions of its owner had stored. It is looked up again after each stored fold.
    owners_other_bytes: Option<u64>,
    /// When the heartbeat deadline was last renewed here.
    renewed_at: Option<Instant>,
    is_stale: bool,
}

/// What the store knows that a group of commands depends on.
struct Lookups {
    receipts: HashMap<Arc<str>, Receipt>,
    answers: Answers,
}

/// What it came to in the end.
struct Settled {
    fold: Arc<Fold>,
    outcomes: Outcomes,
    successor: Option<Created>,
    is_written: bool,
}

impl Ledger {
    pub fn new(
        log: Arc<dyn Log>,
        limits: SizeLimits,
        observer: Arc<dyn CommitObserver>,
        feed: Arc<Feed>,
        throttle: Throttle,
        view: watch::Sender<Option<Arc<Fold>>>,
    ) -> Self {
        let (id, unindexed) = (feed.id(), Answers::new());
        Self {
            id,
            log,
            limits,
            observer,
            feed,
            throttle,
            view,
            fold: None,
            beginning: None,
            unindexed,
            folded_bytes: 0,
            owners_other_bytes: None,
            renewed_at: None,
            is_stale: false,
        }
    }

    /// For a mission that nothing else can have changed.
    pub fn beginning_with(self, beginning: Option<Beginning>) -> Self {
        Self { beginning, ..self }
    }

    pub fn is_loaded(&self) -> bool {
        self.fold.is_some()
    }

    /// Whether the store has lost what this ledger has published, so that a new one has to start afresh.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Frees a large fold. The next command loads it again.
    pub fn shrink(&mut self) {
        if self.fold.take_if(|fold| fold.variable_bytes() > RESIDENT_FOLD_BYTES).is_some() {
            self.view.send_replace(None);
        }
    }

    /// Commits the group and answers it. While the store is away, an attempt's commands are handed back instead.
    pub async fn commit(&mut self, mut group: Vec<Submission>) -> Vec<Submission> {
        match self.settle(&mut group).await {
            Ok(Settled { fold, outcomes, successor, is_written }) => {
                for (submission, outcome) in group.drain(..).zip(outcomes) {
                    submission.answer(outcome.map(|outcome| Committed { outcome, fold: fold.clone(), successor }));
                }
                // Second, because a thread that has begun to write to viewers would keep a caller's answer waiting.
                if is_written {
                    self.wake_viewers();
                }
            }
            Err(error) => {
                if let RuntimeError::Store(error) = &error {
                    self.observer.failed(self.id, error);
                }
                let passing = matches!(error, RuntimeError::Store(StoreError::Unavailable(_)));
                for submission in group.extract_if(.., |submission| !passing || submission.request.lease.is_none()) {
                    submission.answer(Err(error.clone()));
                }
            }
        }
        group
    }

    async fn settle(&mut self, group: &mut Vec<Submission>) -> Result<Settled, RuntimeError> {
        let mut is_current = !self.log.is_shared() || !self.is_loaded();
        let mut fold = match self.fold.clone() {
            Some(fold) => fold,
            // The rare steps are boxed, or every commit would copy room for them.
            None => Box::pin(self.open(group)).await?,
        };
        refuse_unauthorized(group, fold.identity.target());
        let adds_to_log = |submission: &Submission| {
            matches!(submission.request.command, Command::Emit { .. } | Command::Answer { .. } | Command::Attach { .. })
        };
        if fold.identity.owner.is_some() && self.owners_other_bytes.is_none() && group.iter().any(adds_to_log) {
            self.owners_other_bytes = Some(self.log.owners_other_bytes(self.id).await?);
        }
        let mut lock: Option<Box<dyn LogLock>> = None;
        // Repeats are rare, so keys are taken for new until the store or a refusal gives reason to doubt that.
        let mut doubts_keys = false;
        loop {
            let decision = self.decide(&fold, group, self.look_up(group, doubts_keys).await?);
            let keys = group.iter().filter(|submission| submission.request.key.is_some()).count();
            if !doubts_keys && decision.append.receipts.len() < keys {
                doubts_keys = true;
                continue;
            }
            if decision.writes_nothing() {
                if is_current {
                    // Perhaps the limit refused it, and the owner makes room before the next try.
                    self.owners_other_bytes = None;
                    return Ok(Settled { fold, outcomes: decision.outcomes, successor: None, is_written: false });
                }
                // No append will tell whether another node has moved on.
                let known_end = fold.last_seq;
                (fold, is_current) = (Box::pin(self.catch_up(fold)).await?, true);
                if fold.last_seq == known_end {
                    // A deleted log reads like one that has not grown.
                    Box::pin(self.stored()).await?;
                }
                continue;
            }
            let (early_answer, Decision { fold: next, append, outcomes }) =
                (decision.early_answer(&fold, group), decision);
            let (batches, lease, deadline, folded) =
                (append.batches.clone(), append.lease, append.deadline, append.summary.is_some());
            let began = Instant::now();
            let appended = match (lock.take(), early_answer) {
                (Some(lock), _) => lock.append(append).await?,
                (None, Some(answer)) => self.log.append_and_tell(append, answer).await?,
                (None, None) => self.log.append(append).await?,
            };
            match appended {
                Appended::Done | Appended::WithSuccessor(_) => {
                    let is_written = appended.is_written();
                    if is_written {
                        self.observer.appended(&fold, &next, began.elapsed());
                        if folded {
                            (self.folded_bytes, self.unindexed) = (next.log_bytes, Answers::new());
                            self.owners_other_bytes = None;
                        }
                        if matches!(deadline, Deadline::Renew(_)) {
                            self.renewed_at = Some(began);
                        }
                        fold = self.publish(next, &batches);
                    }
                    let successor = if let Appended::WithSuccessor(created) = appended { Some(created) } else { None };
                    return Ok(Settled { fold, outcomes, successor, is_written });
                }
                Appended::Behind => {
                    // Without the lock, a flood on another node could win every time.
                    lock = Some(self.log.lock(self.id).await?);
                    let behind_at = fold.last_seq;
                    (fold, is_current) = (Box::pin(self.catch_up(fold)).await?, true);
                    if fold.last_seq == behind_at {
                        self.is_stale = true;
                        return Err(StoreError::cut_short(behind_at).into());
                    }
                }
                Appended::LeaseLost => {
                    for submission in group.extract_if(.., |submission| submission.request.lease == lease) {
                        submission.answer(Err(Refusal::Superseded.into()));
                    }
                }
                Appended::KeyTaken => doubts_keys = true,
                Appended::NoSuchMission => return Err(RuntimeError::NoSuchMission),
            }
        }
    }

    async fn look_up(&self, group: &[Submission], with_receipts: bool) -> Result<Lookups, StoreError> {
        let requests = || group.iter().map(|submission| &submission.request);
        let keys: Vec<_> = requests()
            .filter(|_| with_receipts)
            .filter_map(|request| Some(request.key.as_ref()?.key.to_string()))
            .collect();
        let input_ids: Vec<_> = requests().flat_map(|request| request.command.input_ids()).collect();
        let mut found = Lookups { receipts: HashMap::new(), answers: self.unindexed.clone() };
        if !keys.is_empty() {
            let receipts = self.log.receipts(self.id, keys).await?;
            found.receipts.extend(receipts.into_iter().map(|receipt| (receipt.key.key.clone(), receipt)));
        }
        if !input_ids.is_empty() {
            found.answers.extend(self.log.answers(self.id, input_ids).await?);
        }
        Ok(found)
    }

    fn decide(&self, before: &Fold, group: &[Submission], lookups: Lookups) -> Decision {
        let Lookups { receipts: mut known, answers } = lookups;
        let mut draft = Draft::new(before.clone(), answers, Utc::now(), self.limits).beside(self.owners_other_bytes);
        let (mut receipts, mut consequences, mut heard) = (Vec::new(), Vec::new(), false);
        let period = before.identity.heartbeat.unwrap_or_default();
        let slack = MAX_HEARTBEAT_SLACK.min(period / 10);
        let renewed_within = |time| self.renewed_at.is_some_and(|at| at.elapsed() < time);
        let decide_one = |request @ Request { command, key, .. }: &Request| {
            if let Some((key, receipt)) = key.as_ref().and_then(|key| Some((key, known.get(&key.key)?))) {
                let is_repeat = receipt.key == *key;
                return if is_repeat {
                    Ok(Outcome::Logged(receipt.seqs))
                } else {
                    Err(RuntimeError::IdempotencyConflict)
                };
            }
            // The agent spoke after the sweep had found it overdue.
            if matches!(command, Command::NoteSilence) && (heard || renewed_within(period + slack)) {
                return Ok(Outcome::Done);
            }
            let outcome = draft.decide(command)?;
            consequences.extend_from_slice(&request.consequences);
            heard |= matches!(command, Command::Heartbeat | Command::Emit { .. });
            if let (Some(key), Outcome::Logged(seqs)) = (key, outcome) {
                receipts.push(Receipt { key: key.clone(), seqs });
                // For a repeat in this same group.
                if group.len() > 1 {
                    known.insert(key.key.clone(), Receipt { key: key.clone(), seqs });
                }
            }
            Ok(outcome)
        };
        let outcomes = group.iter().map(|submission| &submission.request).map(decide_one).collect();
        let (fold, answers, batches) = draft.finish();
        if fold.revision != before.revision {
            consequences.extend(self.observer.consequences(before, &fold, &batches));
        }
        let fold_is_due = fold.revision != before.revision
            || fold.log_bytes >= self.folded_bytes + FOLD_EVERY_BYTES
            || !self.unindexed.is_empty();
        let deadline = match fold.expects_heartbeat() {
            true if heard && !(before.expects_heartbeat() && renewed_within(slack)) => Deadline::Renew(slack),
            false if before.expects_heartbeat() => Deadline::Clear,
            _ => Deadline::Keep,
        };
        let append = Append {
            id: self.id,
            after: before.last_seq,
            summary: (fold_is_due && !batches.is_empty()).then(|| Box::new(Summary::of(&fold, answers))),
            batches,
            receipts,
            consequences,
            deadline,
            lease: group.iter().find_map(|submission| submission.request.lease),
            successor: group.iter().find_map(|submission| submission.request.successor.clone()),
        };
        Decision { fold: Arc::new(fold), append, outcomes }
    }

    /// Brings the mission into memory. If it is damaged, its row is put right or it is set aside.
    async fn open(&mut self, group: &mut Vec<Submission>) -> Result<Arc<Fold>, RuntimeError> {
        if let Some((fold, first_batch)) = self.beginning.take() {
            self.folded_bytes = fold.log_bytes;
            return Ok(self.publish(fold, &[first_batch]));
        }
        let stored = self.stored().await?;
        refuse_unauthorized(group, stored.target());
        let any = |is: fn(&Command) -> bool| group.iter().any(|submission| is(&submission.request.command));
        let (aborts, writes) =
            (any(|command| matches!(command, Command::Abort { .. })), any(|command| !matches!(command, Command::Read)));
        match self.load(&stored).await {
            Ok(fold) if stored.fold.is_none() => {
                recovery::store_rebuilt(&*self.log, &fold, self.unindexed.clone()).await;
                Ok(fold)
            }
            Err(RuntimeError::Store(damage @ StoreError::Corrupt(_))) if writes => {
                recovery::set_aside(&*self.log, &stored, if aborts { Status::Aborted } else { Status::Failed }).await?;
                Err(RuntimeError::SetAside(damage))
            }
            loaded => loaded,
        }
    }

    async fn stored(&self) -> Result<StoredMission, RuntimeError> {
        self.log.get(self.id, Scope::All).await?.ok_or(RuntimeError::NoSuchMission)
    }

    async fn load(&mut self, stored: &StoredMission) -> Result<Arc<Fold>, RuntimeError> {
        let StoredFold { fold, unindexed } = recovery::replay(&*self.log, stored).await?;
        (self.folded_bytes, self.unindexed) = (stored.sound_fold().unwrap_or(&fold).log_bytes, unindexed);
        let fold = self.publish(Arc::new(fold), &[]);
        self.wake_viewers();
        Ok(fold)
    }

    /// Reads what other nodes have appended, and shows it to this node's viewers.
    async fn catch_up(&mut self, mut fold: Arc<Fold>) -> Result<Arc<Fold>, RuntimeError> {
        for _ in 0..if self.feed.viewers() == 0 { 1 } else { CATCH_UP_PAGES } {
            let batches = self.log.read(self.id, fold.last_seq, CATCH_UP_BYTES).await?;
            if !batches.is_empty() {
                let mut next = Fold::clone(&fold);
                recovery::apply(&*self.log, &mut next, &batches, &mut self.unindexed.clone()).await?;
                fold = self.publish(Arc::new(next), &batches);
                self.wake_viewers();
            }
            if bytes_of(&batches) < CATCH_UP_BYTES {
                return Ok(fold);
            }
        }
        let stored = self.stored().await?;
        self.load(&stored).await
    }

    /// The one place where anything becomes visible, and it is given only what the store has.
    fn publish(&mut self, fold: Arc<Fold>, batches: &[Arc<Batch>]) -> Arc<Fold> {
        self.feed.extend(batches, fold.last_seq, fold.is_finished());
        if self.fold.replace(fold.clone()).is_none_or(|before| before.revision != fold.revision) {
            self.view.send_replace(Some(fold.clone()));
        }
        fold
    }

    fn wake_viewers(&mut self) {
        self.throttle.wake_viewers(&self.feed, Instant::now());
    }
}

fn refuse_unauthorized(group: &mut Vec<Submission>, target: Target) {
    for submission in group.extract_if(.., |submission| submission.request.authorize(target).is_err()) {
        let refusal = submission.request.authorize(target).expect_err("it was just refused");
        submission.answer(Err(refusal.into()));
    }
}
