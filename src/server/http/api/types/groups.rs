//! `/groups`.

use serde::{Deserialize, Serialize};

use super::{Config, Place};
use crate::pure::ids::Offset;

/// `More` is [`GroupTopics`] in a list, and [`GroupDetails`] for one group.
#[derive(Serialize, Deserialize)]
pub struct Group<More> {
    pub name: String,
    pub state: String,
    pub protocol: String,
    pub lag_records: Option<u64>,
    pub lag_seconds: Option<f64>,
    #[serde(flatten)]
    pub more: More,
}

#[derive(Serialize, Deserialize)]
pub struct GroupTopics {
    pub topics: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct GroupDetails {
    pub members: Vec<Member>,
    pub offsets: Vec<Committed>,
    /// These are apart from `offsets`, whose readers count on a number in `committed`.
    #[serde(default)]
    pub without_offset: Vec<WithoutOffset>,
    /// Whether an open transaction has offsets for the group.
    #[serde(default)]
    pub has_pending_offsets: bool,
}

#[derive(Serialize, Deserialize)]
pub struct GroupConfigs {
    pub configs: Vec<Config>,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    pub assigned: Vec<Place>,
}

#[derive(Serialize, Deserialize)]
pub struct Committed {
    #[serde(flatten)]
    pub place: Place,
    /// For a share group, its start offset.
    pub committed: Offset,
    #[serde(flatten)]
    pub unread: Unread,
}

/// A partition that a member holds, and in which the group has no committed offset.
#[derive(Serialize, Deserialize)]
pub struct WithoutOffset {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub unread: Unread,
}

#[derive(Serialize, Deserialize)]
pub struct Unread {
    pub end: Offset,
    /// It is before the end while a transaction is open in the partition.
    #[serde(default)]
    pub stable_end: Option<Offset>,
    pub lag_records: u64,
    pub lag_seconds: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reset {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub to: Target,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Earliest,
    Latest,
    Offset(u64),
    Time(u64),
}

/// The answer to a reset, with a list of [`Move`].
#[derive(Serialize, Deserialize)]
pub struct Moves<List> {
    pub offsets: List,
    /// Only a dry run succeeds while it has.
    #[serde(default)]
    pub has_members: bool,
}

/// The moves of a dry run, to be made as they are.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PreviewedMoves {
    pub offsets: Vec<Move>,
}

/// What a reset does in one partition.
#[derive(Serialize, Deserialize)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    pub previous: Option<Offset>,
    pub offset: Offset,
}
