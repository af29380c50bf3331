//! The `range` assignor. It depends on the members' order alone, so static members keep their runs across restarts.

use std::collections::{BTreeMap, BTreeSet};

use super::Demand;
use crate::pure::ids::{PartitionId, TopicId};

pub fn assign(topics: &BTreeMap<TopicId, Demand>, members: usize) -> Vec<BTreeSet<PartitionId>> {
    let mut shares = vec![BTreeSet::new(); members];
    for (&topic, demand) in topics {
        let mut partitions = (0..demand.partitions).map(|index| PartitionId { topic, index });
        for (served, &member) in demand.subscribers.iter().enumerate() {
            let run = partitions.len().div_ceil(demand.subscribers.len() - served);
            shares[member].extend(partitions.by_ref().take(run));
        }
    }
    shares
}
