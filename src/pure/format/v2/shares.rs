//! What is stored of share groups: their members, and which records they have finished with.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::coordination::Claim;
use crate::pure::format::v1::ids::{Epoch, Offset, PartitionId};
use crate::pure::format::v1::snapshots::Client;

/// Replaces a share group's state in some partitions. `None` removes it. As with committed offsets, the state of a
/// topic that no longer exists is dropped without an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveSharePartitions {
    pub claim: Claim,
    pub partitions: BTreeMap<PartitionId, Option<SharePartitionRow>>,
}

/// A share group's state in one partition. Locks are not part of it: an acquired record is saved as it was before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharePartitionRow {
    /// Every record before this offset is finished.
    pub start: Offset,
    /// The states of the offsets from `start` on, each with how many consecutive offsets have it. Those after the last
    /// have never been delivered.
    pub runs: Vec<(u64, RecordState)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecordState {
    Available {
        deliveries: i16,
    },
    /// It will not be delivered again, and its dead letter is yet to be written.
    Archiving {
        deliveries: i16,
        cause: Cause,
    },
    /// Kafka's acknowledged and archived, which nothing tells apart.
    Finished,
}

/// Why a record goes to the dead-letter topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Rejected,
    DeliveryLimit,
}

/// What follows the `Summary` in the head of a share group's snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShareHead {
    pub epoch: Epoch,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShareMember {
    pub client: Client,
    pub rack: Option<String>,
    pub topics: BTreeSet<String>,
    pub epoch: Epoch,
    /// A member that has missed one reply still sends this epoch.
    pub previous_epoch: Epoch,
    pub assigned: BTreeSet<PartitionId>,
}
