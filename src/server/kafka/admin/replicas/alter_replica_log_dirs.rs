//! AlterReplicaLogDirs, v1–2. Every partition is already in the only log directory.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{LogDirNotFound, RequestTimedOut, UnknownTopicOrPartition};
use kafka_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use kafka_protocol::messages::{AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse};

use super::LOG_DIR;
use crate::server::kafka::dispatch::{Call, Serve};

impl Serve for AlterReplicaLogDirsRequest {
    async fn serve(self, call: &mut Call<'_>) -> AlterReplicaLogDirsResponse {
        let is_fresh = call.broker.journal.catch_up_to(call.arrived).await.is_ok();
        let ledger = call.broker.journal.ledger();
        let mut codes = BTreeMap::<_, BTreeMap<_, _>>::new();
        for dir in self.dirs {
            for wanted in dir.topics {
                let topic = ledger.topic_named(&wanted.name);
                let code = |index| match topic.and_then(|topic| topic.partition_id(index)) {
                    _ if dir.path.as_str() != LOG_DIR => LogDirNotFound.code(),
                    _ if !is_fresh => RequestTimedOut.code(),
                    None => UnknownTopicOrPartition.code(),
                    Some(_) => 0,
                };
                codes
                    .entry(wanted.name)
                    .or_default()
                    .extend(wanted.partitions.iter().map(|&index| (index, code(index))));
            }
        }
        let partition = |(index, code)| {
            AlterReplicaLogDirPartitionResult::default().with_partition_index(index).with_error_code(code)
        };
        let results = codes.into_iter().map(|(name, codes)| {
            AlterReplicaLogDirTopicResult::default()
                .with_topic_name(name)
                .with_partitions(codes.into_iter().map(partition).collect())
        });
        AlterReplicaLogDirsResponse::default().with_results(results.collect())
    }
}
