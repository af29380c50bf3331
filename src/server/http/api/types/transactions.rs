//! `/transactions`.

use serde::{Deserialize, Serialize};

use super::Place;
use crate::pure::ids::{Offset, ProducerId, Timestamp};

#[derive(Serialize, Deserialize)]
pub struct OpenTransaction {
    pub transactional_id: String,
    /// Tells it from the id's other transactions, which may have the same producer id and epoch.
    #[serde(default)]
    pub serial: Option<i64>,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub began: Option<Timestamp>,
    pub timeout_ms: i64,
    pub partitions: Vec<TransactionPartition>,
    /// Those whose offsets it commits.
    #[serde(default)]
    pub groups: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TransactionPartition {
    #[serde(flatten)]
    pub place: Place,
    /// Of its first record there, if it has written one. Readers of committed records stop here at the latest.
    #[serde(default)]
    pub first_offset: Option<Offset>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Abort {
    pub serial: i64,
}
