//! The configs of topics, groups, brokers and client metrics, with the names, types, defaults and rules of Apache Kafka
//! 4.4. Virga's own begin with `virga.`.
//!
//! A topic's own value hides the cluster-wide default, which hides the built-in one. Agents are identical, so nothing
//! can be set on a single broker.

mod alter;
mod broker;
mod catalog;
mod cleanup;
pub mod client_metrics;
mod described;
mod group;
mod imported;
mod invalid;
mod latency;
mod name;
mod partitioning;
mod since;
mod table;
#[cfg(test)]
mod tests;
mod topic;
mod validation;
mod values;

use std::collections::BTreeMap;

pub use alter::{Alteration, Operation, check_form};
pub use broker::{BrokerConfig, altered_cluster, describe_cluster};
pub use cleanup::{Cleanup, Compaction};
pub use described::{ConfigType, Described, Source, Synonym};
pub use group::GroupConfig;
pub use imported::SourceConfigs;
pub use invalid::InvalidConfig;
pub use latency::Latency;
pub use name::{InvalidName, MAX_NAME_CHARS, validate_topic_name};
pub use partitioning::{Term, Transform};
pub use since::Stored;
pub use table::{REJECTED_SUFFIX, TableConfig, TableSchema};
pub use topic::TopicConfig;
pub use validation::{Check, Validation};

/// What users have set on one resource, as they wrote it.
pub type Configs = BTreeMap<String, String>;
