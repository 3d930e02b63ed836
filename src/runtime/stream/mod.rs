//! Fan-out: from a mission's commits to its viewers' sockets.
//!
//! Nothing in this module can send a mission a command. A subscriber is given a [`Feed`] and a way to read pages,
//! so a closed stream has no means of ending a run.

mod alarm;
mod doorbell;
mod feed;
mod lane;
mod outbox;
mod per_thread;
mod pressure;
mod projection;
mod reader;
mod relay;
mod stalls;
mod subscriber;
mod tail;
mod throttle;
mod viewer;
mod workers;

pub use feed::Feed;
pub use outbox::ViewerStream;
pub use projection::Selection;
pub use reader::Reader;
pub use subscriber::{KEEP_ALIVE, Subscriber};
pub use tail::End;
pub use throttle::Throttle;
pub use viewer::{Admission, Viewer, ViewerCount};
pub use workers::Workers;
