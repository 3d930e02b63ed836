//! Inserts many rows with few statements. For a small row, much of the cost is that of running its statement.

use rusqlite::{Connection, Result, params_from_iter, types::ValueRef};
use smallvec::SmallVec;

const COLUMNS: usize = 5;
const ROWS_AT_ONCE: usize = 16;

pub type Row<'a> = [ValueRef<'a>; COLUMNS];

pub struct Table {
    insert_one: String,
    insert_many: String,
}

impl Table {
    pub fn new(name: &str, columns: [&str; COLUMNS]) -> Self {
        let row = format!("({})", ["?"; COLUMNS].join(","));
        // The writer rolls back after any failure, so SQLite need keep nothing to undo half a statement with.
        let insert =
            |rows| format!("INSERT OR FAIL INTO {name} ({}) VALUES {}", columns.join(","), vec![&*row; rows].join(","));
        Self { insert_one: insert(1), insert_many: insert(ROWS_AT_ONCE) }
    }

    pub fn insert<'a>(&self, db: &Connection, rows: impl IntoIterator<Item = Row<'a>>) -> Result<()> {
        let execute =
            |sql: &str, rows: &[Row]| db.prepare_cached(sql)?.execute(params_from_iter(rows.as_flattened())).map(drop);
        let rows: SmallVec<[Row; 1]> = rows.into_iter().collect();
        let (full, rest) = rows.as_chunks::<ROWS_AT_ONCE>();
        full.iter().try_for_each(|rows| execute(&self.insert_many, rows))?;
        rest.chunks(1).try_for_each(|row| execute(&self.insert_one, row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_rows_is_inserted_whole_and_in_order() {
        let table = Table::new("t", ["a", "b", "c", "d", "e"]);
        for count in [0, 1, 15, 16, 17, 50] {
            let db = Connection::open_in_memory().unwrap();
            db.execute_batch("CREATE TABLE t (a, b, c, d, e)").unwrap();
            let rows = Vec::from_iter((0..count).map(|row| [0, 1, 2, 3, 4].map(|column| row * 10 + column)));
            table.insert(&db, rows.iter().map(|row| row.map(ValueRef::Integer))).unwrap();
            let mut all = db.prepare("SELECT * FROM t ORDER BY rowid").unwrap();
            let stored = all.query_map([], |row| Ok([0, 1, 2, 3, 4].map(|column| row.get_unwrap::<_, i64>(column))));
            assert_eq!(stored.unwrap().collect::<Result<Vec<_>>>().unwrap(), rows);
        }
    }
}
