//! The instants of a cron expression in a time zone.
//!
//! A fixed time that daylight saving skips is kept at the end of the gap, and one that it repeats is kept once.

use chrono::{DateTime, TimeDelta, Utc};
use croner::Cron;
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use std::{fmt, iter::successors};

#[derive(Clone)]
pub struct Times {
    cron: Cron,
    pub expression: String,
    zone: TimeZone,
}

#[derive(Debug, thiserror::Error)]
#[error("it must be five fields, such as `0 2 * * *`, or six with the seconds first: {0}")]
pub struct InvalidCron(String);

impl Times {
    pub fn new(expression: &str, zone: TimeZone) -> Result<Self, InvalidCron> {
        let expression = expression.split_whitespace().collect::<Vec<_>>().join(" ");
        let cron = expression.parse::<Cron>().map_err(|error| InvalidCron(error.to_string()))?;
        let times = Self { cron, expression, zone };
        times.next_after(DateTime::UNIX_EPOCH).ok_or_else(|| InvalidCron("there is no such day".to_owned()))?;
        Ok(times)
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or_default()
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let next = |from: &ZonedDateTime| self.cron.find_next_occurrence(from, false).ok();
        let from = Timestamp::from_second(time.timestamp()).ok()?.to_zoned_datetime(self.zone.clone());
        let in_utc = |next: ZonedDateTime| DateTime::from_timestamp(next.timestamp().as_second(), 0);
        // From within a repeated hour, the next time on the clock may be one that has passed.
        successors(next(&from), next).take(3600).map_while(in_utc).find(|next| *next > time)
    }

    /// The last instant in `(after, now]`. It looks back from `now`, so a long outage costs no more than a short one.
    pub fn latest(&self, after: DateTime<Utc>, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let due_after = |time: &DateTime<Utc>| self.next_after(*time).filter(|next| *next <= now);
        let first = due_after(&after)?;
        let looks_back = successors(Some(TimeDelta::seconds(1)), |span| span.checked_mul(2)).map(|span| now - span);
        let recent = looks_back.take_while(|time| *time > first).find_map(|time| due_after(&time));
        successors(recent.filter(|_| due_after(&first).is_some()).or(Some(first)), due_after).last()
    }
}

impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.expression, self.zone_name())
    }
}
