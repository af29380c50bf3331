//! Describing, creating, growing and deleting topics.

use kafka_protocol::messages::{BrokerId, CreateTopicsRequest, DescribeTopicPartitionsRequest};

use super::*;

fn describe(s: &mut Stage, case: &str, name: &str) {
    s.settle();
    ask!(s, case, MetadataRequest { topics: [{ name: name }], allow_auto_topic_creation: false });
}

pub fn metadata(s: &mut Stage) {
    let (topic, missing) = (s.topic("t", 2), s.missing_topic());
    ask!(s, "a topic", MetadataRequest { topics: [{ name: topic }] });
    ask!(s, "a repeat", MetadataRequest { topics: [{ name: topic }, { name: topic }] });
    ask!(s, "illegal names", MetadataRequest { topics: [{ name: "no good" }, { name: ".." }, { name: "" }] });
    s.survey("an empty list", "topics", &request!(MetadataRequest { topics: [] }));
    if s.version >= 1 {
        s.survey("all topics", "topics", &request!(MetadataRequest { topics: null }));
    }
    if s.version >= 4 {
        ask!(s, "unknown topics", MetadataRequest {
            topics: [{ name: missing }, { name: "no good" }], allow_auto_topic_creation: false
        });
    }
    if s.version >= 8 {
        ask!(s, "operations", MetadataRequest {
            topics: [{ name: topic }, { name: missing }],
            allow_auto_topic_creation: false,
            include_topic_authorized_operations: true,
            include_cluster_authorized_operations: s.version <= 10
        });
    }
    if s.version >= 10 {
        ask!(s, "by id", MetadataRequest {
            topics: [{ name: null, topic_id: topic.id }, { name: null, topic_id: missing.id }]
        });
        ask!(s, "by id and name", MetadataRequest { topics: [{ name: missing, topic_id: topic.id }] });
    }
    let new = s.name("new");
    ask!(s, "creating a topic", MetadataRequest { topics: [{ name: new }] });
    s.until(&request!(MetadataRequest { topics: [{ name: new }] }), |reply| reply.topics[0].error_code == 0);
    ask!(s, "the created topic", MetadataRequest { topics: [{ name: new }] });
}

pub fn describe_topic_partitions(s: &mut Stage) {
    let (a, b, missing) = (s.topic("a", 3), s.topic("b", 2), s.name("absent"));
    let both = request!(DescribeTopicPartitionsRequest { topics: [{ name: b }, { name: a }, { name: a }] });
    let from =
        |topic: &str, partition: i32| request!(both, { cursor: { topic_name: topic, partition_index: partition } });
    s.ask("two topics", &both);
    for limit in [-1, 0, 2, 3, 4, 5] {
        ask!(s, &format!("a limit of {limit}"), both, { response_partition_limit: limit });
    }
    ask!(s, "a middle page", from(&a.name, 2), { response_partition_limit: 2 });
    s.ask("the last page", &from(&b.name, 1));
    s.ask("a cursor past a topic's end", &from(&a.name, 9));
    s.ask("a negative cursor", &from(&a.name, -1));
    s.ask("a cursor outside the list", &from(&missing, 0));
    ask!(s, "unknown topics", both, { topics: [{ name: missing }, { name: "no good" }, { name: b }] });
    // Other plays' topics may fill the page, but none sorts between these two.
    let [first, _] = ["z.1", "z.2"].map(|end| s.topic(&format!("{}{end}", s.name("")), 1));
    let all = DescribeTopicPartitionsRequest::default().with_response_partition_limit(1);
    ask!(s, "a page of all topics", all, { cursor: { topic_name: first } });
}

fn new_topic(name: &str, partitions: i32, replicas: i16) -> CreateTopicsRequest {
    request!(CreateTopicsRequest { topics: [{ name: name, num_partitions: partitions, replication_factor: replicas }] })
}

pub fn create_topics(s: &mut Stage) {
    let _steady = configs::steady_defaults();
    for (case, name, partitions, replicas) in [
        ("a topic", s.name("a.b"), 2, 1),
        ("an existing topic", s.name("a.b"), 2, 1),
        ("a name that differs only in . and _", s.name("a_b"), 1, 1),
        ("defaults", s.name("defaults"), -1, -1),
        ("no partitions", s.name("bad"), 0, 1),
        ("negative partitions", s.name("bad"), -2, 1),
        ("too many partitions", s.name("bad"), i32::MAX, 1),
        ("no replicas", s.name("bad"), 1, 0),
        ("negative replicas", s.name("bad"), 1, -2),
        ("an empty name", String::new(), 1, 1),
        ("a dot", ".".into(), 1, 1),
        ("an illegal character", "no/good".into(), 1, 1),
        ("a long name", "x".repeat(250), 1, 1),
        ("the metadata log", "__cluster_metadata".into(), 1, 1),
    ] {
        s.ask(case, &new_topic(&name, partitions, replicas));
    }
    describe(s, "the created topic", &s.name("a.b"));
    ask!(s, "a repeat", CreateTopicsRequest { topics: [{ name: s.name("bad") }, { name: s.name("bad") }] });
    ask!(s, "nothing", CreateTopicsRequest {});
    with_configs(s);
    with_assignments(s);
    ask!(s, "validate_only", new_topic(&s.name("bad"), 1, 1), { validate_only: true });
    // Whether Kafka has this topic yet depends on which tests came first.
    ask!(s, "an internal topic", new_topic("__share_group_state", 1, 1), { validate_only: true });
    s.ask("more replicas than brokers", &new_topic(&s.name("replicated"), 1, 3));
    describe(s, "the refused topic", &s.name("bad"));
}

