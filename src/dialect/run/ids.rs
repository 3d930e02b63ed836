//! What a client knows of the ids in a run, in bounded memory.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

/// Past this many, every new id is treated as one that may have been used before.
const MAX_IDS: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Message,
    /// Tool calls that were started, or listed in a snapshot.
    Call,
    StartedCall,
    /// A listed call's name, in the place of its owner.
    CallName,
    Subagent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Assistant,
    Activity,
    Other,
    /// The id was used for an activity and for something else, so it takes neither text nor patches.
    Disputed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Agent,
    Subagent(u64),
    /// The log has contradicted itself.
    Disputed,
}

impl Owner {
    pub fn of(subagent: Option<&str>) -> Self {
        subagent.map_or(Self::Agent, |id| Self::Subagent(digest(id)))
    }
}

#[derive(Clone, Copy)]
pub struct Known {
    pub role: Role,
    pub owner: Owner,
}

#[derive(Default)]
pub struct Ids(HashMap<u64, Known>);

impl Ids {
    pub fn get(&self, space: Space, id: &str) -> Option<Known> {
        self.0.get(&digest((space, id))).copied()
    }

    /// Records a use of an id. Returns whether it is certainly the first.
    pub fn note(&mut self, space: Space, id: &str, role: Role, owner: Owner) -> bool {
        let (key, has_room) = (digest((space, id)), self.0.len() < MAX_IDS);
        match self.0.get_mut(&key) {
            Some(known) => {
                known.owner = if known.owner == owner { owner } else { Owner::Disputed };
                known.role = match (known.role, role) {
                    (Role::Activity, Role::Activity) => Role::Activity,
                    (Role::Activity | Role::Disputed, _) | (_, Role::Activity) => Role::Disputed,
                    (earlier, Role::Assistant) => earlier,
                    _ => Role::Other,
                };
                false
            }
            None => has_room && self.0.insert(key, Known { role, owner }).is_none(),
        }
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
