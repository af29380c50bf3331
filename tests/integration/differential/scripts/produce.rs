//! Writing, and idempotent producers.

use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;

use super::*;
use crate::support::{Codec, RawBatch};

const HOUR: i64 = 3_600_000;

fn write(topic: &Topic, partition: i32, records: impl Into<Bytes>) -> ProduceRequest {
    request!(ProduceRequest {
        acks: -1, timeout_ms: TIMEOUT,
        topic_data: [{
            name: topic, topic_id: topic.id, partition_data: [{ index: partition, records: records.into() }]
        }]
    })
}

fn read_back(s: &mut Stage, case: &str, topic: &Topic, partition: i32) {
    ask!(s, case, FetchRequest {
        topics: [{ topic_id: topic.id, partitions: [{ partition: partition, partition_max_bytes: 1 << 20 }] }]
    });
}

pub fn produce(s: &mut Stage) {
    if s.version < 3 {
        let mut frame = s.client.frame(3, &request!(ProduceRequest { acks: 1 }));
        frame[7] = s.version as u8;
        return s.provoke("a version that is advertised only for librdkafka's sake", &frame);
    }
    let topic = s.topic("t", 4);
    good_writes(s, &topic);
    bad_targets(s, &topic);
    bad_batches(s, &topic);
    idempotence(s, &topic);
    topic_rules(s);
    transactions::produce(s);
}

fn good_writes(s: &mut Stage, topic: &Topic) {
    s.ask("acks=all", &write(topic, 0, batch(&[1, 2])));
    ask!(s, "acks=1", write(topic, 0, batch(&[3])), { acks: 1 });
    s.client.send(s.version, &request!(write(topic, 0, batch(&[4])), { acks: 0 }));
    for codec in Codec::ALL {
        s.ask(&codec.name(), &write(topic, 0, batch(&[5, 6]).codec(codec)));
    }
    let sparse = Record::null().at(time(7)).header("twice", Some("a")).header("twice", None);
    s.ask("nulls and headers", &write(topic, 0, Batch::new([sparse])));
    s.ask("no timestamp", &write(topic, 0, Batch::new([Record::new("timeless").at(-1)])));
    s.ask("no max timestamp", &write(topic, 0, Batch { max_timestamp: -1, ..batch(&[9, 8]) }));
    ask!(s, "two partitions", write(topic, 0, ""), {
        topic_data: [{
            name: topic, topic_id: topic.id,
            partition_data: [{ index: 1, records: batch(&[1]) }, { index: 0, records: batch(&[1]) }]
        }]
    });
    ask!(s, "nothing", write(topic, 0, ""), { topic_data: [{ name: topic, topic_id: topic.id }] });
    read_back(s, "what was written", topic, 0);
}

fn bad_targets(s: &mut Stage, topic: &Topic) {
    let missing = s.missing_topic();
    s.ask("an unknown topic", &write(&missing, 0, batch(&[1])));
    s.ask("an illegal name", &write(&Topic { name: "no good".into(), ..missing }, 0, batch(&[1])));
    s.ask("an unknown partition", &write(topic, 4, batch(&[1])));
    s.ask("a negative partition", &write(topic, -1, batch(&[1])));
    ask!(s, "acks=2", write(topic, 1, batch(&[1])), { acks: 2 });
    ask!(s, "one good and one bad", write(topic, 0, ""), {
        topic_data: [{
            name: topic, topic_id: topic.id,
            partition_data: [{ index: 1, records: batch(&[2]) }, { index: 9, records: batch(&[2]) }]
        }]
    });
    let frame = s.client.frame(s.version, &request!(write(topic, 4, batch(&[1])), { acks: 0 }));
    s.provoke("a failure with acks=0", &frame);
    read_back(s, "only the good ones", topic, 1);
}

