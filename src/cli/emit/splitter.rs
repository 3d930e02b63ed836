//! Cuts JSON into its events as the bytes arrive. serde_json needs a whole array before it lends out the first item,
//! so this finds where each object ends, and leaves the reading of it to serde_json.

use crate::event::ingest::{self, Unreadable};
use serde::de::IgnoredAny;

/// Far above any sensible `event_bytes`, even indented. It bounds what a missing `}` can swallow.
const MAX_OBJECT_BYTES: usize = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A place in the whole input. Columns count bytes, and both count from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {} column {}: {problem}", place.line, place.column)]
pub struct SyntaxError {
    place: Place,
    problem: String,
}

/// What may come next, outside an object.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    ObjectOrArray,
    FirstItem,
    Item,
    CommaOrEnd,
}

pub struct Splitter {
    next: Place,
    expected: Expected,
    /// How many bytes of a byte order mark have been seen. Files that were joined have one in the middle.
    mark_bytes: usize,
    is_blank: bool,
    object: Option<Object>,
}

/// An object so far.
struct Object {
    start: Place,
    bytes: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    pub fn new() -> Self {
        let next = Place { line: 1, column: 1 };
        Self { next, expected: Expected::ObjectOrArray, mark_bytes: 0, is_blank: true, object: None }
    }

    /// Consumes `bytes` up to the end of the next object, and returns its first line and its valid JSON.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<(usize, String)>, SyntaxError> {
        while let Some(&byte) = bytes.split_off_first() {
            let place = self.next;
            self.next = match byte {
                b'\n' => Place { line: place.line + 1, column: 1 },
                _ => Place { column: place.column + 1, ..place },
            };
            if self.object.is_none() {
                self.between_objects(byte, place).map_err(|problem| SyntaxError { place, problem: problem.into() })?;
            } else if let Some(object) = self.object.take_if(|object| object.ends_with(byte)) {
                return object.finish().map(Some);
            }
        }
        Ok(None)
    }

    /// Checks that the input did not stop short.
    pub fn finish(self) -> Result<(), SyntaxError> {
        let problem = match self.object {
            Some(object) => return object.finish().map(drop),
            None if self.is_blank => Unreadable::Empty.to_string(),
            None if self.expected != Expected::ObjectOrArray => "the input ends before the array's `]`".to_owned(),
            None => return Ok(()),
        };
        Err(SyntaxError { place: self.next, problem })
    }

    fn between_objects(&mut self, byte: u8, start: Place) -> Result<(), &'static str> {
        use Expected::{CommaOrEnd, FirstItem, Item, ObjectOrArray};
        if byte == BYTE_ORDER_MARK[self.mark_bytes] {
            self.mark_bytes = (self.mark_bytes + 1) % BYTE_ORDER_MARK.len();
            self.next = start;
            return Ok(());
        }
        self.expected = match (self.expected, byte) {
            _ if self.mark_bytes > 0 => return Err("an event must be a JSON object"),
            (_, b' ' | b'\t' | b'\r' | b'\n') => return Ok(()),
            (_, 0 | 0xfe | 0xff) => return Err("the input is not UTF-8 text"),
            (ObjectOrArray, b'[') => FirstItem,
            (FirstItem | CommaOrEnd, b']') => ObjectOrArray,
            (CommaOrEnd, b',') => Item,
            (CommaOrEnd, _) => return Err("expected `,` or `]`"),
            (Item, b']') => return Err("trailing comma"),
            (ObjectOrArray, b',') => return Err("a comma separates events only within an array"),
            (expected, b'{') => {
                self.object = Some(Object { start, bytes: vec![byte], depth: 1, in_string: false, escaped: false });
                if expected == ObjectOrArray { ObjectOrArray } else { CommaOrEnd }
            }
            _ => return Err("an event must be a JSON object"),
        };
        self.is_blank = false;
        Ok(())
    }
}

