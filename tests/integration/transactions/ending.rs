//! Commits, aborts, fencing and timeouts.

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::DeleteTopicsRequest;

use super::producer::{Producer, TRANSACTION_VERSIONS, TransactionVersion};
use super::{TOPIC, all_committed, await_checkpoint, ends, outcome, start_with_upkeep};
use crate::support::{Cluster, Dev, Record, eventually, topic_name};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_transaction_spans_agents_and_outlives_them() {
    for transaction_version in TRANSACTION_VERSIONS {
        let cluster = Cluster::new();
        let agents = [start_with_upkeep(&cluster), start_with_upkeep(&cluster)];
        let [a, b] = &mut agents.each_ref().map(|agent| agent.client());
        a.create_topic(TOPIC, 2);
        let mut producer = Producer::init(b, "teller", transaction_version);
        for (value, commits) in [("kept", true), ("void", false)] {
            producer.send(a, 0, value);
            producer.send(b, 1, value);
            producer.end(a, commits).unwrap();
        }
        producer.send(b, 0, "open");
        await_checkpoint(&cluster);
        producer.send(a, 1, "open");
        agents.into_iter().for_each(|agent| agent.kill());

        let successor = cluster.start();
        let client = &mut successor.client();
        for partition in 0..2 {
            assert_eq!(ends(client, partition), (4, 5));
            assert_eq!(all_committed(client, partition), ["kept"]);
        }
        producer.commit(client).unwrap();
        for partition in 0..2 {
            assert_eq!(all_committed(client, partition), ["kept", "open"]);
        }
    }
}

#[test]
fn bad_requests_change_nothing() {
    for transaction_version in TRANSACTION_VERSIONS {
        let dev = Dev::new();
        let agent = dev.start();
        let client = &mut agent.client();
        client.create_topic(TOPIC, 2);
        let mut zombie = Producer::init(client, "teller", transaction_version);
        assert_eq!((zombie.epoch, zombie.commit(client)), (0, Err(InvalidTxnState)));
        zombie.send(client, 0, "zombie");
        let mut producer = Producer::init(client, "teller", transaction_version);
        producer.send(client, 0, "real");

        assert_eq!(zombie.produce(client, 0, Record::new("late")), Err(InvalidProducerEpoch));
        assert_eq!(zombie.send_offset(client, "group", ("", -1), 1).map_err(drop), Err(()));
        assert_eq!([zombie.commit(client), zombie.abort(client)], [Err(ProducerFenced); 2]);
        for timeout in [-1, 0, 900_001] {
            let refused = Producer::with_timeout(client, "teller", transaction_version, timeout);
            assert_eq!(refused.err(), Some(InvalidTransactionTimeout));
        }
        if transaction_version == TransactionVersion::V1 {
            assert_eq!(producer.produce(client, 1, Record::new("not added")), Err(InvalidTxnState));
        }
        let mut impostor = Producer::init(client, "other", transaction_version);
        (impostor.id, impostor.epoch) = (producer.id, producer.epoch);
        assert_eq!(impostor.produce(client, 0, Record::new("forged")), Err(InvalidProducerIdMapping));
        assert_eq!([ends(client, 0), ends(client, 1)], [(2, 3), (0, 0)]);

        for _ in ["first try", "retry"] {
            producer.clone().commit(client).unwrap();
            assert_eq!(producer.clone().abort(client), Err(InvalidTxnState));
        }
        assert_eq!(ends(client, 0), (4, 4));
        assert_eq!(all_committed(client, 0), ["real"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_write_that_is_held_up_stays_out_of_the_next_transaction() {
    for transaction_version in TRANSACTION_VERSIONS {
        let cluster = Cluster::new();
        let bucket = cluster.s3_proxy();
        // So that its only upload is the write's.
        let quiet = cluster.launch().flag("--backup", false).flag("--upkeep-interval", "1h");
        let (quick, slow) = (cluster.start(), quiet.env("AWS_ENDPOINT_URL", bucket.url()).start());
        let (client, stuck) = (&mut quick.client(), &mut slow.client());
        client.create_topic_with(TOPIC, 1, &[("virga.latency", "normal")]);
        let mut producer = Producer::init(client, "teller", transaction_version);
        producer.add(client, 0).unwrap();

        let puts = bucket.puts();
        bucket.black_hole();
        let pending = stuck.send(producer.version(9, 12), &producer.produce_request(0, Record::new("late")));
        eventually("the write is on its way to the bucket", || bucket.puts() > puts);
        slow.freeze();
        bucket.heal();
        producer.abort(client).unwrap();
        producer.add(client, 0).unwrap();
        slow.thaw();
        let late = outcome(stuck.receive(pending).responses[0].partition_responses[0].error_code);
        assert_eq!(
            late,
            Err(if transaction_version == TransactionVersion::V1 { KafkaStorageError } else { InvalidProducerEpoch })
        );

        producer.send(client, 0, "next");
        producer.commit(client).unwrap();
        assert_eq!(all_committed(client, 0), ["next"]);
    }
}

#[test]
fn upkeep_aborts_what_has_timed_out_and_forgets_idle_ids() {
    let dev = Dev::new();
    let agent = dev.launch().flag("--upkeep-interval", "50ms").flag("--transactional-id-expiration", "3s").start();
    let client = &mut agent.client();
    client.create_topic(TOPIC, 1);
    let mut producer = Producer::with_timeout(client, "teller", TransactionVersion::V2, 1).unwrap();
    producer.send(client, 0, "void");
    eventually("the transaction is aborted", || ends(client, 0) == (2, 2));
    assert!(producer.commit(client).is_err());
    assert!(all_committed(client, 0).is_empty());

    eventually("the id expires", || producer.commit(client) == Err(InvalidProducerIdMapping));
    assert_eq!(Producer::init(client, "teller", TransactionVersion::V2).epoch, 0);
}

#[test]
fn a_deleted_topic_does_not_hang_its_transaction() {
    let dev = Dev::new();
    let agent = dev.start();
    let client = &mut agent.client();
    client.create_topic(TOPIC, 1);
    let mut producer = Producer::init(client, "teller", TransactionVersion::V2);
    producer.send(client, 0, "in the old topic");
    client.call(5, &DeleteTopicsRequest::default().with_topic_names(vec![topic_name(TOPIC)]));
    client.create_topic(TOPIC, 1);
    assert_eq!(ends(client, 0), (0, 0));
    producer.send(client, 0, "in the new one");
    producer.commit(client).unwrap();
    assert_eq!(ends(client, 0), (2, 2));
    assert_eq!(all_committed(client, 0), ["in the new one"]);
}
