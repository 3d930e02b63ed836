//! Runs of events, encoded once: the unit that is stored, cached and fanned out.

use super::{
    NewEvent, Record, format_time,
    record::{SEQ_KEY, TIMESTAMP_KEY, TYPE_KEY},
};
use chrono::{DateTime, Utc};
use smallvec::SmallVec;
use std::sync::Arc;

/// Consecutive events of one mission as JSON Lines: those of one commit, or of several that changed nothing else.
#[derive(Debug, PartialEq)]
pub struct Batch {
    first_seq: u64,
    last_seq: u64,
    logged_at: DateTime<Utc>,
    lines: String,
}

/// Those of one commit or one write. Most have one, which needs no allocation.
pub type Batches = SmallVec<[Arc<Batch>; 2]>;

#[derive(Debug, thiserror::Error)]
#[error("the stored events {first_seq} to {last_seq} are damaged")]
pub struct CorruptBatch {
    first_seq: u64,
    last_seq: u64,
}

impl Batch {
    /// A batch is closed at this size, so that a reader who wants one event never loads many more.
    pub const FULL_BYTES: usize = 64 * 1024;

    /// Checks the framing of what a store returned, since it goes to viewers unparsed.
    pub fn from_stored(
        first_seq: u64,
        last_seq: u64,
        logged_at: DateTime<Utc>,
        lines: String,
    ) -> Result<Self, CorruptBatch> {
        let batch = Self { first_seq, last_seq, logged_at, lines };
        let (mut digits, mut reached) = (itoa::Buffer::new(), None);
        let framed = batch.records().all(|Record { seq, line }| {
            reached = Some(seq);
            let before_seq = line.strip_suffix('}').and_then(|line| line.strip_suffix(digits.format(seq)));
            line.starts_with(TYPE_KEY) && before_seq.is_some_and(|line| line.ends_with(SEQ_KEY))
        });
        if framed && reached == Some(last_seq) { Ok(batch) } else { Err(CorruptBatch { first_seq, last_seq }) }
    }

    pub fn first_seq(&self) -> u64 {
        self.first_seq
    }

    pub fn last_seq(&self) -> u64 {
        self.last_seq
    }

    /// The server's time of the last event's commit, whatever times the events carry.
    pub fn logged_at(&self) -> DateTime<Utc> {
        self.logged_at
    }

    pub fn lines(&self) -> &str {
        &self.lines
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', self.lines.as_bytes()).zip(self.first_seq..).map(move |(end, seq)| {
            let line = &self.lines[start..end];
            start = end + 1;
            Record { seq, line }
        })
    }

    pub fn records_after(&self, seq: u64) -> impl Iterator<Item = Record<'_>> {
        self.records().skip_while(move |record| record.seq <= seq)
    }
}

/// Numbers and encodes the events of one commit.
pub struct BatchWriter {
    now: DateTime<Utc>,
    now_text: String,
    last_seq: u64,
    batches: SmallVec<[Batch; 1]>,
}

impl BatchWriter {
    pub fn after(last_seq: u64, now: DateTime<Utc>) -> Self {
        // Stores keep milliseconds.
        let now = DateTime::from_timestamp_millis(now.timestamp_millis()).unwrap_or(now);
        Self { now, now_text: format_time(now), last_seq, batches: SmallVec::new() }
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.now
    }

    pub fn push(&mut self, event: &NewEvent) -> Record<'_> {
        self.last_seq += 1;
        let seq = self.last_seq;
        if self.batches.last().is_none_or(|batch| batch.lines.len() + event.size() > Batch::FULL_BYTES) {
            self.batches.push(Batch { first_seq: seq, last_seq: seq, logged_at: self.now, lines: String::new() });
        }
        let batch = self.batches.last_mut().expect("a batch is open");
        let (start, own_time) = (batch.lines.len(), event.timestamp().map(format_time));
        batch.last_seq = seq;
        batch.lines.reserve(event.size() + 96);
        event.write_head(&mut batch.lines);
        let time = own_time.as_deref().unwrap_or(&self.now_text);
        batch.lines.extend([TIMESTAMP_KEY, time, SEQ_KEY, itoa::Buffer::new().format(seq), "}\n"]);
        Record { seq, line: &batch.lines[start..batch.lines.len() - 1] }
    }

    pub fn finish(self) -> Batches {
        self.batches.into_iter().map(Arc::new).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::ingest;

    fn written(body: &str) -> Batches {
        let mut writer = BatchWriter::after(6, DateTime::UNIX_EPOCH);
        for event in ingest::events(body.as_bytes()).unwrap() {
            writer.push(&event);
        }
        writer.finish()
    }

    #[test]
    fn a_record_finds_its_fields_whatever_the_payload_imitates() {
        let data = r#"{"a":1,"timestamp":"never","seq":1}"#;
        let batches =
            written(&format!(r#"{{"type":"a","data":{data}}} {{"type":"b","x":{{"data":0}},"data":{data}}}"#));
        let read: Vec<_> = batches[0].records().map(|record| (record.seq, record.kind(), record.data())).collect();
        assert_eq!(read, [(7, "a", data), (8, "b", data)]);
        assert!(batches[0].records().all(|record| record.timestamp() == DateTime::UNIX_EPOCH));
    }

    #[test]
    fn a_large_commit_is_split_into_consecutive_batches() {
        let batches = written(&format!(r#"{{"type":"a","data":"{}"}}"#, "x".repeat(30_000)).repeat(5));
        let ranges: Vec<_> = batches.iter().map(|batch| (batch.first_seq(), batch.last_seq())).collect();
        assert_eq!(ranges, [(7, 8), (9, 10), (11, 11)]);
    }

    #[test]
    fn damaged_framing_is_detected() {
        let lines = written(r#"{"type":"a"} {"type":"b"}"#)[0].lines().to_owned();
        let stored = |last_seq, lines: &str| Batch::from_stored(7, last_seq, DateTime::UNIX_EPOCH, lines.to_owned());
        assert!(stored(8, &lines).is_ok());
        assert!(stored(9, &lines).is_err());
        assert!(stored(8, &lines[1..]).is_err());
        assert!(stored(8, lines.trim_end()).is_err());
    }
}
