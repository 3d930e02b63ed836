//! How long a group commit gathers. Fewer and larger commits cost less CPU and disk, so they are spaced out in
//! proportion to the missions that are writing. After a pause, or with few missions, nothing waits.

use crate::event::MissionId;
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// For a mission whose attempt emits, and goes on without waiting for the commit.
const INTERVAL_PER_ATTEMPT: Duration = Duration::from_micros(40);
/// For any other. It is less than a request's own CPU time, so callers who wait for each commit are not slowed down.
const INTERVAL_PER_CALLER: Duration = Duration::from_micros(10);
const FEW_MISSIONS: usize = 20;
const MAX_INTERVAL: Duration = Duration::from_millis(12);
/// A group of more appends saves no more, and reaches its viewers as one long burst.
const FULL_GROUP: u32 = 240;
/// What is gathered instead. The threads are busy enough by then that each step adds its own wait.
const SHORTENED_GROUP: u32 = 160;
/// A timer cannot keep a shorter one.
const MIN_INTERVAL: Duration = Duration::from_micros(250);
/// The missions are counted for this long at a time.
const WINDOW: Duration = Duration::from_millis(100);

/// Clones share it.
#[derive(Clone)]
pub struct Pace {
    state: Arc<Mutex<State>>,
    commit_ended: Arc<Condvar>,
}

struct State {
    window_began: Instant,
    /// Each with whether its attempt writes.
    writing: HashMap<MissionId, bool>,
    appends: u32,
    /// For the missions of the previous window.
    interval: Duration,
    are_groups_full: bool,
    crowd: u32,
    committed_at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        let (writing, appends, interval, are_groups_full, crowd) = Default::default();
        let state = State { window_began: now, writing, appends, interval, are_groups_full, crowd, committed_at: now };
        Self { state: Arc::new(Mutex::new(state)), commit_ended: Arc::default() }
    }

    /// How long the next commit should still gather, if at all.
    pub fn delay(&self, now: Instant) -> Option<Duration> {
        let state = self.state.lock();
        (state.committed_at + state.interval).checked_duration_since(now).filter(|delay| *delay >= MIN_INTERVAL)
    }

    /// How far apart the commits are being kept for want of appends, if at all.
    pub fn interval(&self, now: Instant) -> Option<Duration> {
        let State { interval, are_groups_full, committed_at, .. } = *self.state.lock();
        (!are_groups_full && interval >= MIN_INTERVAL && now < committed_at + 2 * interval).then_some(interval)
    }

    /// How many missions are writing, or 0 if they are few.
    pub fn crowd(&self, now: Instant) -> u32 {
        let State { crowd, committed_at, .. } = *self.state.lock();
        if now < committed_at + WINDOW { crowd } else { 0 }
    }

    /// Takes each mission with whether its append is under a lease.
    pub fn begin_commit(&self, now: Instant, missions: impl IntoIterator<Item = (MissionId, bool)>) {
        let mut state = self.state.lock();
        let age = now - state.window_began;
        if age >= WINDOW {
            let is_crowded = age < 2 * WINDOW && state.writing.len() > FEW_MISSIONS;
            let shares = state
                .writing
                .values()
                .map(|is_attempt| if *is_attempt { INTERVAL_PER_ATTEMPT } else { INTERVAL_PER_CALLER });
            let wanted = if is_crowded { MAX_INTERVAL.min(shares.sum()) } else { Duration::ZERO };
            let between_appends = age / std::mem::take(&mut state.appends).max(1);
            state.are_groups_full = between_appends.saturating_mul(FULL_GROUP) < wanted;
            state.interval = if state.are_groups_full { between_appends * SHORTENED_GROUP } else { wanted };
            state.crowd = if is_crowded { state.writing.len() as u32 } else { 0 };
            state.window_began = now;
            state.writing.clear();
        }
        for (id, is_attempt) in missions {
            state.writing.insert(id, is_attempt);
            state.appends += 1;
        }
        state.committed_at = now;
    }

    /// To be called once the commit's callers have been answered.
    pub fn end_commit(&self) {
        self.commit_ended.notify_all();
    }

    /// Blocks the thread for this long, or until a commit ends.
    pub fn sleep_until_commit(&self, at_most: Duration) {
        self.commit_ended.wait_for(&mut self.state.lock(), at_most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pace after these missions have taken turns to make so many appends a millisecond, and the time of its last commit.
    fn after_load((missions, are_attempts, rate): (usize, bool, usize)) -> (Pace, Instant) {
        let (began, ids) = (Instant::now(), Vec::from_iter((0..missions).map(|_| (MissionId::random(), are_attempts))));
        let (pace, mut turns) = (Pace::new(began), ids.into_iter().cycle());
        (0..=150).for_each(|ms| pace.begin_commit(began + Duration::from_millis(ms), turns.by_ref().take(rate)));
        (pace, began + Duration::from_millis(150))
    }

    #[test]
    fn commits_are_spaced_by_the_missions_that_write_and_not_by_their_rate() {
        let delays =
            [(1, false, 1), (20, true, 20), (100, false, 50), (100, true, 4), (100, true, 50), (400, true, 16)]
                .map(after_load)
                .map(|(pace, now)| pace.delay(now));
        assert_eq!(delays, [None, None, Some(1), Some(4), Some(4), Some(12)].map(|ms| ms.map(Duration::from_millis)));
    }

    #[test]
    fn groups_that_fill_up_are_cut_short_and_no_thread_waits_for_more() {
        let (pace, now) = after_load((1000, true, 40));
        assert_eq!((pace.delay(now), pace.interval(now)), (Some(Duration::from_millis(4)), None));
    }

    #[test]
    fn the_end_of_a_commit_wakes_a_thread_that_sleeps_until_then() {
        let (pace, began) = (Pace::new(Instant::now()), Instant::now());
        std::thread::scope(|scope| {
            let sleeper = scope.spawn(|| pace.sleep_until_commit(Duration::from_secs(60)));
            while !sleeper.is_finished() {
                pace.end_commit();
            }
        });
        assert!(began.elapsed() < Duration::from_secs(60));
    }

    #[test]
    fn after_a_pause_nothing_waits() {
        let (pace, now) = after_load((400, true, 16));
        assert_eq!(pace.interval(now), Some(MAX_INTERVAL));
        assert_eq!((pace.delay(now + MAX_INTERVAL), pace.interval(now + 2 * MAX_INTERVAL)), (None, None));
        pace.begin_commit(now + 2 * WINDOW, [(MissionId::random(), true)]);
        assert_eq!(pace.delay(now + 2 * WINDOW), None);
    }
}
