use super::{Owner, Principal, Role};
use crate::event::MissionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Learn one's own role, and the server's limits.
    Introspect,
    /// Read one mission.
    Read,
    /// List missions and agents, or look up a thread.
    List,
    Monitor,
    Start,
    /// Start a mission without an agent, for one that runs outside.
    Record,
    /// Send an outside agent's events and heartbeats.
    Emit,
    /// Store a mission's files, and start its children.
    Produce,
    Abort,
    Answer,
    /// Start a mission like this one.
    Retry,
    /// Resume a mission, and whatever else only the runtime or an operator does to one.
    Operate,
    Share,
    Delete,
    /// Delete all that an owner has.
    Erase,
    /// Take the missions of remote agents, and run them.
    Work,
}

impl Action {
    /// Whether end users may do it, to what is theirs.
    pub fn is_open_to_users(self) -> bool {
        match self {
            Self::Introspect
            | Self::Read
            | Self::List
            | Self::Start
            | Self::Abort
            | Self::Answer
            | Self::Retry
            | Self::Delete => true,
            Self::Monitor
            | Self::Record
            | Self::Emit
            | Self::Produce
            | Self::Operate
            | Self::Share
            | Self::Erase
            | Self::Work => false,
        }
    }

    pub fn least_role(self) -> Role {
        match self {
            Self::Introspect | Self::Work => Role::Worker,
            Self::Read | Self::List | Self::Monitor => Role::Viewer,
            Self::Start | Self::Record | Self::Emit | Self::Produce | Self::Abort | Self::Answer | Self::Retry => {
                Role::Agent
            }
            Self::Operate | Self::Share | Self::Delete | Self::Erase => Role::Operator,
        }
    }
}

/// As much as is known of what an action is aimed at. A later check with more knowledge may still refuse it.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Any,
    Id(MissionId),
    Mission {
        id: MissionId,
        started_by: Option<&'a str>,
        owner: Option<&'a Owner>,
        parent: Option<MissionId>,
        is_managed: bool,
    },
    Agent {
        is_for_users: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denied {
    #[error("this needs a token")]
    Anonymous,
    #[error("this needs a token with the role {needed}, and this one's is {held}")]
    Role { needed: Role, held: Role },
    #[error("a share token only reads the mission that it was made for")]
    Share,
    #[error(
        "an attempt's token reads its own mission, stores its files, and starts, reads, aborts and answers its children"
    )]
    Attempt,
    #[error("this token may abort, answer, retry and add to only the missions that it started")]
    NotStarter,
    #[error("a user may start agents, and read, abort, answer, retry and delete their own missions, and nothing else")]
    User,
    /// It has to be answered exactly as what does not exist.
    #[error("there is no such thing")]
    Hidden,
}

pub fn authorize(principal: &Principal, action: Action, target: Target) -> Result<(), Denied> {
    match (principal, action, target) {
        (Principal::Host, ..) => Ok(()),
        (Principal::Anonymous, ..) => Err(Denied::Anonymous),

        (Principal::Share(_), Action::Introspect, _) => Ok(()),
        (Principal::Share(shared), Action::Read, Target::Id(id) | Target::Mission { id, .. }) if id == *shared => {
            Ok(())
        }
        (Principal::Share(_), ..) => Err(Denied::Share),

        (Principal::Attempt { mission_id, .. }, ..) if attempt_may(*mission_id, action, target) => Ok(()),
        (Principal::Attempt { .. }, ..) => Err(Denied::Attempt),

        (Principal::User(_), ..) if !action.is_open_to_users() => Err(Denied::User),
        (Principal::User(user), _, Target::Mission { owner, .. }) if owner != Some(user) => Err(Denied::Hidden),
        (Principal::User(_), _, Target::Agent { is_for_users: false }) => Err(Denied::Hidden),
        (Principal::User(_), ..) => Ok(()),

        (Principal::Token(_, held @ (Role::Viewer | Role::Agent)), Action::Work, _) => {
            Err(Denied::Role { needed: Role::Worker, held: *held })
        }
        (Principal::Token(_, held), ..) if *held < action.least_role() => {
            Err(Denied::Role { needed: action.least_role(), held: *held })
        }
        // A user may happen to have a token's name.
        (
            Principal::Token(name, Role::Agent),
            Action::Abort | Action::Answer | Action::Retry,
            Target::Mission { started_by, owner, .. },
        ) if started_by != Some(name) || owner.is_some() => Err(Denied::NotStarter),
        // Whoever may send an outside agent's events may store its files too.
        (
            Principal::Token(name, Role::Agent),
            Action::Produce,
            Target::Mission { started_by, owner, is_managed: true, .. },
        ) if started_by != Some(name) || owner.is_some() => Err(Denied::NotStarter),
        (Principal::Token(..), ..) => Ok(()),
    }
}

fn attempt_may(own: MissionId, action: Action, target: Target) -> bool {
    match (action, target) {
        (Action::Introspect, _) => true,
        // A list of its children is aimed at the mission itself.
        (Action::Produce | Action::List, Target::Id(id) | Target::Mission { id, .. }) => id == own,
        (Action::Read | Action::Abort | Action::Answer, Target::Id(_)) => true,
        (Action::Read, Target::Mission { id, .. }) if id == own => true,
        (Action::Read | Action::Abort | Action::Answer, Target::Mission { parent, .. }) => parent == Some(own),
        _ => false,
    }
}
