//! A deleted topic's records, while it can be undeleted and afterwards.

use kafka_protocol::ResponseError::{UnknownTopicId, UnknownTopicOrPartition};

use super::compaction::set_config;
use super::*;
use crate::backup::{await_backup, successor};
use crate::groups::{at, commit, commit_request, committed, listed, patiently};
use crate::support::{Dev, EARLIEST, LATEST, fetch_request, request};
use crate::transactions::producer::{Producer, TransactionVersion};
use crate::transactions::{TOPIC, all_committed, await_checkpoint};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_deleted_topic_is_hidden_on_every_agent_and_comes_back_whole_after_upkeep() {
    let cluster = Cluster::new();
    let writer = idle(cluster.launch()).start();
    let mut client = writer.client();
    client.create_topic_with(TOPIC, 1, &[("max.message.bytes", "1000")]);
    client.create_topic("neighbour", 1);
    let [first, beside] = [TOPIC, "neighbour"].map(|topic| produce_request(topic, [(0, Batch::of(["in an object"]))]));
    write(&mut client, together(first, beside));
    let [mut aborting, mut committing] = ["a", "c"].map(|id| Producer::init(&mut client, id, TransactionVersion::V2));
    aborting.send(&mut client, 0, "aborted");
    committing.send(&mut client, 0, "committed");
    committing.send_offset(&mut client, "relay", ("", -1), 1).unwrap();
    set_config(&mut client, TOPIC, "virga.latency", "low");
    client.produce(TOPIC, 0, Batch::of(["inline".repeat(50)])).unwrap();
    assert!(!holds(&cluster, "inline"));
    let id = client.call(12, &request!(MetadataRequest { topics: [{ name: TOPIC }] })).topics[0].topic_id;

    let deleted = client.call(6, &request!(DeleteTopicsRequest { topics: [{ name: null, topic_id: id }] }));
    assert_eq!(deleted.responses[0].error_code, 0);
    aborting.abort(&mut client).unwrap();
    committing.commit(&mut client).unwrap();
    let others = [(); 2].map(|()| hasty(cluster.launch()).start());
    for agent in others.iter().chain([&writer]) {
        let mut client = agent.client();
        assert_eq!(client.call(12, &request!(MetadataRequest { topics: null })).topics.len(), 1);
        assert_eq!(client.produce(TOPIC, 0, Batch::of(["refused"])), Err(UnknownTopicOrPartition));
        let mut by_id = fetch_request(TOPIC, [(0, 0)]);
        by_id.topics[0].topic_id = id;
        by_id.topics[0].topic = Default::default();
        assert_eq!(client.call(13, &by_id).responses[0].partitions[0].error_code, UnknownTopicId.code());
        assert_eq!(patiently(|| committed(&mut client, "relay")), Ok(vec![]));
    }
    await_checkpoint(&cluster);
    await_merged(&cluster);
    purge_topic(&mut client, "neighbour");
    eventually("the neighbour is purged", || cluster.number("SELECT count(DISTINCT topic) FROM virga.extents") == 1);
    verify(&cluster).success();

    let newcomer = hasty(cluster.launch()).start();
    topic_command(&others[0], &format!("undelete {TOPIC}")).success();
    for agent in others.iter().chain([&writer, &newcomer]) {
        let mut client = agent.client();
        assert_eq!(all_committed(&mut client, 0), ["in an object", "committed", &"inline".repeat(50)]);
        assert_eq!(patiently(|| committed(&mut client, "relay")), Ok(vec![at(TOPIC, 1)]));
        assert!(client.produce(TOPIC, 0, Batch::of([[0; 2000]])).is_err(), "the topic has its config");
    }
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["next"])), Ok(6));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn verify_names_a_deleted_topic_that_could_not_come_back() {
    let cluster = Cluster::new();
    let agent = idle(cluster.launch()).start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    client.produce("t", 0, Batch::of(["lost"])).unwrap();
    delete_topic(&mut client, "t");
    cluster.delete_object(&keys(&cluster, "ingest/")[0]);
    let exit = verify(&cluster);
    assert!(!exit.status.success() && exit.stdout.contains("the deleted t-0, offsets 0 to 0"), "{exit:?}");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn records_leave_the_bucket_once_their_topic_has_expired_or_is_purged() {
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).start();
    let mut client = agent.client();
    for (topic, time) in [("expires", "1000"), ("purged", "3600000"), ("waits", "3600000")] {
        client.create_topic_with(topic, 1, &[("virga.undelete.ms", time)]);
        client.produce(topic, 0, Batch::of([format!("the secret that {topic}")])).unwrap();
        delete_topic(&mut client, topic);
    }
    topic_command(&agent, "delete purged --purge").success();
    for topic in ["expires", "purged"] {
        eventually("it is out of the bucket", || !holds(&cluster, &format!("the secret that {topic}")));
        assert_eq!(topic_command(&agent, &format!("undelete {topic}")).status.code(), Some(3));
    }
    assert!(agent.log().contains("purged a deleted topic after its virga.undelete.ms"));
    topic_command(&agent, "undelete waits").success();
    assert_eq!(client.fetch_values("waits", 0), ["the secret that waits"]);
}

