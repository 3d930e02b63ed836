//! What a node counts. No metric has a label for each mission.

use super::Runtime;
use crate::mission::Status;
use prometheus_client::{
    encoding::prometheus_text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub struct Metrics {
    pub events: Counter,
    pub commit_seconds: Histogram,
    pub failed_commits: Counter,
    pub streams: StreamMetrics,
}

#[derive(Clone, Default)]
pub struct StreamMetrics {
    pub deliveries: Counter,
    pub dropped_viewers: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            events: Counter::default(),
            commit_seconds: Histogram::new(exponential_buckets(0.000_125, 2.0, 17)),
            failed_commits: Counter::default(),
            streams: StreamMetrics::default(),
        }
    }
}

impl Runtime {
    /// The counts of missions come from the store, and are left out while it is away.
    pub(crate) async fn metrics_text(&self) -> String {
        let (missions, viewers) = (Family::<[(&str, &str); 1], Gauge>::default(), Gauge::<i64>::default());
        if let Ok(counts) = self.node.store.count_by_status().await {
            for status in Status::ALL {
                missions.get_or_create(&[("status", status.as_str())]).set(counts.get(&status).copied().unwrap_or(0));
            }
        }
        viewers.set(self.node.viewers.count() as i64);

        let (metrics, mut registry) = (&self.node.metrics, Registry::with_prefix("missions"));
        registry.register("by_status", "Missions in the store", missions);
        registry.register("viewers", "Open streams on this node", viewers);
        registry.register("events", "Events that this node has committed", metrics.events.clone());
        registry.register(
            "deliveries",
            "Frames that this node has handed to viewers",
            metrics.streams.deliveries.clone(),
        );
        registry.register(
            "dropped_viewers",
            "Streams that ended while stalled",
            metrics.streams.dropped_viewers.clone(),
        );
        registry.register(
            "commit_seconds",
            "How long an append took to become durable",
            metrics.commit_seconds.clone(),
        );
        registry.register("failed_commits", "Commits that the store could not take", metrics.failed_commits.clone());
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
