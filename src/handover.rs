//! Waits for what a killed server still holds: its address and its database's lock.
//!
//! A process takes a while to die. A command that it was starting also has a copy of all its descriptors until `exec`,
//! which on a busy machine can come after the server's exit has been reported.

use std::{
    thread,
    time::{Duration, Instant},
};

const PATIENCE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Repeats `take` while its error says that `what` is held, and blocks for at most [`PATIENCE`].
pub fn acquire<T, E>(what: &str, mut take: impl FnMut() -> Result<T, E>, is_held: fn(&E) -> bool) -> Result<T, E> {
    let (began, mut taken) = (Instant::now(), take());
    if taken.as_ref().is_err_and(is_held) {
        tracing::info!("{what} is in use; waiting up to {PATIENCE:?} for it");
    }
    while taken.as_ref().is_err_and(is_held) && began.elapsed() < PATIENCE {
        thread::sleep(POLL_INTERVAL);
        taken = take();
    }
    taken
}