impl Object {
    /// Adds a byte, and says whether there is any point in more.
    fn ends_with(&mut self, byte: u8) -> bool {
        self.bytes.push(byte);
        match (self.in_string, byte) {
            (true, b'\n') => return true,
            (true, _) if self.escaped => self.escaped = false,
            (true, b'\\') => self.escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{' | b'[') => self.depth += 1,
            (false, b'}' | b']') => self.depth -= 1,
            _ => {}
        }
        self.depth == 0 || self.bytes.len() >= MAX_OBJECT_BYTES
    }

    fn finish(self) -> Result<(usize, String), SyntaxError> {
        let Self { start, bytes, .. } = self;
        let is_cut = bytes.len() >= MAX_OBJECT_BYTES;
        let error = |place, problem: &str| SyntaxError { place, problem: problem.to_owned() };
        let text = String::from_utf8(bytes).map_err(|_| error(start, "the event is not UTF-8 text"))?;
        let Err(syntax) = serde_json::from_str::<IgnoredAny>(&text) else { return Ok((start.line, text)) };
        let (line, column) = (syntax.line(), syntax.column());
        let place =
            Place { line: start.line + line - 1, column: column + if line == 1 { start.column - 1 } else { 0 } };
        Err(match ingest::syntax_error(&text, &syntax) {
            _ if syntax.is_eof() && is_cut => error(start, "the event is larger than 64 MiB"),
            _ if syntax.is_eof() => error(start, "the input ends before this event's `}`"),
            Unreadable::NotANumber { word, .. } => {
                error(place, &format!("{word} is not JSON: send null or a string instead"))
            }
            _ => {
                let message = syntax.to_string();
                let cause = message.trim_end_matches(&format!(" at line {line} column {column}"));
                // A line that was cut short is noticed only on the next.
                let place = if column == 0 { start } else { place };
                error(place, &format!("not valid JSON, in the event that starts on line {}: {cause}", start.line))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(input: &[u8], piece_bytes: usize) -> Result<Vec<(usize, String)>, SyntaxError> {
        let (mut splitter, mut objects) = (Splitter::new(), Vec::new());
        for mut piece in input.chunks(piece_bytes) {
            while let Some(object) = splitter.next(&mut piece)? {
                objects.push(object);
            }
        }
        splitter.finish().map(|()| objects)
    }

    #[test]
    fn objects_are_found_however_the_bytes_are_split() {
        let (tricky, indented) = (r#"{"a":"}é\"]\\","b":[{}]}"#, "{\r\n \"c\": 1\r\n}");
        let input = format!("\u{feff}{tricky}\r\n\r\n\u{feff}[ {indented} , {{}} ] []{{}}");
        let expected = [(1, tricky), (3, indented), (5, "{}"), (5, "{}")].map(|(line, json)| (line, json.to_owned()));
        (1..=input.len()).for_each(|piece_bytes| assert_eq!(split(input.as_bytes(), piece_bytes).unwrap(), expected));
    }

    #[test]
    fn an_error_names_its_place_in_the_whole_input() {
        for (input, expected) in [
            (&b"{}\n  {\"a\":NaN}"[..], "line 2 column 8: NaN is not JSON"),
            (b"{}\n{\n\"a\" 1}", "line 3 column 5: not valid JSON, in the event that starts on line 2: expected `:`"),
            (b"{}\n{\"a\":\"b\n{}", "in the event that starts on line 2"),
            (b"{}\n{\"a\":1", "line 2 column 1: the input ends before this event's `}`"),
            (b"[{} {}]", "line 1 column 5: expected `,` or `]`"),
            (b"[{},]", "trailing comma"),
            (b"[{}", "ends before the array's `]`"),
            (b"[[{}]]", "an event must be a JSON object"),
            (b"{\"a\":\"\xe9\"}", "not UTF-8"),
            (b"\xff\xfe{\0", "not UTF-8"),
            (b" \r\n", "the input is empty"),
        ] {
            let error = split(input, 3).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
