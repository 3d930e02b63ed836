//! Counts a mission's stalled viewers, to learn how many of them have no more use for its tail.

#[derive(Default)]
pub struct Stalls {
    /// Those that stalled before this `seq` are left behind.
    boundary: u64,
    left_behind: usize,
    recent: usize,
    /// None of the recent ones has got further.
    furthest: u64,
}

impl Stalls {
    /// For a viewer that has been sent the events up to `seq`.
    pub fn begin(&mut self, seq: u64) {
        *self.count_for(seq) += 1;
        self.furthest = self.furthest.max(seq);
    }

    pub fn end(&mut self, seq: u64) {
        *self.count_for(seq) -= 1;
    }

    /// Viewers whose next event has left memory, so that they will read on from the store. It may miss some for a while.
    pub fn left_behind(&mut self, evicted: u64) -> usize {
        if self.furthest < evicted {
            self.boundary = self.boundary.max(evicted);
            self.left_behind += std::mem::take(&mut self.recent);
        }
        self.left_behind
    }

    fn count_for(&mut self, seq: u64) -> &mut usize {
        if seq < self.boundary { &mut self.left_behind } else { &mut self.recent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_viewer_is_left_behind_from_when_its_next_event_is_evicted_until_it_reads_on() {
        let mut stalls = Stalls::default();
        stalls.begin(5);
        assert_eq!([5, 6].map(|evicted| stalls.left_behind(evicted)), [0, 1]);

        stalls.begin(9);
        stalls.begin(2);
        assert_eq!(stalls.left_behind(7), 2);
        stalls.end(9);
        stalls.end(5);
        assert_eq!(stalls.left_behind(20), 1);
    }
}
