use super::{Assignee, Status, WorkerId};
use crate::event::{Fields, Json, NewEvents, ag_ui, kind};
use serde::{Deserialize, Serialize};

/// Everything that can be asked of a mission.
#[derive(Clone, Debug)]
pub enum Command {
    /// Changes nothing. Its reply shows everything that was committed before it.
    Read,
    Emit {
        events: NewEvents,
        source: Source,
    },
    Abort {
        reason: Option<String>,
        /// The name of the caller's token.
        by: Option<String>,
    },
    Answer {
        input_id: String,
        value: Json,
        by: Option<String>,
        /// The value fits the schema of any such question up to this `seq`. It cannot answer a later one.
        checked_through: u64,
    },
    /// Logs that a file has been stored, by this attempt or else by a caller who has the right.
    Attach {
        artifact: Json,
        attempt: Option<u32>,
    },
    Heartbeat,
    /// The outside agent's heartbeat deadline has passed.
    NoteSilence,
    /// An operator asks for a new attempt after a restart.
    Resume,
    /// A node holds a slot for the mission and is ready to run its agent.
    BeginAttempt {
        on_restart: OnRestart,
    },
    /// A worker holds a slot for the mission. If the live attempt is its own already, it gets that one again.
    Assign {
        worker: Assignee,
        on_restart: OnRestart,
    },
    /// A worker has stopped its attempt because it is shutting down.
    Interrupt {
        worker: WorkerId,
        on_restart: OnRestart,
    },
    /// No node has the mission's agent any more.
    Abandon,
    EndAttempt {
        source: Source,
        result: Result<(), Failure>,
        max_attempts: u32,
    },
}

impl Command {
    /// Whether it would end the mission as aborted, as an agent's cancelled run does too.
    pub fn aborts(&self) -> bool {
        match self {
            Self::Emit { events, .. } => {
                events.iter().filter(|event| event.kind() == kind::MISSION_COMPLETE).any(|event| {
                    let ending = Fields::of(event.data().as_str());
                    ending.get("success") != Some(true) && ag_ui::is_cancelled(&ending)
                })
            }
            other => matches!(other, Self::Abort { .. }),
        }
    }

    /// The questions whose [`Answers`](super::Answers) the rules need in order to decide it.
    pub fn input_ids(&self) -> Vec<String> {
        match self {
            Self::Answer { input_id, .. } => vec![input_id.clone()],
            Self::Emit { events, .. } => {
                let questions = events.iter().filter(|event| event.kind() == kind::INPUT_REQUESTED);
                questions.filter_map(|event| Some(Fields::of(event.data().as_str()).text("inputId")?.into())).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// What becomes of a mission whose attempt was interrupted by a restart of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnRestart {
    /// It waits until someone resumes or aborts it.
    Pause,
    /// It runs again, from its last checkpoint.
    Resume,
    /// It fails with the cause `agent_lost`.
    Fail,
}

/// Where events come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// The attempt with this number, which the server runs.
    Attempt(u32),
    /// The attempt with this number, which a worker runs.
    Worker(WorkerId, u32),
    /// An outside agent, with the name of its token.
    Outside(Option<String>),
}

/// Why an attempt failed.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Failure {
    pub cause: FailureCause,
    pub message: String,
}

impl Failure {
    pub fn new(cause: FailureCause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureCause {
    AgentError,
    AgentLost,
    Timeout,
}

impl FailureCause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::AgentError => "agent_error",
            Self::AgentLost => "agent_lost",
            Self::Timeout => "timeout",
        }
    }
}

/// Where an agent's events went in the log. Both are null if there were none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Seqs {
    pub first_seq: Option<u64>,
    pub last_seq: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Logged(Seqs),
    /// The attempt with this number may run.
    Began(u32),
    /// Another attempt is due, after this many failed ones.
    Retry {
        failures: u32,
    },
}

/// Why a command changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the mission has already ended as {0}")]
    Finished(Status),
    #[error("the server runs this mission's agent, so it takes no events or heartbeats from outside")]
    Managed,
    #[error("this attempt is over, and its mission has moved on")]
    Superseded,
    #[error("only a mission that a server restart paused can be resumed, and this one is {0}")]
    NotResumable(Status),
    #[error("the mission has asked nothing with the inputId `{0}`")]
    UnknownInput(String),
    #[error("the input `{0}` has already been answered")]
    AlreadyAnswered(String),
    #[error("a mission may have at most {0} unanswered inputs")]
    TooManyInputs(usize),
    #[error("event {position} has {size} bytes, and the limit `event_bytes` is {limit}")]
    EventTooLarge { position: usize, size: usize, limit: usize },
    #[error("the mission's log has reached the limit `mission_bytes` of {0}; only its ending still fits")]
    MissionTooLarge(u64),
    #[error("the user's missions have reached the limit `max_bytes` of {0}; delete some to make room")]
    StorageFull(u64),
    #[error("the errorId `{0}` is written by the runtime alone")]
    ReservedErrorId(String),
}
