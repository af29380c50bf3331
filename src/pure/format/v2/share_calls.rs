//! What one agent asks of a share group's owner, and the answers. They hold offsets, and never records.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::shares::ShareMember;
use crate::pure::format::v1::answers::Assigned;
use crate::pure::format::v1::ids::{Epoch, Incarnation, MemberId, Offset, PartitionId};
use crate::pure::format::v1::snapshots::Client;

/// The payload of `PeerCallKind::Share` is a group id followed by this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ShareCall {
    Heartbeat(ShareHeartbeat),
    Describe,
    Acquire(Acquire),
    Amend {
        holder: Holder,
        amendments: Vec<(PartitionId, Amendment)>,
    },
    Acknowledge {
        member: MemberId,
        partitions: Vec<(PartitionId, Acknowledgements)>,
    },
    /// Releases what a session holds in these partitions, or with `None` in all.
    Release {
        holder: Holder,
        partitions: Option<Vec<PartitionId>>,
    },
    /// Moves the start offsets of a group that has no members. `None` forgets the partition.
    SetOffsets {
        offsets: BTreeMap<PartitionId, Option<Offset>>,
        may_create: bool,
    },
    Delete,
    Expire,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ShareResponse {
    Done,
    NotAShareGroup,
    Assigned(Assigned),
    Description(ShareDescription),
    Acquired(Acquisition),
    /// The result for each partition of the call, in order.
    Acknowledged(Vec<Result<(), AcknowledgeError>>),
}

/// A field that is `None` has not changed since the last heartbeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ShareHeartbeat {
    pub member: MemberId,
    pub epoch: Epoch,
    pub client: Client,
    pub rack: Option<String>,
    pub topics: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShareDescription {
    pub epoch: Epoch,
    pub members: BTreeMap<MemberId, ShareMember>,
}

/// The share session through which records were acquired. A member has one on each agent that it fetches from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub member: MemberId,
    pub agent: Incarnation,
    pub session: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acquire {
    pub holder: Holder,
    /// In order.
    pub partitions: Vec<PartitionId>,
    pub max_records: u32,
    /// How long the owner may wait for a record.
    pub wait: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Acquisition {
    pub partitions: Vec<(PartitionId, Vec<Acquired>)>,
    /// Whether the records of aborted transactions must be left out.
    pub is_read_committed: bool,
    /// The member gets nothing until it has acknowledged what it holds, so its fetch should not go on waiting.
    pub awaits_acknowledgement: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acquired {
    pub offsets: Range<Offset>,
    /// This one included.
    pub deliveries: i16,
}

/// What an agent found when it read the records that it had acquired. The ranges of each list are in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amendment {
    /// These will not reach the member, so their delivery does not count.
    pub unsent: Vec<Range<Offset>>,
    /// These hold nothing to deliver: markers, aborted records, and the gaps of compaction or of a restore. A range may
    /// reach beyond what was acquired.
    pub gaps: Vec<Range<Offset>>,
    /// The rest of the last batch, which the member would like too.
    pub rest: Option<Range<Offset>>,
}

/// In order, and without overlaps.
pub type Acknowledgements = Vec<(Range<Offset>, AcknowledgeType)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AcknowledgeType {
    Gap,
    Accept,
    Release,
    Reject,
    Renew,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum AcknowledgeError {
    #[error("The member does not hold these records. Their lock has expired, or they are acknowledged already.")]
    NotHeld,
    #[error("These offsets lie past all that have been acquired.")]
    NeverAcquired,
    #[error("The group does not allow renewing locks; see share.renew.acknowledge.enable.")]
    RenewalDisabled,
}
