//! Every config that Virga knows.

use self::Inherits::{From, Nothing, Through};
use super::ConfigType;
use super::values::Values::{self, AnyOf, Boolean, GzipLevel, Int, Long, OneOf, Ratio, Replicas, Text};
use crate::pure::format::Version;

/// A topic config.
pub(super) struct Entry {
    pub name: &'static str,
    pub values: Values,
    /// Kafka's internal configs and Virga's own have none, and are described only once they are set.
    pub default: Option<&'static str>,
    pub inherits: Inherits,
    pub documentation: &'static str,
    /// The first format that has this config.
    pub since: Version,
    /// The values that came later, each with the first format that has it.
    pub newer_values: &'static [(&'static str, Version)],
}

/// The broker config that sets a topic config for the whole cluster.
#[derive(Clone, Copy)]
pub(super) enum Inherits {
    Nothing,
    /// A config with the same default.
    From(&'static str),
    /// A config with no default of its own, and the read-only one behind it.
    Through(&'static str, &'static str),
}

/// A broker config that only an agent's settings can change.
pub(super) struct ReadOnly {
    pub name: &'static str,
    pub kind: ConfigType,
    pub default: Option<&'static str>,
    pub documentation: &'static str,
}

impl Entry {
    pub fn named(name: &str) -> Option<&'static Entry> {
        TOPIC.binary_search_by_key(&name, |entry| entry.name).ok().map(|index| &TOPIC[index])
    }

    pub fn inheriting(cluster_name: &str) -> Option<&'static Entry> {
        TOPIC.iter().find(|entry| entry.cluster_name() == Some(cluster_name))
    }

    pub fn cluster_name(&self) -> Option<&'static str> {
        match self.inherits {
            Nothing => None,
            From(name) | Through(name, _) => Some(name),
        }
    }

    pub fn cluster_default(&self) -> Option<&'static str> {
        self.default.filter(|_| matches!(self.inherits, From(_)))
    }

    pub fn cluster_values(&self) -> Values {
        if self.name == "retention.ms" { Values::Retention } else { self.values }
    }
}

impl ReadOnly {
    pub fn named(name: &str) -> Option<&'static ReadOnly> {
        READ_ONLY.iter().find(|entry| entry.name == name)
    }
}

const INT_MAX: i32 = i32::MAX;
const LONG_MAX: &str = "9223372036854775807";
const COMPRESSIONS: Values = OneOf(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]);
const SCHEMA_CHECKS: Values = OneOf(&["none", "id", "payload"]);

const NO_DISKS: &str = "Has no effect: Virga keeps no log files.";
const NO_REPLICAS: &str = "Has no effect: the bucket, not a set of replicas, keeps records safe.";
const NO_TIERS: &str = "Has no effect: every record is in the bucket from the start.";
const NO_INTERNAL_TOPICS: &str = "Has no effect: offsets and transactions are kept in the metadata store.";

