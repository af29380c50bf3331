//! A client inside the agent. The HTTP API sends its requests through it, so that they meet the same checks, limits,
//! quotas and audit log as those of the Kafka port.

mod admin;
mod declined;
mod fetch;
mod produce;
mod quotas;
mod read;

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Buf;
use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::{Decodable, HeaderVersion, Request};

use super::Broker;
use super::connection::Connection;
use super::disconnect::{IfAbandoned, PeekingSocket};
use super::dispatch::Reply;
use super::login::Login;
use super::quota::Allowance;
use super::routes::Route;
use super::wire::{Hangup, Head};
use crate::pure::acl::Caller;
use crate::pure::request;
use crate::runtime::budget::Reservation;
use crate::services::clients::Clients;

pub use declined::{Declined, Reason};
pub use fetch::{Fetched, Wanted};

/// The client id under which quotas count the callers of the HTTP API.
pub const CLIENT_ID: &str = "virga-http";

pub struct Local {
    broker: Arc<Broker>,
    connection: Connection,
}

impl Local {
    pub fn new(broker: Arc<Broker>, caller: Arc<Caller>) -> Local {
        let client = SocketAddr::new(caller.host, 0);
        let listener = broker.listener.clone();
        let unlisted = Clients::default();
        let mut connection = Connection::new(client, caller, listener, Allowance::default(), &unlisted);
        // The HTTP port has logged the caller in. A connection that still awaits SASL would be counted as nobody's.
        connection.login = Login::NotAsked;
        Local { broker, connection }
    }

    async fn ask<R: Request>(&mut self, version: i16, request: R) -> Result<R::Response, Declined> {
        Ok(self.exchange(version, request).await?.0)
    }

    /// Keep the reservation for as long as the records in the response, since it counts their memory.
    async fn exchange<R: Request>(&mut self, version: i16, request: R) -> Result<(R::Response, Reservation), Hangup> {
        let frame = request::frame(&request, version, CLIENT_ID, 0).map_err(Hangup::Encoding)?;
        drop(request);
        let mut rest = &frame[..];
        let head = Head::read(&mut rest).await?.ok_or(Hangup::Malformed)?;
        let route = Route::of(&head)?;
        let mut held = Reservation::default();
        let received = route.read(&self.broker, head, &mut rest).await?;
        drop(frame);

        // Handlers ask whether their client is still there. This one always is.
        let (_open, socket) = tokio::io::duplex(1);
        let mut peeking = PeekingSocket::new(socket, self.connection.disconnect_check.clone());
        let answer = route.answer(&self.broker, &mut self.connection, received, &mut held);
        let response = match peeking.run_if_connected(IfAbandoned::Runs, answer).await? {
            Reply::Now(response) => response,
            Reply::Later(response) => response.await?.ok_or(Hangup::Malformed)?,
        };
        let (mut bytes, memory) = response.gather().await?;
        bytes.advance(size_of::<i32>());
        ResponseHeader::decode(&mut bytes, R::Response::header_version(version)).map_err(Hangup::Encoding)?;
        Ok((R::Response::decode(&mut bytes, version).map_err(Hangup::Encoding)?, memory))
    }
}
