//! Request bodies: stamped events of a chosen size.

use crate::stamp::{STAMP_LEN, Stamp};
use anyhow::{Context, Result, ensure};
use std::ops::Range;

pub const TASK_PROGRESS: &str = r#"{"type":"task-progress","data":{"taskId":"t","progress":0.5,"message":"{stamp}"}}"#;
pub const EVENT_BYTES: u32 = 200;

/// The text on either side of an event's stamp.
pub struct Template {
    before: String,
    after: String,
}

impl Template {
    pub fn new(event: &str, bytes: u32) -> Result<Self> {
        let (before, after) = event.split_once("{stamp}").context("the event has no {stamp}")?;
        ensure!(!after.contains("{stamp}"), "the event has more than one {{stamp}}");
        let padding = "x".repeat((bytes as usize).saturating_sub(before.len() + STAMP_LEN + after.len()));
        Ok(Self { before: before.to_owned(), after: padding + after })
    }

    /// One event for each sequence number, as JSON Lines without a last line break.
    pub fn render(&self, channel: usize, sequences: Range<usize>, sent_us: u64) -> String {
        let mut body = String::with_capacity(sequences.len() * (self.before.len() + STAMP_LEN + self.after.len() + 1));
        for sequence in sequences {
            body.extend([&self.before, &Stamp { channel, sequence, sent_us }.to_string(), &self.after, "\n"]);
        }
        body.pop();
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_one_json_line_of_the_chosen_size_for_each_event() {
        let body = Template::new(TASK_PROGRESS, 200).unwrap().render(0, 5..8, 1);
        assert_eq!(body.split('\n').map(str::len).collect::<Vec<_>>(), [200; 3]);
        assert!(body.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    }

    #[test]
    fn an_event_needs_exactly_one_stamp() {
        assert!(Template::new("{}", 200).is_err() && Template::new("{stamp}{stamp}", 200).is_err());
    }
}
