//! Which members fetch from which partitions. Balance comes first, and then moving as little as possible.

use std::collections::{BTreeMap, BTreeSet};

use crate::pure::ids::{PartitionId, TopicId};

/// A topic's partition count, and the positions of the members that subscribe to it.
pub type Demand = (usize, Vec<usize>);

/// Gives every partition a member, and every subscriber a partition of each of its topics. So partitions are shared
/// only where a topic has more subscribers than partitions.
pub fn assign(demands: &BTreeMap<TopicId, Demand>, before: &[&BTreeSet<PartitionId>]) -> Vec<BTreeSet<PartitionId>> {
    let mut targets = vec![BTreeSet::new(); before.len()];
    // Carried from topic to topic, so that the remainders do not all go to the same members.
    let mut turn = 0;
    for (&topic, (partitions, members)) in demands {
        let id = |index: usize| PartitionId { topic, index: index as i32 };
        let had = |member: usize| before[member].range(id(0)..id(*partitions)).map(|it| it.index as usize);
        if *partitions >= members.len() {
            let mut holders = vec![None; *partitions];
            for (place, member) in members.iter().enumerate() {
                had(*member).for_each(|index| holders[index] = Some(place));
            }
            for (index, place) in spread(holders, members.len(), turn).enumerate() {
                targets[members[place]].insert(id(index));
            }
            turn += partitions;
        } else if *partitions > 0 {
            let places = members.iter().map(|member| had(*member).next()).collect();
            for (member, index) in members.iter().zip(spread(places, *partitions, 0)) {
                targets[*member].insert(id(index));
            }
        }
    }
    targets
}

/// Puts each item into one of `bins`, whose sizes then differ by at most one. An item stays where it was if there is
/// room, and the others fill the bins from `first` on.
fn spread(mut places: Vec<Option<usize>>, bins: usize, first: usize) -> impl Iterator<Item = usize> {
    let least = places.len() / bins;
    let mut remainder = places.len() % bins;
    let mut sizes = vec![0; bins];
    let mut admit = move |bin: usize| {
        let has_room = sizes[bin] < least || (sizes[bin] == least && remainder > 0);
        if has_room {
            remainder -= usize::from(sizes[bin] == least);
            sizes[bin] += 1;
        }
        has_room
    };
    for place in &mut places {
        *place = place.filter(|bin| admit(*bin));
    }
    let mut next = first % bins;
    places.into_iter().map(move |place| {
        place.unwrap_or_else(|| {
            while !admit(next) {
                next = (next + 1) % bins;
            }
            next
        })
    })
}
