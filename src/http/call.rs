//! One request, and the parts of it that several routes read.

use super::{
    ApiOptions,
    access::{Credential, is_bearer_of_any},
    body::Body,
    connection::Allowance,
    error::ApiError,
    query::query_of,
    state::ApiState,
};
use crate::{
    Headers, MissionId, Runtime,
    runtime::{RuntimeError, Thread},
    store::IdempotencyKey,
};
use actix_web::{FromRequest, HttpRequest, HttpResponse, dev::Payload, web::Path};
use serde::Serialize;
use std::{borrow::Cow, ops::RangeInclusive, sync::Arc, time::SystemTime};

const MAX_KEY_BYTES: usize = 256;

pub type Reply = Result<HttpResponse, ApiError>;

pub struct Call {
    pub api: Arc<ApiState>,
    /// Acts as the caller.
    pub runtime: Runtime,
    pub request: HttpRequest,
    pub body: Body,
    /// The body of a PUT, which is left for its handler to read.
    pub upload: Option<Payload>,
    /// Those that were in force when it arrived.
    pub options: Arc<ApiOptions>,
    pub credential: Credential,
    /// When the caller's credential expires.
    pub expires_at: Option<SystemTime>,
    pub allowance: Allowance,
}

pub fn json(body: &impl Serialize) -> Reply {
    Ok(HttpResponse::Ok().json(body))
}

impl Call {
    /// The runtime to hand the body's contents to. They stay counted until they are stored or dropped.
    pub fn runtime_for_body(&mut self) -> Runtime {
        self.runtime.holding(self.body.take_memory())
    }

    /// For a route that keeps its connection for long.
    pub fn check_may_last(&self) -> Result<(), ApiError> {
        if self.allowance.may_last { Ok(()) } else { Err(ApiError::too_many_connections()) }
    }

    /// A malformed id names no mission.
    pub fn mission_id(&self) -> Result<MissionId, ApiError> {
        Ok(self.request.match_info().query("id").parse().map_err(|_| RuntimeError::NoSuchMission)?)
    }

    /// The one variable segment of the path, decoded.
    pub fn path_text(&self) -> Result<String, ApiError> {
        let segment = Path::<String>::extract(&self.request).into_inner().ok().map(Path::into_inner);
        segment.filter(|text| !text.contains('\0')).ok_or_else(ApiError::no_such_route)
    }

    /// The two variable segments of the path, decoded.
    pub fn path_texts(&self) -> Result<(String, String), ApiError> {
        let segments = Path::extract(&self.request).into_inner().ok().map(Path::into_inner);
        segments.ok_or_else(ApiError::no_such_route)
    }

    /// For a route that reads a thread under an agent's name. Its own agent may be gone, or on another node.
    pub fn check_agent_for(&self, agent: &str, thread: Option<&Thread>) -> Result<(), ApiError> {
        if thread.is_some_and(|thread| thread.row.agent.as_deref() == Some(agent)) {
            return Ok(());
        }
        self.runtime.protocol_of(agent).map(drop).map_err(ApiError::for_agent_in_path)
    }

    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        self.request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// What a start may hand on to its agent. A token of this server is never among it.
    pub fn forwardable_headers(&self) -> Headers {
        let is_attempt = matches!(self.credential, Credential::Attempt);
        let headers = self.request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        headers
            .filter(|(name, value)| {
                *name != "authorization" || !(is_attempt || is_bearer_of_any(&self.options.tokens, value))
            })
            .collect()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        query_of(&self.request, name)
    }

    /// A value that is looked up in the store.
    pub fn query_text(&self, name: &str) -> Result<Option<String>, ApiError> {
        match self.query(name) {
            Some(text) if text.contains('\0') => {
                Err(ApiError::bad_request("invalid_query", format!("`{name}` must be text")))
            }
            text => Ok(text),
        }
    }

    pub fn query_flag(&self, name: &str) -> Result<bool, ApiError> {
        let wrong = |_| ApiError::bad_request("invalid_query", format!("`{name}` must be `true` or `false`"));
        self.query(name).map_or(Ok(false), |text| text.parse().map_err(wrong))
    }

    pub fn query_number(&self, name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, ApiError> {
        let wrong = || {
            ApiError::bad_request("invalid_query", format!("`{name}` must be a whole number from {}", range.start()))
        };
        let number = |text: String| text.parse().ok().filter(|number| number >= range.start()).ok_or_else(wrong);
        Ok(self.query(name).map(number).transpose()?.map(|number: u64| number.min(*range.end())))
    }

    pub fn idempotency_key(&self) -> Result<Option<IdempotencyKey>, ApiError> {
        match self.header("idempotency-key") {
            Some(key) if !(1..=MAX_KEY_BYTES).contains(&key.len()) => {
                Err(ApiError::bad_request("invalid_header", "`Idempotency-Key` must be 1 to 256 bytes long"))
            }
            key => Ok(key.map(|key| IdempotencyKey::new(key, self.body.bytes()))),
        }
    }
}
