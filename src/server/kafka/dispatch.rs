//! The table of requests that are served. It drives both dispatch and ApiVersions.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, HeaderVersion, Message, Request, StrBytes, VersionRange};
use tokio::io::AsyncRead;
use tokio::time::{Instant, timeout};

use super::check::{Check, anyone, cluster, each_item, group, transaction, transaction_and_group, whole};
use super::connection::Connection;
use super::wire::{self, Frame, Hangup, Head, Response, Splice};
use super::{Broker, api_versions, groups, init_producer_id, transactions};
use crate::pure::acl::Operation::*;
use crate::pure::acl::Resource;
use crate::pure::ids::NodeId;
use crate::pure::limits::{BYTES_PER_FIELD, FRAME_TRANSFER, MAX_FRAME, SMALL_FRAME};
use crate::runtime::budget::{Intake, Reservation};

/// A request's type, and the check that it must pass.
macro_rules! route {
    ($request:ident, $check:expr) => {
        Route {
            name: stringify!($request).split_at(stringify!($request).len() - "Request".len()).0,
            key: $request::KEY,
            versions: $request::VERSIONS,
            handler: |route, call, frame, held| route.run::<$request>(call, frame, held, $check).boxed(),
            #[cfg(test)]
            parser: super::fuzz::Parser::of::<$request>(),
        }
    };
}

/// Each is served at every version that the protocol library can decode, which are those of Kafka 4.1.
pub static ROUTES: &[Route] = &[
    route!(ProduceRequest, each_item()),
    route!(FetchRequest, each_item()),
    route!(ListOffsetsRequest, each_item()),
    route!(MetadataRequest, each_item()),
    route!(FindCoordinatorRequest, each_item()),
    route!(OffsetCommitRequest, group(Read, |it| &it.group_id)),
    route!(OffsetFetchRequest, each_item()),
    route!(JoinGroupRequest, group(Read, |it| &it.group_id)),
    route!(HeartbeatRequest, group(Read, |it| &it.group_id)),
    route!(LeaveGroupRequest, group(Read, |it| &it.group_id)),
    route!(SyncGroupRequest, whole(groups::check_sync)),
    route!(DescribeGroupsRequest, each_item()),
    route!(ListGroupsRequest, each_item()),
    route!(DeleteGroupsRequest, each_item()),
    route!(OffsetDeleteRequest, group(Delete, |it| &it.group_id)),
    route!(ConsumerGroupHeartbeatRequest, group(Read, |it| &it.group_id)),
    route!(ConsumerGroupDescribeRequest, each_item()),
    route!(ApiVersionsRequest, anyone()),
    route!(CreateTopicsRequest, each_item()),
    route!(DeleteTopicsRequest, each_item()),
    route!(CreatePartitionsRequest, each_item()),
    route!(DeleteRecordsRequest, each_item()),
    route!(DescribeConfigsRequest, each_item()),
    route!(AlterConfigsRequest, each_item()),
    route!(IncrementalAlterConfigsRequest, each_item()),
    route!(ListConfigResourcesRequest, cluster(DescribeConfigs)),
    route!(DescribeClusterRequest, anyone()),
    route!(DescribeTopicPartitionsRequest, each_item()),
    route!(DescribeLogDirsRequest, cluster(Describe)),
    route!(DescribeProducersRequest, each_item()),
    route!(UpdateFeaturesRequest, cluster(Alter)),
    route!(ElectLeadersRequest, cluster(Alter)),
    route!(AlterPartitionReassignmentsRequest, cluster(Alter)),
    route!(ListPartitionReassignmentsRequest, cluster(Describe)),
    route!(AlterReplicaLogDirsRequest, cluster(Alter)),
    route!(DescribeAclsRequest, cluster(Describe)),
    route!(CreateAclsRequest, cluster(Alter)),
    route!(DeleteAclsRequest, cluster(Alter)),
    route!(DescribeClientQuotasRequest, cluster(DescribeConfigs)),
    route!(AlterClientQuotasRequest, cluster(AlterConfigs)),
    route!(InitProducerIdRequest, whole(init_producer_id::check)),
    route!(AddPartitionsToTxnRequest, whole(transactions::check_batched)),
    route!(AddOffsetsToTxnRequest, transaction_and_group(|it| (&it.transactional_id, &it.group_id))),
    route!(TxnOffsetCommitRequest, transaction_and_group(|it| (&it.transactional_id, &it.group_id))),
    route!(EndTxnRequest, transaction(|it| &it.transactional_id)),
    route!(WriteTxnMarkersRequest, whole(|_, call| call.may_either(ClusterAction, Alter, Resource::Cluster))),
    route!(ListTransactionsRequest, each_item()),
    route!(DescribeTransactionsRequest, each_item()),
    route!(OffsetForLeaderEpochRequest, each_item()),
    route!(SaslHandshakeRequest, anyone()),
    route!(SaslAuthenticateRequest, anyone()),
    route!(DescribeUserScramCredentialsRequest, cluster(Describe)),
    route!(AlterUserScramCredentialsRequest, cluster(Alter)),
];

