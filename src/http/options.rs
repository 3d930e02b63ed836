use crate::chat::{IntentRules, Keywords};
use std::sync::Arc;

/// How the routes behave.
#[derive(Clone)]
#[non_exhaustive]
pub struct ApiOptions {
    /// Gets the chat messages that ask for no other agent.
    pub chat_agent: Option<String>,
    /// Decides what a chat message asks for.
    pub intent: Arc<dyn IntentRules>,
}

impl Default for ApiOptions {
    fn default() -> Self {
        Self { chat_agent: None, intent: Arc::new(Keywords) }
    }
}
