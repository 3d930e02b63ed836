//! The `key=value` words of a message.

use crate::event::{Json, MAX_DEPTH, ObjectWriter};
use serde_json::value::RawValue;

/// What may follow a value in a sentence.
const PUNCTUATION: [char; 5] = ['.', ',', ';', '!', '?'];
const MAX_SETTINGS: usize = 100;

/// The message without its settings, and those as an object.
pub fn split(message: &str) -> (String, Json) {
    let (mut prose, mut settings, mut rest) = (String::new(), Vec::new(), message.trim_start());
    let mut tries = 0..MAX_SETTINGS;
    while let Some(word) = rest.split_whitespace().next() {
        let length = match word
            .split_once('=')
            .filter(|(key, value)| is_key(key) && !value.is_empty() && tries.next().is_some())
        {
            Some((key, _)) => {
                let (value, length) = value_at(&rest[key.len() + 1..]);
                settings.retain(|(earlier, _)| *earlier != key);
                settings.push((key, value));
                key.len() + 1 + length
            }
            None => {
                prose.push_str(word);
                word.len()
            }
        };
        let next = rest[length..].trim_start();
        prose.push_str(&rest[length..rest.len() - next.len()]);
        rest = next;
    }
    (prose, settings.iter().fold(ObjectWriter::new(), |params, (key, value)| params.raw(key, value.as_str())).finish())
}

fn is_key(key: &str) -> bool {
    key.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && key.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
}

/// The value at the start of `text`, and its length. An array, an object or a quoted string may hold spaces.
fn value_at(text: &str) -> (Json, usize) {
    let word = text.split_whitespace().next().unwrap_or_default();
    let word = Some(word.trim_end_matches(PUNCTUATION)).filter(|bare| !bare.is_empty()).unwrap_or(word);
    let json: Option<&RawValue> = match text.starts_with(['[', '{', '"']) {
        true => serde_json::Deserializer::from_str(text).into_iter().next().and_then(Result::ok),
        false => serde_json::from_str(word).ok(),
    };
    // Its params, and the event that holds those, are two more levels.
    let json = json.and_then(|json| Some((Json::from_valid(json.get(), MAX_DEPTH - 3).ok()?, json.get().len())));
    json.unwrap_or_else(|| (Json::from_compact(serde_json::Value::from(word).to_string()), word.len()))
}
