//! `/topics` and `/deleted-topics`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pure::config::Configs;
use crate::pure::ids::{Offset, Timestamp, TopicId};

/// In a list, `partitions` is their number.
#[derive(Serialize, Deserialize)]
pub struct TopicSize<Partitions = usize> {
    pub name: String,
    pub partitions: Partitions,
    pub records: u64,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct TopicDetails {
    pub id: TopicId,
    #[serde(flatten)]
    pub size: TopicSize<Vec<Bounds>>,
    /// `None` if the caller may not see them.
    pub configs: Option<Vec<Config>>,
}

#[derive(Serialize, Deserialize)]
pub struct Bounds {
    pub partition: i32,
    pub start: Offset,
    pub end: Offset,
    pub stable_end: Offset,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Config {
    pub name: String,
    pub value: Option<String>,
    /// `topic`, `cluster` or `default`.
    pub source: String,
    pub read_only: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewTopic {
    pub name: String,
    pub partitions: Option<i32>,
    #[serde(default)]
    pub configs: Configs,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Growth {
    pub count: i32,
}

#[derive(Serialize, Deserialize)]
pub struct DeletedTopic {
    pub name: String,
    pub id: TopicId,
    pub partitions: usize,
    pub bytes: u64,
    pub deleted_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Undeletion {
    /// By default, the name that the topic had.
    pub name: Option<String>,
    /// Set over the configs that it had, before retention or compaction can act on it.
    #[serde(default)]
    pub configs: Configs,
}

/// A config without a value goes back to its default.
pub type ConfigChanges = BTreeMap<String, Option<String>>;