/// A request that is answered with one message. Whatever goes wrong is an error code in that message.
pub trait Serve: Request + Send {
    fn serve(self, call: &mut Call<'_>) -> impl Future<Output = Self::Response> + Send;
}

/// A request that needs more say in its reply: Produce, Fetch, OffsetFetch, JoinGroup and SyncGroup.
pub trait Handle: Request + Send {
    fn handle(self, call: &mut Call<'_>) -> impl Future<Output = Result<Reply, Hangup>> + Send;
}

impl<R: Serve> Handle for R {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let message = self.serve(call).await;
        call.reply(&message)
    }
}

pub enum Reply {
    Now(Response),
    /// The connection goes on to the next request meanwhile. There may turn out to be nothing to send.
    Later(BoxFuture<'static, Result<Option<Response>, Hangup>>),
}

/// One request being answered. Its strings and bytes are slices of its frame: copy whatever outlives it.
pub struct Call<'a> {
    pub broker: &'a Arc<Broker>,
    pub connection: &'a mut Connection,
    pub version: i16,
    pub correlation_id: i32,
    pub client_id: StrBytes,
    pub arrived: Instant,
    /// Held for the frame.
    pub memory: Reservation,
    /// Held for the decoded request and its response, until that is sent.
    pub decoded: Reservation,
}

impl Call<'_> {
    /// This broker's id, which depends on the address by which the client came.
    pub fn node(&self) -> NodeId {
        self.connection.listener.endpoint.node
    }

    pub fn reply(&self, message: &(impl Encodable + HeaderVersion)) -> Result<Reply, Hangup> {
        Response::encode(message, self.version, self.correlation_id, Splice::default()).map(Reply::Now)
    }
}

pub struct Received {
    frame: Frame,
    version: i16,
    correlation_id: i32,
}

impl Received {
    /// The same request. This one goes on holding the memory for both.
    fn share(&self) -> Received {
        Received { frame: Frame { bytes: self.frame.bytes.clone(), memory: Reservation::default() }, ..*self }
    }
}

type Handler = for<'a> fn(&'static Route, Call<'a>, Bytes, &'a mut Reservation) -> BoxFuture<'a, Result<Reply, Hangup>>;

pub struct Route {
    pub name: &'static str,
    pub key: i16,
    pub versions: VersionRange,
    handler: Handler,
    #[cfg(test)]
    pub parser: super::fuzz::Parser,
}

