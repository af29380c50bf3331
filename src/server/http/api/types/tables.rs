//! `/tables`.

use serde::{Deserialize, Serialize};

use crate::pure::ids::Timestamp;

#[derive(Clone, Serialize, Deserialize)]
pub struct TableStatus {
    pub name: String,
    pub topic: String,
    /// `starting`, `on` or `off`.
    pub state: String,
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
    pub lag_records: u64,
    pub rejected_rows: u64,
    pub missed_records: u64,
}

#[derive(Serialize, Deserialize)]
pub struct TableDetails {
    #[serde(flatten)]
    pub status: TableStatus,
    pub partitioning: String,
    /// Why terms of the partitioning have no effect.
    pub notices: Vec<String>,
    /// When the last append began.
    pub appended_at: Option<Timestamp>,
    pub location: Option<String>,
    /// These two tell of the records, so they are `None` unless the caller may read the topic.
    pub last_rejection: Option<String>,
    pub columns: Option<Vec<TableColumn>>,
}

/// A nested column is named by its path.
#[derive(Serialize, Deserialize)]
pub struct TableColumn {
    pub id: i64,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}