/// Sorted by name.
#[rustfmt::skip]
pub(super) static TOPIC: &[Entry] = &[
    topic("cleanup.policy", AnyOf(&["compact", "delete"]), "delete", From("log.cleanup.policy"),
        "Whether old records are deleted, compacted by key, both or neither."),
    topic("compression.gzip.level", GzipLevel, "-1", From("compression.gzip.level"),
        "The level at which agents compress, if compression.type is gzip."),
    topic("compression.lz4.level", Int(1, 17), "9", From("compression.lz4.level"),
        "Has no effect: agents compress with LZ4's fast mode."),
    topic("compression.type", COMPRESSIONS, "producer", From("compression.type"),
        "The codec in which batches are stored. With producer, each keeps its own, which costs no copy."),
    topic("compression.zstd.level", Int(-131_072, 22), "3", From("compression.zstd.level"),
        "The level at which agents compress, if compression.type is zstd. Levels above 19 count as 19."),
    topic("delete.retention.ms", Long(0), "86400000", From("log.cleaner.delete.retention.ms"),
        "How long compaction keeps a tombstone."),
    topic("errors.deadletterqueue.group.enable", Boolean, "false", Nothing,
        "Whether share groups may write their dead letters to this topic."),
    topic("file.delete.delay.ms", Long(0), "60000", From("log.segment.delete.delay.ms"), NO_DISKS),
    topic("flush.messages", Long(1), LONG_MAX, From("log.flush.interval.messages"), NO_DISKS),
    topic("flush.ms", Long(0), LONG_MAX, Through("log.flush.interval.ms", "log.flush.scheduler.interval.ms"), NO_DISKS),
    topic("follower.replication.throttled.replicas", Replicas, "", Nothing, NO_REPLICAS),
    topic("index.interval.bytes", Int(0, INT_MAX), "4096", From("log.index.interval.bytes"), NO_DISKS),
    Entry { default: None, ..topic("internal.segment.bytes", Int(i32::MIN, INT_MAX), "", Nothing, NO_DISKS) },
    topic("leader.replication.throttled.replicas", Replicas, "", Nothing, NO_REPLICAS),
    topic("local.retention.bytes", Long(-2), "-2", From("log.local.retention.bytes"), NO_TIERS),
    topic("local.retention.ms", Long(-2), "-2", From("log.local.retention.ms"), NO_TIERS),
    topic("max.compaction.lag.ms", Long(1), LONG_MAX, From("log.cleaner.max.compaction.lag.ms"),
        "The age at which a record is due for compaction, however little there is to gain."),
    topic("max.decompressed.message.bytes", Int(1, INT_MAX - 8), "2147483639", From("max.decompressed.message.bytes"),
        "The largest that one record of a compressed batch may be once decompressed."),
    topic("max.message.bytes", Int(0, INT_MAX), "1048588", From("message.max.bytes"),
        "The largest batch that a producer may send, after compression."),
    topic("message.timestamp.after.max.ms", Long(0), "3600000", From("log.message.timestamp.after.max.ms"),
        "How far a producer's timestamp may lie ahead of the broker's clock."),
    topic("message.timestamp.before.max.ms", Long(0), LONG_MAX, From("log.message.timestamp.before.max.ms"),
        "How far a producer's timestamp may lie behind the broker's clock."),
    topic("message.timestamp.type", OneOf(&["CreateTime", "LogAppendTime"]), "CreateTime",
        From("log.message.timestamp.type"), "Whether records carry the producer's time or the broker's."),
    topic("min.cleanable.dirty.ratio", Ratio, "0.5", From("log.cleaner.min.cleanable.ratio"),
        "The share of a partition that must be new before it is compacted again."),
    topic("min.compaction.lag.ms", Long(0), "0", From("log.cleaner.min.compaction.lag.ms"),
        "How long a record is safe from compaction."),
    topic("min.insync.replicas", Int(1, INT_MAX), "1", From("min.insync.replicas"), NO_REPLICAS),
    topic("preallocate", Boolean, "false", From("log.preallocate"), NO_DISKS),
    topic("remote.copy.lag.bytes", Long(-1), "-1", From("log.remote.copy.lag.bytes"), NO_TIERS),
    topic("remote.copy.lag.ms", Long(-1), "0", From("log.remote.copy.lag.ms"), NO_TIERS),
    topic("remote.log.copy.disable", Boolean, "false", Nothing, NO_TIERS),
    topic("remote.log.delete.on.disable", Boolean, "false", Nothing, NO_TIERS),
    topic("remote.storage.enable", Boolean, "false", Nothing,
        "Must stay false: every record is in the bucket from the start."),
    topic("retention.bytes", Long(i64::MIN), "-1", From("log.retention.bytes"),
        "The size beyond which a partition's oldest records are deleted; -1 for no limit."),
    topic("retention.ms", Long(-1), "604800000", Through("log.retention.ms", "log.retention.hours"),
        "The age beyond which records are deleted; -1 for no limit."),
    topic("segment.bytes", Int(1 << 20, INT_MAX), "1073741824", From("log.segment.bytes"), NO_DISKS),
    topic("segment.index.bytes", Int(4, INT_MAX), "10485760", From("log.index.size.max.bytes"), NO_DISKS),
    topic("segment.jitter.ms", Long(0), "0", Through("log.roll.jitter.ms", "log.roll.jitter.hours"), NO_DISKS),
    topic("segment.ms", Long(1), "604800000", Through("log.roll.ms", "log.roll.hours"),
        "Under five minutes, it makes compaction look at the topic more often. Virga keeps no log files."),
    topic("unclean.leader.election.enable", Boolean, "false", From("unclean.leader.election.enable"), NO_REPLICAS),
    of_deletion("virga.delete.protected", Boolean, "Whether every attempt to delete the topic is refused."),
    Entry { default: None, newer_values: &[("auto", Version::V2)],
        ..topic("virga.latency", OneOf(&["normal", "auto", "low"]), "", From("virga.latency"),
        "With auto or low, light producers are answered once the metadata store has their batches, before the bucket \
         does; low topics come first. With normal, every batch waits for the bucket.") },
    Entry { default: None, ..topic("virga.schema.validation.key", SCHEMA_CHECKS, "", Nothing,
        "Whether a key's schema id must belong to the subject TOPIC-key, and whether its payload must decode too.") },
    Entry { default: None, ..topic("virga.schema.validation.value", SCHEMA_CHECKS, "", Nothing,
        "Whether a value's schema id must belong to the subject TOPIC-value, and whether its payload must decode too.") },
    of_table("virga.table", Boolean, "Whether the topic's committed records are also kept as an Apache Iceberg table."),
    of_table("virga.table.commit.ms", Long(100), "How often the table takes new records; 60000 unless it is set."),
    of_table("virga.table.history.ms", Long(0), "How long the table's old snapshots stay; 3600000 unless it is set."),
    of_table("virga.table.max.wait.ms", Long(0),
        "How long retention waits for a table that is behind; 86400000 unless it is set."),
    of_table("virga.table.name", Text, "The table's name, if that is not the topic's."),
    of_table("virga.table.partition", Text, "How the table is partitioned; day(_kafka.timestamp) unless it is set."),
    of_table("virga.table.retention.ms", Long(-1), "The age beyond which the table's rows are deleted; -1 for no limit."),
    of_table("virga.table.schema", OneOf(&["id", "latest", "none"]),
        "Whether each value names its schema, has the latest of the subject TOPIC-value, or stays bytes."),
    of_deletion("virga.undelete.ms", Long(0),
        "How long the topic can be undeleted after it is deleted. Its records stay in the bucket until then."),
];

