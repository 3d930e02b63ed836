use super::Fields;
use serde_json::value::RawValue;

/// The text of one message of a conversation, as AG-UI or any version of the AI SDK sends it.
pub struct ChatMessage {
    pub id: Option<String>,
    pub role: String,
    pub text: String,
}

impl ChatMessage {
    /// `None` unless this is an array of objects that each have a role.
    pub fn parse_all(json: &str) -> Option<Vec<Self>> {
        objects(json)?.iter().map(Self::from_fields).collect()
    }

    /// What the user said last.
    pub fn last_from_user(messages: &[Self]) -> Option<&str> {
        messages.iter().rfind(|message| message.role == "user").map(|message| message.text.as_str())
    }

    fn from_fields(message: &Fields) -> Option<Self> {
        let parts = ["parts", "content"]
            .into_iter()
            .filter_map(|key| objects(message.raw(key)?))
            .find(|parts| !parts.is_empty());
        let text = match parts {
            Some(parts) => {
                let texts = parts.iter().filter(|part| part.text("type").is_some_and(|kind| kind == "text"));
                texts.filter_map(|part| part.text("text")).collect::<Vec<_>>().join("\n")
            }
            None => message.get("content").unwrap_or_default(),
        };
        Some(Self { id: message.get("id"), role: message.get("role")?, text })
    }
}

fn objects(json: &str) -> Option<Vec<Fields<'_>>> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    Some(items.into_iter().map(|item| Fields::of(item.get())).collect())
}
