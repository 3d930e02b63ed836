//! The sink of an [`EventEmitter`](crate::EventEmitter) that is far from the server.

use super::{
    error::ClientError,
    transport::Transport,
    uploader::{UploadCause, UploadError, Uploader},
    watch::Watch,
};
use crate::{
    EmitError, Event, Limits, MissionId, NewEvent, Status,
    event::{Fields, NewEvents, kind},
    runtime::EventSink,
};
use async_trait::async_trait;
use serde::de::IgnoredAny;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

/// The events that may wait for the server. An emitter that finds no room waits.
const QUEUE_BYTES: usize = 1 << 20;
const EVENT_OVERHEAD_BYTES: usize = 128;

enum Queued {
    Events(Vec<NewEvent>, OwnedSemaphorePermit),
    Flush(oneshot::Sender<()>),
}

/// What the server has told the agent.
struct State {
    max_event_bytes: usize,
    answers: HashMap<String, Event>,
    /// The mission's end, or the first refusal.
    over: Option<EmitError>,
    refused: bool,
}

pub struct RemoteSink {
    queue: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    state: watch::Receiver<State>,
    _listener: AbortOnDropHandle<()>,
}

impl RemoteSink {
    /// Starts the tasks that send and listen. They wait out a server that is away, however long.
    pub fn start(transport: &Transport, id: MissionId) -> Self {
        let transport = transport.clone().patience(Duration::MAX);
        let state = State {
            max_event_bytes: Limits::default().event_bytes,
            answers: HashMap::new(),
            over: None,
            refused: false,
        };
        let ((queue, queued), (updates, state)) = (mpsc::unbounded_channel(), watch::channel(state));
        tokio::spawn(send_queued(transport.clone(), id, queued, updates.clone()));
        let listener = AbortOnDropHandle::new(tokio::spawn(listen(transport, id, updates)));
        Self { queue, room: Arc::new(Semaphore::new(QUEUE_BYTES)), state, _listener: listener }
    }

    /// Waits until the mission takes no more events, and says why.
    pub async fn over(&self) -> EmitError {
        self.wait_for(|state| state.over.clone()).await.unwrap_or(EmitError::Stopped)
    }

    async fn wait_for<T>(&self, found: impl Fn(&State) -> Option<T>) -> Option<T> {
        let mut state = self.state.clone();
        state.wait_for(|state| found(state).is_some()).await.ok().and_then(|state| found(&state))
    }
}

#[async_trait]
impl EventSink for RemoteSink {
    fn max_event_bytes(&self) -> usize {
        self.state.borrow().max_event_bytes
    }

    async fn send(self: Arc<Self>, events: NewEvents) -> Result<(), EmitError> {
        let bytes: usize = events.iter().map(|event| event.size() + EVENT_OVERHEAD_BYTES).sum();
        let room = self
            .room
            .clone()
            .acquire_many_owned(bytes.clamp(1, QUEUE_BYTES) as u32)
            .await
            .map_err(|_| EmitError::Stopped)?;
        self.state.borrow().over.clone().map_or(Ok(()), Err)?;
        self.queue.send(Queued::Events(events.into_vec(), room)).map_err(|_| EmitError::Stopped)
    }

    async fn flush(&self) -> Result<(), EmitError> {
        let (done, flushed) = oneshot::channel();
        self.queue.send(Queued::Flush(done)).map_err(|_| EmitError::Stopped)?;
        flushed.await.map_err(|_| EmitError::Stopped)?;
        let state = self.state.borrow();
        state.over.clone().filter(|_| state.refused).map_or(Ok(()), Err)
    }

    async fn answer(&self, input_id: &str) -> Result<Event, EmitError> {
        let answer =
            self.wait_for(|state| state.answers.get(input_id).cloned().map(Ok).or_else(|| state.over.clone().map(Err)));
        answer.await.unwrap_or(Err(EmitError::Stopped))
    }
}

/// Uploads together all that was queued during the previous upload. It drains the queue even if the sink is gone.
async fn send_queued(
    transport: Transport,
    id: MissionId,
    mut queue: mpsc::UnboundedReceiver<Queued>,
    state: watch::Sender<State>,
) {
    let mut uploader = Uploader::new(transport, id).await;
    state.send_modify(|state| state.max_event_bytes = uploader.max_event_bytes());
    let mut queued = Vec::new();
    while queue.recv_many(&mut queued, usize::MAX).await > 0 {
        let groups = up_to_ending(&queued);
        let refused_before = state.borrow().refused;
        if !refused_before && let Err(error) = uploader.upload(groups.iter().copied()).await {
            let error = name_refusal(error, &groups);
            state.send_modify(|state| (state.over, state.refused) = (Some(error), true));
        }
        for item in queued.drain(..) {
            match item {
                Queued::Events(_, room) => drop(room),
                Queued::Flush(done) => done.send(()).unwrap_or_default(),
            }
        }
    }
}

/// The server would refuse a whole body that goes on after its ending.
fn up_to_ending(queued: &[Queued]) -> Vec<&[NewEvent]> {
    let mut groups = Vec::new();
    for item in queued {
        let Queued::Events(events, _) = item else { continue };
        if let Some(ending) = events.iter().position(NewEvent::is_ending) {
            groups.push(&events[..=ending]);
            break;
        }
        groups.push(&events[..]);
    }
    groups
}

fn name_refusal(UploadError { index, cause }: UploadError, groups: &[&[NewEvent]]) -> EmitError {
    if let UploadCause::Refused(ClientError::Finished(status)) = cause {
        return EmitError::Ended(status);
    }
    let mut events = groups.iter().flat_map(|group| group.iter().map(|event| (event.kind(), group.len())));
    EmitError::Failed(match events.nth(index).unwrap_or_default() {
        (kind, 1) => cause.about(format_args!("the event `{kind}`")),
        (kind, count) => cause.about(format_args!("a batch of {count} events, from `{kind}` on")),
    })
}

/// Hears answers and the ending at once, even while the agent emits nothing, and heartbeats meanwhile.
async fn listen(transport: Transport, id: MissionId, state: watch::Sender<State>) {
    let mut events = Watch::new(transport.clone(), id, 0, Some("mission-created,input-received"));
    let mut _heartbeats = None;
    let over = loop {
        let event = match events.next().await {
            Ok(Some(event)) => event,
            Ok(None) => break EmitError::Stopped,
            Err(error) => break emit_error(error),
        };
        let data = Fields::of(event.data.as_str());
        match event.kind.as_str() {
            kind::MISSION_CREATED => {
                let period = data.get("heartbeatSeconds").and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                _heartbeats = period
                    .map(|period| AbortOnDropHandle::new(tokio::spawn(heartbeat(transport.clone(), id, period / 3))));
            }
            kind::MISSION_COMPLETE => break EmitError::Ended(data.get("status").unwrap_or(Status::Failed)),
            _ => state.send_modify(|state| {
                state.answers.extend(data.get("inputId").map(|input_id| (input_id, event.clone())))
            }),
        }
    };
    state.send_modify(|state| state.over = state.over.take().or(Some(over)));
}

async fn heartbeat(transport: Transport, id: MissionId, every: Duration) {
    let route = format!("api/mission/{id}/heartbeat");
    while transport.post::<IgnoredAny>(&route, "{}".to_owned()).await.is_ok() {
        tokio::time::sleep(every).await;
    }
}

fn emit_error(error: ClientError) -> EmitError {
    match error {
        ClientError::Finished(status) => EmitError::Ended(status),
        other => EmitError::Failed(other.to_string()),
    }
}
