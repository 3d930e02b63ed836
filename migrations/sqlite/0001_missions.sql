-- Times are milliseconds since 1970.

CREATE TABLE missions (
    key          INTEGER PRIMARY KEY AUTOINCREMENT, -- creation order: the queue's and the list's
    id           TEXT NOT NULL UNIQUE,
    agent        TEXT,
    thread_id    TEXT,
    run_id       TEXT,

    -- The idempotency key of the start request, and the status that it was answered with.
    start_owner  TEXT,
    start_key    TEXT,
    start_digest BLOB,
    start_status TEXT NOT NULL,

    -- Derived from the log, and rewritten in the commit that changes them.
    status       TEXT NOT NULL,
    wants_runner INTEGER NOT NULL,
    finished_at  INTEGER,

    lease        INTEGER, -- set while the mission holds a slot of its agent
    heartbeat_ms INTEGER,
    deadline     INTEGER, -- set while a heartbeat is expected

    fold         TEXT NOT NULL -- a shortcut: the log up to some seq, folded
) STRICT;

CREATE UNIQUE INDEX missions_by_start_key ON missions (start_owner, start_key) WHERE start_key IS NOT NULL;
CREATE UNIQUE INDEX missions_by_run ON missions (thread_id, run_id) WHERE run_id IS NOT NULL;
CREATE UNIQUE INDEX unfinished_by_thread ON missions (thread_id) WHERE thread_id IS NOT NULL AND finished_at IS NULL;
CREATE INDEX missions_by_thread ON missions (thread_id) WHERE thread_id IS NOT NULL;
CREATE INDEX missions_by_agent ON missions (agent) WHERE agent IS NOT NULL;
CREATE INDEX missions_by_status ON missions (status);
CREATE INDEX missions_waiting ON missions (agent) WHERE wants_runner AND lease IS NULL;
CREATE INDEX missions_running ON missions (agent) WHERE lease IS NOT NULL;
CREATE INDEX missions_by_deadline ON missions (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX missions_by_end ON missions (finished_at) WHERE finished_at IS NOT NULL;

-- A row holds consecutive events that were committed together, as JSON Lines.
CREATE TABLE log (
    mission   INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq  INTEGER NOT NULL,
    logged_at INTEGER NOT NULL,
    events    TEXT NOT NULL
) STRICT;

CREATE UNIQUE INDEX log_by_seq ON log (mission, last_seq);

-- The answers to event requests that had an idempotency key.
CREATE TABLE receipts (
    mission   INTEGER NOT NULL,
    key       TEXT NOT NULL,
    digest    BLOB NOT NULL,
    first_seq INTEGER,
    last_seq  INTEGER,
    PRIMARY KEY (mission, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE shares (
    digest     BLOB PRIMARY KEY, -- SHA-256 of the token
    mission    INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX shares_by_mission ON shares (mission);
CREATE INDEX shares_by_expiry ON shares (expires_at);

-- Deleted missions whose log and receipts are still being cleared away.
CREATE TABLE deleted (
    key INTEGER PRIMARY KEY
) STRICT;

-- Written to find out whether the disk takes writes.
CREATE TABLE probe (
    id      INTEGER PRIMARY KEY,
    padding BLOB NOT NULL
) STRICT;
