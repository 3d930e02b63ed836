use super::schema::{self, Conformed};
use crate::event::{ObjectWriter, Record};
use std::borrow::Cow;

/// Ids are remembered, so an event with a longer one is carried as custom data.
const MAX_ID_BYTES: usize = 1024;

/// An AG-UI event whose fields fit the schema. Their values are JSON text.
#[derive(Clone, Debug)]
pub struct Beat<'a> {
    pub kind: &'static str,
    fields: Conformed<'a>,
    /// For `TOOL_CALL_RESULT`: what AG-UI's string cannot say.
    pub returned: Option<Returned<'a>>,
}

#[derive(Clone, Debug)]
pub enum Returned<'a> {
    Json(&'a str),
    Error(String),
}

impl<'a> Beat<'a> {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, fields: Vec::new(), returned: None }
    }

    /// `None` unless the record is a well-formed AG-UI event.
    pub fn of(record: Record<'a>) -> Option<Self> {
        let (kind, fields) = schema::conform_event(record.kind(), &record.fields())?;
        Some(Self { kind, fields, returned: None })
    }

    /// Any record, carried whole.
    pub fn custom(record: Record<'a>) -> Self {
        Self::new("CUSTOM").text("name", record.kind()).json("value", record.data())
    }

    /// An event of another type, with those of this one's fields that it has too.
    pub fn derive(&self, kind: &'static str, keys: &[&str]) -> Self {
        let shared = |key: &&str| keys.contains(key) || ["timestamp", "metadata", "subagentRunId"].contains(key);
        Self { kind, fields: self.fields.iter().filter(|(key, _)| shared(key)).cloned().collect(), returned: None }
    }

    pub fn json(mut self, key: &'static str, json: impl Into<Cow<'a, str>>) -> Self {
        match self.fields.iter_mut().find(|(name, _)| *name == key) {
            Some((_, value)) => *value = json.into(),
            None => self.fields.push((key, json.into())),
        }
        self
    }

    pub fn json_if(self, key: &'static str, json: Option<impl Into<Cow<'a, str>>>) -> Self {
        json.into_iter().fold(self, |beat, json| beat.json(key, json))
    }

    pub fn text(self, key: &'static str, text: &str) -> Self {
        self.json(key, serde_json::Value::from(text).to_string())
    }

    pub fn without(mut self, key: &str) -> Self {
        self.fields.retain(|(name, _)| *name != key);
        self
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_ref())
    }

    pub fn id(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.get(key).filter(|id| id.len() <= MAX_ID_BYTES)?).ok()
    }

    pub fn subagent(&self) -> Option<String> {
        self.id("subagentRunId")
    }

    pub fn to_json(&self) -> String {
        schema::write(ObjectWriter::new().field("type", self.kind), &self.fields)
    }
}