/// The broker configs that tools and frameworks look up.
#[rustfmt::skip]
pub(super) static READ_ONLY: &[ReadOnly] = &[
    broker("advertised.listeners", ConfigType::List, None, "Where clients are told to find this agent."),
    broker("authorizer.class.name", ConfigType::String, Some(""), "Empty unless ACLs are enforced."),
    broker("auto.create.topics.enable", ConfigType::Boolean, Some("true"), "Whether asking for a topic can create it."),
    broker("broker.id", ConfigType::Int, Some("-1"), "The older name of node.id."),
    broker("broker.rack", ConfigType::String, None, "This agent's zone."),
    broker("connections.max.idle.ms", ConfigType::Long, Some("600000"), "How long a silent connection is kept."),
    broker("connections.max.reauth.ms", ConfigType::Long, Some("0"),
        "How soon a connection must log in again; 0 for never."),
    broker("default.replication.factor", ConfigType::Int, Some("1"), NO_REPLICAS),
    broker("delete.topic.enable", ConfigType::Boolean, Some("true"), "Whether topics can be deleted."),
    broker("fetch.max.bytes", ConfigType::Int, Some("57671680"), "The most that one fetch returns."),
    broker("group.consumer.heartbeat.interval.ms", ConfigType::Int, Some("5000"),
        "How often members on the consumer protocol send heartbeats."),
    broker("group.consumer.max.size", ConfigType::Int, Some("2147483647"),
        "The most members that a group on the consumer protocol may have."),
    broker("group.consumer.session.timeout.ms", ConfigType::Int, Some("45000"),
        "How long a silent member on the consumer protocol stays in its group."),
    broker("group.initial.rebalance.delay.ms", ConfigType::Int, Some("3000"),
        "How long a new classic group waits for more members."),
    broker("group.max.session.timeout.ms", ConfigType::Int, Some("1800000"),
        "The longest session that a member of a classic group may ask for."),
    broker("group.max.size", ConfigType::Int, Some("2147483647"), "The most members that a classic group may have."),
    broker("group.min.session.timeout.ms", ConfigType::Int, Some("6000"),
        "The shortest session that a member of a classic group may ask for."),
    broker("listener.security.protocol.map", ConfigType::String,
        Some("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT"),
        "Each listener's protocol."),
    broker("listeners", ConfigType::List, Some("PLAINTEXT://:9092"), "Where this agent listens for clients."),
    broker("log.dir", ConfigType::List, Some("/tmp/kafka-logs"), NO_DISKS),
    broker("log.dirs", ConfigType::List, None, "The name under which the sizes of partitions are reported."),
    broker("log.flush.scheduler.interval.ms", ConfigType::Long, Some(LONG_MAX), NO_DISKS),
    broker("log.retention.hours", ConfigType::Int, Some("168"),
        "How long records are kept unless log.retention.ms is set."),
    broker("log.retention.minutes", ConfigType::Int, None, "Never set: use log.retention.ms."),
    broker("log.roll.hours", ConfigType::Int, Some("168"), NO_DISKS),
    broker("log.roll.jitter.hours", ConfigType::Int, Some("0"), NO_DISKS),
    broker("max.connections", ConfigType::Int, Some("2147483647"), "The most connections that this agent takes."),
    broker("max.connections.per.ip", ConfigType::Int, Some("2147483647"),
        "The most connections that this agent takes from one address."),
    broker("node.id", ConfigType::Int, None, "The number by which clients know this agent's address."),
    broker("num.partitions", ConfigType::Int, Some("1"), "How many partitions a topic gets unless its creator says."),
    broker("offset.metadata.max.bytes", ConfigType::Int, Some("4096"),
        "The longest note that a committed offset may carry."),
    broker("offsets.retention.minutes", ConfigType::Int, Some("10080"), "How long an empty group's offsets are kept."),
    broker("offsets.topic.num.partitions", ConfigType::Int, Some("50"),
        "How many partitions __consumer_offsets has, once somebody asks for it."),
    broker("offsets.topic.replication.factor", ConfigType::Short, Some("3"), NO_INTERNAL_TOPICS),
    broker("producer.id.expiration.ms", ConfigType::Int, Some("86400000"), "How long a silent producer is remembered."),
    broker("remote.log.storage.system.enable", ConfigType::Boolean, Some("false"), NO_TIERS),
    broker("sasl.enabled.mechanisms", ConfigType::List, Some("GSSAPI"),
        "The mechanisms that listeners with SASL offer."),
    broker("sasl.kerberos.principal.to.local.rules", ConfigType::List, Some("DEFAULT"),
        "How a Kerberos principal names a user."),
    broker("sasl.kerberos.service.name", ConfigType::String, None, "The service as which GSSAPI is offered."),
    broker("sasl.oauthbearer.expected.audience", ConfigType::List, Some(""), "A token's aud must hold one of these."),
    broker("sasl.oauthbearer.expected.issuer", ConfigType::String, None, "What a token's iss must be."),
    broker("sasl.oauthbearer.jwks.endpoint.refresh.ms", ConfigType::Long, Some("3600000"),
        "How often the issuer's keys are read again."),
    broker("sasl.oauthbearer.jwks.endpoint.url", ConfigType::String, None,
        "Where the issuer's keys are, without any password or query."),
    broker("sasl.oauthbearer.sub.claim.name", ConfigType::String, Some("sub"), "The claim that names the user."),
    broker("socket.request.max.bytes", ConfigType::Int, Some("104857600"), "The largest request that is read."),
    broker("ssl.client.auth", ConfigType::String, Some("none"),
        "Whether listeners with the protocol SSL demand a certificate."),
    broker("ssl.keystore.location", ConfigType::String, None, "The file of this agent's certificate."),
    broker("ssl.keystore.type", ConfigType::String, Some("JKS"), "PEM if this agent has a certificate."),
    broker("ssl.principal.mapping.rules", ConfigType::String, Some("DEFAULT"),
        "How a client certificate's subject names a user."),
    broker("ssl.truststore.location", ConfigType::String, None,
        "The file of the authorities for clients' certificates."),
    broker("ssl.truststore.type", ConfigType::String, Some("JKS"), "PEM if there are such authorities."),
    broker("transaction.max.timeout.ms", ConfigType::Int, Some("900000"),
        "The longest that a transaction may stay open."),
    broker("transaction.state.log.min.isr", ConfigType::Int, Some("2"), NO_INTERNAL_TOPICS),
    broker("transaction.state.log.replication.factor", ConfigType::Short, Some("3"), NO_INTERNAL_TOPICS),
    broker("transactional.id.expiration.ms", ConfigType::Int, Some("604800000"),
        "How long an unused transactional id is remembered."),
];

const fn topic(
    name: &'static str,
    values: Values,
    default: &'static str,
    inherits: Inherits,
    documentation: &'static str,
) -> Entry {
    Entry { name, values, default: Some(default), inherits, documentation, since: Version::V1, newer_values: &[] }
}

const fn of_table(name: &'static str, values: Values, documentation: &'static str) -> Entry {
    Entry { default: None, since: Version::V2, ..topic(name, values, "", Nothing, documentation) }
}

const fn of_deletion(name: &'static str, values: Values, documentation: &'static str) -> Entry {
    Entry { inherits: From(name), ..of_table(name, values, documentation) }
}

const fn broker(
    name: &'static str,
    kind: ConfigType,
    default: Option<&'static str>,
    documentation: &'static str,
) -> ReadOnly {
    ReadOnly { name, kind, default, documentation }
}
