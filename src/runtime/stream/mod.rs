//! Fan-out: from a mission's commits to its viewers' sockets.
//!
//! Nothing in this module can send a mission a command. A subscriber is given a [`Feed`] and a way to read pages,
//! so a closed stream has no means of ending a run.

mod feed;
mod outbox;
mod reader;
mod relay;
mod subscriber;
mod tail;

pub use feed::{Feed, ViewerCount};
pub use outbox::ViewerStream;
pub use reader::{Reader, Selection};
pub use subscriber::{KEEP_ALIVE, Subscriber};
pub use tail::WRITE_BYTES;
