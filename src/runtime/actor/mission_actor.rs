//! Gathers a mission's commands into groups for its ledger, and leaves memory when it is no longer used.

use super::{handle::Submission, ledger::Ledger, residents::Residents};
use crate::{
    mission::Command,
    runtime::{RuntimeError, log::STORE_RETRY, stream::Feed},
};
use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Message, WrapFuture};
use std::{sync::Arc, time::Duration};
use tokio_util::task::AbortOnDropHandle;

const TICK: Duration = Duration::from_secs(1);
/// After this many ticks without a command, a viewer or an attempt, an unfinished mission leaves memory.
const IDLE_TICKS: u32 = 10;

/// Commits, in one append, all the commands that arrived during its previous one.
pub struct MissionActor {
    residents: Arc<Residents>,
    feed: Arc<Feed>,
    /// Away while a commit is under way.
    ledger: Option<Box<Ledger>>,
    /// Bounded by the room that its events hold, and by its callers' timeout.
    waiting: Vec<Submission>,
    idle_ticks: u32,
    /// A task of its own, because the actor's own timers are polled with every message.
    ticks: Option<AbortOnDropHandle<()>>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Tick;

impl MissionActor {
    pub fn new(ledger: Ledger, feed: Arc<Feed>, residents: Arc<Residents>) -> Self {
        Self { residents, feed, ledger: Some(Box::new(ledger)), waiting: Vec::new(), idle_ticks: 0, ticks: None }
    }

    fn next_group(&mut self) -> Vec<Submission> {
        // A successor that is refused undoes its whole append, so that holds nothing else.
        if let Some(replacement) = self.waiting.iter().position(|submission| submission.request.successor.is_some()) {
            return vec![self.waiting.remove(replacement)];
        }
        let mut group = std::mem::take(&mut self.waiting);
        // An abort does not wait behind a flood: the events that it overtakes are refused.
        group.sort_by_key(|submission| !matches!(submission.request.command, Command::Abort { .. }));
        group
    }

    fn commit_waiting(&mut self, ctx: &mut Context<Self>) {
        let Some(mut ledger) = self.ledger.take_if(|_| !self.waiting.is_empty()) else { return };
        let group = self.next_group();
        let commit = async move {
            let kept = ledger.commit(group).await;
            if !kept.is_empty() {
                tokio::time::sleep(STORE_RETRY).await;
            }
            (ledger, kept)
        };
        // `ctx.wait` would block the mailbox.
        ctx.spawn(commit.into_actor(self).map(|(ledger, kept), actor, ctx| {
            if ledger.is_stale() {
                actor.residents.evict(&actor.feed);
            }
            let loaded = ledger.is_loaded();
            actor.ledger = Some(ledger);
            actor.waiting.splice(..0, kept);
            actor.commit_waiting(ctx);
            if !loaded {
                actor.retire_if_unused(ctx);
            }
        }));
    }

    fn tick(&mut self, ctx: &mut Context<Self>) {
        self.feed.age();
        for submission in self.waiting.extract_if(.., |submission| submission.is_overdue()) {
            submission.answer(Err(RuntimeError::Unresponsive));
        }
        self.idle_ticks += 1;
        if let Some(ledger) =
            self.ledger.as_mut().filter(|_| self.idle_ticks > 1 && !self.residents.is_held(self.feed.id()))
        {
            ledger.shrink();
        }
        let end = self.feed.end();
        if self.idle_ticks >= IDLE_TICKS || end.finished || end.last_seq == 0 {
            self.retire_if_unused(ctx);
        }
    }

    fn retire_if_unused(&mut self, ctx: &mut Context<Self>) {
        if self.ledger.is_some() && self.residents.remove_if_unused(&self.feed) {
            ctx.stop();
        }
    }
}

impl Actor for MissionActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let address = ctx.address().downgrade();
        let ticks = actix::spawn(async move {
            loop {
                tokio::time::sleep(TICK).await;
                address.upgrade().inspect(|actor| actor.do_send(Tick));
            }
        });
        self.ticks = Some(AbortOnDropHandle::new(ticks));
    }
}

impl Handler<Tick> for MissionActor {
    type Result = ();

    fn handle(&mut self, _: Tick, ctx: &mut Context<Self>) {
        self.tick(ctx);
    }
}

impl Handler<Submission> for MissionActor {
    type Result = ();

    fn handle(&mut self, submission: Submission, ctx: &mut Context<Self>) {
        self.idle_ticks = 0;
        // Most groups are of one, and a vector would begin with room for four.
        self.waiting.reserve_exact(self.waiting.is_empty().into());
        self.waiting.push(submission);
        self.commit_waiting(ctx);
    }
}

/// This also runs after a panic. The next command then starts a new actor from the log, and viewers reconnect to it.
impl Drop for MissionActor {
    fn drop(&mut self) {
        self.residents.evict(&self.feed);
    }
}
