//! Requests, their errors, and their repeats.

use super::error::ClientError;
use crate::{
    InvalidUrl, Status,
    outbound::{self, root_cause},
    runtime::AttemptCredential,
};
use bytes::Bytes;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::{Deserialize, de::DeserializeOwned};
use std::time::{Duration, Instant};

/// A stream has a comment every 15 s, so after this much silence the server is gone.
const READ_TIMEOUT: Duration = Duration::from_secs(45);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);

/// Waits a little longer each time, with jitter, so that clients do not all return to a server at once.
pub struct BackOff(Duration);

impl BackOff {
    pub fn new() -> Self {
        Self(Duration::from_millis(50))
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.0 = (self.0 * 2).min(Duration::from_secs(1));
    }
}

#[derive(Clone)]
pub struct Transport {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    /// How long a request is repeated.
    patience: Duration,
    /// What it is repeated after.
    is_passing: fn(&ClientError) -> bool,
}

impl Transport {
    pub fn new(url: &str) -> Result<Self, InvalidUrl> {
        let (http, url) = outbound::connect_to(url, READ_TIMEOUT)?;
        Ok(Self { http, url, token: None, patience: DEFAULT_PATIENCE, is_passing: ClientError::is_transient })
    }

    /// The wait for a reply includes the time that its request takes to send.
    pub fn for_uploads(self) -> Result<Self, InvalidUrl> {
        Ok(Self { http: outbound::connect_to(self.url.as_str(), UPLOAD_TIMEOUT)?.0, ..self })
    }

    /// For an attempt that reaches the server as this does.
    pub fn credential(&self, token: String) -> AttemptCredential {
        AttemptCredential::new(self.url.as_str().trim_end_matches('/'), token)
    }

    pub fn token(self, token: Option<String>) -> Self {
        Self { token, ..self }
    }

    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// For work that nobody could send again: it also waits for a token or a proxy to be put right, however long.
    pub fn until_verdict(self) -> Self {
        Self { patience: Duration::MAX, is_passing: |error| !error.is_verdict(), ..self }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, String)]) -> Result<T, ClientError> {
        self.repeat(|| self.request(Method::GET, path).query(query)).await
    }

    /// Every repeat has the same idempotency key.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: String) -> Result<T, ClientError> {
        self.post_with_key(path, body, None).await
    }

    /// A key of the caller's makes a later call a repeat too.
    pub async fn post_with_key<T: DeserializeOwned>(
        &self,
        path: &str,
        body: String,
        key: Option<String>,
    ) -> Result<T, ClientError> {
        // Keys that rise with time go to the end of the server's index.
        let (key, body) = (key.unwrap_or_else(|| uuid::Uuid::now_v7().to_string()), Bytes::from(body));
        let request = || {
            self.request(Method::POST, path).header("Idempotency-Key", &key).header("Content-Type", "application/json")
        };
        self.repeat(|| request().body(body.clone())).await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/{path}", self.url.as_str().trim_end_matches('/')));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// Sends a request once, and makes an error of any status but success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
            code: String,
            status: Option<Status>,
        }
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match response.json().await {
            Ok(Refusal { code, status: Some(ended), .. }) if code == "mission_finished" => ClientError::Finished(ended),
            Ok(Refusal { error, code, .. }) => ClientError::Refused { status: status.as_u16(), code, message: error },
            Err(_) => ClientError::Refused {
                status: status.as_u16(),
                code: String::new(),
                message: format!("the server answered {status}"),
            },
        })
    }

    /// A reply without a body reads as `null`.
    pub async fn exchange<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let body = self.send(request).await?.bytes().await.map_err(|error| self.unreachable(&error))?;
        parse(if body.is_empty() { b"null" } else { &body })
    }

    pub async fn repeat<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T, ClientError> {
        self.persist(|| self.exchange(request())).await
    }

    /// Tries again for as long as the failure may pass.
    pub async fn persist<T, F>(&self, mut exchange: impl FnMut() -> F) -> Result<T, ClientError>
    where
        F: Future<Output = Result<T, ClientError>>,
    {
        let (began, mut back_off) = (Instant::now(), BackOff::new());
        loop {
            match exchange().await {
                Err(error) if (self.is_passing)(&error) && began.elapsed() < self.patience => back_off.wait().await,
                result => return result,
            }
        }
    }

    pub fn unreachable(&self, error: &reqwest::Error) -> ClientError {
        if error.is_builder() {
            return ClientError::Refused {
                status: 400,
                code: String::new(),
                message: "the token cannot be sent in a header".to_owned(),
            };
        }
        ClientError::Unreachable { address: self.url.origin().ascii_serialization(), reason: root_cause(error) }
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ClientError> {
    serde_json::from_slice(body).map_err(|error| ClientError::Unexpected(error.to_string()))
}
