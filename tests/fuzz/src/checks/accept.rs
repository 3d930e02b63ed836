//! Case, order and unrelated types do not change the verdict on an `Accept` header, and the exact type wins.

use crate::accept::allows_event_stream;

pub fn check(header: &str) {
    let verdict = allows_event_stream(header);
    assert_eq!(allows_event_stream(&header.to_ascii_uppercase()), verdict);
    assert_eq!(allows_event_stream(&header.rsplit(',').collect::<Vec<_>>().join(" , ")), verdict);
    assert!(allows_event_stream(&format!("{header},text/event-stream")));
    if !header.trim().is_empty() {
        assert_eq!(allows_event_stream(&format!("{header},image/png")), verdict);
    }
    if !header.to_ascii_lowercase().contains("text/event-stream") {
        assert!(!allows_event_stream(&format!("{header},text/event-stream;q=0")));
    }
}
