//! The routes that steer a mission. Each answers with the status that the mission then has.

use crate::{
    Status,
    event::{Json, MissionId},
    http::{
        body::{optional, required},
        call::{Call, Reply, json},
        error::ApiError,
    },
};
use actix_web::http::StatusCode;
use serde_json::json;

const MAX_REASON_BYTES: usize = 16 << 10;

pub async fn abort(mut call: Call) -> Reply {
    let (id, reason) = (call.mission_id()?, reason(&mut call).await?);
    status(call.runtime().abort_as(call.caller.clone(), id, reason).await?)
}

pub async fn abort_thread(mut call: Call) -> Reply {
    let (thread_id, reason) = (call.path_text()?, reason(&mut call).await?);
    let (runtime, caller) = (call.runtime().clone(), call.caller.clone());
    // A task of its own, since a Stop button may hang up between the look-up and the abort.
    let aborted = actix::spawn(async move {
        let idle = || ApiError::new(StatusCode::NOT_FOUND, "mission_not_found", "the thread has no unfinished mission");
        let id: MissionId = runtime.unfinished_on_thread(&thread_id).await?.ok_or_else(idle)?.mission_id;
        json(&json!({"status": runtime.abort_as(caller, id, reason).await?, "missionId": id}))
    });
    aborted.await.map_err(|_| crate::runtime::Reason::Unresponsive)?
}

pub async fn heartbeat(mut call: Call) -> Reply {
    call.body().await?;
    status(call.runtime().heartbeat(call.mission_id()?).await?)
}

pub async fn resume(mut call: Call) -> Reply {
    call.body().await?;
    status(call.runtime().resume(call.mission_id()?).await?)
}

pub async fn input(mut call: Call) -> Reply {
    let (id, object) = (call.mission_id()?, call.body().await?.object()?);
    let fields = object.fields();
    let (input_id, value): (String, Json) =
        (required(&fields, "inputId", "a string")?, required(&fields, "value", "given")?);
    status(call.runtime().answer(call.caller.clone(), id, input_id, value).await?)
}

/// A reason that is too long is cut, since nothing about it should stand in the way of an abort.
async fn reason(call: &mut Call) -> Result<Option<String>, ApiError> {
    let reason: Option<String> = optional(&call.body().await?.object()?.fields(), "reason", "a string")?;
    Ok(reason.map(|reason| reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned()))
}

fn status(status: Status) -> Reply {
    json(&json!({"status": status}))
}
