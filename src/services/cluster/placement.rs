//! Which agent clients are sent to for a partition or a group. It is only advice: every agent accepts every request.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::pure::ids::{Incarnation, NodeId, TopicId};
use crate::pure::limits::{CACHED_LEADERS, MIN_CACHED_LEADERS};

/// How many more of a topic's partitions than an even share an agent may lead. Without some slack, one agent coming or
/// going would move most partitions.
const SLACK_PERCENT: usize = 10;

/// Rendezvous hashing: the node with the highest hash for `key`. Adding or removing a node moves only that node's keys.
pub fn favourite(key: &[u8], nodes: impl Iterator<Item = NodeId>) -> Option<NodeId> {
    nodes.max_by_key(|node| xxh3_64_with_seed(key, node.unsigned_abs().into()))
}

/// Rendezvous hashing among agents, of which several may share a node id.
pub fn owner(key: &[u8], agents: impl Iterator<Item = Incarnation>) -> Option<Incarnation> {
    agents.max_by_key(|agent| xxh3_64_with_seed(key, agent.0.as_u64_pair().1))
}

/// A topic, its number of partitions, and the nodes to choose from.
type Question = (TopicId, usize, Vec<NodeId>);

/// Remembers the leaders of large topics, which take a hash for each partition and node.
#[derive(Clone)]
pub struct Leaders(Cache<Question, Arc<[NodeId]>>);

impl Default for Leaders {
    fn default() -> Leaders {
        let cache = Cache::builder().max_capacity(CACHED_LEADERS).eviction_policy(EvictionPolicy::lru());
        let weight = |(_, partitions, nodes): &Question, _: &Arc<[NodeId]>| (partitions + nodes.len()) as u32;
        Leaders(cache.weigher(weight).build())
    }
}

impl Leaders {
    pub fn of(&self, topic: TopicId, partitions: usize, nodes: &[NodeId]) -> Arc<[NodeId]> {
        let choose = || leaders(topic, partitions, nodes).into();
        if partitions < MIN_CACHED_LEADERS {
            choose()
        } else {
            self.0.get_with((topic, partitions, nodes.to_vec()), choose)
        }
    }
}

/// The leader of each of a topic's partitions, chosen by rendezvous hashing among the nodes that do not have their
/// share yet.
fn leaders(topic: TopicId, partitions: usize, nodes: &[NodeId]) -> Vec<NodeId> {
    let share = (partitions * (100 + SLACK_PERCENT) / 100).div_ceil(nodes.len().max(1));
    let mut room: Vec<_> = nodes.iter().map(|node| (*node, share)).collect();
    let place = |index: usize| {
        let key = topic.0.as_u128().wrapping_add(index as u128).to_le_bytes();
        let leader = favourite(&key, room.iter().filter(|(_, left)| *left > 0).map(|(node, _)| *node))?;
        room.iter_mut().find(|(node, _)| *node == leader)?.1 -= 1;
        Some(leader)
    };
    (0..partitions).filter_map(place).collect()
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    const TOPIC: TopicId = TopicId(Uuid::from_u128(0x5eed));

    #[test]
    fn no_node_gets_much_more_than_its_share() {
        for (partitions, nodes, most) in [(2, 2, 1), (6, 3, 2), (16, 6, 3), (1000, 7, 158)] {
            let nodes = Vec::from_iter(1..=nodes);
            let leaders = leaders(TOPIC, partitions, &nodes);
            assert_eq!(leaders.len(), partitions);
            assert!(
                nodes.iter().all(|node| leaders.iter().filter(|leader| *leader == node).count() <= most),
                "{leaders:?}"
            );
        }
    }

    #[test]
    fn remembered_leaders_follow_the_partitions_and_the_nodes() {
        let remembered = Leaders::default();
        for (partitions, nodes) in [(1000, &[1, 2][..]), (1001, &[1, 2]), (1000, &[1, 3]), (1000, &[1, 2])] {
            assert_eq!(*remembered.of(TOPIC, partitions, nodes), leaders(TOPIC, partitions, nodes));
        }
        assert!(Arc::ptr_eq(&remembered.of(TOPIC, 1000, &[1, 2]), &remembered.of(TOPIC, 1000, &[1, 2])));
    }

    #[test]
    fn a_new_node_moves_little_more_than_its_share() {
        let (before, after) = (leaders(TOPIC, 1000, &[1, 2, 3, 4]), leaders(TOPIC, 1000, &[1, 2, 3, 4, 5]));
        let moved = before.iter().zip(&after).filter(|(before, after)| before != after).count();
        assert!((150..=260).contains(&moved), "{moved}");
    }
}
