//! The mission actor: the one owner, on this node, of a mission's log and status.

mod decision;
mod directory;
mod handle;
mod ledger;
mod mission_actor;
mod observer;
mod recovery;
mod residents;

pub use directory::Directory;
pub use handle::{Answered, MissionHandle, REQUEST_TIMEOUT, Request, Teller};
pub use observer::{CommitHook, CommitObserver, Reporter};