fn bad_batches(s: &mut Stage, topic: &Topic) {
    let good = || batch(&[1, 2]);
    let mut misnumbered = good();
    misnumbered.records[1].offset = 0;
    let cases: [(&str, Bytes); _] = [
        ("no bytes", Bytes::new()),
        ("a wrong CRC", good().encode().with_bad_crc().into()),
        ("a cut batch", good().encode().0[..70].to_vec().into()),
        ("a length below the header's", good().encode().set(RawBatch::LENGTH, 5i32.to_be_bytes()).into()),
        ("two batches", [good().encode().0, good().encode().0].concat().into()),
        ("magic 1", good().encode().set(RawBatch::MAGIC, [1]).into()),
        ("magic 3", good().encode().set(RawBatch::MAGIC, [3]).into()),
        ("no records", batch(&[]).into()),
        ("too high a count", good().encode().with_count(3).into()),
        ("too low a count", good().encode().with_count(1).into()),
        ("garbage for records", good().encode().with_payload(&[0x7f; 20]).into()),
        ("a base offset", good().encode().set(0, 7i64.to_be_bytes()).into()),
        ("a control batch", good().flags(Batch::CONTROL).into()),
        ("the broker's timestamp type", good().flags(Batch::LOG_APPEND_TIME).into()),
        ("a time far ahead", batch(&[1, 5 * HOUR]).into()),
        ("a negative sequence", good().producer(1 << 40, 0, -5).into()),
        ("a transactional batch", good().producer(1 << 40, 0, 0).flags(Batch::TRANSACTIONAL).into()),
        ("an unknown codec", good().flags(7).into()),
        ("garbage for gzip", good().codec(Codec::Gzip).encode().with_payload(b"not gzip at all").into()),
    ];
    for (case, records) in cases {
        s.ask(case, &write(topic, 2, records));
    }
    // Null in place of the records cannot be judged: Kafka never answers it.
    read_back(s, "none of the bad ones", topic, 2);
    s.ask("wrong offset deltas", &write(topic, 2, misnumbered));
}

fn idempotence(s: &mut Stage, topic: &Topic) {
    let (producer, late) = (s.client.init_producer(), s.client.init_producer());
    for (case, epoch, sequence) in [
        ("a first batch", 0, 0),
        ("the next batch", 0, 2),
        ("a retry", 0, 2),
        ("an older retry", 0, 0),
        ("an overlap", 0, 1),
        ("a gap", 0, 9),
        ("a new epoch", 1, 0),
        ("the old epoch", 0, 4),
        ("a new epoch with a gap", 2, 5),
    ] {
        s.ask(case, &write(topic, 3, batch(&[1, 2]).producer(producer, epoch, sequence)));
    }
    s.ask("an id that was never issued", &write(topic, 3, batch(&[1]).producer(1 << 40, 0, 5)));
    for sequence in 2..8 {
        s.call(&write(topic, 3, batch(&[1]).producer(producer, 1, sequence)));
    }
    s.ask("a retry from seven batches ago", &write(topic, 3, batch(&[1, 2]).producer(producer, 1, 0)));
    read_back(s, "each batch once", topic, 3);
    s.ask("a first batch with a gap", &write(topic, 3, batch(&[1]).producer(late, 0, 5)));
}

