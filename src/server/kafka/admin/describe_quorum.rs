//! DescribeQuorum, v0–2. PostgreSQL orders the metadata, so there is no quorum to describe. Monitors ask all the same,
//! so the brokers are shown as voters that have the whole journal, and the controller as their leader.

use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use kafka_protocol::messages::describe_quorum_response::{self, Listener, PartitionData, ReplicaState, TopicData};
use kafka_protocol::messages::{BrokerId, DescribeQuorumRequest, DescribeQuorumResponse};

use crate::runtime::clock;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::topics::{METADATA_LOG, wire_name};
use crate::server::kafka::view::{ClusterView, Node};

impl Serve for DescribeQuorumRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeQuorumResponse {
        let names_the_log = match self.topics.as_slice() {
            [topic] => {
                topic.topic_name.as_str() == METADATA_LOG
                    && topic.partitions.iter().map(|it| it.partition_index).eq([0])
            }
            _ => false,
        };
        if !names_the_log {
            return refuse_each(self);
        }
        let (view, end) = (ClusterView::of(call), call.broker.journal.ledger().position().number);
        let now = if call.version >= 1 { clock::now().0 } else { -1 };
        let voter = |broker: &Node| {
            ReplicaState::default()
                .with_replica_id(BrokerId(broker.node))
                .with_log_end_offset(end)
                .with_last_fetch_timestamp(now)
                .with_last_caught_up_timestamp(now)
        };
        let log = PartitionData::default()
            .with_leader_id(BrokerId(view.controller()))
            .with_high_watermark(end)
            .with_current_voters(view.brokers.iter().map(voter).collect());
        let node = |broker: &Node| {
            // Java refuses a name that is not in upper case.
            let name = call.connection.listener.name.to_uppercase().into();
            let listener =
                Listener::default().with_name(name).with_host(broker.host.clone().into()).with_port(broker.port);
            describe_quorum_response::Node::default().with_node_id(BrokerId(broker.node)).with_listeners(vec![listener])
        };
        DescribeQuorumResponse::default()
            .with_topics(vec![TopicData::default().with_topic_name(wire_name(METADATA_LOG)).with_partitions(vec![log])])
            .with_nodes(view.brokers.iter().filter(|_| call.version >= 2).map(node).collect())
    }
}

fn refuse_each(request: DescribeQuorumRequest) -> DescribeQuorumResponse {
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|it| {
            PartitionData::default()
                .with_partition_index(it.partition_index)
                .with_error_code(UnknownTopicOrPartition.code())
                .with_error_message(Some("only __cluster_metadata-0 has a quorum".into()))
        });
        TopicData::default().with_partitions(partitions.collect()).with_topic_name(topic.topic_name)
    });
    DescribeQuorumResponse::default().with_topics(topics.collect())
}
