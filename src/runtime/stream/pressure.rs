//! How a round of writes to a crowd shares its core with the commits that feed it.

use super::tail::End;
use std::time::{Duration, Instant};

/// The most new events that still make for small writes.
const CALM_EVENTS: u64 = 4;
/// A flood is at least this many commits since the last round,
const FLOOD_COMMITS: u32 = 16;
/// and at most this far apart.
const FLOOD_INTERVAL: Duration = Duration::from_millis(1);
/// With more events than this to a commit, callers share commits, and lose little if each takes longer.
const LONE_EVENTS_PER_COMMIT: f64 = 1.1;
/// Viewers that are further behind come first, because an abort reaches them only after all of that.
const MAX_LAG_EVENTS: u64 = 150;
const MAX_REST: Duration = Duration::from_millis(12);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    /// The writes are small, and no commit is pressing.
    Calm,
    Busy,
    /// Commits follow each other closely, and their one caller waits for each.
    Flood,
    /// The viewers are far behind commits that hold several events each.
    Lagging,
    /// The mission has ended, so that no commit of its own is left to make way for.
    Ending,
}

/// Where the log stood when a round began.
#[derive(Clone, Copy)]
pub struct Mark {
    pub end: End,
    pub at: Instant,
}

#[derive(Clone, Copy)]
struct Growth {
    events: u64,
    commits: u32,
}

impl Growth {
    fn between(from: End, to: End) -> Self {
        Self { events: to.last_seq.saturating_sub(from.last_seq), commits: to.commits.wrapping_sub(from.commits) }
    }

    fn is_one_by_one(self) -> bool {
        self.events as f64 <= LONE_EVENTS_PER_COMMIT * f64::from(self.commits)
    }
}

impl Pressure {
    /// For the round that begins `now`. It is behind if a commit came during the `last` one.
    pub fn of_round(last: Mark, now: Mark, is_behind: bool) -> Self {
        let growth @ Growth { events, commits } = Growth::between(last.end, now.end);
        let is_rapid = commits >= FLOOD_COMMITS && now.at - last.at <= FLOOD_INTERVAL * commits;
        match Self::urgent(last, now.end) {
            Some(urgent) => urgent,
            None if !is_behind && events <= CALM_EVENTS => Self::Calm,
            None if is_rapid && growth.is_one_by_one() && events <= MAX_LAG_EVENTS => Self::Flood,
            None => Self::Busy,
        }
    }

    /// For the rest of a round during which the log has grown to `end`.
    pub fn after_commit(self, last: Mark, end: End) -> Self {
        Self::urgent(last, end).unwrap_or(if self == Self::Calm { Self::Busy } else { self })
    }

    /// Viewers that are still to be told have only what the `last` round gave them.
    fn urgent(last: Mark, end: End) -> Option<Self> {
        let growth = Growth::between(last.end, end);
        let is_lagging = growth.events > MAX_LAG_EVENTS && !growth.is_one_by_one();
        end.finished.then_some(Self::Ending).or(is_lagging.then_some(Self::Lagging))
    }

    /// Whether the round may run on any core, and not only on those that are set aside for rounds.
    pub fn is_urgent(self) -> bool {
        matches!(self, Self::Lagging | Self::Ending)
    }

    /// How many subscribers write before the thread looks at its other sockets, which costs two system calls. A request
    /// that arrives during a round, such as the next event or an abort, waits for these and not for every viewer.
    pub fn slice(self) -> usize {
        match self {
            Self::Calm | Self::Ending => 64,
            Self::Busy | Self::Lagging => 8,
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

    #[test]
    fn a_round_becomes_urgent_as_soon_as_shared_commits_outrun_its_viewers_or_the_mission_ends() {
        let last = Mark { end: End::default(), at: Instant::now() };
        let grown_by = |commits, last_seq, finished| {
            let end = End { commits, last_seq, finished, ..End::default() };
            [Calm, Flood].map(|pressure| pressure.after_commit(last, end))
        };
        assert_eq!(grown_by(100, 150, false), [Busy, Flood]);
        assert_eq!(grown_by(100, 151, false), [Lagging, Lagging]);
        assert_eq!(grown_by(151, 151, false), [Busy, Flood]);
        assert_eq!(grown_by(1, 1, true), [Ending, Ending]);
    }
}
