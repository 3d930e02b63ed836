//! Turns a command's output into events, line by line, however the bytes arrive.

use super::output::Pipe;
use crate::{
    NewEvent,
    event::{Fields, ObjectWriter, ingest},
};
use serde_json::value::RawValue;

/// Where a line of plain output is cut.
const LOG_BYTES: usize = 16 << 10;
/// How much of a refused line its warning repeats.
const EXCERPT_BYTES: usize = 500;
/// What a line may have beyond `event_bytes`: the envelope, and some white space.
const ENVELOPE_BYTES: usize = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Lines {
    pipe: Pipe,
    event_bytes: usize,
    /// The line so far, without what was too much to keep.
    line: Vec<u8>,
    overlong: bool,
}

impl Lines {
    pub fn new(pipe: Pipe, event_bytes: usize) -> Self {
        Self { pipe, event_bytes, line: Vec::new(), overlong: false }
    }

    pub fn push(&mut self, mut bytes: &[u8], events: &mut Vec<NewEvent>) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            self.extend(&bytes[..end]);
            self.end_line(events);
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    /// Also for the end of the output, which may lack its line break.
    pub fn end_line(&mut self, events: &mut Vec<NewEvent>) {
        let line = self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line).trim_ascii_end();
        let event = match line.trim_ascii_start() {
            [] => None,
            object @ [b'{', ..] if self.pipe == Pipe::Stdout && mentions_type(object) => self.event(object, line),
            _ => Some(self.log("info", "", line, LOG_BYTES)),
        };
        events.extend(event);
        self.line.clear();
        self.line.shrink_to(LOG_BYTES);
        self.overlong = false;
    }

    fn extend(&mut self, bytes: &[u8]) {
        let room = self.event_bytes.saturating_add(ENVELOPE_BYTES) - self.line.len();
        self.overlong |= bytes.len() > room;
        self.line.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn event(&self, object: &[u8], line: &[u8]) -> Option<NewEvent> {
        let too_large = || format!("it is larger than the limit `event_bytes` of {}", self.event_bytes);
        let json = ingest::text(object).and_then(|text| {
            serde_json::from_str::<&RawValue>(text).map_err(|error| ingest::syntax_error(text, &error))
        });
        let problem = match json.map(|json| (NewEvent::from_json(json.get()), json)) {
            _ if self.overlong => too_large(),
            Ok((Ok(Some(event)), _)) if event.size() > self.event_bytes => too_large(),
            Ok((Ok(event), _)) => return event,
            // Some other JSON, with a `type` further in.
            Ok((Err(_), json)) if Fields::of(json.get()).raw("type").is_none() => {
                return Some(self.log("info", "", line, LOG_BYTES));
            }
            Ok((Err(invalid), _)) => invalid.to_string(),
            Err(unreadable) => unreadable.to_string(),
        };
        Some(self.log("warn", &format!("An event was refused: {problem}. The line was: "), line, EXCERPT_BYTES))
    }

    fn log(&self, level: &str, preface: &str, line: &[u8], max_bytes: usize) -> NewEvent {
        let text = String::from_utf8_lossy(&line[..line.len().min(max_bytes)]);
        let (mut message, mut cut) = (preface.to_owned() + &text, line.len() > max_bytes);
        loop {
            let data = ObjectWriter::new()
                .field("level", level)
                .field("message", &if cut { format!("{message}…") } else { message.clone() })
                .field_if("stream", (self.pipe == Pipe::Stderr).then_some("stderr"));
            let event = NewEvent::unchecked("log", data.finish());
            if event.size() <= self.event_bytes || message.is_empty() {
                return event;
            }
            message.truncate(message.floor_char_boundary(message.len() / 2));
            cut = true;
        }
    }
}

/// In either kind of quotes, since printing a Python dict is the usual mistake.
fn mentions_type(line: &[u8]) -> bool {
    line.starts_with(br#"{"type""#)
        || [br#""type""#, b"'type'"].iter().any(|key| memchr::memmem::find(line, *key).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &[u8], piece_bytes: usize) -> Vec<String> {
        let (mut lines, mut events) = (Lines::new(Pipe::Stdout, 300), Vec::new());
        output.chunks(piece_bytes).for_each(|piece| lines.push(piece, &mut events));
        lines.end_line(&mut events);
        assert!(events.iter().all(|event| event.size() <= 300));
        events.iter().map(|event| format!("{} {}", event.kind(), event.data())).collect()
    }

    #[test]
    fn events_and_plain_lines_come_out_the_same_however_the_bytes_are_split() {
        let output =
            "\u{feff}{\"type\":\"a\"}\r\n\r\n 10%\r100% é\n  {\"data\": 1, \"type\": \"b\"}\n{\"x\":{\"type\":1}}"
                .as_bytes();
        let expected = [
            "a {}",
            r#"log {"level":"info","message":" 10%"}"#,
            r#"log {"level":"info","message":"100% é"}"#,
            "b 1",
            r#"log {"level":"info","message":"{\"x\":{\"type\":1}}"}"#,
        ];
        (1..=output.len()).for_each(|piece_bytes| assert_eq!(read(output, piece_bytes), expected));
    }

    #[test]
    fn a_line_that_looks_like_an_event_says_why_it_is_none() {
        let large = format!(r#"{{"type":"a","data":"{}"}}"#, "x".repeat(10_000));
        for (line, reason) in [
            (&br#"{"type":"phase-start"}"#[..], "data.phase"),
            (br#"{"type":"a","data":NaN}"#, "NaN at"),
            (b"{'type': 'a'}", "not valid JSON"),
            (b"{\"type\":\"\xff\"}", "not UTF-8"),
            (large.as_bytes(), "event_bytes"),
        ] {
            let logged = read(line, 64).concat();
            assert!(logged.starts_with(r#"log {"level":"warn""#) && logged.contains(reason), "{logged}");
        }
    }

    #[test]
    fn an_overlong_line_is_cut_and_the_next_is_whole() {
        let logged = read(("\u{1}é".repeat(50_000) + "\nnext").as_bytes(), 4096);
        assert!(logged[0].ends_with("…\"}"));
        assert_eq!(logged[1..], [r#"log {"level":"info","message":"next"}"#]);
    }
}
