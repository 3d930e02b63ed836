//! Keeps this node up with what the others commit, for the missions that it has viewers of or runs.

use super::{Node, actor::MissionHandle};
use crate::{
    mission::Command,
    store::{Cluster, Notice},
};
use std::{sync::Arc, time::Duration};
use tokio::sync::broadcast::error::RecvError;

/// How late an event or an abort arrives if its notice is lost.
const POLL_EVERY: Duration = Duration::from_millis(500);

pub async fn follow(node: Arc<Node>) {
    if let Some(cluster) = node.store.cluster() {
        tokio::join!(listen(&node, cluster), poll(&node, cluster));
    }
}

async fn listen(node: &Node, cluster: &dyn Cluster) {
    let mut notices = cluster.notices();
    loop {
        let notice = match notices.recv().await {
            Ok(notice) => notice,
            Err(RecvError::Lagged(_)) => continue,
            Err(RecvError::Closed) => return,
        };
        match notice {
            Notice::Appended(id) | Notice::Revised(id) => {
                if notice == Notice::Revised(id) {
                    node.list_watchers.note(id);
                }
                if let Some(mission) = node.directory.served(id) {
                    wake(&mission).await;
                }
            }
            Notice::Deleted(id) => node.forget(id),
            Notice::SharesRevoked(_) => node.revocations.send_replace(()),
        }
    }
}

async fn poll(node: &Node, cluster: &dyn Cluster) {
    loop {
        tokio::time::sleep(POLL_EVERY).await;
        let ids = node.directory.loaded();
        if ids.is_empty() {
            continue;
        }
        let Ok(last_seqs) = cluster.last_seqs(ids.clone()).await else { continue };
        for id in ids {
            match (last_seqs.get(&id), node.directory.served(id)) {
                (None, _) => node.forget(id),
                (Some(last_seq), Some(mission)) if *last_seq > mission.feed().last_seq() => wake(&mission).await,
                _ => {}
            }
        }
    }
}

/// The mission reads what is new, once, whatever the number of its viewers.
async fn wake(mission: &Arc<MissionHandle>) {
    mission.tell(Command::Read.into(), drop).await;
}
