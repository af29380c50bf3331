use std::time::Duration;

use super::{configs, named};
use crate::pure::config::catalog::TOPIC;
use crate::pure::config::{BrokerConfig, Described, Synonym, TopicConfig, describe_cluster};
use crate::pure::record::{Rules, TimestampType};

/// The name and value, the codes of the source and the type, and the synonyms with their sources.
fn line(described: &Described) -> String {
    let Described { name, value, source, kind, read_only, synonyms, .. } = described;
    let synonym = |Synonym { name, value, source }: &Synonym| format!("{name}={value}/{}", source.code());
    let synonyms = synonyms.iter().map(synonym).collect::<Vec<_>>().join(", ");
    let (value, access) = (value.as_deref().unwrap_or("null"), if *read_only { "ro" } else { "rw" });
    format!("{name}={value} {} {} {access} [{synonyms}]", source.code(), kind.code())
}

#[track_caller]
fn check(all: &[Described], expected: &[&str]) {
    for expected in expected {
        let (name, _) = expected.split_once('=').unwrap();
        assert_eq!(line(&named(all.to_vec(), name)), *expected);
    }
}

#[test]
fn the_catalog_is_sorted_and_its_defaults_are_valid() {
    assert!(TOPIC.is_sorted_by(|one, next| one.name < next.name));
    for entry in TOPIC {
        assert_eq!(entry.default.map_or(Ok(()), |default| entry.values.check(entry.name, default)), Ok(()));
    }
}

#[test]
fn a_new_topic() {
    // Kafka starts a cluster with this one default set.
    let cluster = configs(&[("min.insync.replicas", "1")]);
    let lines: Vec<_> = TopicConfig { topic: &configs(&[]), cluster: &cluster }.describe().iter().map(line).collect();
    assert_eq!(lines, include_str!("kafka-topic.txt").lines().collect::<Vec<_>>());
}

#[test]
fn a_new_broker() {
    let settings = configs(&[("node.id", "1"), ("broker.id", "1"), ("log.dirs", "/data")]);
    let cluster = configs(&[("min.insync.replicas", "1")]);
    let lines: Vec<_> = BrokerConfig { settings: &settings, cluster: &cluster }.describe().iter().map(line).collect();
    // Kafka can change most of these while it runs. The differential suite compares them with Kafka itself.
    let elsewhere = "listener producer.id.expiration.ms= sasl. ssl. max.connections connections.max.reauth.ms= group.consumer.max.size=";
    let is_shared = |line: &&str| !elsewhere.split(' ').any(|start| line.starts_with(start));
    let lines: Vec<_> = lines.iter().map(String::as_str).filter(is_shared).collect();
    assert_eq!(lines, include_str!("kafka-broker.txt").lines().collect::<Vec<_>>());
}

#[test]
fn layers() {
    let cluster = configs(&[("log.cleanup.policy", "compact"), ("log.retention.ms", " 5000")]);
    let topic = configs(&[("cleanup.policy", "delete"), ("internal.segment.bytes", "5"), ("preallocate", " TRUE")]);
    check(
        &TopicConfig { topic: &topic, cluster: &cluster }.describe(),
        &[
            "cleanup.policy=delete 1 7 rw [cleanup.policy=delete/1, log.cleanup.policy=compact/3, \
             log.cleanup.policy=delete/5]",
            "internal.segment.bytes=5 1 3 rw [internal.segment.bytes=5/1]",
            "preallocate=true 1 1 rw [preallocate=true/1, log.preallocate=false/5]",
            "retention.ms=5000 3 5 rw [log.retention.ms= 5000/3, log.retention.hours=168/5]",
        ],
    );
    check(
        &BrokerConfig { settings: &configs(&[]), cluster: &cluster }.describe(),
        &["log.retention.ms=5000 3 5 rw [log.retention.ms= 5000/3, log.retention.hours=168/5]"],
    );
    assert_eq!(
        describe_cluster(&cluster).iter().map(line).collect::<Vec<_>>(),
        [
            "log.cleanup.policy=compact 3 7 rw [log.cleanup.policy=compact/3]",
            "log.retention.ms= 5000 3 5 rw [log.retention.ms= 5000/3]",
        ]
    );
}

#[test]
fn any_negative_cluster_retention_is_forever() {
    let cluster = configs(&[("log.retention.ms", "-5")]);
    let described = TopicConfig { topic: &configs(&[]), cluster: &cluster }.describe();
    check(&described, &["retention.ms=-1 3 5 rw [log.retention.ms=-5/3, log.retention.hours=168/5]"]);
}

#[test]
fn batch_rules() {
    let rules = |topic, cluster| TopicConfig { topic: &configs(topic), cluster: &configs(cluster) }.batch_rules();
    let defaults = Rules {
        max_batch_bytes: 1_048_588,
        max_decompressed_record_bytes: 2_147_483_639,
        requires_keys: false,
        timestamp_type: TimestampType::CreateTime,
        max_past: Duration::from_millis(i64::MAX.unsigned_abs()),
        max_future: Duration::from_secs(3600),
    };
    assert_eq!(rules(&[], &[]), defaults);
    assert_eq!(
        rules(
            &[
                ("max.message.bytes", " +10"),
                ("cleanup.policy", "delete, compact"),
                ("message.timestamp.after.max.ms", "0")
            ],
            &[("message.max.bytes", "20"), ("log.message.timestamp.type", "LogAppendTime ")],
        ),
        Rules {
            max_batch_bytes: 10,
            requires_keys: true,
            timestamp_type: TimestampType::LogAppendTime,
            max_future: Duration::ZERO,
            ..defaults
        }
    );
}
