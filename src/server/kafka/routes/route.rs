//! One request's way from its frame to its handler: memory, decoding and the check of permission.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use kafka_protocol::messages::{
    ApiVersionsRequest, ProduceRequest, RequestHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Request, StrBytes, VersionRange};
use tokio::io::AsyncRead;
use tokio::time::{Instant, timeout};

use super::ROUTES;
use crate::pure::limits::{BYTES_PER_FIELD, FRAME_TRANSFER, MAX_FRAME, SMALL_FRAME};
use crate::runtime::budget::{Intake, Reservation};
use crate::server::kafka::check::Check;
use crate::server::kafka::connection::Connection;
use crate::server::kafka::disconnect::IfAbandoned;
use crate::server::kafka::dispatch::{Call, Handle, Reply};
use crate::server::kafka::wire::{self, Frame, Hangup, Head, Response, Splice};
use crate::server::kafka::{Broker, api_versions, counting};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AnswerSize {
    /// The answer is in proportion to the request, or the handler reserves memory for it, as Fetch does.
    Bounded,
    /// A small request can have a large answer. If there is no memory for that, the handler is run a second time, so
    /// the request must change nothing.
    Large,
}

pub struct Received {
    frame: Frame,
    version: i16,
    correlation_id: i32,
}

impl Received {
    /// A second handle on the same bytes. The original keeps the reservation, so it must outlive the copy.
    fn share(&self) -> Received {
        Received { frame: Frame { bytes: self.frame.bytes.clone(), memory: Reservation::default() }, ..*self }
    }
}

type Handler = for<'a> fn(&'static Route, Call<'a>, Bytes, &'a mut Reservation) -> BoxFuture<'a, Result<Reply, Hangup>>;

pub struct Route {
    pub name: &'static str,
    pub key: i16,
    pub versions: VersionRange,
    pub if_abandoned: IfAbandoned,
    pub(super) answer_size: AnswerSize,
    pub(super) handler: Handler,
    #[cfg(test)]
    pub parser: crate::server::kafka::fuzz::Parser,
}

impl Route {
    pub fn of(head: &Head) -> Result<&'static Route, Hangup> {
        let route = ROUTES.iter().find(|route| route.key == head.key);
        // ApiVersions is answered at any version, since it is how a client learns which versions are served.
        let route = route.filter(|route| route.serves(head.version) || route.key == ApiVersionsRequest::KEY);
        match route.ok_or(Hangup::Unsupported { key: head.key, version: head.version })? {
            route if head.len > MAX_FRAME && !route.is_pipelined() => Err(Hangup::Size(head.len as i32)),
            route => Ok(route),
        }
    }

    pub fn is_pipelined(&self) -> bool {
        self.key == ProduceRequest::KEY
    }

    pub async fn read(
        &self,
        broker: &Broker,
        head: Head,
        socket: &mut (impl AsyncRead + Unpin),
    ) -> Result<Received, Hangup> {
        let (intake, free) = self.intake(broker);
        let version = head.version;
        let correlation_id = head.correlation_id;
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
        } else if self.answer_size == AnswerSize::Large {
            self.answer_large(broker, connection, received, held).await
        } else {
            self.call(broker, connection, received, held).await
        }
    }

    /// The size of the answer is known only once it has been made. If the budget has no room for it then, it is
    /// dropped, and made again when there is room. Otherwise answers that no client reads would pile up.
    async fn answer_large(
        &'static self,
        broker: &Arc<Broker>,
        connection: &mut Connection,
        received: Received,
        held: &mut Reservation,
    ) -> Result<Reply, Hangup> {
        let answers = &broker.memory.answers;
        let mut decoded = Reservation::default();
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
            expected_config_bytes: Default::default(),
            table_names: Default::default(),
        };
        (self.handler)(self, call, bytes, held).await
    }

    pub(super) async fn run<R: Handle>(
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
            counting::request(&mut call, true);
            held.absorb(std::mem::take(&mut call.decoded));
            return call.reply(&denial);
        }
        counting::request(&mut call, false);
        let reply = request.handle(&mut call).await;
        held.absorb(call.decoded);
        reply
    }

    fn serves(&self, version: i16) -> bool {
        (self.versions.min..=self.versions.max).contains(&version)
    }

    /// The budget for this kind of request, and the size up to which it is not counted. One connection can have many
    /// Produce requests under way, so even the smallest of those is counted.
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
