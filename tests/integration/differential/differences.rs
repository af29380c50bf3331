//! Every intended difference from Apache Kafka. `docs/compatibility.md` is generated from this list.

/// Where a difference shows: the API, the script's case, the reply's field, Kafka's value and Virga's, as a failing
/// test prints them. `*` stands for any text, and `|` separates choices.
pub type Pattern = [&'static str; 5];

pub struct Difference {
    pub what: &'static str,
    pub why: &'static str,
    pub seen: &'static [Pattern],
}

/// Produce v3 predates the first of these.
const RETRIABLE: &str = "KafkaStorageError|NotLeaderOrFollower";
const NOT_DEFAULTS: &str = "one broker|an unknown default|a default without meaning here";

#[rustfmt::skip]
pub const DIFFERENCES: &[Difference] = &[
    Difference {
        what: "Only the APIs and versions in the table above are advertised.",
        why: "The requests are those of Kafka 4.1, and for share groups of 4.4. Clients fall back to the newest version that both sides know.",
        seen: &[
            ["ApiVersions", "*", "api_keys[*]", "present", "absent"],
            ["ApiVersions", "*", "api_keys[*].max_version", "*", "*"],
        ],
    },
    Difference {
        what: "The features are fixed, and `metadata.version` is 4.1.",
        why: "They describe what this release can do. Tools show that one as the cluster's version.",
        seen: &[
            ["ApiVersions", "*", "supported_features[*|finalized_features_epoch", "*", "*"],
            ["ApiVersions", "*", "finalized_features[*]", "present", "absent"],
            ["ApiVersions", "*", "finalized_features[metadata.version].*", "*", "27"],
            ["UpdateFeatures", "a downgrade", "error_code", "None", "InvalidUpdateVersion"],
        ],
    },
    Difference {
        what: "The leader epoch is -1 everywhere, and the one in a request is ignored.",
        why: "Every agent serves every partition. Given a constant 0, librdkafka 2.4–2.7 would stay on a dead agent.",
        seen: &[
            ["Metadata", "*", "*.leader_epoch", "0", "-1"],
            ["DescribeTopicPartitions", "*", "*.leader_epoch", "0", "-1"],
            ["Fetch", "*", "*.records[*].leader_epoch", "0", "-1"],
            ["Fetch", "a future leader epoch", "*.error_code", "UnknownLeaderEpoch", "None"],
            ["ListOffsets", "*", "*.leader_epoch", "0", "-1"],
            ["ListOffsets", "a future leader epoch", "*.error_code", "UnknownLeaderEpoch", "None"],
            ["ShareFetch", "*", "*.records[*].leader_epoch", "0", "-1"],
            ["DescribeShareGroupOffsets", "*", "*.leader_epoch", "0", "-1"],
        ],
    },
    Difference {
        what: "A salted password of the wrong length is refused, as are an empty salt and a name over 1 KiB.",
        why: "No password could match it, and every agent holds all users in memory.",
        seen: &[["AlterUserScramCredentials", "a salted password of the wrong length", "*.error_code", "None", "UnacceptableCredential"]],
    },
    Difference {
        what: "Every leader epoch ends where the partition does.",
        why: "Consumers ask in order to detect truncation, and no log is ever truncated.",
        seen: &[
            ["OffsetForLeaderEpoch", "no epoch|a future epoch", "*.end_offset", "-1", "6|0"],
            ["OffsetForLeaderEpoch", "no epoch|a future epoch", "*.leader_epoch", "-1", "0|5"],
        ],
    },
    Difference {
        what: "A gap in a producer's sequence gets a retriable error for 20 s, and only then \
               `OUT_OF_ORDER_SEQUENCE_NUMBER`.",
        why: "The missing batch may still be inside another agent, and some clients take that code as fatal.",
        seen: &[["Produce", "a gap|a new epoch with a gap", "*.error_code", "OutOfOrderSequenceNumber", RETRIABLE]],
    },
    Difference {
        what: "A producer that is known never to have written to a partition must start at sequence 0.",
        why: "If its first batch failed and its second were accepted, librdkafka would count both as delivered.",
        seen: &[["Produce", "a first batch with a gap", "*.error_code", "None", RETRIABLE]],
    },
    Difference {
        what: "A retry is recognized among a producer's last 16 batches, not 5.",
        why: "The Java client can run further ahead while it retries one batch.",
        seen: &[["Produce", "a retry from seven batches ago", "*.error_code", "OutOfOrderSequenceNumber", "None"]],
    },
    Difference {
        what: "A retry gets the same answer as the original.",
        why: "Kafka adds an append time even where the topic uses the producer's time.",
        seen: &[["Produce", "a retry|an older retry", "*.log_append_time_ms", "*", "-1"]],
    },
    Difference {
        what: "Records whose offset deltas do not count from 0 are `INVALID_RECORD`.",
        why: "Kafka renumbers them, which means rewriting the batch.",
        seen: &[["Produce", "wrong offset deltas", "*.error_code", "None", "InvalidRecord"]],
    },
    Difference {
        what: "An unknown codec is `UNSUPPORTED_COMPRESSION_TYPE`, and bad compressed data is `INVALID_RECORD`.",
        why: "Kafka fails with `UNKNOWN_SERVER_ERROR`.",
        seen: &[
            ["Produce", "an unknown codec", "*.error_code", "UnknownServerError", "UnsupportedCompressionType"],
            ["Produce", "garbage for gzip", "*.error_code", "UnknownServerError", "InvalidRecord"],
        ],
    },
    Difference {
        what: "A refusal always gives an existing partition's start.",
        why: "Kafka leaves it out for faults that it finds early.",
        seen: &[["Produce", "*", "*.log_start_offset", "-1", "0"]],
    },
    Difference {
        what: "A fetch session belongs to its connection. Elsewhere it is not found, and the client opens another.",
        why: "Behind a load balancer, the next connection may reach another agent.",
        seen: &[["Fetch", "a session on another connection", "error_code", "None", "FetchSessionIdNotFound"]],
    },
    Difference {
        what: "The record with the highest timestamp is never one that DeleteRecords removed.",
        why: "Kafka may give an offset that can no longer be read.",
        seen: &[["DeleteRecords", "the offset with the max timestamp", "", "3", "5"]],
    },
    Difference {
        what: "A topic that is created by asking for it is in the same answer.",
        why: "It can be written to at once, so the client need not ask again.",
        seen: &[["Metadata", "creating a topic", "*.error_code", "UnknownTopicOrPartition", "None"]],
    },
    Difference {
        what: "A replication factor may exceed the number of brokers.",
        why: "The bucket does the replicating, so one agent is as durable as three.",
        seen: &[["CreateTopics", "more replicas than brokers", "*.error_code", "InvalidReplicationFactor", "None"]],
    },
    Difference {
        what: "The names of Kafka's internal topics are reserved.",
        why: "Tools would take an empty topic of such a name for Kafka's own records.",
        seen: &[["CreateTopics", "an internal topic", "*.error_code", "None|TopicAlreadyExists", "InvalidRequest"]],
    },
    Difference {
        what: "With `validate_only`, the answer has no topic id.",
        why: "The id that Kafka gives belongs to no topic.",
        seen: &[["CreateTopics", "validate_only", "*.topic_id", "topic *", "00000000-*"]],
    },
    Difference {
        what: "A new cluster has no cluster-wide `min.insync.replicas`. The value is the same built-in 1.",
        why: "Kafka sets one for the sake of its leader elections.",
        seen: &[
            ["CreateTopics", "*", "*[min.insync.replicas].config_source", "3", "5"],
            ["DescribeConfigs", "*", "*[min.insync.replicas].*source", "3", "5"],
            ["DescribeConfigs", "*", "*[min.insync.replicas]|*[min.insync.replicas].synonyms[1]", "present", "absent"],
        ],
    },
    Difference {
        what: "A new cluster has the cluster-wide default `virga.latency=auto`, which every topic shows.",
        why: "It lets [light producers](low-latency.md) be answered without waiting for the bucket.",
        seen: &[
            ["CreateTopics", "*", "*[virga.latency]", "absent", "present"],
            ["DescribeConfigs", "*", "*[virga.latency]", "absent", "present"],
        ],
    },
    Difference {
        what: "A new cluster has the cluster-wide default `virga.undelete.ms=86400000`, which every topic shows.",
        why: "A deleted topic can be [undeleted](storage.md#undo-a-deletion) for that long.",
        seen: &[
            ["CreateTopics", "*", "*[virga.undelete.ms]", "absent", "present"],
            ["DescribeConfigs", "*", "*[virga.undelete.ms]", "absent", "present"],
        ],
    },
    Difference {
        what: "A broker shows the defaults of topics, and the configs that tools look up. The latter are read-only, \
               and show the agent's own flags and limits.",
        why: "Kafka's other broker configs tune disks, replicas and threads that Virga does not have.",
        seen: &[
            ["DescribeConfigs", "the broker", "results[1].configs[*]", "present", "absent"],
            ["DescribeConfigs", "the broker", "*[listeners].read_only", "false", "true"],
            ["DescribeConfigs", "the broker", "*[listener.*].read_only|*[ssl.*].read_only|*[sasl.*].read_only", "false", "true"],
            ["DescribeConfigs", "the broker", "*[max.connections*].*|*[group.consumer.max.size].*", "*", "*"],
            ["DescribeConfigs", "the broker", "*[producer.id.expiration.ms].read_only", "false", "true"],
            ["DescribeConfigs", "the broker", "*listeners].value|*[log.dirs].value", "*", "PLAINTEXT://*|/bucket"],
            ["DescribeConfigs", "the broker", "*[group.max.size].*|*[offsets.topic.num.partitions].*", "*", "*"],
        ],
    },
    Difference {
        what: "The quorum's voters are the brokers, at their own addresses, and its offsets count changes to the cluster.",
        why: "PostgreSQL orders the metadata, so there is no quorum, and no voter ever lags.",
        seen: &[
            ["DescribeQuorum", "the log", "*.high_watermark|*.log_end_offset|*.leader_epoch", "*", "*"],
            ["DescribeQuorum", "the log", "nodes[*", "*", "*"],
        ],
    },
    Difference {
        what: "Telemetry is advertised while a subscription exists, and its sums are asked for as totals.",
        why: "Kafka advertises it if it has a plugin that takes the metrics. Virga shows each client's last push.",
        seen: &[["GetTelemetrySubscriptions", "a subscribed client", "delta_temporality", "true", "false"]],
    },
    Difference {
        what: "The only broker configs that can be changed are the cluster-wide defaults of topic configs.",
        why: "Agents are identical. Kafka also stores names that it does not know, which hides typos.",
        seen: &[
            ["AlterConfigs", NOT_DEFAULTS, "*.error_code", "None", "InvalidRequest"],
            ["IncrementalAlterConfigs", NOT_DEFAULTS, "*.error_code", "None", "InvalidRequest"],
        ],
    },
    Difference {
        what: "Loggers have no configs.",
        why: "An agent's flags set the log level.",
        seen: &[
            ["DescribeConfigs", "the loggers", "*.configs[*]", "present", "absent"],
            ["ListConfigResources", "loggers", "config_resources[1]", "present", "absent"],
        ],
    },
    Difference {
        what: "Appending to a list and subtracting from it ignore spaces around the items.",
        why: "Setting the list ignores them too.",
        seen: &[["IncrementalAlterConfigs", "the list after subtracting with spaces", "", "compact", ""]],
    },
    Difference {
        what: "An unknown operation on a config is `INVALID_REQUEST`.",
        why: "Kafka fails with `UNKNOWN_SERVER_ERROR`.",
        seen: &[
            ["IncrementalAlterConfigs", "an unknown operation", "*.error_code", "UnknownServerError", "InvalidRequest"],
        ],
    },
    Difference {
        what: "What a request names twice is described once.",
        why: "Otherwise a small request could ask for a huge answer.",
        seen: &[
            ["DescribeConfigs", "a repeat", "results[t again]", "present", "absent"],
            ["DescribeProducers", "a repeat", "*.partitions[0 again]", "present", "absent"],
        ],
    },
    Difference {
        what: "The quotas `request_percentage` and `controller_mutation_rate` are refused.",
        why: "They share out threads and a controller that Virga does not have, and would not be enforced.",
        seen: &[
            ["AlterClientQuotas", "a share of threads|a rate of mutations", "*.error_code", "None", "InvalidRequest"],
        ],
    },
    Difference {
        what: "The one log directory is called `/bucket`, and its capacity is unknown.",
        why: "A bucket does not fill up.",
        seen: &[
            ["DescribeLogDirs", "*", "*.log_dir", "*", "/bucket"],
            ["DescribeLogDirs", "*", "*.total_bytes|*.usable_bytes", "*", "-1"],
        ],
    },
    Difference {
        what: "A member that repeats a heartbeat whose reply was lost is sent its assignment again.",
        why: "The lost reply may have held it.",
        seen: &[["ConsumerGroupHeartbeat", "a lost reply", "assignment", "null", "present"]],
    },
    Difference {
        what: "A group has no `streams.*` configs.",
        why: "They are for the Streams rebalance protocol.",
        seen: &[["DescribeConfigs", "a group*", "*.configs[streams.*]", "present", "absent"]],
    },
    Difference {
        what: "A member of a share group gets its partitions with its first heartbeat, and so at a lower epoch.",
        why: "The start offsets are saved along with the member. Kafka sets them up in the background.",
        seen: &[
            ["ShareGroupHeartbeat", "the first member", "assignment.topic_partitions[*]", "absent", "present"],
            ["ShareGroupHeartbeat", "*", "member_epoch", "*", "*"],
            ["ShareGroupDescribe", "*", "*_epoch", "*", "*"],
        ],
    },
    Difference {
        what: "A share group has a start offset in a partition from its first assignment on.",
        why: "Kafka chooses it at the first fetch, so with `latest` it skips the records that are written in between.",
        seen: &[["DescribeShareGroupOffsets", "all", "*.start_offset|*.lag", "-1", "0|1"]],
    },
    Difference {
        what: "Acknowledging a record before a share group's start offset is `INVALID_RECORD_STATE`, unless the record \
               has been deleted.",
        why: "The member did not hold it. Kafka reports success, though another member may have processed the record.",
        seen: &[["ShareAcknowledge", "before the start offset", "*.error_code", "None", "InvalidRecordState"]],
    },
    Difference {
        what: "A producer that fences an open transaction gets its epoch at once, not `CONCURRENT_TRANSACTIONS`.",
        why: "The transaction is aborted in the same step.",
        seen: &[
            ["InitProducerId", "during a transaction", "error_code", "ConcurrentTransactions", "None"],
            ["DescribeTransactions", "after fencing", "*.transaction_state", "CompleteAbort", "Empty"],
            ["DescribeTransactions", "after fencing", "*.producer_epoch|*.transaction_start_time_ms", "2|now", "3|-1"],
        ],
    },
    Difference {
        what: "Every transactional write and offset must name its producer's own transactional id.",
        why: "Kafka checks only the first in each partition.",
        seen: &[
            ["Produce", "an unknown transactional id writes", "*.error_code", "None", "InvalidProducerIdMapping"],
            ["TxnOffsetCommit", "an unknown transactional id", "*.error_code", "None", "InvalidProducerIdMapping"],
        ],
    },
    Difference {
        what: "An operator's abort ends the whole transaction and fences its producer. An operator cannot commit.",
        why: "A marker in only some partitions would leave a transaction half aborted.",
        seen: &[
            ["WriteTxnMarkers", "a commit", "*.error_code", "None", "InvalidRequest"],
            ["DescribeTransactions", "after an operator's abort", "*.transaction_state", "Ongoing", "CompleteAbort"],
            ["DescribeTransactions", "after an operator's abort", "*.producer_epoch|*.topics[t]", "1|present", "2|absent"],
            ["Fetch", "after an operator's abort", "*.records[1].producer_epoch", "1", "2"],
        ],
    },
    Difference {
        what: "A transaction's partitions do not include `__consumer_offsets`. A producer is described by its last \
               batch, not by its last marker, and without a coordinator's epoch.",
        why: "That topic is only a copy of the offsets, and there is no coordinator.",
        seen: &[
            ["DescribeTransactions", "a transaction with offsets", "*.topics[__consumer_offsets]", "present", "absent"],
            ["DescribeProducers", "after a transaction", "*.coordinator_epoch|*.last_timestamp", "0|now", "*"],
        ],
    },
];
