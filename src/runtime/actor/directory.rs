//! Finds a mission's actor, and starts it if need be.

use super::{
    handle::MissionHandle,
    ledger::{Beginning, Ledger},
    mission_actor::MissionActor,
    observer::CommitObserver,
    residents::Residents,
};
use crate::{
    event::MissionId,
    mission::SizeLimits,
    runtime::{
        memory::Pool,
        stream::{Feed, Throttle},
    },
    store::{Changed, Log, NewMission, Pace},
};
use actix::{Actor, ArbiterHandle};
use std::{sync::Arc, time::Instant};
use tokio::sync::watch;

/// Clones share everything.
#[derive(Clone)]
pub struct Directory {
    residents: Arc<Residents>,
    /// Mission actors have threads of their own, so that they outlive the HTTP workers at shutdown.
    threads: Arc<[ArbiterHandle]>,
    log: Arc<dyn Log>,
    pace: Pace,
    limits: SizeLimits,
    observer: Arc<dyn CommitObserver>,
    tails: Pool,
}

impl Directory {
    pub fn new(
        threads: Vec<ArbiterHandle>,
        log: Arc<dyn Log>,
        pace: Pace,
        limits: SizeLimits,
        observer: Arc<dyn CommitObserver>,
        tails: Pool,
    ) -> Self {
        Self { residents: Arc::default(), threads: threads.into(), log, pace, limits, observer, tails }
    }

    /// The actor finds out by itself whether there is such a mission.
    pub fn open(&self, id: MissionId) -> Arc<MissionHandle> {
        self.open_with(id, None)
    }

    /// Starts the actor of a mission that is about to be created, and spares it reading that back. Nobody else knows the
    /// id until it is stored, so no command can come too early.
    ///
    /// `None` in a cluster, where another node may have moved on by the first command.
    pub fn prepare(&self, mission: &NewMission) -> Option<Arc<MissionHandle>> {
        let beginning = (mission.fold.clone(), mission.first_batch.clone());
        (!self.log.is_shared()).then(|| self.open_with(mission.fold.id(), Some(beginning)))
    }

    /// Frees a prepared actor that has no use for now. Its first event counts against no budget.
    pub fn discard(&self, prepared: Arc<MissionHandle>) {
        let feed = prepared.feed().clone();
        drop(prepared);
        self.residents.remove_if_unused(&feed);
    }

    fn open_with(&self, id: MissionId, beginning: Option<Beginning>) -> Arc<MissionHandle> {
        self.residents.get_or_insert(id, || {
            let (feed, (view, viewed)) = (Arc::new(Feed::new(id, self.tails.clone())), watch::channel(None));
            let throttle = Throttle::new(self.pace.clone(), Instant::now());
            let ledger =
                Ledger::new(self.log.clone(), self.limits, self.observer.clone(), feed.clone(), throttle, view)
                    .beginning_with(beginning);
            let (residents, actor_feed) = (self.residents.clone(), feed.clone());
            let thread = &self.threads[fastrand::usize(..self.threads.len())];
            let address = MissionActor::start_in_arbiter(thread, |_| MissionActor::new(ledger, actor_feed, residents));
            Arc::new(MissionHandle::new(address.recipient(), feed, viewed))
        })
    }

    /// The mission's actor, if it has viewers or an attempt on this node.
    pub fn in_use(&self, id: MissionId) -> Option<Arc<MissionHandle>> {
        self.residents.in_use(id)
    }

    pub fn viewers(&self, id: MissionId) -> usize {
        self.residents.feed(id).map_or(0, |feed| feed.viewers())
    }

    /// Where the logs of the missions in memory end, as far as this node knows.
    pub fn last_seqs(&self) -> Vec<(MissionId, u64)> {
        let ends = self.residents.feeds().into_iter().map(|feed| (feed.id(), feed.end().last_seq));
        ends.filter(|(_, last_seq)| *last_seq > 0).collect()
    }

    #[cfg(test)]
    pub fn count(&self) -> usize {
        self.residents.feeds().len()
    }

    /// Whether a viewer of a finished mission has yet to be sent its ending.
    pub fn owes_an_ending(&self) -> bool {
        self.residents.feeds().iter().any(|feed| feed.is_finished() && feed.viewers() > 0)
    }

    pub fn close_feeds(&self) {
        self.residents.feeds().iter().for_each(|feed| feed.close());
    }

    /// Drops what this node remembers of a deleted mission.
    pub fn forget(&self, mission: Changed) {
        self.residents.feed(mission.id).inspect(|feed| self.residents.evict(feed));
        self.observer.deleted(mission);
    }
}
