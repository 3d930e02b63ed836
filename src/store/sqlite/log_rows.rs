//! The rows of events and of receipts, which are the same in the journal as in their own tables.

use super::{
    backlog::LogEnd,
    bulk::{Row, Table},
};
use crate::store::Receipt;
use rusqlite::types::ValueRef;
use std::sync::LazyLock;

const EVENT_COLUMNS: [&str; 5] = ["mission", "first_seq", "last_seq", "logged_at", "events"];
const RECEIPT_COLUMNS: [&str; 5] = ["mission", "key", "digest", "first_seq", "last_seq"];

pub static LOG: LazyLock<Table> = LazyLock::new(|| Table::new("log", EVENT_COLUMNS));
pub static RECEIPTS: LazyLock<Table> = LazyLock::new(|| Table::new("receipts", RECEIPT_COLUMNS));
pub static JOURNALED_EVENTS: LazyLock<Table> = LazyLock::new(|| Table::new("journal", EVENT_COLUMNS));
pub static JOURNALED_RECEIPTS: LazyLock<Table> = LazyLock::new(|| Table::new("journal", RECEIPT_COLUMNS));

pub fn event_row(mission: i64, first_seq: u64, end: LogEnd, lines: &str) -> Row<'_> {
    let logged_at = ValueRef::Integer(end.logged_at.timestamp_millis());
    [ValueRef::Integer(mission), seq(Some(first_seq)), seq(Some(end.last_seq)), logged_at, lines.into()]
}

pub fn receipt_rows(mission: i64, receipts: &[Receipt]) -> impl Iterator<Item = Row<'_>> {
    receipts.iter().map(move |Receipt { key, seqs }| {
        let (text, digest) = ((*key.key).into(), key.digest.as_slice().into());
        [ValueRef::Integer(mission), text, digest, seq(seqs.first_seq), seq(seqs.last_seq)]
    })
}

fn seq(seq: Option<u64>) -> ValueRef<'static> {
    seq.map_or(ValueRef::Null, |seq| ValueRef::Integer(seq.cast_signed()))
}
