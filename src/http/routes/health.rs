use crate::http::call::{Call, Reply, json};
use serde_json::json;

pub async fn health(_: Call) -> Reply {
    json(&json!({"status": "healthy"}))
}

pub async fn ready(call: Call) -> Reply {
    call.runtime().check_ready().await?;
    json(&json!({"status": "ready"}))
}
