use super::Status;
use crate::event::{Json, NewEvent};
use serde::{Deserialize, Serialize};

/// Everything that can be asked of a mission.
#[derive(Clone, Debug)]
pub enum Command {
    /// Changes nothing. Its reply shows everything that was committed before it.
    Read,
    /// Events from an attempt that the server runs, or from outside if there is no attempt.
    Emit {
        events: Vec<NewEvent>,
        attempt: Option<u32>,
    },
    Abort {
        reason: Option<String>,
        caller: Caller,
    },
    Answer {
        input_id: String,
        value: Json,
        caller: Caller,
    },
    Heartbeat,
    /// The outside agent's heartbeat deadline has passed.
    NoteSilence,
    /// An operator asks for a new attempt after a restart.
    Resume,
    /// A node holds a slot for the mission and is ready to run its agent.
    BeginAttempt {
        resume_on_restart: bool,
    },
    /// No node has the mission's agent any more.
    Abandon,
    EndAttempt {
        attempt: u32,
        result: Result<(), Failure>,
        max_attempts: u32,
    },
}

/// Who is asking.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The name of their token, if the server has tokens.
    pub name: Option<String>,
    /// They may abort and answer only what they started.
    pub own_missions_only: bool,
}

/// Why an attempt failed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: FailureCause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    #[error("this token may abort and answer only the missions that it started")]
    NotOwner,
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
    #[error("the errorId `{0}` is written by the runtime alone")]
    ReservedErrorId(String),
}
