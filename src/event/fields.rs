//! Reads and writes a JSON object one field at a time, leaving the values untouched.

use super::Json;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use std::{borrow::Cow, fmt};

/// The fields of an object, in order, each value as JSON text.
#[derive(Default)]
pub struct Fields<'a>(Vec<(Cow<'a, str>, &'a str)>);

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Fields<'a> {
    /// `None` for anything but an object.
    pub fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// Anything but an object has no fields.
    pub fn of(json: &'a str) -> Self {
        Self::parse(json).unwrap_or_default()
    }

    /// A repeated key reads as its last value, as it does in a browser.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    /// The field's JSON text, unless it is absent or null.
    pub fn given(&self, key: &str) -> Option<&'a str> {
        self.raw(key).filter(|value| *value != "null")
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key).map(|Text(text)| text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }

    /// Starts a new object with all of these fields but the named ones.
    pub fn without(&self, keys: &[&str]) -> ObjectWriter {
        self.iter()
            .filter(|(key, _)| !keys.contains(key))
            .fold(ObjectWriter::new(), |out, (key, value)| out.raw(key, value))
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;

        impl<'de> Visitor<'de> for InOrder {
            type Value = Fields<'de>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("an object")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let mut fields = Vec::new();
                while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
                    fields.push((key, value.get()));
                }
                Ok(Fields(fields))
            }
        }

        deserializer.deserialize_map(InOrder)
    }
}

/// Builds an object from values and from pieces of JSON that have no white space.
#[must_use]
pub struct ObjectWriter(Vec<u8>);

impl ObjectWriter {
    pub fn new() -> Self {
        let mut text = Vec::with_capacity(128);
        text.push(b'{');
        Self(text)
    }

    pub fn raw(self, key: &str, json: &str) -> Self {
        let mut object = self.key(key);
        object.0.extend_from_slice(json.as_bytes());
        object
    }

    pub fn raw_if(self, key: &str, json: Option<&str>) -> Self {
        match json {
            Some(json) => self.raw(key, json),
            None => self,
        }
    }

    /// For strings, numbers and plain structs, which always serialize.
    pub fn field(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let mut object = self.key(key);
        serde_json::to_writer(&mut object.0, value).expect("a plain value serializes");
        object
    }

    pub fn field_if(self, key: &str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.field(key, &value),
            None => self,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn finish(self) -> Json {
        Json::from_compact(self.into_text())
    }

    pub fn into_text(mut self) -> String {
        self.0.push(b'}');
        String::from_utf8(self.0).expect("only text was written")
    }

    fn key(mut self, key: &str) -> Self {
        if !self.is_empty() {
            self.0.push(b',');
        }
        serde_json::to_writer(&mut self.0, key).expect("a string serializes");
        self.0.push(b':');
        self
    }
}
