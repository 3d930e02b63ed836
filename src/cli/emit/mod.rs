//! `missions emit`. Whatever goes wrong, exactly the events before the one at fault have been stored.

mod splitter;

use super::{
    error::CliError,
    remote::{Remote, Target},
};
use crate::{
    InvalidEvent, MissionId, NewEvent,
    client::{Client, ClientError},
};
use serde_json::json;
use splitter::{Splitter, SyntaxError};
use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 64 << 10;
/// A request takes all that was read during the previous one, up to this many chunks.
const CHUNKS_AHEAD: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The file to read [default: stdin]
    file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("{problem}\n{} stored before that.", count(*.stored, "event was", "events were"))]
pub struct EmitFailure {
    problem: Problem,
    stored: usize,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot read the input: {0}")]
    Read(#[from] io::Error),
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("{0}: {1}")]
    Invalid(Position, InvalidEvent),
    #[error("{0} follows the mission's ending, and nothing may")]
    AfterEnding(Position),
    #[error("{0}: {1}")]
    Refused(Position, String),
    #[error("{0} and those sent with it may or may not be stored: {1}")]
    Unconfirmed(Position, ClientError),
}

/// Where an event stands in the whole input, from 1.
#[derive(Clone, Copy, Debug)]
struct Position {
    event: usize,
    line: usize,
}

impl std::fmt::Display for Position {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "event {} (line {})", self.event, self.line)
    }
}

pub async fn run(remote: &Remote, arguments: Arguments) -> Result<(), CliError> {
    let id = remote.find(&arguments.target).await?;
    // A wrong id is refused now, and not once a slow pipe has its first event.
    remote.client.snapshot(id).await?;
    let chunks = match arguments.file.filter(|path| path.as_os_str() != "-") {
        Some(path) => read_ahead(
            File::open(&path).map_err(|source| CliError::Unreadable { name: path.display().to_string(), source })?,
        ),
        None => read_ahead(io::stdin()),
    };
    let mut upload = Upload::default();
    let outcome = upload.send_all(&remote.client, id, chunks).await;
    let Upload { stored, left_out, last_seq, .. } = upload;
    outcome.map_err(|problem| EmitFailure { problem, stored })?;
    let mut text = format!("stored {}", count(stored, "event", "events"));
    if left_out > 0 {
        text += &format!(", and left out {}", count(left_out, "runtime event", "runtime events"));
    }
    remote.report(json!({"missionId": id, "stored": stored, "leftOut": left_out, "lastSeq": last_seq}), &text)
}

/// Reads on a plain thread, which unlike a blocking task does not keep the process waiting for an open stdin.
fn read_ahead(mut input: impl Read + Send + 'static) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = match input.read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            if sender.blocking_send(chunk).is_err() {
                return;
            }
        }
    });
    chunks
}

#[derive(Default)]
struct Upload {
    unsent: Vec<NewEvent>,
    positions: Vec<Position>,
    read: usize,
    ended: bool,
    stored: usize,
    left_out: usize,
    last_seq: Option<u64>,
}

impl Upload {
    async fn send_all(
        &mut self,
        client: &Client,
        id: MissionId,
        mut input: mpsc::Receiver<io::Result<Vec<u8>>>,
    ) -> Result<(), Problem> {
        let (mut splitter, mut chunks) = (Splitter::new(), Vec::new());
        while input.recv_many(&mut chunks, CHUNKS_AHEAD).await > 0 {
            let read = chunks.drain(..).try_for_each(|chunk| self.read(&mut splitter, &chunk?));
            self.send(client, id).await?;
            read?;
        }
        Ok(splitter.finish()?)
    }

    fn read(&mut self, splitter: &mut Splitter, mut bytes: &[u8]) -> Result<(), Problem> {
        while let Some((line, json)) = splitter.next(&mut bytes)? {
            self.read += 1;
            let position = Position { event: self.read, line };
            match NewEvent::from_json(&json) {
                _ if self.ended => return Err(Problem::AfterEnding(position)),
                Ok(Some(event)) => {
                    self.ended = event.is_ending();
                    self.unsent.push(event);
                    self.positions.push(position);
                }
                Ok(None) => {}
                Err(InvalidEvent::RuntimeOnly(_)) => self.left_out += 1,
                Err(invalid) => return Err(Problem::Invalid(position, invalid)),
            }
        }
        Ok(())
    }

    /// Only the server knows its limits, so a refused batch is halved until it fits or one event is to blame.
    async fn send(&mut self, client: &Client, id: MissionId) -> Result<(), Problem> {
        let (events, positions) = (std::mem::take(&mut self.unsent), std::mem::take(&mut self.positions));
        let (mut sent, mut batch_size) = (0, events.len());
        while sent < events.len() {
            let batch = &events[sent..events.len().min(sent + batch_size)];
            match client.emit(id, batch).await {
                Ok(last_seq) => {
                    (self.stored, self.last_seq) = (self.stored + batch.len(), last_seq.or(self.last_seq));
                    sent += batch.len();
                }
                Err(ClientError::Refused { status: 413 | 422, .. }) if batch.len() > 1 => batch_size = batch.len() / 2,
                Err(error @ ClientError::Unreachable { .. }) => {
                    return Err(Problem::Unconfirmed(positions[sent], error));
                }
                // The server counts from the start of the request.
                Err(error) => {
                    return Err(Problem::Refused(positions[sent], error.to_string().replace("event 1 ", "it ")));
                }
            }
        }
        Ok(())
    }
}

fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
