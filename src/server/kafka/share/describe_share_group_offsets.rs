//! DescribeShareGroupOffsets, v0–1. Any agent answers from its ledger. What is named twice is described once.

use kafka_protocol::ResponseError::CoordinatorNotAvailable;
use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup as Wanted;

use super::by_topic;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::ledger::{Ledger, SharePartitionRow};
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;
use crate::server::kafka::topics::{self, wire_name};
use crate::server::kafka::wire::newer::{
    DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse, GroupOffsets, PartitionOffsets, TopicOffsets,
};

impl Serve for DescribeShareGroupOffsetsRequest {
    async fn serve(mut self, call: &mut Call<'_>) -> DescribeShareGroupOffsetsResponse {
        let fresh = call.broker.journal.try_catch_up_to(call.arrived).await;
        repeats::remove(&mut self.groups, |group| group.group_id.clone());
        let answer = |wanted: Wanted| {
            let group = GroupOffsets { group_id: wanted.group_id.clone(), ..GroupOffsets::default() };
            let allowed = call.may(Operation::Describe, Resource::Group(&wanted.group_id)).map_err(denied);
            match allowed.and(fresh.map_err(|stale| Refusal::new(CoordinatorNotAvailable, stale))) {
                Ok(()) => GroupOffsets { topics: describe(call, wanted), ..group },
                Err(refusal) => GroupOffsets { error_code: refusal.code(), error_message: refusal.message(), ..group },
            }
        };
        DescribeShareGroupOffsetsResponse { throttle_time_ms: 0, groups: self.groups.into_iter().map(answer).collect() }
    }
}

fn describe(call: &Call<'_>, wanted: Wanted) -> Vec<TopicOffsets> {
    let ledger = call.broker.journal.ledger();
    let group = ledger.group(&wanted.group_id);
    let Some(named) = wanted.topics else {
        let rows = group.into_iter().flat_map(|group| group.share_partitions());
        let topics =
            by_topic(rows.map(|(id, row)| (id, started(&ledger, id, row)))).filter_map(|(topic_id, partitions)| {
                let name = &ledger.topic(TopicId(topic_id))?.name;
                call.sees(Resource::Topic(name)).then(|| TopicOffsets {
                    topic_name: wire_name(name),
                    topic_id,
                    partitions,
                })
            });
        return topics.collect();
    };
    let topic = |(topic_name, indexes): (TopicName, std::collections::BTreeSet<i32>)| {
        let denial = call.may(Operation::Describe, Resource::Topic(&topic_name)).map_err(denied).err();
        let topic = ledger.topic_named(&topic_name).filter(|_| denial.is_none());
        let partition = |index: i32| {
            let id = topic.and_then(|topic| topic.partition_id(index));
            let found = id.and_then(|id| Some(started(&ledger, id, group?.share_partition(id)?)));
            found.unwrap_or_else(|| PartitionOffsets {
                partition_index: index,
                start_offset: -1,
                leader_epoch: -1,
                lag: -1,
                error_code: denial.as_ref().map_or(0, Refusal::code),
                error_message: denial.as_ref().and_then(Refusal::message),
            })
        };
        let partitions = indexes.into_iter().map(partition).collect();
        TopicOffsets { topic_id: topic.map(|topic| topic.id.0).unwrap_or_default(), topic_name, partitions }
    };
    topics::merged(named.into_iter().map(|it| (it.topic_name, it.partitions))).into_iter().map(topic).collect()
}

fn started(ledger: &Ledger, id: PartitionId, row: &SharePartitionRow) -> PartitionOffsets {
    PartitionOffsets {
        partition_index: id.index,
        start_offset: row.start,
        leader_epoch: -1,
        lag: ledger.share_lag(id, row).try_into().unwrap_or(i64::MAX),
        ..PartitionOffsets::default()
    }
}
