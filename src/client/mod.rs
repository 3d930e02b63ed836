//! A client of the HTTP API that rides out restarts of the server.
//!
//! ```no_run
//! use mission_runtime::{StartRequest, client::Client};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new("http://127.0.0.1:9000")?;
//! let id = client.start(StartRequest::agent("evolve")).await?.mission_id;
//! let mut watch = client.watch(id, 0);
//! while let Some(event) = watch.next().await? {
//!     println!("{} {}", event.seq, event.kind);
//! }
//! # Ok(()) }
//! ```

mod catalog;
mod error;
mod remote;
mod transport;
mod watch;

pub use error::ClientError;
pub(crate) use watch::Update;
pub use watch::Watch;

use crate::{
    InvalidUrl, Json, MissionId, NewEvent, Snapshot, StartRequest, Started, event::ObjectWriter, mission::Seqs,
    outbound, runtime::AgentChoice,
};
use reqwest::Url;
use serde::de::IgnoredAny;
use std::time::Duration;

/// A stream has a comment every 15 s, so after this much silence the server is gone.
const READ_TIMEOUT: Duration = Duration::from_secs(45);

/// Talks to one server, or to a cluster behind one address. Clones share their connections.
#[derive(Clone)]
#[must_use]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    patience: Duration,
}

impl Client {
    /// A client of the server at `url`, such as `http://127.0.0.1:9000`.
    pub fn new(url: &str) -> Result<Self, InvalidUrl> {
        let (http, url) = outbound::connect_to(url, READ_TIMEOUT)?;
        Ok(Self { http, url, token: None, patience: Duration::from_secs(30) })
    }

    /// Sends this token with every request.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// How long a request is repeated while the server is away or overloaded; 30 s by default. Repeats are safe, since
    /// starts and events carry an idempotency key. Watches and emitters never give up.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Starts a mission.
    pub async fn start(&self, request: StartRequest) -> Result<Started, ClientError> {
        let body = match &request.agent {
            AgentChoice::Default => ObjectWriter::new(),
            AgentChoice::Outside => ObjectWriter::new().raw("agent", "null"),
            AgentChoice::Named(name) => ObjectWriter::new().field("agent", name),
        };
        let body = body
            .field_if("title", request.title)
            .raw_if("params", request.params.as_ref().map(Json::as_str))
            .field_if("phases", request.phases)
            .field_if("threadId", request.thread_id)
            .field_if("heartbeatSeconds", request.heartbeat_seconds);
        self.post("api/mission/start", body.finish().to_string()).await
    }

    /// The mission as it stands.
    pub async fn snapshot(&self, id: MissionId) -> Result<Snapshot, ClientError> {
        self.get(&format!("api/mission/{id}/status"), &[]).await
    }

    /// Logs events, all or none, and returns the last one's `seq` once they are durable.
    pub async fn emit(&self, id: MissionId, events: &[NewEvent]) -> Result<Option<u64>, ClientError> {
        let mut body = if events.is_empty() { "[]" } else { "" }.to_owned();
        events.iter().for_each(|event| event.write_line(&mut body));
        Ok(self.post::<Seqs>(&format!("api/mission/{id}/events"), body).await?.last_seq)
    }

    /// Stops a mission for good.
    pub async fn abort(&self, id: MissionId, reason: Option<&str>) -> Result<(), ClientError> {
        self.steer(id, "abort", ObjectWriter::new().field_if("reason", reason)).await
    }

    /// Answers one of a mission's questions.
    pub async fn answer(&self, id: MissionId, input_id: &str, value: &Json) -> Result<(), ClientError> {
        self.steer(id, "input", ObjectWriter::new().field("inputId", input_id).raw("value", value.as_str())).await
    }

    /// Runs a mission again that a restart has paused.
    pub async fn resume(&self, id: MissionId) -> Result<(), ClientError> {
        self.steer(id, "resume", ObjectWriter::new()).await
    }

    /// Follows a mission from the event after `after`, which is 0 for all of it.
    pub fn watch(&self, id: MissionId, after: u64) -> Watch {
        Watch::new(self.clone(), id, after, None)
    }

    async fn steer(&self, id: MissionId, route: &str, body: ObjectWriter) -> Result<(), ClientError> {
        self.post::<IgnoredAny>(&format!("api/mission/{id}/{route}"), body.finish().to_string()).await.map(drop)
    }
}
