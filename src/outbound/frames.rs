//! Reads Server-Sent Events. A frame's data is passed on in pieces, so its size is the caller's to limit, and one that
//! is too large can still be looked at.

use super::client::root_cause;
use bytes::{Buf, Bytes};
use reqwest::Response;
use smallvec::SmallVec;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Enough of a field's name to tell whether it is `data`.
const NAME_BYTES: usize = BYTE_ORDER_MARK.len() + "data".len() + 1;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the stream was silent for too long")]
    Silent,
    #[error("the stream broke off: {0}")]
    Broken(String),
}

/// What has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    Frame,
    /// Any data since the last frame lacks its blank line.
    Stream,
}

pub struct FrameReader {
    response: Response,
    unread: Bytes,
    decoder: Decoder,
}

impl FrameReader {
    pub fn new(response: Response) -> Self {
        Self { response, unread: Bytes::new(), decoder: Decoder::default() }
    }

    /// Gives `data` the pieces of the next frame's data. If the future is dropped, the next call goes on with them.
    pub async fn read(&mut self, mut data: impl FnMut(&[u8])) -> Result<Boundary, ReadError> {
        while !self.decoder.read(&mut self.unread, &mut data) {
            // Even an empty piece would keep the connection from reusing its buffer.
            self.unread = Bytes::new();
            match self.response.chunk().await {
                Ok(Some(chunk)) => self.unread = chunk,
                Ok(None) => return Ok(Boundary::Stream),
                Err(error) if error.is_timeout() => return Err(ReadError::Silent),
                Err(error) => return Err(ReadError::Broken(root_cause(&error))),
            }
        }
        Ok(Boundary::Frame)
    }

    /// Reads the rest of the response, and keeps none of it.
    pub async fn drain(mut self) {
        while let Ok(Some(_)) = self.response.chunk().await {}
    }
}

#[derive(Default)]
struct Decoder {
    place: Place,
    name: SmallVec<[u8; NAME_BYTES]>,
    /// The last line ended with CR, which an LF may belong to.
    after_cr: bool,
    has_data: bool,
}

/// Where in a line the decoder is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Name,
    /// One space may follow the colon.
    DataStart,
    Data,
    /// A comment, or any other field.
    Ignored,
}

impl Decoder {
    /// Takes bytes from `input` until it is empty or a frame with data has ended. Returns whether one has.
    fn read(&mut self, input: &mut Bytes, data: &mut impl FnMut(&[u8])) -> bool {
        while !input.is_empty() {
            if std::mem::take(&mut self.after_cr) && input[0] == b'\n' {
                input.advance(1);
            }
            let length = memchr::memchr2(b'\n', b'\r', input).unwrap_or(input.len());
            self.read_in_line(&input[..length], data);
            input.advance(length);
            if let Ok(line_break) = input.try_get_u8() {
                self.after_cr = line_break == b'\r';
                if self.end_line(data) {
                    return true;
                }
            }
        }
        false
    }

    fn read_in_line(&mut self, mut bytes: &[u8], data: &mut impl FnMut(&[u8])) {
        if self.place == Place::Name {
            let colon = memchr::memchr(b':', bytes);
            self.name.extend_from_slice(&bytes[..colon.unwrap_or(bytes.len()).min(NAME_BYTES - self.name.len())]);
            let Some(colon) = colon else { return };
            bytes = &bytes[colon + 1..];
            self.end_name(data);
        }
        if self.place == Place::DataStart && !bytes.is_empty() {
            (self.place, bytes) = (Place::Data, bytes.strip_prefix(b" ").unwrap_or(bytes));
        }
        if self.place == Place::Data {
            data(bytes);
        }
    }

    fn end_name(&mut self, data: &mut impl FnMut(&[u8])) {
        let is_data = self.name.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.name) == b"data";
        if is_data && std::mem::replace(&mut self.has_data, true) {
            data(b"\n");
        }
        self.place = if is_data { Place::DataStart } else { Place::Ignored };
        self.name.clear();
    }

    fn end_line(&mut self, data: &mut impl FnMut(&[u8])) -> bool {
        let is_blank = self.place == Place::Name && self.name.is_empty();
        if self.place == Place::Name {
            self.end_name(data);
        }
        self.place = Place::Name;
        is_blank && std::mem::take(&mut self.has_data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_same_whatever_their_line_endings_and_however_they_are_split() {
        let stream =
            "\u{feff}data: a\n\n: data: no\nevent: x\nid\ndatabase: no\n\n\ndata:b:\ndata\ndata:  c\n\ndata: d";
        for line_ending in ["\n", "\r\n", "\r"] {
            for piece_bytes in [1, 2, 7, usize::MAX] {
                let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
                for piece in stream.replace('\n', line_ending).as_bytes().chunks(piece_bytes) {
                    let mut piece = Bytes::copy_from_slice(piece);
                    while decoder.read(&mut piece, &mut |data| frames.extend(data)) {
                        frames.push(b'|');
                    }
                }
                assert_eq!(String::from_utf8(frames).unwrap(), "a|b:\n\n c|d");
            }
        }
    }
}
