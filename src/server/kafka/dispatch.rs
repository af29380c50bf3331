//! What a request's handler is given, and what it gives back. `routes` says which requests have one.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use futures::future::BoxFuture;
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request, StrBytes};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Broker;
use super::connection::Connection;
use super::wire::{Hangup, Response, Splice};
use crate::pure::ids::NodeId;
use crate::pure::tables::AdmittedNames;
use crate::runtime::budget::Reservation;

/// A request that is answered with one message. Whatever goes wrong is an error code in that message.
pub trait Serve: Request + Send {
    fn serve(self, call: &mut Call<'_>) -> impl Future<Output = Self::Response> + Send;
}

/// A request that needs more say in its reply: Produce, Fetch, ShareFetch, OffsetFetch, JoinGroup and SyncGroup.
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
    /// The bytes of configs that the ledger will hold with this request's changes so far.
    pub expected_config_bytes: AtomicUsize,
    pub table_names: Mutex<AdmittedNames>,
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