#[test]
fn records_that_grew_too_old_meanwhile_stay_if_the_topic_comes_back_with_a_longer_retention() {
    let dev = Dev::new();
    let agent = dev.launch().flag("--upkeep-interval", "1h").start();
    let mut client = agent.client();
    for topic in ["longer", "same"] {
        client.create_topic_with(topic, 1, &[("retention.ms", "1"), ("max.message.bytes", "1000")]);
        client.produce(topic, 0, Batch::of(["old"])).unwrap();
        delete_topic(&mut client, topic);
    }
    agent.kill();

    let agent = hasty(dev.launch()).start();
    for config in ["retention.ms=never", "retention=-1", "virga.table=true"] {
        assert!(!topic_command(&agent, &format!("undelete longer --set {config}")).status.success(), "{config}");
    }
    topic_command(&agent, "undelete longer --set retention.ms=-1").success();
    topic_command(&agent, "undelete same").success();
    let mut client = agent.client();
    eventually("retention has had a turn", || client.offset("same", 0, EARLIEST) == 1);
    assert_eq!(client.fetch_values("longer", 0), ["old"]);
    assert!(client.produce("longer", 0, Batch::of([[0; 2000]])).is_err(), "it has its other configs");
}

#[test]
fn a_group_outlasts_its_retention_for_a_deleted_topic_unless_it_is_deleted_itself() {
    let dev = Dev::new();
    let agent = dev.launch().flag("--upkeep-interval", "1h").start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    client.create_topic("other", 1);
    for (group, topic) in [("kept", "t"), ("removed", "t"), ("witness", "other")] {
        commit(&mut client, &commit_request(group, topic, 7)).unwrap();
    }
    delete_topic(&mut client, "t");
    assert_eq!(client.call(2, &request!(DeleteGroupsRequest { groups_names: ["removed"] })).results[0].error_code, 0);
    agent.kill();

    let agent = hasty(dev.launch()).flag("--offsets-retention", "1s").start();
    eventually("the younger group has expired", || listed(&mut agent.client()).iter().all(|it| it.0 != "witness"));
    agent.kill();
    let agent = dev.start();
    topic_command(&agent, "undelete t").success();
    let offsets = ["kept", "removed"].map(|group| patiently(|| committed(&mut agent.client(), group)));
    assert_eq!(offsets, [Ok(vec![at("t", 7)]), Ok(vec![])]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_deleted_topic_is_in_the_backup_and_skips_the_gap() {
    let lost = Cluster::new();
    let agent = lost.launch().flag("--upkeep-interval", "200ms").start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    client.produce("t", 0, Batch::of(["backed up"])).unwrap();
    delete_topic(&mut client, "t");
    await_backup(&lost);
    agent.kill();

    let cluster = successor(&lost);
    cluster.restore().run().success();
    let agent = cluster.start();
    topic_command(&agent, "undelete t").success();
    assert_eq!(Vec::from_iter(agent.client().fetch_data("t", 0).iter().map(Record::text)), ["backed up"]);
    assert!(agent.client().offset("t", 0, LATEST) > 1_000_000);
}

/// librdkafka takes the success of a batch for that of all before it.
#[test]
fn no_batch_overtakes_one_that_was_refused_while_its_topic_was_gone() {
    let agent = Dev::new().start();
    let mut admin = agent.client();
    // The last has more partitions than a connection remembers refusals for.
    for (topic, partitions, is_undeleted) in [("undeleted", 1, true), ("recreated", 1, false), ("wide", 300, true)] {
        admin.create_topic(topic, partitions);
        let (id, last) = (admin.init_producer(), partitions - 1);
        let batch = |sequence: i32| Batch::of([sequence.to_string()]).producer(id, 0, sequence);
        admin.produce(topic, last, batch(0)).unwrap();
        delete_topic(&mut admin, topic);
        let (mut overtaking, mut retrying) = (agent.client(), agent.client());
        let refused = overtaking.call(12, &produce_request(topic, (0..partitions).map(|index| (index, batch(1)))));
        let mut answers = refused.responses[0].partition_responses.iter();
        assert!(answers.all(|answer| answer.error_code == UnknownTopicOrPartition.code()));
        assert_eq!(retrying.produce(topic, last, batch(1)), Err(UnknownTopicOrPartition));
        assert_eq!(retrying.produce(topic, last, batch(2)), Err(UnknownTopicOrPartition));
        match is_undeleted {
            true => _ = topic_command(&agent, &format!("undelete {topic}")).success(),
            false => admin.create_topic(topic, partitions),
        }

        assert!(overtaking.try_call(12, &produce_request(topic, [(last, batch(2))])).is_err(), "{topic}");
        retrying.produce(topic, last, batch(1)).unwrap();
        retrying.produce(topic, last, batch(2)).unwrap();
        assert_eq!(admin.fetch_values(topic, last), ["0", "1", "2"][usize::from(!is_undeleted)..]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn every_write_that_was_acknowledged_around_a_deletion_comes_back() {
    let cluster = Cluster::new();
    let (first, second) = (hasty(cluster.launch()).start(), hasty(cluster.launch()).start());
    second.client().create_topic_with("t", 1, &[("virga.latency", "auto")]);
    let (mut writer, mut acknowledged) = (first.client(), Vec::new());
    for round in 0..5 {
        let values = Vec::from_iter((0..40).map(|number| format!("{round} {number} {}", "x".repeat(number * 500))));
        let mut pending = Vec::new();
        std::thread::scope(|scope| {
            for (number, value) in values.iter().enumerate() {
                pending.push(writer.start_produce("t", 0, Batch::of([value])));
                if number == 20 {
                    assert!(writer.finish_produce(pending.remove(0)).is_ok());
                    acknowledged.push(values[0].clone());
                    scope.spawn(|| delete_topic(&mut second.client(), "t"));
                }
            }
        });
        for (pending, value) in pending.into_iter().zip(&values[1..]) {
            match writer.finish_produce(pending) {
                Ok(_) => acknowledged.push(value.clone()),
                Err(error) => assert_eq!(error, UnknownTopicOrPartition),
            }
        }
        topic_command(&second, "undelete t").success();
        assert!(second.client().fetch_values("t", 0) == acknowledged, "in round {round}");
    }
}
