//! The one place that knows which store the tests run on.

use std::path::Path;

use rusqlite::Connection;

use super::PATIENCE;

/// A database that belongs to one test.
pub struct Database {
    location: String,
}

impl Database {
    /// An empty database for the test that owns `folder`.
    pub fn fresh(folder: &Path) -> Self {
        Self { location: folder.join("test.db").display().to_string() }
    }

    /// The value of `--db`.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// All that a server has stored, once it has been shut down.
    pub fn contents(&self) -> Vec<u8> {
        let read = |suffix| std::fs::read(format!("{}{suffix}", self.location)).unwrap_or_default();
        [read(""), read("-wal")].concat()
    }

    /// Lets no commit through until the result is dropped. Reads go on.
    pub fn block_writes(&self) -> impl Sized + use<> {
        let connection = Connection::open(&self.location).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        connection
    }
}