impl Route {
    pub fn of(head: &Head) -> Result<&'static Route, Hangup> {
        let route = ROUTES.iter().find(|route| route.key == head.key);
        // A client learns our versions by asking, so it cannot be blamed for asking in a newer one.
        let route = route.filter(|route| route.serves(head.version) || route.key == ApiVersionsRequest::KEY);
        match route.ok_or(Hangup::Unsupported { key: head.key, version: head.version })? {
            route if head.len > MAX_FRAME && !route.is_pipelined() => Err(Hangup::Size(head.len as i32)),
            route => Ok(route),
        }
    }

    pub fn is_pipelined(&self) -> bool {
        self.key == ProduceRequest::KEY
    }

    /// Whether a small request may have a large answer, and does no harm when it is repeated.
    fn is_query(&self) -> bool {
        self.name.contains("Describe")
            || self.name.starts_with("List")
            || matches!(self.key, MetadataRequest::KEY | OffsetFetchRequest::KEY)
    }

    pub async fn read(
        &self,
        broker: &Broker,
        head: Head,
        socket: &mut (impl AsyncRead + Unpin),
    ) -> Result<Received, Hangup> {
        let (intake, free) = self.intake(broker);
        let (version, correlation_id) = (head.version, head.correlation_id);
        Ok(Received { frame: head.read_rest(socket, intake, free).await?, version, correlation_id })
    }

    /// What the decoded request takes of the memory budget is added to `held`.
    pub async fn answer(
        &'static self,
        broker: &Arc<Broker>,
        connection: &mut Connection,
        received: Received,
        held: &mut Reservation,
    ) -> Result<Reply, Hangup> {
        broker.metrics.requests.inc(self.name);
        if !self.serves(received.version) {
            let refusal = api_versions::unsupported();
            Response::encode(&refusal, 0, received.correlation_id, Splice::default()).map(Reply::Now)
        } else if self.is_query() {
            self.answer_query(broker, connection, received, held).await
        } else {
            self.call(broker, connection, received, held).await
        }
    }

    /// The size of its answer is known only once that is made. One that finds no room is dropped, and made again when
    /// there is some, so that answers which nobody reads do not pile up.
    async fn answer_query(
        &'static self,
        broker: &Arc<Broker>,
        connection: &mut Connection,
        received: Received,
        held: &mut Reservation,
    ) -> Result<Reply, Hangup> {
        let (answers, mut decoded) = (&broker.memory.answers, Reservation::default());
        let reply = self.call(broker, connection, received.share(), &mut decoded).await?;
        let size = match &reply {
            Reply::Now(response) if response.size() > SMALL_FRAME => response.size(),
            _ => return Ok(reply),
        };
        drop(decoded);
        if let Some(room) = answers.try_reserve(size) {
            held.absorb(room);
            return Ok(reply);
        }
        drop(reply);
        broker.metrics.answers_deferred.inc();
        held.absorb(timeout(FRAME_TRANSFER, answers.reserve(size)).await.map_err(|_| Hangup::Stalled)?);
        connection.disconnect_check.confirm().await;
        self.call(broker, connection, received, held).await
    }

    async fn call(
        &'static self,
        broker: &Arc<Broker>,
        connection: &mut Connection,
        received: Received,
        held: &mut Reservation,
    ) -> Result<Reply, Hangup> {
        let Received { frame: Frame { bytes, memory }, version, correlation_id } = received;
        let call = Call {
            broker,
            connection,
            version,
            correlation_id,
            client_id: StrBytes::new(),
            arrived: Instant::now(),
            memory,
            decoded: Reservation::default(),
        };
        (self.handler)(self, call, bytes, held).await
    }

    async fn run<R: Handle>(
        &self,
        mut call: Call<'_>,
        mut frame: Bytes,
        held: &mut Reservation,
        check: Check<R>,
    ) -> Result<Reply, Hangup> {
        call.take_connection_slot()?;
        let header: RequestHeader =
            wire::decode(&mut frame, R::header_version(call.version)).ok_or(Hangup::Malformed)?;
        call.client_id = header.client_id.unwrap_or_default();
        call.connection.profile.note_request(&call.client_id, &call.connection.caller, call.arrived);
        drop(header.unknown_tagged_fields);
        let decoded = BYTES_PER_FIELD * wire::count_fields::<R>(&frame, call.version).ok_or(Hangup::Malformed)?;
        let (intake, free) = self.intake(call.broker);
        if decoded > free {
            call.decoded = intake.decoded.reserve(decoded).await;
        }
        let request = R::decode(&mut frame, call.version).map_err(|_| Hangup::Malformed)?;
        if let Some(denial) = check.denial(&request, &call) {
            held.absorb(std::mem::take(&mut call.decoded));
            return call.reply(&denial);
        }
        let reply = request.handle(&mut call).await;
        held.absorb(call.decoded);
        reply
    }

    fn serves(&self, version: i16) -> bool {
        (self.versions.min..=self.versions.max).contains(&version)
    }

    /// The budget for this kind of request, and the size up to which it needs none. Pipelined ones pile up, so all count.
    fn intake<'a>(&self, broker: &'a Broker) -> (&'a Intake, usize) {
        match self.key {
            ProduceRequest::KEY => (&broker.memory.writes, 0),
            ApiVersionsRequest::KEY | SaslHandshakeRequest::KEY | SaslAuthenticateRequest::KEY => {
                (&broker.memory.logins, SMALL_FRAME)
            }
            _ => (&broker.memory.requests, SMALL_FRAME),
        }
    }
}
