//! The HTTP API. Serve it as it is, or mount it in an actix-web `App` of your own.

mod access;
mod body;
mod call;
mod error;
mod options;
mod routes;
mod server;
mod streaming;
mod wire;

pub use access::{Role, Token};
pub use options::ApiOptions;

use crate::Runtime;
use actix_web::web::ServiceConfig;
use body::BodyBudget;
use std::sync::Arc;

/// The routes of one [`Runtime`]. Clones share everything.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    runtime: Runtime,
    options: ApiOptions,
    bodies: BodyBudget,
}

impl Api {
    /// The routes for a runtime.
    pub fn new(runtime: Runtime, options: ApiOptions) -> Self {
        Self(Arc::new(Shared { bodies: BodyBudget::new(runtime.limits()), runtime, options }))
    }

    /// Adds the routes to an app: `App::new().configure(|app| api.mount(app))`.
    ///
    /// Build the server with `h1_allow_half_closed(false)`, or a viewer who leaves a quiet stream is counted until
    /// the next comment is written, and with `on_connect(api.on_connect())`. Keep `Compress` away from the streams.
    pub fn mount(&self, app: &mut ServiceConfig) {
        routes::mount(self, app);
    }
}
