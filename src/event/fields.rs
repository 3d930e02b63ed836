//! Reads and writes a JSON object one field at a time, leaving the values untouched.

use super::{Json, JsonStr, scan};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        MapAccess, Visitor,
        value::{self, CowStrDeserializer},
    },
};
use serde_json::value::RawValue;
use smallvec::SmallVec;
use std::{borrow::Cow, fmt, ops::Range};

/// The fields of an object, in order, each value as JSON text. In keys and strings, a lone surrogate reads as U+FFFD.
#[derive(Default)]
pub struct Fields<'a> {
    json: &'a str,
    /// The keys that have escapes, decoded. Their offsets count on from the end of `json`.
    decoded_keys: String,
    /// Offsets, and narrow ones, so that an object of many tiny fields takes no great multiple of its text.
    fields: SmallVec<[(Range<u32>, Range<u32>); 6]>,
}

impl<'a> Fields<'a> {
    /// `None` for anything but an object of less than 2 GiB.
    pub fn parse(json: &'a str) -> Option<Self> {
        if i32::try_from(json.len()).is_err() {
            return None;
        }
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let fields = deserializer.deserialize_map(Self { json, ..Self::default() }).ok()?;
        deserializer.end().ok().map(|()| fields)
    }

    /// Like [`Self::parse`], and faster, for text that is known to be valid and free of white space.
    pub fn parse_compact(json: &'a str) -> Option<Self> {
        i32::try_from(json.len()).ok()?;
        let mut fields = Self { json, ..Self::default() };
        scan::members(json)?.for_each(|(key, value)| fields.push(Some(key), value.json));
        Some(fields)
    }

    /// Anything but an object has no fields.
    pub fn of(json: &'a str) -> Self {
        Self::parse(json).unwrap_or_default()
    }

    /// A repeated key reads as its last value, as it does in a browser.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self.fields.iter().rfind(|(name, _)| name.len() == key.len() && self.key(name) == key)?;
        Some(self.value(value))
    }

    /// The field's JSON text, unless it is absent or null.
    pub fn given(&self, key: &str) -> Option<&'a str> {
        self.raw(key).filter(|value| *value != "null")
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        let lossy = || T::deserialize(CowStrDeserializer::<value::Error>::new(self.text(key)?)).ok();
        serde_json::from_str(self.raw(key)?).ok().or_else(lossy)
    }

    /// A string as it was written.
    pub fn string(&self, key: &str) -> Option<JsonStr<'a>> {
        JsonStr::parse(self.raw(key)?)
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.string(key).map(JsonStr::decode)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.fields.iter().map(|(key, value)| (self.key(key), self.value(value)))
    }

    /// Starts a new object with all of these fields but the named ones.
    pub fn without(&self, keys: &[&str]) -> ObjectWriter {
        let kept = || self.iter().filter(|(key, _)| !keys.contains(key));
        let bytes: usize = kept().map(|(key, value)| key.len() + value.len() + r#""":,"#.len()).sum();
        kept().fold(ObjectWriter::with_capacity(bytes + 1), |out, (key, value)| out.raw(key, value))
    }

    fn key(&self, range: &Range<u32>) -> &str {
        match (range.start as usize).checked_sub(self.json.len()) {
            Some(start) => &self.decoded_keys[start..start + range.len()],
            None => self.value(range),
        }
    }

    fn value(&self, range: &Range<u32>) -> &'a str {
        &self.json[range.start as usize..range.end as usize]
    }

    /// Where a slice of `json` lies in it.
    fn range_of(&self, slice: &str) -> Range<u32> {
        let start = slice.as_ptr().addr() - self.json.as_ptr().addr();
        start as u32..(start + slice.len()) as u32
    }

    fn push(&mut self, key: Option<JsonStr<'a>>, value: &'a str) {
        let key = match key.map(JsonStr::decode) {
            Some(Cow::Borrowed(key)) => self.range_of(key),
            decoded => self.keep_key(&decoded.unwrap_or_default()),
        };
        self.fields.push((key, self.range_of(value)));
    }

    fn keep_key(&mut self, key: &str) -> Range<u32> {
        let start = self.json.len() + self.decoded_keys.len();
        self.decoded_keys.push_str(key);
        start as u32..(start + key.len()) as u32
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.push(JsonStr::parse(key.get()), value.get());
        }
        Ok(self)
    }
}

/// Builds an object from values and from pieces of JSON that have no white space.
#[must_use]
pub struct ObjectWriter(Vec<u8>);

impl ObjectWriter {
    pub fn new() -> Self {
        Self::with_capacity(128)
    }

    fn with_capacity(bytes: usize) -> Self {
        let mut text = Vec::with_capacity(bytes);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_in_a_key_or_a_value_hides_nothing() {
        let fields = Fields::of(r#"{ "\ud83d": 1, "m\u0065ssage": "full \ud83d", "n": 1, "n": 2 }"#);
        assert_eq!(fields.get::<String>("message").unwrap(), "full \u{fffd}");
        assert_eq!(fields.text("message").unwrap(), "full \u{fffd}");
        assert_eq!((fields.get("\u{fffd}"), fields.get("n"), fields.get::<u8>("message")), (Some(1), Some(2), None));
    }
}
