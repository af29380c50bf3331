//! What commands result in. Outcomes are never stored, but every entry holds a digest of their encoding.

use serde::{Deserialize, Serialize};

use super::ids::{Offset, Timestamp};
use super::objects::Extent;

/// The outcome of committing one ingest object.
#[derive(Debug, Default, Serialize)]
pub struct Committed {
    /// One outcome for each batch in the object's manifest, in order.
    pub batches: Vec<BatchOutcome>,
    pub extents: Vec<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum BatchOutcome {
    Appended {
        base_offset: Offset,
    },
    /// A retry of a batch that is in the log already, at this offset and with this timestamp.
    Duplicate {
        base_offset: Offset,
        max_timestamp: Timestamp,
    },
    NoSuchPartition,
    /// The producer has since written with a higher epoch.
    Fenced,
    /// Batches before this one are missing.
    Gap {
        expected: i32,
    },
    /// The batch's sequence number is lower than expected, but it matches none of the remembered batches. It may be a
    /// retry of an older batch, whose offset is no longer known.
    Behind {
        expected: i32,
    },
    TooManyProducers,
    Transaction(TransactionRefusal),
    /// The ledger holds many producer states, and has admitted as many new ones in this second as it may. A later retry
    /// can succeed.
    Crowded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum TopicRefusal {
    Exists,
    Missing,
    /// The topic has this many partitions already.
    NotMorePartitions(usize),
    /// The cluster would have more than `Parameters::max_partitions`.
    TooManyPartitions,
    /// The offset lies past the partition's end.
    OutOfRange,
    /// Another topic's name differs only in `.` and `_`, which metrics cannot tell apart.
    Collides,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum GroupRefusal {
    /// The group is gone, belongs to another agent, or has changed since the command was made.
    Fenced,
    /// The cluster would hold more than `Parameters::max_group_bytes`.
    NoRoom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum TransactionRefusal {
    #[error("the producer id does not belong to the transactional id")]
    UnknownProducer,
    #[error("a newer producer has the transactional id, or the transaction timed out")]
    Fenced,
    #[error("the partition or group was not added to an open transaction")]
    NotAdded,
    #[error("the request contradicts the state of the producer's transaction")]
    Contradiction,
    #[error("a transaction of the producer ended or began while this request was under way")]
    Overtaken,
    #[error("the cluster holds as many transactional ids and transactions as it can")]
    NoRoom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RegistryRefusal {
    Changed,
    /// The schema id is above the floor that a jump would move ids to now. If this entry were lost, the id could be
    /// issued a second time. The floor rises with time, so the proposer waits and tries again.
    TooSoon,
}
