//! What every route that answers with an event stream has in common.

use super::{
    access::Credential,
    call::{Call, Reply},
    connection::pieces,
    error::ApiError,
    wire::MISSION_ID_HEADER,
};
use crate::{
    Runtime, SseWriter,
    dialect::{Cursor, Format, unnumbered},
    event::MissionId,
    runtime::{RuntimeError, Selection, StreamStart},
};
use actix_web::{HttpResponse, HttpResponseBuilder, http::StatusCode};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use std::task::{Poll, ready};

/// As an item of a response's body, it breaks the connection.
#[derive(Debug, thiserror::Error)]
#[error("the stream stopped short of its mission's ending")]
pub struct CutShort;

/// To be called before the route does anything else.
pub fn check_request(call: &Call) -> Result<(), ApiError> {
    call.check_may_last()?;
    let ranges: Vec<_> =
        call.request.headers().get_all("accept").map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
    if SseWriter::accepts(Some(&ranges.join(","))) {
        return Ok(());
    }
    let message = "this route answers with text/event-stream, which the Accept header does not allow";
    Err(ApiError::new(StatusCode::NOT_ACCEPTABLE, "not_acceptable", message))
}

/// The header wins, since an EventSource that reconnects repeats its first URL.
pub fn cursor(call: &Call) -> Result<Option<Cursor>, ApiError> {
    let header = call.header("last-event-id").map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
    let source = if header.is_some() { "Last-Event-ID" } else { "after" };
    let parsed = header.or_else(|| call.query("after")).map(|id| id.parse()).transpose();
    parsed.map_err(|error| ApiError::bad_request("invalid_cursor", format!("`{source}` is malformed: {error}")))
}

pub fn response(format: Format, mission: Option<MissionId>) -> HttpResponseBuilder {
    let mut response = HttpResponse::Ok();
    if format == Format::AiSdk {
        response.insert_header(("x-vercel-ai-ui-message-stream", "v1"));
    }
    if let Some(id) = mission {
        response.insert_header((MISSION_ID_HEADER, id.to_string()));
    }
    for header in SseWriter::headers() {
        response.insert_header(*header);
    }
    response
}

/// Streams a mission, or answers 204, which stops an EventSource, if the viewer has seen its ending.
pub async fn follow(call: &Call, id: MissionId, start: StreamStart, selection: Selection) -> Reply {
    let format = format_of(&selection);
    Ok(match frames(call, id, start, selection).await? {
        Some(frames) => response(format, Some(id)).streaming(frames),
        None => HttpResponse::NoContent().insert_header((MISSION_ID_HEADER, id.to_string())).finish(),
    })
}

/// Sends frames that are no part of the log, and so have no ids, and then the mission's from a cursor on.
pub async fn follow_after(call: &Call, preface: Vec<String>, id: MissionId, cursor: Cursor, format: Format) -> Reply {
    let (preface, replies) = (Bytes::from(unnumbered(&preface)), &call.runtime.memory().replies);
    replies.try_reserve(preface.len()).ok_or(RuntimeError::OutOfMemory("a reply of this size"))?;
    let preface = pieces(replies.track(preface), call.allowance.piece_bytes).map_err(|never| match never {});
    let frames = frames(call, id, StreamStart::After(cursor), Selection::All(format)).await?;
    Ok(response(format, Some(id)).streaming(preface.chain(stream::iter(frames).flatten())))
}

/// The body of a mission's stream. `None` if the viewer has seen its ending.
///
/// AG-UI and AI SDK clients take a clean close for a success, so theirs ends with an error if it stops short.
async fn frames(
    call: &Call,
    id: MissionId,
    start: StreamStart,
    selection: Selection,
) -> Result<Option<impl Stream<Item = Result<Bytes, CutShort>> + use<>>, ApiError> {
    let may_stop_short = format_of(&selection) == Format::Native;
    frames_for((&call.runtime, &call.credential), call, id, start, selection, may_stop_short).await
}

/// The same for a reader who need not be the request's caller.
pub async fn frames_for(
    (runtime, credential): (&Runtime, &Credential),
    call: &Call,
    id: MissionId,
    start: StreamStart,
    selection: Selection,
    may_stop_short: bool,
) -> Result<Option<impl Stream<Item = Result<Bytes, CutShort>> + use<>>, ApiError> {
    let Some(frames) = runtime.subscribe(id, start, selection, call.allowance.piece_bytes).await? else {
        return Ok(None);
    };
    let mut frames = frames.take_until(credential.withdrawn(&call.api));
    Ok(Some(stream::poll_fn(move |cx| {
        Poll::Ready(match ready!(frames.poll_next_unpin(cx)) {
            Some(bytes) => Some(Ok(bytes)),
            None if may_stop_short || (frames.take_result().is_none() && frames.get_ref().is_complete()) => None,
            None => Some(Err(CutShort)),
        })
    })))
}

fn format_of(selection: &Selection) -> Format {
    if let Selection::All(format) = selection { *format } else { Format::Native }
}
