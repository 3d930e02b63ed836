//! What a group of commands comes to, before it is committed.

use super::handle::Submission;
use crate::{
    mission::{Fold, Outcome},
    runtime::RuntimeError,
    store::{Append, Deadline, OnSynced},
};
use smallvec::SmallVec;
use std::sync::Arc;

/// One for each command of a group.
pub type Outcomes = SmallVec<[Result<Outcome, RuntimeError>; 1]>;

pub struct Decision {
    pub fold: Arc<Fold>,
    pub append: Append,
    pub outcomes: Outcomes,
}

impl Decision {
    pub fn writes_nothing(&self) -> bool {
        self.append.batches.is_empty() && self.append.receipts.is_empty() && self.append.deadline == Deadline::Keep
    }

    /// A lone caller need not wait for the actor to wake, unless its command raises the revision. What it may then
    /// look at is in the store, or comes behind this commit in the actor's mailbox.
    pub fn early_answer(&self, before: &Fold, group: &[Submission]) -> Option<OnSynced> {
        match (group, &self.outcomes[..]) {
            ([only], [Ok(outcome)]) if self.fold.revision == before.revision => {
                only.answer_on_sync(*outcome, &self.fold)
            }
            _ => None,
        }
    }
}
