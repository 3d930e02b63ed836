//! Reads request bodies, within limits of size, time and total memory.

use super::error::ApiError;
use crate::{
    Limits, NewEvent,
    event::{Fields, Json, MAX_DEPTH, ingest},
    runtime::{Pool, Reservation, RuntimeError},
};
use actix_web::{
    HttpRequest,
    dev::Payload,
    http::{StatusCode, header},
    web,
};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::{sync::Arc, time::Duration};
use tokio::sync::Semaphore;

/// A body up to this size is part of what every connection costs.
const UNCOUNTED_BYTES: usize = 4 << 10;
/// The same for an abort, which is read whatever else is being uploaded.
const UNCOUNTED_ABORT_BYTES: usize = 32 << 10;
/// A larger body is parsed off the worker's thread, which has viewers to write to.
const PARSE_INLINE_BYTES: usize = 512 << 10;
/// What an event takes beside its text, from its parsing to its commit.
const PARSED_EVENT_BYTES: usize = 256;
/// The most that is counted for that, so that one body of tiny events leaves room for small requests.
const MAX_PARSED_BYTES: usize = 64 << 20;

pub struct BodyReader {
    max_bytes: usize,
    max_time: Duration,
    pool: Pool,
    /// One large body is parsed at a time.
    parsing: Arc<Semaphore>,
}

/// How a body may arrive, where that differs from the limits.
#[derive(Clone, Copy)]
pub struct Terms {
    pub is_abort: bool,
    pub max_time: Option<Duration>,
}

/// Holds its share of the memory budget until it is dropped, also for what has been parsed from it.
pub struct Body {
    bytes: Bytes,
    memory: Reservation,
}

impl BodyReader {
    pub fn new(limits: &Limits, pool: Pool) -> Self {
        let max_time = Duration::from_secs(limits.body_seconds);
        Self { max_bytes: limits.body_bytes, max_time, pool, parsing: Arc::new(Semaphore::new(1)) }
    }

    pub fn empty(&self) -> Body {
        Body { bytes: Bytes::new(), memory: self.pool.empty() }
    }

    pub async fn read(&self, request: &HttpRequest, payload: Payload, terms: Terms) -> Result<Body, ApiError> {
        self.check_size(announced_bytes(request)?.unwrap_or(0) as usize)?;
        let uncounted = if terms.is_abort { UNCOUNTED_ABORT_BYTES } else { UNCOUNTED_BYTES };
        let collected = tokio::time::timeout(terms.max_time.unwrap_or(self.max_time), self.collect(payload, uncounted));
        collected.await.unwrap_or_else(|_| {
            Err(match terms.max_time {
                Some(_) => ApiError::too_many_connections(),
                None => {
                    let seconds = self.max_time.as_secs();
                    let message = format!("the body did not arrive within the limit `body_seconds` of {seconds}");
                    ApiError::new(StatusCode::REQUEST_TIMEOUT, "body_timeout", message)
                }
            })
        })
    }

    /// Takes a body's events, and counts them against the budget too: many tiny ones take far more than their text.
    pub async fn parse_events(&self, body: &mut Body) -> Result<Vec<NewEvent>, ApiError> {
        let bytes = std::mem::take(&mut body.bytes);
        let events = if bytes.len() <= PARSE_INLINE_BYTES {
            ingest::events(&bytes)?
        } else {
            let turn = self.parsing.clone().acquire_owned().await;
            web::block(move || (ingest::events(&bytes), turn)).await.map_err(|_| RuntimeError::ShuttingDown)?.0?
        };
        if body.memory.bytes() > 0 {
            body.reserve(body.memory.bytes() + (events.len() * PARSED_EVENT_BYTES).min(MAX_PARSED_BYTES))?;
        }
        Ok(events)
    }

    async fn collect(&self, mut payload: Payload, uncounted: usize) -> Result<Body, ApiError> {
        let (mut bytes, mut body) = (BytesMut::new(), self.empty());
        while let Some(piece) = payload.next().await {
            let piece = piece
                .map_err(|error| ApiError::bad_request("invalid_body", format!("the body cannot be read: {error}")))?;
            let length = bytes.len() + piece.len();
            self.check_size(length)?;
            if length > uncounted {
                body.reserve(length)?;
            }
            bytes.extend_from_slice(&piece);
        }
        // From here to its commit it exists twice: as it was parsed, and as it is stored.
        body.reserve(2 * body.memory.bytes())?;
        Ok(Body { bytes: bytes.freeze(), ..body })
    }

    fn check_size(&self, bytes: usize) -> Result<(), ApiError> {
        if bytes <= self.max_bytes {
            return Ok(());
        }
        let message = format!("the body is larger than the limit `body_bytes` of {}", self.max_bytes);
        Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", message))
    }
}

/// The size that a request gives for its body. It refuses a compressed one.
pub fn announced_bytes(request: &HttpRequest) -> Result<Option<u64>, ApiError> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?").trim());
    if header(header::CONTENT_ENCODING)
        .is_some_and(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity"))
    {
        let message = "the body has a `Content-Encoding`; send it uncompressed";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_encoding", message));
    }
    Ok(header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()))
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn take_memory(&mut self) -> Reservation {
        self.memory.take()
    }

    /// Takes the body as JSON, whatever its Content-Type. An empty one is an empty object.
    pub fn take_object(&mut self) -> Result<JsonObject, ApiError> {
        let bytes = std::mem::take(&mut self.bytes);
        let text = ingest::text(&bytes)?;
        if text.trim().is_empty() {
            return Ok(JsonObject(Json::empty_object()));
        }
        let value: &RawValue = serde_json::from_str(text).map_err(|error| ingest::syntax_error(text, &error))?;
        let json = Json::from_valid(value.get(), MAX_DEPTH)?;
        json.as_str()
            .starts_with('{')
            .then_some(JsonObject(json))
            .ok_or_else(|| ApiError::invalid("the body must be a JSON object"))
    }

    /// Refuses at once, since waiting for room while holding some could deadlock.
    fn reserve(&mut self, bytes: usize) -> Result<(), ApiError> {
        Ok(self.memory.try_resize(bytes).then_some(()).ok_or(RuntimeError::OutOfMemory("more large bodies"))?)
    }
}

pub struct JsonObject(pub Json);

impl JsonObject {
    pub fn fields(&self) -> Fields<'_> {
        Fields::of(self.0.as_str())
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.0.as_str())).map_err(|error| {
            // The position is one in the text without its white space, which the caller has never seen.
            let message = error.inner().to_string();
            let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
            ApiError::invalid(if error.path().iter().len() == 0 {
                problem.to_owned()
            } else {
                format!("`{}`: {problem}", error.path())
            })
        })
    }
}
