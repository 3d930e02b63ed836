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
                    MissionActor { id, node, feed: actor_feed, ledger, waiting: Vec::new(), idle_ticks: 0 }
                });
            Arc::new(MissionHandle::new(address, feed, viewed))
        };
        self.missions.lock().entry(id).or_insert_with(start).clone()
    }

    pub fn viewers(&self, id: MissionId) -> usize {
        self.missions.lock().get(&id).map_or(0, |mission| mission.feed().viewers())
    }

    pub fn close_feeds(&self) {
        self.missions.lock().values().for_each(|mission| mission.feed().close());
    }

    /// Whoever is about to send a command holds the handle, as does the command itself, so none can be lost.
    pub(super) fn remove_if_unused(&self, id: MissionId) -> bool {
        let mut missions = self.missions.lock();
        let unused =
            missions.get(&id).is_some_and(|mission| Arc::strong_count(mission) == 1 && mission.feed().viewers() == 0);
        unused && missions.remove(&id).is_some()
    }

    /// Removes the mission with this feed, and not a successor.
    pub(super) fn remove(&self, feed: &Arc<Feed>) {
        let mut missions = self.missions.lock();
        if missions.get(&feed.id()).is_some_and(|mission| Arc::ptr_eq(mission.feed(), feed)) {
            missions.remove(&feed.id());
        }
    }
}
