//! How a round of writes to a crowd shares its core with the commits that feed it.

use super::tail::End;
use std::time::{Duration, Instant};

/// The most new events that still make for small writes.
const CALM_EVENTS: u64 = 4;
/// A flood is at least this many commits since the last round,
const FLOOD_COMMITS: u32 = 16;
/// and at most this far apart.
const FLOOD_INTERVAL: Duration = Duration::from_millis(1);
/// It has at most this many events to a commit. Callers who share their commits lose little if each takes longer.
const FLOOD_EVENTS_PER_COMMIT: f64 = 1.25;
/// Viewers that are further behind come first, because an abort reaches them only after all of that.
const MAX_LAG_EVENTS: u64 = 150;
const MAX_REST: Duration = Duration::from_millis(12);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    /// The writes are small or the last, and no commit is pressing.
    Calm,
    Busy,
    /// Commits follow each other closely, and their one caller waits for each.
    Flood,
}

/// Where the log stood when a round began.
#[derive(Clone, Copy)]
pub struct Mark {
    pub end: End,
    pub at: Instant,
}

impl Pressure {
    /// For the round that begins `now`. It is behind if a commit came during the `last` one.
    pub fn of_round(last: Mark, now: Mark, is_behind: bool) -> Self {
        let events = now.end.last_seq.saturating_sub(last.end.last_seq);
        let commits = now.end.commits.wrapping_sub(last.end.commits);
        let is_rapid = commits >= FLOOD_COMMITS && now.at - last.at <= FLOOD_INTERVAL * commits;
        let is_one_by_one = events as f64 <= FLOOD_EVENTS_PER_COMMIT * f64::from(commits);
        if now.end.finished || (!is_behind && events <= CALM_EVENTS) {
            Self::Calm
        } else if is_rapid && is_one_by_one && events <= MAX_LAG_EVENTS {
            Self::Flood
        } else {
            Self::Busy
        }
    }

    /// How many subscribers write before the thread looks at its other sockets, which costs two system calls. A request
    /// that arrives during a round, such as the next event or an abort, waits for these and not for every viewer.
    pub fn slice(self) -> usize {
        match self {
            Self::Calm => 64,
            Self::Busy => 8,
            Self::Flood => 2,
        }
    }

    /// The pause after a round that took this long. Without one, a flood's rounds never let go of their core, and each
    /// step of a commit may queue behind them.
    pub fn rest(self, round: Duration) -> Option<Duration> {
        (self == Self::Flood).then(|| MAX_REST.min(round))
    }
}

#[cfg(test)]
mod tests {
    use super::{Pressure::*, *};

    fn after(commits: u32, events: u64, ms: u64, finished: bool) -> Pressure {
        let last = Mark { end: End { commits: u32::MAX, ..End::default() }, at: Instant::now() };
        let end = End { commits: commits - 1, last_seq: events, finished, ..End::default() };
        Pressure::of_round(last, Mark { end, at: last.at + Duration::from_millis(ms) }, commits > 1)
    }

    #[test]
    fn only_many_commits_of_single_events_in_a_short_time_are_a_flood() {
        let rounds = [(1, 1, 20), (1, 100, 20), (8, 8, 4), (40, 40, 80), (50, 100, 25), (100, 100, 50)];
        assert_eq!(
            rounds.map(|(commits, events, ms)| after(commits, events, ms, false)),
            [Calm, Busy, Busy, Busy, Busy, Flood]
        );
    }

    #[test]
    fn no_round_rests_while_viewers_lag_far_or_wait_for_the_ending() {
        let rest = |commits, finished| after(commits, commits.into(), 50, finished).rest(Duration::from_secs(1));
        assert_eq!([rest(100, false), rest(200, false), rest(100, true)], [Some(MAX_REST), None, None]);
    }
}
