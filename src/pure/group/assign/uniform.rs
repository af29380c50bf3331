//! The `uniform` assignor.
//!
//! Members keep what they had. Free partitions go to whoever has least. Then those with most give away, until nobody
//! holds a partition that a member with two fewer could take.

use std::collections::{BTreeMap, BTreeSet};

use super::Demand;
use crate::pure::ids::{PartitionId, TopicId};

/// The position of a set of topics with the same subscribers. Most groups have just one.
type Pool = usize;

pub fn assign(topics: &BTreeMap<TopicId, Demand>, previous: &[BTreeSet<PartitionId>]) -> Vec<BTreeSet<PartitionId>> {
    let mut pools: BTreeMap<&[usize], Pool> = BTreeMap::new();
    let mut pool_of = BTreeMap::new();
    for (&topic, demand) in topics {
        let next = pools.len();
        pool_of.insert(topic, *pools.entry(&demand.subscribers).or_insert(next));
    }
    let mut table = Table::new(&pools, previous.len());

    let mut kept = BTreeSet::new();
    for (member, share) in previous.iter().enumerate() {
        // The last to be kept is the first to go, so this order sheds from all topics alike.
        let mut share: Vec<PartitionId> = share.iter().copied().collect();
        share.sort_by_key(|partition| partition.index);
        for partition in share {
            let is_wanted = topics.get(&partition.topic).is_some_and(|demand| {
                partition.index < demand.partitions && demand.subscribers.binary_search(&member).is_ok()
            });
            if is_wanted && kept.insert(partition) {
                table.give(member, pool_of[&partition.topic], partition);
            }
        }
    }

    let mut scarcest_first: Vec<_> = topics.iter().collect();
    scarcest_first.sort_by_key(|(_, demand)| demand.subscribers.len());
    for (&topic, demand) in scarcest_first {
        let pool = pool_of[&topic];
        for partition in (0..demand.partitions).map(|index| PartitionId { topic, index }) {
            if let Some(&(_, poorest)) = table.by_load[pool].first().filter(|_| !kept.contains(&partition)) {
                table.give(poorest, pool, partition);
            }
        }
    }

    // Every move lowers the sum of the squared loads, so this ends.
    while table.level() {}
    table.hands.into_iter().map(|hand| hand.partitions.into_values().flatten().collect()).collect()
}

struct Table {
    hands: Vec<Hand>,
    /// Each pool's subscribers, as (load, member).
    by_load: Vec<BTreeSet<(usize, usize)>>,
}

#[derive(Clone, Default)]
struct Hand {
    load: usize,
    /// Has a key for every pool that the member subscribes to.
    partitions: BTreeMap<Pool, Vec<PartitionId>>,
}

impl Table {
    fn new(pools: &BTreeMap<&[usize], Pool>, members: usize) -> Table {
        let mut table = Table { hands: vec![Hand::default(); members], by_load: vec![BTreeSet::new(); pools.len()] };
        for (subscribers, &pool) in pools {
            for &member in *subscribers {
                table.hands[member].partitions.insert(pool, Vec::new());
                table.by_load[pool].insert((0, member));
            }
        }
        table
    }

    fn give(&mut self, member: usize, pool: Pool, partition: PartitionId) {
        self.hands[member].partitions.entry(pool).or_default().push(partition);
        self.set_load(member, self.hands[member].load + 1);
    }

    fn set_load(&mut self, member: usize, load: usize) {
        let hand = &mut self.hands[member];
        for &pool in hand.partitions.keys() {
            self.by_load[pool].remove(&(hand.load, member));
            self.by_load[pool].insert((load, member));
        }
        hand.load = load;
    }

    /// Lets the richest give until none can. Says whether anything moved, which may have made further moves possible.
    fn level(&mut self) -> bool {
        let mut givers: BTreeSet<(usize, usize)> = self.hands.iter().map(|hand| hand.load).zip(0..).collect();
        let mut moved = false;
        while let Some((_, giver)) = givers.pop_last() {
            if self.shed_one(giver) {
                givers.insert((self.hands[giver].load, giver));
                moved = true;
            }
        }
        moved
    }

    fn shed_one(&mut self, giver: usize) -> bool {
        let hand = &mut self.hands[giver];
        let load = hand.load;
        let poorest = hand
            .partitions
            .iter_mut()
            .filter(|(_, held)| !held.is_empty())
            .filter_map(|(&pool, held)| Some((*self.by_load[pool].first()?, pool, held)))
            .min_by_key(|(taker, ..)| *taker)
            .filter(|((taker_load, _), ..)| taker_load + 2 <= load);
        let Some(((_, taker), pool, held)) = poorest else { return false };
        let Some(partition) = held.pop() else { return false };
        self.set_load(giver, load - 1);
        self.give(taker, pool, partition);
        true
    }
}
