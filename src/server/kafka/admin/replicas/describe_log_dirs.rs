//! DescribeLogDirs, v1–4.
//!
//! A partition's size is that of its batches in the bucket. Only its leader reports it, so that a sum over all brokers
//! counts it once. A bucket has no capacity, so the total and usable bytes are unknown.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::KafkaStorageError;
use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse, TopicName};

use super::LOG_DIR;
use crate::pure::ids::TopicId;
use crate::pure::ledger::Topic;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::topics::{self, wire_name};
use crate::server::kafka::view::ClusterView;

/// What is needed of a topic once the ledger has been let go.
struct Asked {
    id: TopicId,
    name: TopicName,
    partition_count: usize,
    /// `None` stands for all.
    indexes: Option<BTreeSet<i32>>,
}

impl Asked {
    fn of(topic: &Topic, indexes: Option<BTreeSet<i32>>) -> Asked {
        Asked { id: topic.id, name: wire_name(&topic.name), partition_count: topic.partition_count, indexes }
    }
}

impl Serve for DescribeLogDirsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeLogDirsResponse {
        let dir = DescribeLogDirsResult::default().with_log_dir(LOG_DIR.into());
        if call.broker.journal.catch_up_to(call.arrived).await.is_err() {
            return DescribeLogDirsResponse::default()
                .with_results(vec![dir.with_error_code(KafkaStorageError.code())]);
        }
        let asked: Vec<Asked> = {
            let ledger = call.broker.journal.ledger();
            match self.topics {
                None => ledger.topics().map(|topic| Asked::of(topic, None)).collect(),
                Some(wanted) => topics::merged(wanted.into_iter().map(|topic| (topic.topic, topic.partitions)))
                    .into_iter()
                    .filter_map(|(name, indexes)| Some(Asked::of(ledger.topic_named(&name)?, Some(indexes))))
                    .collect(),
            }
        };
        let view = ClusterView::of(call);
        let topics = asked.into_iter().filter_map(|topic| describe(topic, &view, call)).collect();
        DescribeLogDirsResponse::default().with_results(vec![dir.with_topics(topics)])
    }
}

/// `None` if this broker leads none of the partitions asked for.
fn describe(topic: Asked, view: &ClusterView, call: &Call<'_>) -> Option<DescribeLogDirsTopic> {
    let (node, mut partitions) = (call.node(), Vec::new());
    for (index, leader) in view.leaders_of(topic.id, topic.partition_count) {
        if leader == node && topic.indexes.as_ref().is_none_or(|indexes| indexes.contains(&index)) {
            partitions.push(DescribeLogDirsPartition::default().with_partition_index(index));
        }
    }
    if partitions.is_empty() {
        return None;
    }
    call.broker.journal.visit_partitions(topic.id, |_, id, partition| {
        if let Ok(place) = partitions.binary_search_by_key(&id.index, |own| own.partition_index) {
            partitions[place].partition_size = partition.bytes.try_into().unwrap_or(i64::MAX);
        }
    });
    Some(DescribeLogDirsTopic::default().with_name(topic.name).with_partitions(partitions))
}
