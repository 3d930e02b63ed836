//! A schedule that is accepted only ever moves forward, also across a change of the clocks.

use crate::times::Times;
use chrono::{DateTime, Utc};
use jiff::tz::TimeZone;

pub fn check(expression: &str) {
    // Each is shortly before a change of its zone's clocks.
    let (zone, start) = [
        ("Europe/Oslo", "2026-03-29T00:59:58Z"),
        ("America/New_York", "2026-11-01T05:59:58Z"),
        ("Australia/Lord_Howe", "2026-04-04T14:59:58Z"),
    ][expression.len() % 3];
    let Ok(times) = Times::new(expression, TimeZone::get(zone).unwrap()) else { return };
    let start: DateTime<Utc> = start.parse().unwrap();
    let mut before = start;
    for next in std::iter::successors(times.next_after(start), |time| times.next_after(*time)).take(4) {
        assert!(next > before);
        assert_eq!(times.latest(start, next), Some(next));
        before = next;
    }
}
