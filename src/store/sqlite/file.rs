//! Takes the file, checks whose it is, and brings its format up to date.

use super::journal::Journal;
use crate::{handover, store::OpenError};
use chrono::Utc;
use rusqlite::{Connection, OpenFlags, config::DbConfig, functions::FunctionFlags};
use std::{
    error::Error,
    fs::{File, TryLockError},
    io::Write,
    path::Path,
};

/// The database's `user_version` counts those that it has had. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/sqlite/0001_missions.sql"),
    include_str!("../../../migrations/sqlite/0002_answers.sql"),
    include_str!("../../../migrations/sqlite/0003_owners.sql"),
    include_str!("../../../migrations/sqlite/0004_threads.sql"),
    include_str!("../../../migrations/sqlite/0005_workers.sql"),
    include_str!("../../../migrations/sqlite/0006_products.sql"),
    include_str!("../../../migrations/sqlite/0007_search.sql"),
    include_str!("../../../migrations/sqlite/0008_journal.sql"),
];
/// "MSNS", which marks the file as ours.
const APPLICATION_ID: i32 = 0x4d53_4e53;
/// More than the shared memory file takes, which SQLite has to create even to read.
const BALLAST_BYTES: usize = 64 << 10;

/// On macOS a plain fsync stops at the drive's cache.
pub const DURABLE: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";

pub struct Database {
    pub lock: FileLock,
    pub writer: Connection,
    pub journal: Journal,
}

/// Keeps a second server off the database.
pub struct FileLock(File);

impl FileLock {
    /// Locks a file beside the database: closing any other handle on the database itself would drop SQLite's locks.
    fn take(path: &Path) -> Result<Self, Box<dyn Error>> {
        let file = File::create(path.canonicalize()?.with_added_extension("lock"))?;
        match handover::acquire("the database", || file.try_lock(), |error| matches!(error, TryLockError::WouldBlock)) {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse(path.to_owned()).into()),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// Leaves some bytes in the file. The next server frees them, and so has room to start on a full disk.
    pub fn release(mut self) {
        let _ = self.0.write_all(&[0; BALLAST_BYTES]);
    }
}

pub fn open_readers(path: &Path, count: usize) -> Result<Vec<Connection>, OpenError> {
    (0..count).map(|_| open_another(path, OpenFlags::SQLITE_OPEN_READ_ONLY)).collect()
}

pub fn open_for_checkpoints(path: &Path) -> Result<Connection, OpenError> {
    open_another(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
}

/// Reading the header opens all its files now, while descriptors are sure to be free. Most other statements would
/// parse the schema, which takes a millisecond for each connection, and is left to its first use.
fn open_another(path: &Path, flags: OpenFlags) -> Result<Connection, OpenError> {
    let db = connect(path, flags).and_then(|db| db.pragma_query(None, "user_version", |_| Ok(())).map(|()| db));
    db.map_err(|error| unusable(path, error))
}

pub fn open(path: &Path) -> Result<Database, OpenError> {
    prepare(path).map_err(|error| match error.downcast::<OpenError>() {
        Ok(refusal) => *refusal,
        Err(error) => unusable(path, error),
    })
}

/// For reading its tables directly: nothing is left in the journal.
pub fn open_existing(path: &Path) -> Result<Database, OpenError> {
    path.metadata().map_err(|error| unusable(path, error))?;
    let mut database = open(path)?;
    let Database { writer, journal, .. } = &mut database;
    let emptied = writer.transaction().and_then(|all| journal.empty(&all).and_then(|()| all.commit()));
    emptied.map_err(|error| unusable(path, error))?;
    journal.commit();
    Ok(database)
}

/// `now_ms()` is as in PostgreSQL's schema, so that the two share statements.
fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.set_prepared_statement_cache_capacity(64);
    // Otherwise a statement is planned again for each new value of some parameters.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.create_scalar_function("now_ms", 0, FunctionFlags::SQLITE_UTF8, |_| Ok(Utc::now().timestamp_millis()))?;
    db.create_scalar_function("unicode_lower", 1, FunctionFlags::SQLITE_UTF8, |call| {
        Ok(call.get::<String>(0)?.to_lowercase())
    })?;
    Ok(db)
}

fn unusable(path: &Path, error: impl ToString) -> OpenError {
    OpenError::Unusable { location: path.display().to_string(), reason: error.to_string() }
}

/// Writes nothing to a database that is up to date, so that a server starts while the disk is full.
fn prepare(path: &Path) -> Result<Database, Box<dyn Error>> {
    let mut writer = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    let lock = FileLock::take(path)?;
    // A database that is refused must not have its write-ahead log merged on the way out either.
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = check_format(&writer, path)?;
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    writer.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA wal_autocheckpoint = 15000; -- only if the checkpointer falls behind
         PRAGMA journal_size_limit = 67108864;",
    )?;

    writer.execute_batch(DURABLE)?;
    let transaction = writer.transaction()?;
    for (migration, version) in MIGRATIONS.iter().zip(1..).skip(version) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    transaction.commit()?;
    // A start writes so many indexes that what SQLite keeps to undo the statement would go to a temporary file.
    writer.pragma_update(None, "temp_store", "MEMORY")?;
    Ok(Database { lock, journal: Journal::recover(&writer)?, writer })
}

/// Only reads, and returns how many migrations the database has had.
fn check_format(db: &Connection, path: &Path) -> Result<usize, Box<dyn Error>> {
    let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let owner: i32 = db.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let empty: bool = db.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))?;
    let known = MIGRATIONS.len() as u32;
    if found > known {
        Err(OpenError::Newer { found, known }.into())
    } else if owner != APPLICATION_ID && !empty {
        Err(OpenError::Foreign(path.to_owned()).into())
    } else {
        Ok(found as usize)
    }
}
