//! The broker's assignors, which choose who should have which partition in a KIP-848 group.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use super::GroupError;
use crate::pure::ids::{PartitionId, TopicId};

pub use crate::pure::format::v1::snapshots::Assignor;

/// A topic, and who wants it.
#[derive(Debug)]
pub struct Demand {
    pub partitions: i32,
    /// Members by their position, ascending. Never empty.
    pub subscribers: Vec<usize>,
}

impl Assignor {
    pub fn named(name: &str) -> Result<Assignor, GroupError> {
        let known = [Assignor::Uniform, Assignor::Range].into_iter().find(|assignor| assignor.name() == name);
        known.ok_or_else(|| GroupError::UnsupportedAssignor(name.chars().take(100).collect()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Assignor::Uniform => "uniform",
            Assignor::Range => "range",
        }
    }

    /// Gives each partition to one subscriber. `previous` and the result hold each member's share, by position.
    pub fn assign(
        self,
        topics: &BTreeMap<TopicId, Demand>,
        previous: &[BTreeSet<PartitionId>],
    ) -> Vec<BTreeSet<PartitionId>> {
        match self {
            Assignor::Uniform => uniform::assign(topics, previous),
            Assignor::Range => range::assign(topics, previous.len()),
        }
    }
}
