//! What every request goes through, before and after its handler.

use super::{
    ApiOptions,
    access::{self, Caller},
    body::Terms,
    call::{Call, Reply},
    connection::{Allowance, BRIEF_TIMEOUT, pieces},
    error::ApiError,
    query::query_of,
    route::Route,
    state::ApiState,
};
use crate::{
    Principal,
    access::{Action, Target},
    runtime::{Pool, RuntimeError},
};
use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    body::{self, BodySize, MessageBody, SizedStream},
    dev::Payload,
    http::{ConnectionType, Method, StatusCode, Version, header},
};
use std::sync::Arc;

/// The handler of a larger body runs to its end even if the caller hangs up, so that the body stays counted for as
/// long as its contents are on their way to the store.
const DETACHED_BODY_BYTES: usize = 32 << 10;
/// A smaller reply goes into the socket's buffer at once.
const UNCOUNTED_REPLY_BYTES: usize = 32 << 10;

/// Also answers a path that has no routes.
pub async fn serve(
    api: Arc<ApiState>,
    routes: &'static [Route],
    request: HttpRequest,
    payload: Payload,
) -> HttpResponse {
    let allowance = api.connections.begin_request(&request);
    let options = api.options.current();
    let (reply, origin) = match access::check_source(&options, &request) {
        Ok(origin) => (dispatch(&api, options, routes, &request, payload, allowance).await, origin),
        Err(refusal) => (Err(refusal), None),
    };
    let mut response = reply
        .and_then(|response| in_pieces(response, allowance.piece_bytes, &api.runtime.memory().replies))
        .unwrap_or_else(|error| error.error_response());
    if let Some(origin) = origin {
        access::allow_cross_origin(&mut response, origin);
    }
    if !allowance.may_last {
        response.head_mut().set_connection_type(ConnectionType::Close);
    }
    if response.body().size() == BodySize::Stream {
        if request.method() == Method::HEAD {
            return response.set_body(body::None::new()).map_into_boxed_body();
        }
        // HTTP/1.0 has no chunks, so the end of the connection is the end of the stream.
        if request.version() < Version::HTTP_11 {
            response.head_mut().no_chunking(true);
            response.head_mut().set_connection_type(ConnectionType::Close);
        }
    }
    response
}

async fn dispatch(
    api: &Arc<ApiState>,
    options: Arc<ApiOptions>,
    routes: &[Route],
    request: &HttpRequest,
    payload: Payload,
    allowance: Allowance,
) -> Reply {
    let method = if request.method() == Method::HEAD { &Method::GET } else { request.method() };
    let Some(route) = routes.iter().find(|route| route.method == method) else { return without_route(routes, request) };
    let Caller { principal, credential, expires_at } = match route.action {
        Some(_) => access::authenticate(api, &options, request).await?,
        None => Principal::Anonymous.into(),
    };
    let runtime = api.runtime.acting_as(principal);
    if let Some(action) = route.action {
        // The runtime would refuse too, but only after the body had been read.
        let named = request
            .match_info()
            .get("id")
            .map(str::to_owned)
            .or_else(|| query_of(request, "parent").filter(|_| route.path == "/api/missions"));
        runtime.authorize(action, named.and_then(|id| id.parse().ok()).map_or(Target::Any, Target::Id))?;
    }
    let terms = Terms {
        is_abort: route.action == Some(Action::Abort),
        max_time: (!allowance.may_last).then_some(BRIEF_TIMEOUT),
    };
    let (body, upload) = match *method {
        Method::POST | Method::PATCH => (api.bodies.read(request, payload, terms).await?, None),
        Method::PUT => (api.bodies.empty(), Some(payload)),
        _ => (api.bodies.empty(), None),
    };
    let is_large = body.bytes().len() > DETACHED_BODY_BYTES || upload.is_some();
    let handler = (route.handler)(Call {
        api: api.clone(),
        runtime,
        request: request.clone(),
        body,
        upload,
        options,
        credential,
        expires_at,
        allowance,
    });
    if is_large { actix::spawn(handler).await.map_err(|_| RuntimeError::Unresponsive)? } else { handler.await }
}

/// Hands a large reply to its connection bit by bit, and counts it until the last has gone.
fn in_pieces(response: HttpResponse, piece_bytes: usize, pool: &Pool) -> Reply {
    if !matches!(response.body().size(), BodySize::Sized(size) if size > piece_bytes as u64) {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let mut bytes = match body.try_into_bytes() {
        Ok(bytes) => bytes,
        Err(body) => return Ok(head.set_body(body)),
    };
    if bytes.len() > UNCOUNTED_REPLY_BYTES {
        let _room = pool.try_reserve(bytes.len()).ok_or(RuntimeError::OutOfMemory("a reply of this size"))?;
        bytes = pool.track(bytes);
    }
    Ok(head.set_body(SizedStream::new(bytes.len() as u64, pieces(bytes, piece_bytes)).boxed()))
}

fn without_route(routes: &[Route], request: &HttpRequest) -> Reply {
    let methods = routes.iter().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", ");
    if routes.is_empty() {
        Err(ApiError::no_such_route())
    } else if request.method() == Method::OPTIONS && request.headers().contains_key(header::ORIGIN) {
        Ok(access::preflight(request, &methods))
    } else {
        let mut refusal =
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("this route takes {methods}"))
                .error_response();
        refusal.headers_mut().insert(header::ALLOW, methods.parse().expect("methods are tokens"));
        Ok(refusal)
    }
}
