//! Any log that the rules admit streams as well-formed frames, from its opening to one ending, and resumes anywhere.

use super::assert_one_line_object;
use crate::{
    dialect::{Cursor, Format, Frames, reply::ReplyReader},
    event::{Batch, BatchWriter, Fields, NewEvent, Record, ingest},
    mission::{Answers, Command, Draft, Fold, Protocol, SharedState, SizeLimits, Source},
};
use chrono::DateTime;
use serde_json::Value;
use std::sync::Arc;

const LIMITS: SizeLimits = SizeLimits { event_bytes: 1 << 16, mission_bytes: 1 << 20, user_bytes: u64::MAX };
const CREATED: &str =
    r#"{"missionId":"00000000-0000-4000-8000-000000000000","agent":null,"title":"t","params":{},"phases":["a","b"]}"#;

pub fn check(requests: &str) {
    let log = log_of(requests);
    let records: Vec<_> = log.iter().flat_map(|batch| batch.records()).collect();
    check_shared_state(&records);
    check_replies(&records);
    for (format, opening, endings) in [
        (Format::Native, "mission-created", &["mission-complete"][..]),
        (Format::AgUi, "RUN_STARTED", &["RUN_FINISHED", "RUN_ERROR"][..]),
        (Format::AiSdk, "start", &["finish", "abort", "error"][..]),
    ] {
        let stream = project(&records, format, Cursor::default());
        let frames: Vec<_> = stream.split_terminator("\n\n").map(id_and_payload).collect();
        assert!(frames.is_sorted_by(|(a, _), (b, _)| (a.seq, a.frames_into_next) < (b.seq, b.frames_into_next)));

        let payloads = frames.iter().map(|(_, payload)| *payload).filter(|payload| *payload != "[DONE]");
        let kinds: Vec<_> = payloads.map(kind_of).collect();
        assert_eq!(kinds.iter().rposition(|kind| kind == opening), Some(0));
        assert!(endings.contains(&kinds.last().unwrap().as_str()));
        assert_eq!(kinds.iter().position(|kind| kind == endings[0]).unwrap_or(kinds.len() - 1), kinds.len() - 1);

        let seen = requests.len() % frames.len();
        let rest: String = stream.split_inclusive("\n\n").skip(seen + 1).collect();
        assert_eq!(project(&records, format, frames[seen].0), rest);
    }
}

/// Each line is a request of an outside agent, and an abort follows. Refusals leave the log as it was.
fn log_of(requests: &str) -> Vec<Arc<Batch>> {
    let mut writer = BatchWriter::after(0, DateTime::UNIX_EPOCH);
    writer.push(&NewEvent::unchecked("mission-created", serde_json::from_str(CREATED).unwrap()));
    let mut log = writer.finish();
    let mut draft = Draft::new(Fold::begin(&log[0]).unwrap(), Answers::new(), DateTime::UNIX_EPOCH, LIMITS);
    for events in requests.lines().filter_map(|line| ingest::events(line.as_bytes()).ok()) {
        _ = draft.decide(&Command::Emit { events: events.into(), source: Source::Outside(None) });
    }
    _ = draft.decide(&Command::Abort { reason: None, by: None });
    log.extend(draft.finish().2);
    log.into_vec()
}

fn project(records: &[Record], format: Format, seen: Cursor) -> String {
    let (mut projector, mut frames) = (format.projector(), Frames::after(seen, 0));
    records.iter().for_each(|record| projector.project(*record, &mut frames));
    String::from_utf8(frames.finish().0.into()).unwrap()
}

fn id_and_payload(frame: &str) -> (Cursor, &str) {
    let (id, payload) = frame.strip_prefix("id: ").unwrap().split_once("\ndata: ").unwrap();
    (id.parse().unwrap(), payload)
}

fn kind_of(payload: &str) -> String {
    assert_one_line_object(payload);
    Fields::of(payload).get("type").unwrap()
}

fn check_replies(records: &[Record]) {
    for protocol in [Protocol::AgUi, Protocol::AiSdk] {
        let mut reader = ReplyReader::new(protocol, None);
        records.iter().for_each(|record| reader.read(*record));
        reader.finish().messages.iter().for_each(|message| assert_one_line_object(message));
    }
}

/// A delta that is skipped leaves no trace in the state.
fn check_shared_state(records: &[Record]) {
    let (mut state, mut before) = (SharedState::default(), "null".to_owned());
    for record in records.iter().filter(|record| record.kind().to_ascii_lowercase().starts_with("state")) {
        state.apply(*record);
        let json = serde_json::to_string(&state).unwrap();
        let reply = Fields::of(&json);
        let (after, skipped) = (reply.raw("state").unwrap(), reply.get::<Vec<u64>>("skipped").unwrap());
        let is_delta = ["state-delta", "STATE_DELTA"].contains(&record.kind());
        // Opening an object respells its keys and drops repeated ones, so it is the value that stays.
        let value = |json| serde_json::from_str::<Value>(json).ok();
        if is_delta
            && skipped.contains(&record.seq)
            && let Some(before) = value(&before)
        {
            assert_eq!(value(after), Some(before));
        }
        assert!(state.is_too_large() || after == "null" || after.len() <= state.memory_bytes());
        before = after.to_owned();
    }
}
