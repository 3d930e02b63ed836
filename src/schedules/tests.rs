//! The clock is an argument here, so a test can live through a change of daylight saving.

use super::{Overlap, Schedule, Times};
use crate::{AgentOptions, Json, MissionFilter, Runtime, WorkerOptions};
use chrono::{DateTime, TimeDelta, Utc};
use jiff::tz::TimeZone;

fn at(time: &str) -> DateTime<Utc> {
    format!("2027-{time}:00Z").parse().unwrap()
}

fn in_oslo(cron: &str) -> Times {
    Times::new(cron, TimeZone::get("Europe/Oslo").unwrap()).unwrap()
}

/// Looks every ten minutes, as two nodes, and returns the times at which a mission appeared.
async fn firings(cron: &str, from: &str, to: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let builder = Runtime::builder().sqlite(folder.path().join("missions.db"));
    let runtime = builder.remote_agent("job", WorkerOptions::default(), AgentOptions::default()).start().await.unwrap();
    let (name, agent, params) = ("nightly".to_owned(), "job".to_owned(), Json::empty_object());
    let schedule = Schedule { name, times: in_oslo(cron), agent, params, overlap: Overlap::Allow };
    let (mut now, mut fired) = (at(from), Vec::new());
    while now <= at(to) {
        tokio::try_join!(schedule.catch_up(&runtime, now), schedule.catch_up(&runtime, now)).unwrap();
        let started = runtime.list(MissionFilter::default()).await.unwrap().missions.len();
        fired.resize(started, now.format("%m-%dT%H:%M").to_string());
        now += TimeDelta::minutes(10);
    }
    runtime.shutdown().await;
    fired
}

#[tokio::test]
async fn a_time_that_spring_skips_fires_at_the_end_of_the_gap() {
    let fired = firings("30 2 * * *", "03-27T00:00", "03-29T03:00").await;
    assert_eq!(fired, ["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
}

#[tokio::test]
async fn a_time_that_autumn_repeats_fires_once() {
    let fired = firings("30 2 * * *", "10-30T00:00", "11-01T03:00").await;
    assert_eq!(fired, ["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
}

#[tokio::test]
async fn an_hourly_schedule_keeps_its_pace_through_both_changes() {
    let fired = firings("0 * * * *", "03-27T23:30", "03-28T02:30").await;
    assert_eq!(fired, ["03-28T00:00", "03-28T01:00", "03-28T02:00"]);
    let fired = firings("0 * * * *", "10-30T23:30", "10-31T02:30").await;
    assert_eq!(fired, ["10-31T00:00", "10-31T01:00", "10-31T02:00"]);
}

/// A schedule whose stored description changes begins anew, and would miss what was due during an upgrade.
#[test]
fn a_zone_is_described_by_the_name_that_it_was_given() {
    let described = |zone| Times::new("0  2 * * *", zone).unwrap().to_string();
    assert_eq!(described(TimeZone::UTC), "0 2 * * * UTC");
    for name in ["UTC", "Etc/UTC", "Europe/Oslo", "US/Pacific", "Asia/Calcutta"] {
        assert_eq!(described(TimeZone::get(name).unwrap()), format!("0 2 * * * {name}"));
    }
}

#[test]
fn the_next_instant_is_never_in_the_past_within_a_repeated_hour() {
    for cron in ["30 2 * * *", "*/20 * * * *", "* * * * * *", "*/5 2 * * *"] {
        for minutes in 0..180 {
            let now = at("10-30T23:30") + TimeDelta::minutes(minutes) + TimeDelta::milliseconds(300);
            assert!(in_oslo(cron).next_after(now).unwrap() > now, "{cron} at {now}");
        }
    }
}

#[test]
fn of_the_instants_in_a_long_outage_the_latest_is_found() {
    assert_eq!(in_oslo("* * * * * *").latest(at("01-01T00:00"), at("12-01T12:00")), Some(at("12-01T12:00")));
    assert_eq!(in_oslo("0 2 * * MON").latest(at("01-01T00:00"), at("12-01T12:00")), Some(at("11-29T01:00")));
    assert_eq!(in_oslo("0 2 * * *").latest(at("01-01T01:00"), at("01-02T00:59")), None);
}
