//! The HTTP API. Serve it as it is, or mount it in an actix-web `App` of your own.

mod access;
mod api;
mod body;
mod call;
mod connection;
mod dispatch;
mod error;
mod markdown;
mod multiplex;
mod openapi;
mod options;
mod query;
mod reload;
mod route;
mod router;
mod routes;
mod state;
mod streaming;
mod wire;

pub use access::Token;
pub use api::Api;
pub(crate) use api::local_url;
pub use options::ApiOptions;
pub(crate) use reload::{LiveOptions, Reload, Reloaded};
pub(crate) use state::Services;