fn topic_rules(s: &mut Stage) {
    let rules =
        [("cleanup.policy", "compact"), ("max.message.bytes", "200"), ("message.timestamp.before.max.ms", "3600000")];
    let strict = s.topic_with("strict", 1, &rules);
    let (keyed, keyless) = (Record::new("v").key("k").at(time(1)), Record::new("v").at(time(1)));
    s.ask("too large", &write(&strict, 0, batch(&[1; 20])));
    s.ask("a time long ago", &write(&strict, 0, batch(&[1, -5 * HOUR])));
    s.ask("no key", &write(&strict, 0, Batch::new([keyed.clone(), keyless.clone()])));
    let old = keyed.clone().at(time(-5 * HOUR));
    let faults = [
        ("three of twenty without a key", [&keyless; 3]),
        ("three too old", [&old; 3]),
        ("both faults", [&keyless, &old, &keyless]),
    ];
    let roomy = s.topic_with("roomy", 1, &[rules[0], rules[2]]);
    for (case, bad) in faults {
        let mut records = vec![keyed.clone(); 20];
        [2, 7, 19].into_iter().zip(bad).for_each(|(index, record)| records[index] = record.clone());
        let answer = s.ask(case, &write(&roomy, 0, Batch::new(records)));
        let named = answer.responses[0].partition_responses[0].record_errors.iter().map(|it| it.batch_index);
        s.compare(
            &format!("the records named for {case}"),
            &format!("{:?}", Vec::from_iter(named)).replace(['[', ']'], ""),
        );
    }
    s.ask("no keys", &write(&strict, 0, Batch::new([keyless.clone(), keyless])));

    let rules = [("message.timestamp.type", "LogAppendTime"), ("min.insync.replicas", "2")];
    let stamped = s.topic_with("stamped", 1, &rules);
    s.ask("the broker's time", &write(&stamped, 0, batch(&[1, 5 * HOUR])));
    read_back(s, "a topic with the broker's time", &stamped, 0);

    for wanted in ["uncompressed", "gzip", "snappy", "lz4"] {
        let packed = s.topic_with(wanted, 1, &[("compression.type", wanted), ("max.message.bytes", "5000")]);
        for codec in [Codec::None, Codec::Gzip, Codec::Lz4] {
            s.ask("a topic with a codec", &write(&packed, 0, batch(&[1, 2]).codec(codec)));
        }
        let swelling = Batch::new([Record::new([b'a'; 20_000]).at(time(3))]).codec(Codec::Gzip);
        s.ask("a batch that the topic's codec may make too large", &write(&packed, 0, swelling));
        let stored = s.client.fetch_batches(&packed.name, 0);
        let stored = Vec::from_iter(stored.iter().map(|batch| (batch.codec.name(), batch.records.len())));
        s.compare("the batches of a topic with a codec", &format!("{stored:?}").replace(['[', ']', '"'], ""));
    }
}

pub fn init_producer_id(s: &mut Stage) {
    s.client.init_producer();
    let first = ask!(s, "a new producer", InitProducerIdRequest { transactional_id: null }).producer_id.0;
    ask!(s, "another", InitProducerIdRequest { transactional_id: null, transaction_timeout_ms: -1 });
    ask!(s, "an empty transactional id", InitProducerIdRequest { transactional_id: "" });
    if s.version >= 3 {
        ask!(s, "a restart", InitProducerIdRequest { transactional_id: null, producer_id: first, producer_epoch: 0 });
        ask!(s, "an id without an epoch", InitProducerIdRequest { transactional_id: null, producer_id: first });
        ask!(s, "an epoch without an id", InitProducerIdRequest { transactional_id: null, producer_epoch: 0 });
    }
    transactions::init_producer_id(s);
}

pub fn describe_producers(s: &mut Stage) {
    let (topic, producer) = (s.topic("t", 2), s.client.init_producer());
    s.call(&write(&topic, 0, batch(&[1, 2]).producer(producer, 0, 0)));
    s.call(&write(&topic, 0, batch(&[5, 4, 3]).producer(producer, 1, 0)));
    s.call(&write(&topic, 1, batch(&[1])));
    ask!(s, "good and bad partitions", DescribeProducersRequest {
        topics: [
            { name: topic, partition_indexes: [0, 1, 2, -1] },
            { name: s.name("missing"), partition_indexes: [0] },
            { name: "no good", partition_indexes: [0] },
        ]
    });
    ask!(s, "a repeat", DescribeProducersRequest { topics: [{ name: topic, partition_indexes: [0, 0] }] });
    ask!(s, "nothing", DescribeProducersRequest {});
    transactions::describe_producers(s);
}
