//! The table of requests that are served. It drives both dispatch and ApiVersions.

mod route;

use futures::FutureExt;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Message, Request, VersionRange};

use super::check::{anyone, cluster, each_item, group, transaction, transaction_and_group, whole};
use super::disconnect::IfAbandoned::{MayRun, MustNotRun, Runs};
use super::wire::newer::{DescribeShareGroupOffsetsRequest, ShareAcknowledgeRequest, ShareFetchRequest};
use super::{groups, init_producer_id, transactions};
use crate::pure::acl::Operation::*;
use crate::pure::acl::Resource;
use route::AnswerSize::{Bounded, Large};
pub use route::Route;

/// A request's type, the versions that are served, what becomes of it if its client has gone, how large its answer
/// can be, and the permission that it takes. None has a default, so whoever adds a request must decide each.
macro_rules! route {
    ($request:ident, $min:literal..=$max:literal, $if_abandoned:expr, $answer_size:expr, $check:expr) => {
        Route {
            name: stringify!($request).split_at(stringify!($request).len() - "Request".len()).0,
            key: $request::KEY,
            versions: decodable::<$request>(VersionRange { min: $min, max: $max }),
            if_abandoned: $if_abandoned,
            answer_size: $answer_size,
            handler: |route, call, frame, held| route.run::<$request>(call, frame, held, $check).boxed(),
            #[cfg(test)]
            parser: super::fuzz::Parser::of::<$request>(),
        }
    };
}

