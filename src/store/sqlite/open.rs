//! Takes the file, checks whose it is, and brings its format up to date.

use crate::store::OpenError;
use rusqlite::{Connection, OpenFlags, config::DbConfig};
use std::{
    error::Error,
    fs::{File, TryLockError},
    path::Path,
};

/// The database's `user_version` counts those that it has had. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/sqlite/0001_missions.sql")];
/// "MSNS", which marks the file as ours.
const APPLICATION_ID: i32 = 0x4d53_4e53;
const READERS: usize = 3;

pub struct Database {
    pub lock: File,
    pub writer: Connection,
    pub readers: Vec<Connection>,
}

pub fn open(path: &Path) -> Result<Database, OpenError> {
    prepare(path).map_err(|error| match error.downcast::<OpenError>() {
        Ok(refusal) => *refusal,
        Err(error) => OpenError::Unusable { location: path.display().to_string(), reason: error.to_string() },
    })
}

pub fn open_existing(path: &Path) -> Result<Database, OpenError> {
    path.metadata()
        .map_err(|error| OpenError::Unusable { location: path.display().to_string(), reason: error.to_string() })?;
    open(path)
}

fn prepare(path: &Path) -> Result<Database, Box<dyn Error>> {
    let flags = OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut writer =
        Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    let lock = lock(path)?;
    // A database that is refused must not have its write-ahead log merged on the way out either.
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = check_format(&writer, path)?;
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    writer.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON; -- on macOS a plain fsync stops at the drive's cache
         PRAGMA journal_size_limit = 67108864;",
    )?;
    writer.set_prepared_statement_cache_capacity(48);

    let transaction = writer.transaction()?;
    for (migration, version) in MIGRATIONS.iter().zip(1..).skip(version) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    transaction.execute("UPDATE missions SET lease = NULL WHERE lease IS NOT NULL", [])?;
    transaction.commit()?;

    let readers = (0..READERS).map(|_| Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_READ_ONLY));
    Ok(Database { lock, writer, readers: readers.collect::<Result<_, _>>()? })
}

/// Locks a file beside the database: closing any other handle on the database itself would drop SQLite's locks.
fn lock(path: &Path) -> Result<File, Box<dyn Error>> {
    let file = File::create(path.canonicalize()?.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(path.to_owned()).into()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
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
