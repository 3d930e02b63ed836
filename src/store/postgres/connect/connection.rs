//! A connection whose results are safe from a failover to the synchronous standby.
//!
//! PostgreSQL hides a commit until the standby has it, with two exceptions: the wait is cancelled, which only draws a
//! warning, or it is cut short by the end of the backend or a restart. After any sign of either, a node uses no result
//! until a *barrier* has passed: a commit of its own, which the standby can confirm only after all earlier ones.

use super::{address::Address, error::ConnectionError, session::Session};
use crate::store::postgres::format::VERSION;
use bytes::BytesMut;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};
use tokio_postgres::{AsyncMessage, Row, Statement, types::ToSql};

/// All barriers write one row, so only one backend waits for an absent standby, and the others time out on its lock.
const BARRIER: &str = "UPDATE missions_format SET version = version WHERE version = 1";
/// Ends the transaction of a node that has frozen while it holds a lock.
const MAX_IDLE_IN_TRANSACTION: Duration = Duration::from_secs(3);
/// The slowest link that the largest statement still gets through: 1 Mbit/s.
const MIN_BYTES_PER_SECOND: usize = 125_000;
const MAX_PREPARED: usize = 256;
const SETTINGS: &str = "
    SET lock_timeout = '7s';
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', CASE setting WHEN 'remote_apply' THEN setting ELSE 'on' END, false)
    FROM current_setting('synchronous_commit') AS setting";
/// The server's limit on a statement includes sending its rows, so it is long. A server that is able to also ends a
/// statement whose client has given up.
const READ_SETTINGS: &str = "
    SET statement_timeout = '5min';
    DO $$ BEGIN SET client_connection_check_interval = '1s'; EXCEPTION WHEN OTHERS THEN END $$";
/// The default compression takes a third of the server's time for a large batch. Not every server has LZ4.
const WRITE_SETTINGS: &str = "
    SET statement_timeout = '7s';
    DO $$ BEGIN SET default_toast_compression = lz4; EXCEPTION WHEN OTHERS THEN END $$";

pub type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone, Copy)]
pub enum Workload {
    /// Replies may be large.
    Reads,
    Writes,
}

/// Counts, for a whole node, the signs that the standby may lack a visible commit.
#[derive(Default)]
pub struct Doubts {
    raised: AtomicU64,
    /// How many had been raised when the last successful barrier began.
    settled: AtomicU64,
}

impl Doubts {
    fn raise(&self) {
        self.raised.fetch_add(1, SeqCst);
    }

    fn any(&self) -> bool {
        self.settled.load(SeqCst) < self.raised.load(SeqCst)
    }
}

pub struct Connection {
    session: Session,
    prepared: Mutex<HashMap<String, Statement>>,
    doubts: Arc<Doubts>,
    wait_was_cancelled: Arc<AtomicBool>,
}

impl Connection {
    pub async fn open(address: &Address, workload: Workload, doubts: Arc<Doubts>) -> Result<Self, ConnectionError> {
        let wait_was_cancelled = Arc::new(AtomicBool::new(false));
        let (flag, all_doubts) = (wait_was_cancelled.clone(), doubts.clone());
        let observer = move |message| {
            // Its text is translated, and it has no code of its own.
            if matches!(message, AsyncMessage::Notice(warning) if warning.file() == Some("syncrep.c")) {
                flag.store(true, SeqCst);
                all_doubts.raise();
            }
        };
        let session = address.connect(observer).await?;
        let limits = match workload {
            Workload::Reads => READ_SETTINGS,
            Workload::Writes => WRITE_SETTINGS,
        };
        session
            .script(&format!(
                "SET missions.format = {VERSION}; {SETTINGS}; {limits}; SET {}",
                idle_limit(Duration::ZERO)
            ))
            .await?;
        let connection = Self { session, prepared: Mutex::default(), doubts, wait_was_cancelled };
        // The server may have restarted since this node last spoke to it.
        connection.barrier().await?;
        Ok(connection)
    }

    pub fn is_closed(&self) -> bool {
        self.session.client.is_closed()
    }

    pub async fn script(&self, sql: &str) -> Result<(), ConnectionError> {
        self.until_answered(self.session.script(sql)).await
    }

    pub async fn query(
        &self,
        sql: &str,
        values: Values<'_>,
        in_transaction: bool,
    ) -> Result<Vec<Row>, ConnectionError> {
        let statement = self.prepare(sql).await?;
        let upload = upload_time(&statement, values);
        // The server counts a session as idle until the whole statement has arrived.
        if in_transaction && !upload.is_zero() {
            self.script(&format!("SET LOCAL {}", idle_limit(upload))).await?;
        }
        self.until_answered(self.session.in_time(upload, self.session.client.query(&statement, values))).await
    }

    /// Costs nothing unless this node has a doubt. Not for use inside a transaction.
    pub async fn settle_doubts(&self) -> Result<(), ConnectionError> {
        if self.doubts.any() { self.barrier().await } else { Ok(()) }
    }

    /// Returns once the synchronous standby, if there is one, has every commit that was visible at the call.
    pub async fn barrier(&self) -> Result<(), ConnectionError> {
        loop {
            let raised = self.doubts.raised.load(SeqCst);
            self.wait_was_cancelled.store(false, SeqCst);
            self.script(BARRIER).await.map_err(|error| ConnectionError::Unconfirmed(error.into()))?;
            if !self.wait_was_cancelled.load(SeqCst) {
                self.doubts.settled.fetch_max(raised, SeqCst);
                return Ok(());
            }
        }
    }

    async fn prepare(&self, sql: &str) -> Result<Statement, ConnectionError> {
        if let Some(statement) = self.prepared.lock().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.session.in_time(Duration::ZERO, self.session.client.prepare(sql)).await?;
        let mut prepared = self.prepared.lock();
        if prepared.len() < MAX_PREPARED {
            prepared.insert(sql.to_owned(), statement.clone());
        }
        Ok(statement)
    }

    /// A request that fails without an answer, or is dropped, may have left a backend waiting for the standby. The
    /// doubt that this raises also keeps the node from adding more of them.
    async fn until_answered<T>(
        &self,
        request: impl Future<Output = Result<T, ConnectionError>>,
    ) -> Result<T, ConnectionError> {
        let mut unanswered = RaiseOnDrop(Some(&self.doubts));
        let reply = request.await;
        if reply.as_ref().err().is_none_or(ConnectionError::is_rejection) {
            unanswered.0 = None;
        }
        reply
    }
}

struct RaiseOnDrop<'a>(Option<&'a Doubts>);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(doubts) = self.0 {
            doubts.raise();
        }
    }
}

fn idle_limit(upload: Duration) -> String {
    format!("idle_in_transaction_session_timeout = {}", (MAX_IDLE_IN_TRANSACTION + upload).as_millis())
}

/// In whole seconds, so zero for all but large statements.
fn upload_time(statement: &Statement, values: Values<'_>) -> Duration {
    let mut encoded = BytesMut::new();
    for (value, kind) in values.iter().zip(statement.params()) {
        // The driver reports a value that does not fit its type.
        let _ = value.to_sql_checked(kind, &mut encoded);
    }
    Duration::from_secs((encoded.len() / MIN_BYTES_PER_SECOND) as u64)
}
