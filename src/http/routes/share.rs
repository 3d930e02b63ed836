//! The routes about tokens.

use crate::http::{
    Role,
    access::Credential,
    call::{Call, Reply, json},
    error::ApiError,
    wire,
};
use actix_web::HttpResponse;
use std::time::Duration;

const DAY_SECONDS: f64 = 86_400.0;

pub async fn create(mut call: Call) -> Reply {
    let (id, wire::NewShare { ttl_seconds }) = (call.mission_id()?, call.body().await?.object()?.parse()?);
    let seconds =
        Some(ttl_seconds.unwrap_or(DAY_SECONDS)).filter(|seconds| *seconds > 0.0 && *seconds <= 3653.0 * DAY_SECONDS);
    let seconds = seconds.ok_or_else(|| ApiError::invalid("`ttlSeconds` must be more than 0 and at most ten years"))?;
    let (token, expires_at) = call.runtime().share(id, Duration::from_secs_f64(seconds)).await?;
    json(&wire::Shared { token, expires_at })
}

pub async fn revoke(call: Call) -> Reply {
    call.runtime().revoke_shares(call.mission_id()?).await?;
    Ok(HttpResponse::NoContent().finish())
}

pub async fn session(call: Call) -> Reply {
    let (name, role) = match call.credential {
        Credential::Anonymous => (None, Role::Operator.to_string()),
        Credential::Token { name, role } => (Some(name), role.to_string()),
        Credential::Share(_) => (None, "share".to_owned()),
    };
    json(&wire::Session { name, role, tokens_required: !call.api.0.options.tokens.is_empty() })
}
