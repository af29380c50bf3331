//! DescribeLogDirs, v1–4.
//!
//! A partition's size is that of its batches in the bucket. Only its leader reports it, so that a sum over all brokers
//! counts it once. A bucket has no capacity, so the total and usable bytes are unknown.

use kafka_protocol::ResponseError::KafkaStorageError;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use super::LOG_DIR;
use crate::pure::ledger::Topic;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::topics::{self, wire_name};
use crate::server::kafka::view::ClusterView;

impl Serve for DescribeLogDirsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeLogDirsResponse {
        let dir = DescribeLogDirsResult::default().with_log_dir(LOG_DIR.into());
        if call.broker.journal.catch_up_to(call.arrived).await.is_err() {
            return DescribeLogDirsResponse::default()
                .with_results(vec![dir.with_error_code(KafkaStorageError.code())]);
        }
        let ledger = call.broker.journal.ledger();
        let view = ClusterView::of(call);
        let node = call.node();
        let describe = |topic: &Topic, is_wanted: &dyn Fn(i32) -> bool| {
            let all = view.leaders(topic).zip(ledger.partitions(topic));
            let own = all.filter(|&((index, leader), _)| leader == node && is_wanted(index));
            let partitions = Vec::from_iter(own.map(|((index, _), partition)| {
                DescribeLogDirsPartition::default()
                    .with_partition_index(index)
                    .with_partition_size(partition.bytes.try_into().unwrap_or(i64::MAX))
            }));
            (!partitions.is_empty())
                .then(|| DescribeLogDirsTopic::default().with_name(wire_name(&topic.name)).with_partitions(partitions))
        };
        let topics = match self.topics {
            None => ledger.topics().filter_map(|topic| describe(topic, &|_| true)).collect(),
            Some(wanted) => topics::merged(wanted.into_iter().map(|topic| (topic.topic, topic.partitions)))
                .iter()
                .filter_map(|(name, indexes)| describe(ledger.topic_named(name)?, &|index| indexes.contains(&index)))
                .collect(),
        };
        DescribeLogDirsResponse::default().with_results(vec![dir.with_topics(topics)])
    }
}
