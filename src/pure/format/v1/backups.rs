//! The frames of a backup's files.

use serde::{Deserialize, Serialize};

use super::ids::{Position, Timestamp};

/// A file is any number of `Rows`, then of `Entries`, then `End`.
#[derive(Debug, Serialize, Deserialize)]
pub enum BackupFrame {
    Rows(Rows),
    Entries { after: Position, entries: Vec<StoredEntry> },
    End,
}

/// Some rows of one table. Values are in PostgreSQL's binary form.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rows {
    pub table: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredEntry {
    pub stamp: i64,
    pub time: Timestamp,
    pub body: Vec<u8>,
}
