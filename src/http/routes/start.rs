use crate::{
    StartRequest,
    event::{Fields, Json},
    http::{
        body::optional,
        call::{Call, Reply, json},
        error::ApiError,
    },
    runtime::AgentChoice,
};

const KNOWN_KEYS: [&str; 6] = ["agent", "title", "params", "phases", "threadId", "heartbeatSeconds"];

pub async fn start(mut call: Call) -> Reply {
    let body = call.body().await?;
    let object = body.object()?;
    let fields = object.fields();
    let request = StartRequest {
        agent: match optional(&fields, "agent", "an agent's name, or null")? {
            Some(name) => AgentChoice::Named(name),
            None if fields.raw("agent").is_some() => AgentChoice::Outside,
            None => AgentChoice::Default,
        },
        title: optional(&fields, "title", "a string")?,
        params: Some(params(&fields)?),
        phases: optional(&fields, "phases", "an array of strings")?,
        thread_id: optional(&fields, "threadId", "a string")?,
        heartbeat_seconds: optional(&fields, "heartbeatSeconds", "a number")?,
        key: call.idempotency_key(&body)?,
        caller: call.caller.clone(),
        ..StartRequest::default()
    };
    json(&call.runtime().start(request).await?)
}

/// `params`, joined by the keys of the body that are not ours.
fn params(body: &Fields) -> Result<Json, ApiError> {
    let given = Fields::parse(body.given("params").unwrap_or("{}"))
        .ok_or_else(|| ApiError::invalid("`params` must be an object"))?;
    let taken: std::collections::HashSet<_> = given.iter().map(|(key, _)| key).chain(KNOWN_KEYS).collect();
    let loose = body.iter().filter(|(key, _)| !taken.contains(key));
    Ok(loose.fold(given.without(&[]), |params, (key, value)| params.raw(key, value)).finish())
}
