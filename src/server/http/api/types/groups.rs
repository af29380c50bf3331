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
    pub end: Offset,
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

/// What a reset does in one partition.
#[derive(Serialize, Deserialize)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    pub previous: Option<Offset>,
    pub offset: Offset,
}
