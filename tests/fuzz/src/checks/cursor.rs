//! A cursor is nothing but a frame's id, and a stream goes on with exactly the frames behind it.

use crate::dialect::{Cursor, Frames};

pub fn check(id: &str) {
    let Ok(cursor) = id.parse::<Cursor>() else { return };
    assert!(id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'));
    let (seq, frame) = id.split_once('.').unwrap_or((id, "3"));
    assert_eq!(seq.parse(), Ok(cursor.reach()));

    let mut frames = Frames::after(cursor, 0);
    frames.write_event(cursor.reach(), &["a", "b", "c"]);
    assert_eq!(frames.finish().1, 3_u64.saturating_sub(frame.parse().unwrap()));
}
