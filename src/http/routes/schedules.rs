use crate::http::{
    call::{Call, Reply, json},
    error::ApiError,
    wire,
};
use actix_web::http::StatusCode;

pub async fn list(call: Call) -> Reply {
    json(&wire::Schedules { schedules: call.api.services.schedules.list(&call.runtime)? })
}

pub async fn fire(call: Call) -> Reply {
    let (name, key) = (call.path_text()?, call.idempotency_key()?.map(|key| key.key.to_string()));
    let unknown = || ApiError::new(StatusCode::NOT_FOUND, "schedule_not_found", "there is no such schedule");
    json(&call.api.services.schedules.fire(&call.runtime, &name, key).await?.ok_or_else(unknown)?)
}