/// The versions are those of Kafka 4.1, and for share groups of 4.4. They are written out, so that a newer protocol library advertises nothing new:
/// a version is added here once its handler does what that version promises.
pub static ROUTES: &[Route] = &[
    route!(ProduceRequest, 3..=13, Runs, Bounded, each_item()),
    route!(FetchRequest, 4..=18, MayRun, Bounded, each_item()),
    route!(ListOffsetsRequest, 1..=10, MayRun, Large, each_item()),
    route!(MetadataRequest, 0..=13, MayRun, Large, each_item()),
    route!(FindCoordinatorRequest, 0..=6, MayRun, Bounded, each_item()),
    route!(OffsetCommitRequest, 2..=9, Runs, Bounded, group(Read, |it| &it.group_id)),
    route!(OffsetFetchRequest, 1..=9, MayRun, Large, each_item()),
    route!(JoinGroupRequest, 0..=9, MayRun, Bounded, group(Read, |it| &it.group_id)),
    route!(HeartbeatRequest, 0..=4, MayRun, Bounded, group(Read, |it| &it.group_id)),
    route!(LeaveGroupRequest, 0..=5, Runs, Bounded, group(Read, |it| &it.group_id)),
    route!(SyncGroupRequest, 0..=5, MayRun, Bounded, whole(groups::check_sync)),
    route!(DescribeGroupsRequest, 0..=6, MayRun, Large, each_item()),
    route!(ListGroupsRequest, 0..=5, MayRun, Large, each_item()),
    route!(DeleteGroupsRequest, 0..=2, MustNotRun, Bounded, each_item()),
    route!(OffsetDeleteRequest, 0..=0, MustNotRun, Bounded, group(Delete, |it| &it.group_id)),
    route!(ConsumerGroupHeartbeatRequest, 0..=1, Runs, Bounded, group(Read, |it| &it.group_id)),
    route!(ConsumerGroupDescribeRequest, 0..=1, MayRun, Large, each_item()),
    route!(ShareGroupHeartbeatRequest, 1..=1, Runs, Bounded, group(Read, |it| &it.group_id)),
    route!(ShareGroupDescribeRequest, 1..=1, MayRun, Large, each_item()),
    route!(ShareFetchRequest, 1..=2, Runs, Bounded, group(Read, |it| it.group_id.as_deref().unwrap_or_default())),
    route!(ShareAcknowledgeRequest, 1..=2, Runs, Bounded, group(Read, |it| it.group_id.as_deref().unwrap_or_default())),
    route!(DescribeShareGroupOffsetsRequest, 0..=1, MayRun, Large, each_item()),
    route!(AlterShareGroupOffsetsRequest, 0..=0, MustNotRun, Bounded, group(Read, |it| &it.group_id)),
    route!(DeleteShareGroupOffsetsRequest, 0..=0, MustNotRun, Bounded, group(Delete, |it| &it.group_id)),
    route!(ApiVersionsRequest, 0..=4, MayRun, Bounded, anyone()),
    route!(CreateTopicsRequest, 2..=7, MayRun, Bounded, each_item()),
    route!(DeleteTopicsRequest, 1..=6, MustNotRun, Bounded, each_item()),
    route!(CreatePartitionsRequest, 0..=3, MayRun, Bounded, each_item()),
    route!(DeleteRecordsRequest, 0..=2, MustNotRun, Bounded, each_item()),
    route!(DescribeConfigsRequest, 1..=4, MayRun, Large, each_item()),
    route!(AlterConfigsRequest, 0..=2, MayRun, Bounded, each_item()),
    route!(IncrementalAlterConfigsRequest, 0..=1, MayRun, Bounded, each_item()),
    route!(ListConfigResourcesRequest, 0..=1, MayRun, Large, cluster(DescribeConfigs)),
    route!(DescribeClusterRequest, 0..=2, MayRun, Large, anyone()),
    route!(DescribeQuorumRequest, 0..=2, MayRun, Large, cluster(Describe)),
    route!(DescribeTopicPartitionsRequest, 0..=0, MayRun, Large, each_item()),
    route!(DescribeLogDirsRequest, 1..=4, MayRun, Large, cluster(Describe)),
    route!(DescribeProducersRequest, 0..=0, MayRun, Large, each_item()),
    route!(UpdateFeaturesRequest, 0..=2, MayRun, Bounded, cluster(Alter)),
    route!(ElectLeadersRequest, 0..=2, MayRun, Bounded, cluster(Alter)),
    route!(AlterPartitionReassignmentsRequest, 0..=1, MayRun, Bounded, cluster(Alter)),
    route!(ListPartitionReassignmentsRequest, 0..=0, MayRun, Large, cluster(Describe)),
    route!(AlterReplicaLogDirsRequest, 1..=2, MayRun, Bounded, cluster(Alter)),
    route!(DescribeAclsRequest, 1..=3, MayRun, Large, cluster(Describe)),
    route!(CreateAclsRequest, 1..=3, MayRun, Bounded, cluster(Alter)),
    route!(DeleteAclsRequest, 1..=3, MayRun, Bounded, cluster(Alter)),
    route!(DescribeClientQuotasRequest, 0..=1, MayRun, Large, cluster(DescribeConfigs)),
    route!(AlterClientQuotasRequest, 0..=1, MayRun, Bounded, cluster(AlterConfigs)),
    route!(InitProducerIdRequest, 0..=5, MayRun, Bounded, whole(init_producer_id::check)),
    route!(AddPartitionsToTxnRequest, 0..=5, MayRun, Bounded, whole(transactions::check_batched)),
    route!(
        AddOffsetsToTxnRequest,
        0..=4,
        MayRun,
        Bounded,
        transaction_and_group(|it| (&it.transactional_id, &it.group_id))
    ),
    route!(
        TxnOffsetCommitRequest,
        0..=5,
        MayRun,
        Bounded,
        transaction_and_group(|it| (&it.transactional_id, &it.group_id))
    ),
    route!(EndTxnRequest, 0..=5, MayRun, Bounded, transaction(|it| &it.transactional_id)),
    route!(
        WriteTxnMarkersRequest,
        1..=1,
        MayRun,
        Bounded,
        whole(|_, call| call.may_either(ClusterAction, Alter, Resource::Cluster))
    ),
    route!(ListTransactionsRequest, 0..=2, MayRun, Large, each_item()),
    route!(DescribeTransactionsRequest, 0..=0, MayRun, Large, each_item()),
    route!(OffsetForLeaderEpochRequest, 2..=4, MayRun, Bounded, each_item()),
    route!(GetTelemetrySubscriptionsRequest, 0..=0, MayRun, Bounded, anyone()),
    route!(PushTelemetryRequest, 0..=0, MayRun, Bounded, anyone()),
    route!(SaslHandshakeRequest, 0..=1, MayRun, Bounded, anyone()),
    route!(SaslAuthenticateRequest, 0..=2, MayRun, Bounded, anyone()),
    route!(DescribeUserScramCredentialsRequest, 0..=0, MayRun, Large, cluster(Describe)),
    route!(AlterUserScramCredentialsRequest, 0..=0, MayRun, Bounded, cluster(Alter)),
];

/// Fails the build if the protocol library cannot read the request, or write its response, at one of these versions.
const fn decodable<R: Request>(versions: VersionRange) -> VersionRange {
    let request = R::VERSIONS;
    let response = <R::Response as Message>::VERSIONS;
    assert!(request.min <= versions.min && versions.max <= request.max, "kafka-protocol lacks a request's version");
    assert!(response.min <= versions.min && versions.max <= response.max, "kafka-protocol lacks a response's version");
    versions
}
