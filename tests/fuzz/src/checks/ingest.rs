//! Whatever ingest accepts reads back the same: from the log, from an export of it, and as Windows would save it.

use super::assert_one_line_object;
use crate::event::{Batch, BatchWriter, Event, ingest};
use chrono::DateTime;

pub fn check(body: &[u8]) {
    let Ok(events) = ingest::events(body) else { return };
    let windows = format!("\u{feff}\r\n{}\r\n", ingest::text(body).unwrap().replace('\n', "\r\n\r\n\t"));
    assert_eq!(ingest::events(windows.as_bytes()).unwrap(), events);

    let mut log = BatchWriter::after(0, DateTime::UNIX_EPOCH);
    for event in &events {
        let record = log.push(event);
        assert_one_line_object(record.line);
        assert_eq!((record.kind(), record.data()), (event.kind(), event.data().as_str()));
        assert_eq!(record.timestamp(), event.timestamp().unwrap_or(DateTime::UNIX_EPOCH));
        assert_eq!(serde_json::from_str::<Event>(record.line).unwrap(), record.to_event());

        let [exported] = &ingest::events(record.line.as_bytes()).unwrap()[..] else { panic!("not one event") };
        assert_eq!((exported.kind(), exported.data(), exported.size()), (event.kind(), event.data(), event.size()));

        let mut line = String::new();
        event.write_line(&mut line);
        assert_eq!(ingest::events(line.as_bytes()).unwrap(), std::slice::from_ref(event));
    }
    for batch in log.finish() {
        let stored = Batch::from_stored(batch.first_seq(), batch.last_seq(), batch.logged_at(), batch.lines().into());
        assert_eq!(stored.unwrap(), *batch);
    }
}
