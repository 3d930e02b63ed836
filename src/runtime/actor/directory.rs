use super::{MissionActor, MissionHandle, ledger::Ledger};
use crate::{
    event::MissionId,
    runtime::{Node, stream::Feed},
};
use actix::{Actor, ArbiterHandle};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};
use tokio::sync::watch;

/// The missions that are in memory. Requests look them up here directly, which saves each a trip through an actor.
pub struct Directory {
    missions: Mutex<HashMap<MissionId, Arc<MissionHandle>>>,
    /// Mission actors have threads of their own, so that they outlive the HTTP workers at shutdown.
    threads: Vec<ArbiterHandle>,
}

impl Directory {
    pub fn new(threads: Vec<ArbiterHandle>) -> Self {
        Self { missions: Mutex::default(), threads }
    }

    /// The mission's actor, started if need be. It finds out by itself whether there is such a mission.
    pub fn open(&self, node: &Arc<Node>, id: MissionId) -> Arc<MissionHandle> {
        let start = || {
            let (feed, (view, viewed)) = (Arc::new(Feed::new(id)), watch::channel(None));
            let (node, actor_feed) = (node.clone(), feed.clone());
            let address =
                MissionActor::start_in_arbiter(&self.threads[fastrand::usize(..self.threads.len())], move |_| {
                    let ledger = Some(Ledger::new(node.clone(), actor_feed.clone(), view));
                    MissionActor { node, feed: actor_feed, ledger, waiting: Vec::new(), idle_ticks: 0 }
                });
            Arc::new(MissionHandle::new(address, feed, viewed))
        };
        self.missions.lock().entry(id).or_insert_with(start).clone()
    }

    pub fn viewers(&self, id: MissionId) -> usize {
        self.missions.lock().get(&id).map_or(0, |mission| mission.feed().viewers())
    }

    /// The mission's actor, if it has viewers or someone holds its handle, as an attempt does.
    pub fn served(&self, id: MissionId) -> Option<Arc<MissionHandle>> {
        self.missions.lock().get(&id).filter(|mission| is_in_use(mission)).cloned()
    }

    pub fn loaded(&self) -> Vec<MissionId> {
        self.missions.lock().iter().filter(|(_, mission)| mission.feed().last_seq() > 0).map(|(id, _)| *id).collect()
    }

    pub fn close_feeds(&self) {
        self.missions.lock().values().for_each(|mission| mission.feed().close());
    }

    /// Takes a mission out of use, and ends its streams.
    pub fn evict(&self, id: MissionId) {
        let evicted = self.missions.lock().remove(&id);
        evicted.inspect(|mission| mission.feed().close());
    }

    /// Returns whether the actor with this feed may stop. Whoever is about to send it a command holds its handle,
    /// as does the command itself, so none can be lost.
    pub(super) fn retire(&self, feed: &Arc<Feed>) -> bool {
        self.remove_if(feed, |mission| !is_in_use(mission))
    }

    pub(super) fn remove(&self, feed: &Arc<Feed>) {
        self.remove_if(feed, |_| true);
    }

    /// Leaves a successor alone. Returns whether the mission with this feed is gone.
    fn remove_if(&self, feed: &Arc<Feed>, condition: impl Fn(&Arc<MissionHandle>) -> bool) -> bool {
        let mut missions = self.missions.lock();
        match missions.get(&feed.id()).filter(|mission| Arc::ptr_eq(mission.feed(), feed)) {
            Some(mission) => condition(mission) && missions.remove(&feed.id()).is_some(),
            None => true,
        }
    }
}

fn is_in_use(mission: &Arc<MissionHandle>) -> bool {
    Arc::strong_count(mission) > 1 || mission.feed().viewers() > 0
}
