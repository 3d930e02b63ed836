//! The store for a single node: one SQLite file, with one writer and a few readers.

mod backlog;
mod bulk;
mod checkpointer;
mod conversions;
#[cfg(test)]
mod cost_tests;
mod file;
mod journal;
mod log_rows;
mod queries;
mod readers;
mod removal;
mod roster;
mod statements;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod updates;
mod writer;

pub(super) use file::open_existing;
pub use store::open;
