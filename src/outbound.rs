//! What the URL agent and the client share: an HTTP client, and the reading of an event stream.

use bytes::Bytes;
use reqwest::{Response, Url, redirect};
use sse_core::{SseDecoder, SseEvent};
use std::{error::Error, num::NonZeroUsize, time::Duration};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// An address that requests cannot be sent to.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidUrl(String);

/// A client for one server. `read_timeout` limits silence, and not the length of a response.
pub fn connect_to(url: &str, read_timeout: Duration) -> Result<(reqwest::Client, Url), InvalidUrl> {
    // The text is not repeated, since it may hold a password.
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| InvalidUrl("the address must be a URL that begins with http:// or https://".to_owned()))?;
    // A redirect would carry the configured headers to another server.
    let mut client = reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(read_timeout);
    if url.scheme() == "http" {
        // Loading the system's certificates is slow, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        client = client.no_proxy();
    }
    Ok((client.build().map_err(|error| InvalidUrl(format!("TLS cannot be set up: {}", root_cause(&error))))?, url))
}

/// The innermost error says what happened, and unlike the outer ones it holds no URL.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().map(ToString::to_string).unwrap_or_default()
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the stream was silent for too long")]
    Silent,
    #[error("the stream broke off: {0}")]
    Broken(String),
    #[error("a frame is larger than {0} bytes")]
    FrameTooLarge(usize),
}

/// The `data` of a response's frames.
pub struct FrameReader {
    response: Response,
    decoder: SseDecoder,
    unread: Bytes,
    max_frame_bytes: usize,
}

impl FrameReader {
    pub fn new(response: Response, max_frame_bytes: usize) -> Self {
        let decoder = SseDecoder::with_limit(NonZeroUsize::new(max_frame_bytes).unwrap_or(NonZeroUsize::MIN));
        Self { response, decoder, unread: Bytes::new(), max_frame_bytes }
    }

    /// After the end: a last frame that lacks its blank line. The standard drops it, but AG-UI's own client does not.
    pub fn unterminated(&mut self) -> Option<String> {
        match self.decoder.next(&mut &b"\n\n\n"[..])? {
            Ok(SseEvent::Message(message)) => Some(message.data),
            _ => None,
        }
    }

    /// `None` at the end of the response. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<String>, ReadError> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(message))) => return Ok(Some(message.data)),
                Some(Ok(SseEvent::Retry(_))) => {}
                Some(Err(_)) => return Err(ReadError::FrameTooLarge(self.max_frame_bytes)),
                None => match self.response.chunk().await {
                    Ok(Some(chunk)) => self.unread = chunk,
                    Ok(None) => return Ok(None),
                    Err(error) if error.is_timeout() => return Err(ReadError::Silent),
                    Err(error) => return Err(ReadError::Broken(root_cause(&error))),
                },
            }
        }
    }
}
