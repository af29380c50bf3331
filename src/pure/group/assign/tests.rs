use proptest::prelude::*;
use uuid::Uuid;

use super::*;

type Shares = Vec<BTreeSet<PartitionId>>;

fn topics(specs: impl IntoIterator<Item = (i32, Vec<usize>)>) -> BTreeMap<TopicId, Demand> {
    let demands = specs.into_iter().map(|(partitions, subscribers)| Demand { partitions, subscribers });
    (1..).map(|id| TopicId(Uuid::from_u128(id))).zip(demands).collect()
}

fn all_subscribed(counts: &[i32], members: usize) -> BTreeMap<TopicId, Demand> {
    topics(counts.iter().map(|&count| (count, (0..members).collect())))
}

fn nothing(members: usize) -> Shares {
    vec![BTreeSet::new(); members]
}

fn any_topics() -> impl Strategy<Value = BTreeMap<TopicId, Demand>> {
    let subscribers = prop::collection::btree_set(0..6_usize, 1..=6).prop_map(Vec::from_iter);
    prop::collection::vec((1..12, subscribers), 1..6).prop_map(topics)
}

#[test]
fn range_gives_equal_topics_the_same_runs() {
    let shares = Assignor::Range.assign(&all_subscribed(&[5, 5], 3), &nothing(3));
    let indexes: Vec<Vec<i32>> = shares.iter().map(|share| share.iter().map(|p| p.index).collect()).collect();
    assert_eq!(indexes, [vec![0, 1, 0, 1], vec![2, 3, 2, 3], vec![4, 4]]);
}

proptest! {
    #[test]
    fn every_partition_goes_to_one_subscriber(before in any_topics(), after in any_topics()) {
        for assignor in [Assignor::Uniform, Assignor::Range] {
            let shares = assignor.assign(&after, &assignor.assign(&before, &nothing(6)));
            for (&topic, demand) in &after {
                for index in 0..demand.partitions {
                    let holds = |member: &&usize| shares[**member].contains(&PartitionId { topic, index });
                    prop_assert_eq!(demand.subscribers.iter().filter(holds).count(), 1);
                }
            }
            let total: i32 = after.values().map(|demand| demand.partitions).sum();
            prop_assert_eq!(shares.iter().flatten().count(), usize::try_from(total).unwrap());
        }
    }

    #[test]
    fn uniform_leaves_no_useful_move_and_then_stays_put(before in any_topics(), after in any_topics()) {
        let shares = Assignor::Uniform.assign(&after, &Assignor::Uniform.assign(&before, &nothing(6)));
        for share in &shares {
            for rival in share.iter().flat_map(|partition| &after[&partition.topic].subscribers) {
                prop_assert!(share.len() <= shares[*rival].len() + 1);
            }
        }
        prop_assert_eq!(&Assignor::Uniform.assign(&after, &shares), &shares);
    }

    #[test]
    fn uniform_moves_only_what_a_newcomer_takes_or_a_leaver_had(
        counts in prop::collection::vec(1..30, 1..4),
        members in 1..8_usize,
    ) {
        let mut few = Assignor::Uniform.assign(&all_subscribed(&counts, members), &nothing(members));
        few.push(BTreeSet::new());
        let more = Assignor::Uniform.assign(&all_subscribed(&counts, members + 1), &few);
        prop_assert!((0..members).all(|member| more[member].is_subset(&few[member])));
        prop_assert_eq!(more[members].len(), more.iter().flatten().count() / (members + 1));
        let fewer = Assignor::Uniform.assign(&all_subscribed(&counts, members), &more[1..]);
        prop_assert!((0..members).all(|member| fewer[member].is_superset(&more[member + 1])));
    }
}
