//! The `RunAgentInput` that an AG-UI agent is sent.

use crate::{
    Attempt,
    event::{ChatMessage, Fields, ObjectWriter},
};
use serde_json::json;

/// The caller's own if there is one; else made from the chat's messages, or from `params.prompt`.
pub fn run_agent_input(attempt: &Attempt) -> String {
    let input = attempt.input.as_ref().map(|input| input.as_str());
    if let Some(own) = input.filter(|input| input.starts_with('{')) {
        return own.to_owned();
    }
    let id = attempt.mission_id.to_string();
    let params = Fields::of(attempt.params.as_str());
    let prompt = || params.get("prompt").map(|text| ChatMessage { id: None, role: "user".to_owned(), text });
    let said = input.and_then(ChatMessage::parse_all).unwrap_or_else(|| prompt().into_iter().collect());
    let messages = said
        .into_iter()
        .enumerate()
        .filter(|(_, message)| matches!(message.role.as_str(), "user" | "assistant" | "system"));
    let messages = messages.map(|(index, ChatMessage { id: own_id, role, text })| {
        json!({"id": own_id.unwrap_or_else(|| format!("{id}-{index}")), "role": role, "content": text})
    });
    ObjectWriter::new()
        .field("threadId", attempt.thread_id.as_ref().unwrap_or(&id))
        .field("runId", &id)
        .field("protocolVersion", "1.0")
        .field("messages", &messages.collect::<Vec<_>>())
        .raw("state", "{}")
        .raw("tools", "[]")
        .raw("context", "[]")
        .raw("forwardedProps", &params.without(&["prompt"]).into_text())
        .into_text()
}
