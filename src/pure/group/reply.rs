//! What a group answers.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Epoch, GroupError, Identity, MemberId};
use crate::pure::ids::PartitionId;

pub type Answer = Result<Reply, GroupError>;

/// One variant for each of [`super::Request`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Joined(Joined),
    Synced(Synced),
    Alive,
    /// How each leaver fared, in the request's order.
    Left(Vec<Result<(), GroupError>>),
    Assigned(Assigned),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joined {
    pub member: MemberId,
    pub generation: Epoch,
    pub protocol_type: String,
    pub protocol: String,
    /// Empty when the broker assigns.
    pub leader: MemberId,
    /// Every member and its metadata, for the leader alone.
    pub members: Vec<(Identity, Bytes)>,
    pub skip_assignment: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Synced {
    pub protocol_type: Option<String>,
    pub protocol: Option<String>,
    pub assignment: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assigned {
    pub member: MemberId,
    pub epoch: Epoch,
    pub heartbeat_interval: Duration,
    /// `None` if the member already knows them.
    pub partitions: Option<BTreeSet<PartitionId>>,
}
