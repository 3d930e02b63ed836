//! Turns what an agent sent into events, or says exactly what is wrong with it.

use super::{InvalidEvent, NewEvent};
use serde_json::value::RawValue;

/// Why a body is not JSON at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the input is not UTF-8 text: the first bad byte is at offset {0}")]
    NotText(usize),
    #[error("{word} at line {line} column {column} is not JSON: send null or a string instead")]
    NotANumber { word: &'static str, line: usize, column: usize },
    #[error("the input is not valid JSON: {0}")]
    Syntax(String),
    #[error("the input is empty: send an event, an array of events, or one event per line")]
    Empty,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    /// `position` counts from 1.
    #[error("event {position}: {problem}")]
    Invalid { position: usize, problem: InvalidEvent },
    #[error("event {position} follows the mission's ending, and nothing may")]
    AfterEnding { position: usize },
}

/// Reads UTF-8, less any byte order mark.
pub fn text(bytes: &[u8]) -> Result<&str, Unreadable> {
    let text = std::str::from_utf8(bytes).map_err(|error| Unreadable::NotText(error.valid_up_to()))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// Explains why `text` did not parse. Python writes NaN and the infinities unless told not to, so those get a name.
pub fn syntax_error(text: &str, error: &serde_json::Error) -> Unreadable {
    let (line, column) = (error.line(), error.column());
    let rest = text.split('\n').nth(line.saturating_sub(1)).and_then(|text| text.get(column.saturating_sub(1)..));
    match ["NaN", "Infinity"].into_iter().find(|word| rest.is_some_and(|rest| rest.starts_with(word))) {
        Some(word) => Unreadable::NotANumber { word, line, column },
        None => Unreadable::Syntax(error.to_string()),
    }
}

/// Reads one event, an array of them, or JSON Lines: all or nothing.
pub fn events(body: &[u8]) -> Result<Vec<NewEvent>, IngestError> {
    let text = text(body)?;
    let mut values = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| syntax_error(text, &error))?;
        if value.get().starts_with('[') {
            let items: Vec<&RawValue> =
                serde_json::from_str(value.get()).map_err(|error| syntax_error(text, &error))?;
            values.extend(items);
        } else {
            values.push(value);
        }
    }
    if values.is_empty() && text.trim().is_empty() {
        return Err(Unreadable::Empty.into());
    }
    let mut events: Vec<NewEvent> = Vec::with_capacity(values.len());
    for (position, value) in (1..).zip(values) {
        if events.last().is_some_and(NewEvent::is_ending) {
            return Err(IngestError::AfterEnding { position });
        }
        events.extend(NewEvent::from_json(value.get()).map_err(|problem| IngestError::Invalid { position, problem })?);
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(body: &str) -> String {
        let mut out = String::new();
        events(body.as_bytes()).unwrap().iter().for_each(|event| event.write_line(&mut out));
        out
    }

    fn refusal(body: impl AsRef<[u8]>) -> String {
        events(body.as_ref()).unwrap_err().to_string()
    }

    #[test]
    fn every_way_to_save_the_same_events_reads_the_same() {
        let clean = "{\"type\":\"a\",\"data\":{\"é\":1.50}}\n{\"type\":\"b\",\"data\":{}}\n";
        for body in [
            clean,
            "\u{feff}{\"type\":\"a\",\"data\":{\"é\":1.50}}\r\n\r\n  {\"type\":\"b\"}\r\n",
            "[\n  {\n    \"data\": {\n      \"é\": 1.50\n    },\n    \"type\": \"a\"\n  },\n  {\"type\": \"b\"}\n]",
        ] {
            assert_eq!(lines(body), clean);
        }
    }

    #[test]
    fn a_timestamp_is_moved_to_utc_and_keeps_its_precision() {
        assert_eq!(
            lines(r#"{"type":"a","timestamp":"2026-01-01T02:00:00.123456+02:00"}"#),
            "{\"type\":\"a\",\"data\":{},\"timestamp\":\"2026-01-01T00:00:00.123456Z\"}\n"
        );
    }

    #[test]
    fn fields_beside_the_envelope_are_kept() {
        assert_eq!(lines(r#"{"trace":"x","type":"a","seq":9}"#), "{\"type\":\"a\",\"trace\":\"x\",\"data\":{}}\n");
    }

    #[test]
    fn ag_ui_events_are_wrapped_and_their_endings_translated() {
        let stored = lines(
            r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}
               {"type":"STEP_STARTED","timestamp":1000,"stepName":"s"}
               {"type":"RUN_ERROR","message":"boom","code":"E1"}"#,
        );
        let expected = [
            r#"{"type":"STEP_STARTED","data":{"timestamp":1000,"stepName":"s"},"timestamp":"1970-01-01T00:00:01.000Z"}"#,
            r#"{"type":"mission-complete","data":{"success":false,"errorMessage":"boom","code":"E1"}}"#,
        ];
        assert_eq!(stored.lines().collect::<Vec<_>>(), expected);
        assert_eq!(lines(&stored), stored);
    }

    #[test]
    fn an_ag_ui_event_is_as_deep_as_it_will_be_in_its_envelope() {
        let custom = |depth| format!(r#"{{"type":"CUSTOM","value":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        let stored = lines(&custom(98));
        assert_eq!(lines(&stored), stored);
        assert_eq!(refusal(custom(99)), "event 1: the JSON is nested deeper than 100 levels");
    }

    #[test]
    fn a_refusal_names_the_position_and_the_cause() {
        let deep = format!(r#"{{"type":"a","data":{}{}}}"#, "[".repeat(100), "]".repeat(100));
        for (body, expected) in [
            (r#"{"type":"a"} {"type":"phase-start"}"#, "event 2: `data.phase` must be"),
            (r#"[{"type":"mission-started"}]"#, "event 1: the type `mission-started` is written by the runtime"),
            (r#"{"type":"a b"}"#, "event 1: `type` must be 1 to 64"),
            (r#"{"type":"a","timestamp":"2026-01-01T00:00:00"}"#, "event 1: `timestamp` must be"),
            (r#"{"type":"RUN_FINISHED"} {"type":"a"}"#, "event 2 follows the mission's ending"),
            ("{\"type\":\"a\"}\n{\"type\":\"a\",\"data\":NaN}", "NaN at line 2 column 20"),
            (r#"{"type":"a","data":-Infinity}"#, "Infinity at line 1 column 21"),
            ("7", "event 1: an event must be a JSON object"),
            (" \n", "the input is empty"),
            (&deep, "event 1: the JSON is nested deeper than 100"),
        ] {
            assert!(refusal(body).starts_with(expected), "{body} gave: {}", refusal(body));
        }
        assert!(refusal(b"{\"type\":\"\xe9\"}").ends_with("at offset 9"));
    }
}
