//! The scripts: one for each API, good requests and bad alike. Each becomes a test.

/// `ask!(stage, "the case", ...)` sends `request!(...)`, and has its reply compared.
macro_rules! ask {
    ($stage:ident, $case:expr, $($request:tt)*) => {{
        let request = request!($($request)*);
        $stage.ask($case, &request)
    }};
}

pub(super) use ask;

mod classic;
mod cluster;
mod committed;
mod configs;
pub mod consumer;
mod fetch;
mod groups;
mod offsets;
mod produce;
mod quotas;
mod replicas;
mod shares;
mod telemetry;
mod teller;
mod topics;
mod transactions;
mod users;

use kafka_protocol::messages::ApiKey;

use super::reply::START;
use super::stage::{NODE, Script, Stage, Topic, Waiting};
use crate::support::{Batch, Record, request};

pub use teller::Teller;

macro_rules! scripts {
    ($($api:ident: $module:ident::$script:ident,)*) => {
        pub const SCRIPTS: &[(ApiKey, Script)] = &[$((ApiKey::$api, $module::$script)),*];
        $(
            #[test]
            #[ignore = "needs Apache Kafka; run tests/run"]
            fn $script() {
                super::judge(ApiKey::$api, $module::$script);
            }
        )*
    };
}

scripts! {
    Produce: produce::produce,
    InitProducerId: produce::init_producer_id,
    DescribeProducers: produce::describe_producers,
    Fetch: fetch::fetch,
    ListOffsets: offsets::list_offsets,
    OffsetForLeaderEpoch: offsets::offset_for_leader_epoch,
    DeleteRecords: offsets::delete_records,
    Metadata: topics::metadata,
    DescribeTopicPartitions: topics::describe_topic_partitions,
    CreateTopics: topics::create_topics,
    CreatePartitions: topics::create_partitions,
    DeleteTopics: topics::delete_topics,
    DescribeConfigs: configs::describe_configs,
    AlterConfigs: configs::alter_configs,
    IncrementalAlterConfigs: configs::incremental_alter_configs,
    ListConfigResources: configs::list_config_resources,
    ApiVersions: cluster::api_versions,
    UpdateFeatures: cluster::update_features,
    DescribeCluster: cluster::describe_cluster,
    DescribeQuorum: cluster::describe_quorum,
    FindCoordinator: cluster::find_coordinator,
    DescribeAcls: cluster::describe_acls,
    CreateAcls: cluster::create_acls,
    DeleteAcls: cluster::delete_acls,
    DescribeClientQuotas: quotas::describe_client_quotas,
    AlterClientQuotas: quotas::alter_client_quotas,
    GetTelemetrySubscriptions: telemetry::get_telemetry_subscriptions,
    PushTelemetry: telemetry::push_telemetry,
    SaslHandshake: users::sasl_handshake,
    SaslAuthenticate: users::sasl_authenticate,
    DescribeUserScramCredentials: users::describe_user_scram_credentials,
    AlterUserScramCredentials: users::alter_user_scram_credentials,
    DescribeLogDirs: replicas::describe_log_dirs,
    AlterReplicaLogDirs: replicas::alter_replica_log_dirs,
    ElectLeaders: replicas::elect_leaders,
    AlterPartitionReassignments: replicas::alter_partition_reassignments,
    ListPartitionReassignments: replicas::list_partition_reassignments,
    JoinGroup: classic::join_group,
    SyncGroup: classic::sync_group,
    Heartbeat: classic::heartbeat,
    LeaveGroup: classic::leave_group,
    ConsumerGroupHeartbeat: consumer::consumer_group_heartbeat,
    ConsumerGroupDescribe: consumer::consumer_group_describe,
    ShareGroupHeartbeat: shares::share_group_heartbeat,
    ShareGroupDescribe: shares::share_group_describe,
    ShareFetch: shares::share_fetch,
    ShareAcknowledge: shares::share_acknowledge,
    DescribeShareGroupOffsets: shares::describe_share_group_offsets,
    AlterShareGroupOffsets: shares::alter_share_group_offsets,
    DeleteShareGroupOffsets: shares::delete_share_group_offsets,
    OffsetCommit: committed::offset_commit,
    OffsetFetch: committed::offset_fetch,
    OffsetDelete: committed::offset_delete,
    ListGroups: groups::list_groups,
    DescribeGroups: groups::describe_groups,
    DeleteGroups: groups::delete_groups,
    AddPartitionsToTxn: transactions::add_partitions_to_txn,
    AddOffsetsToTxn: transactions::add_offsets_to_txn,
    TxnOffsetCommit: transactions::txn_offset_commit,
    EndTxn: transactions::end_txn,
    WriteTxnMarkers: transactions::write_txn_markers,
    ListTransactions: transactions::list_transactions,
    DescribeTransactions: transactions::describe_transactions,
}

/// For requests that give the broker a time limit. Kafka fails them at once when it is left at 0.
pub const TIMEOUT: i32 = 100_000;

/// A time shortly before the suite began: the same for both brokers, and too recent for retention.
fn time(millis: i64) -> i64 {
    *START - 60_000 + millis
}

/// A batch with one record for each of these times.
pub fn batch(times: &[i64]) -> Batch {
    Batch::new(times.iter().map(|&millis| Record::new(format!("at {millis}")).key("key").at(time(millis))))
}

/// A topic whose partition 0 holds offsets 0–5 in three batches, partition 1 holds offset 0, and partition 2 nothing.
fn filled_topic(s: &mut Stage) -> Topic {
    let topic = s.topic("filled", 3);
    for (partition, times) in [(0, &[10, 20, 30][..]), (0, &[60, 40]), (0, &[50]), (1, &[10])] {
        s.client.produce(&topic.name, partition, batch(times)).unwrap();
    }
    topic
}
