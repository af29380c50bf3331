//! A source whose log cannot be copied any further.

use super::old_broker::{OldBroker, TOPIC};
use super::*;
use crate::groups::{self, at, patiently};
use crate::storage::delete_topic;
use crate::support::{Batch, RawBatch};

#[track_caller]
fn await_values(agent: &Agent, topic: &str, values: &[&str]) {
    eventually(&format!("the copy has {values:?}"), || {
        let mut client = agent.client();
        bounds(&mut client, topic, 0).is_some()
            && committed(&mut client, topic, 0).iter().map(Record::text).eq(values.iter().copied())
    });
}

fn importing(values: &[&str]) -> (OldBroker, Agent) {
    let broker = OldBroker::start();
    values.iter().for_each(|value| broker.log().append(value));
    let agent = Source::new(broker.address, "").dev();
    import(&agent, "start old").success();
    await_values(&agent, TOPIC, values);
    (broker, agent)
}

#[test]
fn a_damaged_or_old_batch_halts_its_partition_just_before_it() {
    let (broker, agent) = importing(&["a"]);
    eventually("an old broker's offsets come", || {
        patiently(|| groups::committed(&mut agent.client(), "elders")).unwrap() == [at(TOPIC, 1)]
    });
    let mut log = broker.log();
    ["b", "c", "d"].into_iter().for_each(|value| log.append(value));
    let good = log.batches[2].clone();
    log.batches[2] = good.clone().with_bad_crc();
    drop(log);
    await_status(&agent, "/halts", "ancient-0 has halted: at offset 2, the source sent a damaged batch");
    await_values(&agent, TOPIC, &["a", "b"]);
    eventually("it is counted", || agent.metric("virga_import_halted_partitions", &[]) == 1.0);

    broker.log().batches[2] = good.clone().set(RawBatch::MAGIC, [1]);
    assert!(import(&agent, "check old").stdout.contains("ancient-0: the source holds messages of format 1"));
    import(&agent, "start old").success();
    await_status(&agent, "/halts", "older than Kafka 0.11");

    broker.log().batches[2] = good;
    import(&agent, "start old").success();
    await_values(&agent, TOPIC, &["a", "b", "c", "d"]);
}

#[test]
fn a_new_leader_is_followed_unless_it_lacks_copied_records() {
    for regrows in [true, false] {
        let (broker, agent) = importing(&["a", "b"]);
        broker.log().elect(2);
        broker.log().append("c");
        await_values(&agent, TOPIC, &["a", "b", "c"]);

        let mut log = broker.log();
        if regrows {
            log.elect(2);
            ["x", "y"].into_iter().for_each(|value| log.append(value));
        } else {
            log.batches.truncate(1);
        }
        drop(log);
        await_status(&agent, "/halts", "truncated");
        import(&agent, "start old").success();
        assert_eq!(status(&agent)["halted_partitions"], 1);
        await_values(&agent, TOPIC, &["a", "b", "c"]);
    }
}

#[test]
fn nothing_is_promoted_while_groups_lack_a_coordinator_or_change_it() {
    let (broker, agent) = importing(&["a"]);
    broker.log().coordinator = -1;
    await_status(&agent, "/found/groups", "__consumer_offsets has no leader");
    let mut promotion = virga(&agent, "import promote old").spawn();
    eventually("the promotion ends", || {
        broker.log().coordinator_epoch += 1;
        !promotion.is_running()
    });
    assert_exit(promotion.wait(), 5, "__consumer_offsets has no leader");
    assert_exit(promotion.wait(), 5, "changed coordinators");
    assert_eq!(status(&agent)["copies"], 1);
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn records_that_are_gone_and_a_topic_that_is_another_are_never_passed_in_silence() {
    let kafka = &Estate::shared().kafka;
    let mut old = kafka.client();
    let create = |old: &mut Client, topic, retention, value| {
        old.create_topic_with(topic, 1, &[("retention.ms", retention)]);
        old.await_leaders(topic, 1);
        old.produce(topic, 0, Batch::of([value])).unwrap();
    };
    let topics = [("gone.outrun", "86400000"), ("gone.repartition", "-1"), ("gone.again", "-1")];
    topics.into_iter().for_each(|(topic, retention)| create(&mut old, topic, retention, "a"));
    let agent = Source::new(kafka.address, "").dev();
    import(&agent, r"start old --topics gone\..*").success();
    topics.into_iter().for_each(|(topic, _)| await_values(&agent, topic, &["a"]));

    agent.freeze();
    for topic in ["gone.outrun", "gone.repartition"] {
        // A fetch may still be waiting on the source, and would get up to 8 MiB of these.
        for _ in 0..12 {
            old.produce(topic, 0, Batch::of([vec![b'b'; 900_000]])).unwrap();
        }
        old.produce(topic, 0, Batch::of(["d"])).unwrap();
        old.delete_records(topic, 13);
    }
    old.call(5, &request!(DeleteTopicsRequest { timeout_ms: 30_000, topic_names: ["gone.again"] }));
    eventually("the topic is gone", || bounds(&mut old, "gone.again", 0).is_none());
    create(&mut old, "gone.again", "-1", "x");
    old.produce("gone.again", 0, Batch::of(["y"])).unwrap();
    agent.thaw();

    await_status(&agent, "/halts", "to 12 before they were copied");
    await_status(&agent, "/halts", "gone.again-0 has halted: its topic was deleted on the source and created again");
    assert_same(&mut old, &mut agent.client(), "gone.repartition", 0);
    assert!(agent.log().contains("the source deleted records before they were copied"));
    assert_exit(import(&agent, "promote old"), 5, "gone.outrun-0 has halted");

    import(&agent, r"start old --topics gone\..* --skip-expired").success();
    await_values(&agent, "gone.outrun", &["d"]);
    await_values(&agent, "gone.again", &["a"]);
    delete_topic(&mut agent.client(), "gone.again");
    await_values(&agent, "gone.again", &["x", "y"]);
}
