//! A server for long agent jobs, called missions. Any number of viewers watch a mission live over Server-Sent Events,
//! and an operator can abort it. A closed stream drops only its own subscriber, and never marks the run finished.
//!
//! The binary `missions` is the whole server. This library lets you embed it with agents of your own:
//!
//! ```no_run
//! use mission_runtime::{Agent, AgentError, AgentOptions, Api, Attempt, Runtime, async_trait};
//!
//! struct Greeter;
//!
//! #[async_trait]
//! impl Agent for Greeter {
//!     async fn run(&self, attempt: Attempt) -> Result<(), AgentError> {
//!         Ok(attempt.emitter.emit_log("info", "Hello").await?)
//!     }
//! }
//!
//! #[actix_web::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let runtime = Runtime::builder().agent("greeter", Greeter, AgentOptions::default()).start().await?;
//!     let listener = std::net::TcpListener::bind("127.0.0.1:9000")?;
//!     Ok(Api::new(runtime, Default::default()).serve(listener, async { drop(tokio::signal::ctrl_c().await) }).await?)
//! }
//! ```

// A module imports only from those before it.
mod descriptors;

mod handover;

mod event;

mod access;

mod mission;

pub mod sse;

mod dialect;

mod store;

mod runtime;

mod outbound;

mod identity;

pub mod agents;

pub mod chat;

mod conversation;

mod curves;

mod artifacts;

mod webhooks;

mod schedules;

mod http;

mod config;

pub mod client;

mod worker;

#[doc(hidden)]
pub mod cli;

pub use access::{InvalidOwner, Owner, Principal, Role};
pub use artifacts::{ArtifactStorage, InvalidStorage};
pub use async_trait::async_trait;
pub use event::{Event, EventParser, InvalidEvent, Json, MissionId, NewEvent, ParsedEvent, payload};
pub use http::{Api, ApiOptions, Token};
pub use identity::{IdentityProvider, InvalidProvider};
pub use mission::{OnRestart, PausedReason, Protocol, Snapshot, Status};
pub use outbound::InvalidUrl;
pub use runtime::{
    Agent, AgentError, AgentOptions, Attempt, Cancellation, EmitError, Error, EventEmitter, Headers, InvalidParams,
    Limits, MissionPage, MissionWatch, Runtime, RuntimeBuilder, StartRequest, Started, Stdin, StopCause, WhenBusy,
    WorkerOptions,
};
pub use sse::{SseWriter, StreamError};
pub use store::{Artifact, MissionFilter, OpenError};
