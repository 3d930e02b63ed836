//! Reads from a log whose extent is known, so that whatever is missing counts as damage.

use super::RuntimeError;
use crate::{
    access::Scope,
    event::{Batch, Event, Fields, Json, MissionId},
    mission::{Fold, MissionSpec, SentMessages},
    store::{Log, Reader, StoreError},
};
use std::{sync::Arc, time::Duration};

/// How long anything waits before it asks a store again that was unavailable.
pub const STORE_RETRY: Duration = Duration::from_millis(250);

/// Reads on in a log that is known to go beyond `after`.
pub async fn read_more(
    store: &dyn Reader,
    id: MissionId,
    after: u64,
    enough_bytes: usize,
) -> Result<Vec<Arc<Batch>>, RuntimeError> {
    let batches = store.read(id, after, enough_bytes).await?;
    let starts = batches.iter().map(|batch| batch.first_seq());
    let reached = [after].into_iter().chain(batches.iter().map(|batch| batch.last_seq()));
    let gap = starts.zip(reached).find(|(start, reached)| *start > reached + 1);
    match gap {
        Some((_, reached)) => Err(StoreError::Corrupt(format!("the stored log has a gap after seq {reached}")).into()),
        None if !batches.is_empty() => Ok(batches),
        None if store.get(id, Scope::All).await?.is_none() => Err(RuntimeError::NoSuchMission),
        None => Err(StoreError::cut_short(after + 1).into()),
    }
}

pub async fn read_event(store: &dyn Reader, id: MissionId, seq: u64) -> Result<Event, RuntimeError> {
    let batches = read_more(store, id, seq - 1, 1).await?;
    batches[0].records_after(seq - 1).next().map(|record| record.to_event()).ok_or(RuntimeError::NoSuchMission)
}

pub async fn read_spec(store: &dyn Reader, id: MissionId) -> Result<MissionSpec, RuntimeError> {
    Ok(spec_of(&read_event(store, id, 1).await?)?)
}

fn spec_of(created: &Event) -> Result<MissionSpec, StoreError> {
    created.data.parse().map_err(|error| StoreError::Corrupt(error.to_string()))
}

/// With its input whole again, if its thread keeps the messages.
pub async fn read_whole_spec(log: &dyn Log, id: MissionId) -> Result<MissionSpec, RuntimeError> {
    complete_spec(log, id, &read_event(log, id, 1).await?).await
}

/// The same for a caller who has the log's first event.
pub async fn complete_spec(log: &dyn Log, id: MissionId, created: &Event) -> Result<MissionSpec, RuntimeError> {
    let mut spec = spec_of(created)?;
    if let (Some(last), Some(route), Some(input)) = (spec.stored_messages(), spec.route(), &spec.input) {
        let messages = log.sent_messages(id, last.clone()).await?;
        if messages.is_empty() {
            return Err(StoreError::lost_messages().into());
        }
        spec.input = Some(SentMessages::restore(input, route, &messages));
    }
    Ok(spec)
}

/// The state that the mission's next attempt would begin from: its last checkpoint's, or else the one in its spec.
pub async fn read_checkpoint(
    store: &dyn Reader,
    fold: &Fold,
    spec: &MissionSpec,
) -> Result<Option<Json>, RuntimeError> {
    let Some(seq) = fold.checkpoint_seq else { return Ok(spec.checkpoint.clone()) };
    Ok(Fields::of(read_event(store, fold.id(), seq).await?.data.as_str()).given("state").map(Json::from_compact))
}

pub fn bytes_of(batches: &[Arc<Batch>]) -> usize {
    batches.iter().map(|batch| batch.lines().len()).sum()
}