fn with_configs(s: &mut Stage) {
    for (case, topic, name, value) in [
        ("a config", "configured", "retention.ms", " 1000 "),
        ("a typo", "bad", "retention.sm", "1000"),
        ("a wrong type", "bad", "retention.ms", "soon"),
        ("out of range", "bad", "min.insync.replicas", "0"),
        ("an unknown policy", "bad", "cleanup.policy", "shred"),
        ("tiered storage", "bad", "remote.storage.enable", "true"),
    ] {
        let mut request = new_topic(&s.name(topic), 1, 1);
        request.topics[0] = request!(request.topics[0], { configs: [{ name: name, value: value }] });
        s.ask(case, &request);
    }
    ask!(s, "a null config", CreateTopicsRequest {
        topics: [{
            name: s.name("bad"), num_partitions: 1, replication_factor: 1,
            configs: [{ name: "segment.ms", value: null }]
        }]
    });
}

fn with_assignments(s: &mut Stage) {
    for (case, name, partitions, second, replicas) in [
        ("an assignment", "assigned", -1, 1, &[NODE][..]),
        ("an assignment and a count", "bad", 2, 1, &[NODE]),
        ("an assignment with a hole", "bad", -1, 2, &[NODE]),
        ("a partition assigned twice", "bad", -1, 0, &[NODE]),
        ("assigned to nobody", "bad", -1, 1, &[]),
        ("assigned to an unknown broker", "bad", -1, 1, &[77]),
        ("assigned to a broker twice", "bad", -1, 1, &[NODE, NODE]),
    ] {
        let mut request = new_topic(&s.name(name), partitions, -1);
        request.topics[0] =
            request!(request.topics[0], { assignments: [{ broker_ids: [NODE] }, { partition_index: second }] });
        request.topics[0].assignments[1].broker_ids.extend(replicas.iter().map(|&node| BrokerId(node)));
        s.ask(case, &request);
    }
}

pub fn create_partitions(s: &mut Stage) {
    let topic = s.topic("t", 2);
    let base = request!(CreatePartitionsRequest { timeout_ms: TIMEOUT });
    for (case, count) in [("more", 3), ("as many", 3), ("fewer", 1), ("a negative count", -1), ("too many", 200_000)] {
        // Kafka would really try to create them all.
        let validate_only = count > 3;
        ask!(s, case, base, {
            topics: [{ name: topic, count: count, assignments: null }], validate_only: validate_only
        });
    }
    ask!(s, "validate_only", base, { topics: [{ name: topic, count: 9, assignments: null }], validate_only: true });
    ask!(s, "unknown topics", base, { topics: [{ name: s.name("missing"), count: 9 }, { name: "no good", count: 9 }] });
    ask!(s, "a repeat", base, { topics: [{ name: topic, count: 8 }, { name: topic, count: 9 }] });
    ask!(s, "too few assignments", base, { topics: [{ name: topic, count: 4, assignments: [] }] });
    for (case, node) in [("assigned to an unknown broker", 77), ("an assignment", NODE)] {
        ask!(s, case, base, { topics: [{ name: topic, count: 4, assignments: [{ broker_ids: [node] }] }] });
    }
    ask!(s, "assigned to nobody", base, { topics: [{ name: topic, count: 5, assignments: [{ broker_ids: [] }] }] });
    describe(s, "the grown topic", &topic.name);
}

pub fn delete_topics(s: &mut Stage) {
    let (topic, kept, missing) = (filled_topic(s), s.topic("kept", 1), s.missing_topic());
    let base = request!(DeleteTopicsRequest { timeout_ms: TIMEOUT });
    for (case, names) in [
        ("a topic and an unknown one", [topic.as_ref(), missing.as_ref()]),
        ("a deleted topic and an illegal name", [topic.as_ref(), "no good"]),
        ("a repeat", [kept.as_ref(), kept.as_ref()]),
    ] {
        match s.version {
            6.. => ask!(s, case, base, { topics: [{ name: names[0] }, { name: names[1] }] }),
            _ => ask!(s, case, base, { topic_names: names }),
        };
    }
    describe(s, "the deleted topic", &topic.name);
    let again = s.topic("filled", 1);
    s.client.produce(&again.name, 0, batch(&[1])).unwrap();
    ask!(s, "a topic created again", ListOffsetsRequest {
        replica_id: -1, topics: [{ name: again, partitions: [{ timestamp: -1 }] }]
    });
    if s.version >= 6 {
        ask!(s, "by id", base, { topics: [{ topic_id: again.id }, { topic_id: missing.id }] });
        ask!(s, "a name with an id", base, { topics: [{ name: kept, topic_id: kept.id }] });
        ask!(s, "neither name nor id", base, { topics: [{ name: null }] });
        ask!(s, "once by name and once by id", base, { topics: [{ name: kept }, { topic_id: kept.id }] });
    }
    describe(s, "the kept topic", &kept.name);
}
