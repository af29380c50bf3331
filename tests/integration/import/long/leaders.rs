//! A source of several brokers, whose leaders and coordinators move.

use crate::groups::{self, at, commit, commit_request, patiently};
use crate::import::*;
use crate::support::Batch;

const TOPIC: &str = "moving";
const PARTITIONS: [i32; 3] = [0, 1, 2];
/// Kafka spreads these over three partitions of `__consumer_offsets`, and so over all brokers.
const GROUPS: [&str; 3] = ["group-0", "group-1", "group-2"];

/// Waits until some broker takes a request, and gives its place.
#[track_caller]
fn taker(kafkas: &[Kafka], mut request: impl FnMut(&mut Client) -> bool) -> usize {
    eventually_some("a broker takes the request", || kafkas.iter().position(|kafka| request(&mut kafka.client())))
}

/// Adds records to every partition, and gives their leaders.
fn produce_to_all(kafkas: &[Kafka]) -> [usize; 3] {
    PARTITIONS.map(|partition| taker(kafkas, |client| client.produce(TOPIC, partition, Batch::of(["a", "b"])).is_ok()))
}

fn commit_all(kafkas: &[Kafka], offset: i64) {
    for group in GROUPS {
        taker(kafkas, |client| commit(client, &commit_request(group, TOPIC, offset)).is_ok());
    }
}

fn has_offsets(agent: &Agent, offset: i64) -> bool {
    let offsets_of = |group| patiently(|| groups::committed(&mut agent.client(), group)).unwrap();
    GROUPS.into_iter().all(|group| offsets_of(group) == [at(TOPIC, offset)])
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run --long"]
fn records_and_offsets_follow_their_leaders_among_three_brokers() {
    let mut kafkas = Kafka::start_three(&[
        "offsets.topic.num.partitions=3",
        "offsets.topic.replication.factor=3",
        "auto.leader.rebalance.enable=false",
    ]);
    let creating = request!(CreateTopicsRequest {
        timeout_ms: 60_000, topics: [{ name: TOPIC, num_partitions: 3, replication_factor: 3_i16 }]
    });
    assert_eq!(kafkas[0].client().call(7, &creating).topics[0].error_code, 0);
    kafkas[0].client().call(3, &request!(FindCoordinatorRequest { key: GROUPS[0] }));
    let agent = Source::new(kafkas[0].address, "").dev();
    import(&agent, "start old").success();

    let mut leaders = produce_to_all(&kafkas);
    for (offset, victim) in [(1, 1), (2, 2)] {
        commit_all(&kafkas, offset);
        eventually("the offsets are here", || has_offsets(&agent, offset));
        kafkas[victim].kill_and_restart();
        let before = std::mem::replace(&mut leaders, produce_to_all(&kafkas));
        assert_ne!(leaders, before, "no leader has moved");
        for (partition, leader) in PARTITIONS.into_iter().zip(leaders) {
            assert!(assert_same(&mut kafkas[leader].client(), &mut agent.client(), TOPIC, partition).len() >= 4);
        }
    }

    // Only the promotion can bring these, from the coordinators that the groups have now.
    import(&agent, "stop old").success();
    commit_all(&kafkas, 3);
    import(&agent, "promote old").success();
    assert!(has_offsets(&agent, 3));
}
