//! Deleting missions. A mission disappears at once, and its log is cleared away in slices that hold up no commit.

use crate::{
    event::MissionId,
    store::{Deleted, TIDY_MISSIONS, TIDY_ROWS, Tidied},
};
use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, Result, params};

pub fn delete(db: &Connection, id: MissionId) -> Result<Deleted> {
    let mut find = db.prepare_cached("SELECT key, finished_at IS NOT NULL, status FROM missions WHERE id = ?")?;
    match find.query_row([id], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).optional()? {
        None => Ok(Deleted::NoSuchMission),
        Some((_, false, status)) => Ok(Deleted::Unfinished(status)),
        Some((key, true, _)) => remove(db, key).map(|()| Deleted::Done),
    }
}

pub fn tidy(db: &Connection, finished_before: Option<DateTime<Utc>>) -> Result<Tidied> {
    db.prepare_cached("DELETE FROM shares WHERE expires_at < ?")?.execute([Utc::now().timestamp_millis()])?;
    let mut find = db.prepare_cached("SELECT key, id FROM missions WHERE finished_at < ? LIMIT ?")?;
    let cutoff = finished_before.map(|time| time.timestamp_millis());
    let expired = find.query_map(params![cutoff, TIDY_MISSIONS], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let expired: Vec<(i64, MissionId)> = expired.collect::<Result<_>>()?;
    expired.iter().try_for_each(|(key, _)| remove(db, *key))?;

    let mut rows = 0;
    for sql in [
        "DELETE FROM log WHERE rowid IN (SELECT log.rowid FROM deleted CROSS JOIN log ON mission = deleted.key LIMIT ?)",
        "DELETE FROM receipts WHERE (mission, key) IN
             (SELECT mission, receipts.key FROM deleted CROSS JOIN receipts ON mission = deleted.key LIMIT ?)",
    ] {
        rows += db.prepare_cached(sql)?.execute([TIDY_ROWS])?;
    }
    db.prepare_cached(
        "DELETE FROM deleted WHERE NOT EXISTS (SELECT 1 FROM log WHERE mission = deleted.key)
                               AND NOT EXISTS (SELECT 1 FROM receipts WHERE mission = deleted.key)",
    )?
    .execute([])?;
    Ok(Tidied { has_more: rows > 0, deleted: expired.into_iter().map(|(_, id)| id).collect() })
}

fn remove(db: &Connection, key: i64) -> Result<()> {
    ["DELETE FROM missions WHERE key = ?", "DELETE FROM shares WHERE mission = ?", "INSERT INTO deleted VALUES (?)"]
        .into_iter()
        .try_for_each(|sql| db.prepare_cached(sql)?.execute([key]).map(drop))
}
