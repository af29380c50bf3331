//! Changing the cluster's limits.

use serde::{Deserialize, Serialize};

/// One of the header's `Parameters`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Partitions,
    ProducerStates,
    GroupBytes,
    TransactionBytes,
    ConfigBytes,
    BacklogBytes,
}

/// Changes one limit. It is refused if the cluster already uses more than the new value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetLimit {
    pub limit: Limit,
    pub value: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub enum LimitRefusal {
    #[error("the cluster already holds {0}, which is more")]
    BelowUse(usize),
}
