//! Copying the tables for a backup, all as they were at one moment.

use futures::TryStreamExt;
use futures::stream::BoxStream;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgConnection, Row, ValueRef, query, query_as, query_scalar, raw_sql};

use super::connect::within;
use super::{Postgres, journal};
use crate::io::metastore::{Page, Result, Rows};
use crate::pure::ids::EntryNumber;
use crate::pure::ledger::Position;
use crate::pure::limits::{BACKUP_FRAME_BYTES, DATABASE_BULK_TIMEOUT as BULK, DATABASE_TIMEOUT as QUICK};

/// The tables that are copied, with all their columns. A restore makes the others anew.
pub const TABLES: &[&str] = &["state", "extents", "aborted", "objects", "copies", "partitions", "nodes"];

impl Rows {
    /// The values of two columns, in the rows that have both.
    pub fn pairs(&self, columns: [&str; 2]) -> impl Iterator<Item = (&[u8], &[u8])> {
        let [first, second] = columns.map(|name| self.columns.iter().position(|column| column == name));
        self.rows.iter().filter_map(move |row| Some((row.get(first?)?.as_deref()?, row.get(second?)?.as_deref()?)))
    }
}

impl Postgres {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let (_, mut connection) = self.target.connect().await?;
        // This transaction is idle while each part is uploaded, so it gets a longer idle timeout. That is safe, since
        // it only reads and holds up nothing but a migration.
        let begin =
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '1min'";
        within(QUICK, raw_sql(begin).execute(&mut connection)).await?;
        let bounds =
            query_as("SELECT through, stamp, head.number FROM checkpoint JOIN journal ON number = through, head");
        let (number, stamp, head) = within(QUICK, bounds.fetch_one(&mut connection)).await?;
        Ok(Snapshot { connection, checkpoint: Position { number, stamp }, head })
    }
}

/// The database as it was at one moment.
pub struct Snapshot {
    connection: PgConnection,
    pub checkpoint: Position,
    pub head: EntryNumber,
}

impl Snapshot {
    pub async fn page(&mut self, after: Position) -> Result<Page> {
        journal::page(&within(BULK, journal::read(after).fetch_one(&mut self.connection)).await?)
    }

    pub async fn table(&mut self, table: &'static str) -> Result<TableCopy<'_>> {
        let columns = within(QUICK, columns(&mut self.connection, table)).await?;
        let select = AssertSqlSafe(format!("SELECT {} FROM {table}", quoted(&columns)));
        Ok(TableCopy { table, columns, rows: Some(query(select).fetch(&mut self.connection)) })
    }
}

pub struct TableCopy<'a> {
    table: &'static str,
    columns: Vec<String>,
    rows: Option<BoxStream<'a, sqlx::Result<PgRow>>>,
}

impl TableCopy<'_> {
    pub async fn next(&mut self) -> Result<Option<Rows>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while let Some(stream) = self.rows.as_mut().filter(|_| bytes < BACKUP_FRAME_BYTES) {
            let Some(row) = within(BULK, stream.try_next()).await? else {
                self.rows = None;
                break;
            };
            let values = (0..row.len()).map(|column| raw_value(&row, column)).collect::<sqlx::Result<Vec<_>>>()?;
            bytes += size_of_val(&values[..]) + values.iter().flatten().map(Vec::len).sum::<usize>();
            rows.push(values);
        }
        Ok((!rows.is_empty()).then(|| Rows { table: self.table.into(), columns: self.columns.clone(), rows }))
    }
}

fn raw_value(row: &PgRow, column: usize) -> sqlx::Result<Option<Vec<u8>>> {
    let value = row.try_get_raw(column)?;
    if value.is_null() { Ok(None) } else { Ok(Some(value.as_bytes().map_err(sqlx::Error::Decode)?.into())) }
}

async fn columns(connection: &mut PgConnection, table: &str) -> sqlx::Result<Vec<String>> {
    let columns = "SELECT attname::text FROM pg_attribute
        WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";
    query_scalar(columns).bind(table).fetch_all(connection).await
}

pub(super) fn quoted(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\"")))).join(", ")
}
