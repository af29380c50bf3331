//! What one agent asks of another, on the peer port.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::coordination::Sender;
use super::ids::{Epoch, MemberId, PartitionId};
use super::objects::{ByteRange, ObjectId};
use super::rows::OffsetAndMetadata;
use super::snapshots;
use super::snapshots::{Client, Protocols};

/// The payload of `PeerCallKind::Chunk`. The answer is the bytes as they are in the bucket.
pub type Chunk = (ObjectId, ByteRange);

/// The payload of `PeerCallKind::Group` is a group id followed by this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GroupCall {
    Member(Request),
    Describe,
    Commit {
        committer: Committer,
        offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
        retention: Option<Duration>,
        may_rewind: bool,
    },
    CheckFetch(Caller),
    DeleteOffsets(Vec<PartitionId>),
    Delete,
    Expire,
    Stage {
        caller: Caller,
        sender: Sender,
        offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
        may_rewind: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Committer {
    /// A negative epoch means that the committer is no member: an admin tool, or a consumer that uses `assign`.
    pub caller: Caller,
    /// Whether the request's version is one that knows of KIP-848.
    pub knows_epochs: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Join(Join),
    Sync(Sync),
    Heartbeat(Caller),
    Leave(Vec<Identity>),
    ConsumerHeartbeat(ConsumerHeartbeat),
}

/// Who a request says it is from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    /// Empty until the member has been given one.
    pub member: MemberId,
    /// Kafka's `group.instance.id`. A member that restarts with the same id takes its old place without a rebalance.
    pub instance: Option<String>,
}

/// A member, and the generation or epoch that it believes to be in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub identity: Identity,
    pub epoch: Epoch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub identity: Identity,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocol_type: String,
    pub protocols: Protocols,
    /// The client understands `MEMBER_ID_REQUIRED` (KIP-394). It gets its id before it joins, so a retried JoinGroup
    /// does not leave an abandoned member behind.
    pub learns_id_first: bool,
    /// The client can be leader without assigning (KIP-814).
    pub can_skip_assignment: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sync {
    pub caller: Caller,
    pub protocol_type: Option<String>,
    pub protocol: Option<String>,
    /// Ignored unless the caller is the group's leader.
    pub assignments: Vec<(MemberId, Bytes)>,
}

/// A KIP-848 heartbeat. A field that is `None` has not changed since the last one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ConsumerHeartbeat {
    pub identity: Identity,
    pub epoch: Epoch,
    pub client: Client,
    pub rack: Option<String>,
    pub rebalance_timeout: Option<Duration>,
    pub topics: Option<BTreeSet<String>>,
    pub pattern: Option<String>,
    /// Who sent the pattern, if ACLs are enforced.
    pub subscriber: Option<snapshots::Caller>,
    pub assignor: Option<String>,
    pub owned: Option<BTreeSet<PartitionId>>,
}
