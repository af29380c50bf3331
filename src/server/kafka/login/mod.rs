//! How far a connection has come with logging in, and what it may send meanwhile.

mod sasl_authenticate;
mod sasl_handshake;

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::{ApiVersionsRequest, SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::Request;
use tokio::time::Instant;

use super::Broker;
use super::connection::Connection;
use super::wire::{Hangup, Head};
use crate::pure::limits::{LOGIN_FRAME, SMALL_FRAME};
use crate::services::login::{Attempt, Exchange, LoginError, Mechanism, Refused, Step};

pub enum Login {
    /// The listener has no SASL.
    NotAsked,
    /// Left by a SaslHandshake.
    Awaited,
    /// Left when the mechanism has come to a verdict.
    Exchanging(Conversation),
    /// Left by a SaslHandshake, with which the same user logs in again.
    Done { expires: Option<Instant> },
    /// The connection closes once the answer is sent.
    Refused,
}

pub struct Conversation {
    mechanism: Mechanism,
    exchange: Exchange,
    /// After SaslHandshake v0, messages come without Kafka's headers.
    is_bare: bool,
    is_renewal: bool,
}

struct Answer {
    bytes: Vec<u8>,
    session_lifetime: Option<Duration>,
}

impl Login {
    pub fn is_over(&self) -> bool {
        matches!(self, Login::NotAsked | Login::Done { .. })
    }

    pub fn expects_bare_message(&self) -> bool {
        matches!(self, Login::Exchanging(Conversation { is_bare: true, .. }))
    }

    /// Decides on a request before its body is read.
    pub fn admit(&self, head: &Head) -> Result<(), Hangup> {
        let limit = match (self, head.key) {
            (Login::Exchanging(_), SaslAuthenticateRequest::KEY) => LOGIN_FRAME,
            (Login::Awaited, ApiVersionsRequest::KEY)
            | (Login::Awaited | Login::Done { .. }, SaslHandshakeRequest::KEY) => SMALL_FRAME,
            (Login::Done { expires: Some(expiry) }, _) if *expiry <= Instant::now() => return Err(Hangup::Expired),
            (Login::NotAsked | Login::Done { .. }, _) => return Ok(()),
            (_, key) => return Err(Hangup::NotLoggedIn { key }),
        };
        if head.len <= limit { Ok(()) } else { Err(Hangup::Size(head.len as i32)) }
    }
}

/// The reply to a message that came without headers. A refusal has none.
pub async fn answer_bare(broker: &Broker, connection: &mut Connection, message: &[u8]) -> Result<Vec<u8>, Hangup> {
    Ok(answer(broker, connection, message).await.map_err(|Refused| Hangup::LoginRefused)?.bytes)
}

async fn answer(broker: &Broker, connection: &mut Connection, message: &[u8]) -> Result<Answer, Refused> {
    let Login::Exchanging(conversation) = std::mem::replace(&mut connection.login, Login::Refused) else {
        return Err(Refused);
    };
    let logins = &broker.logins;
    let host = connection.caller.host;
    let attempt = Attempt { host, mechanism: conversation.mechanism, arrived: Instant::now() };
    match conversation.exchange.step(logins, attempt, message).await? {
        Step::Continue(exchange, bytes) => {
            connection.login = Login::Exchanging(Conversation { exchange, ..conversation });
            Ok(Answer { bytes, session_lifetime: None })
        }
        Step::Done(proven, _) if conversation.is_renewal && proven.user != connection.caller.user => {
            Err(logins.refuse(attempt, LoginError::because("a connection cannot change its user")).await)
        }
        Step::Done(proven, bytes) => {
            let session_lifetime = proven.lifetime.into_iter().chain(logins.policy.session_lifetime).min();
            let expires = session_lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
            tracing::debug!(user = proven.user, groups = ?proven.groups, %host, mechanism = attempt.mechanism.name(), "logged in");
            broker.metrics.logins.inc(attempt.mechanism.name());
            broker.metrics.reauthentications.inc_by(conversation.is_renewal.into());
            connection.caller = Arc::new(proven.at(host));
            connection.login = Login::Done { expires };
            Ok(Answer { bytes, session_lifetime })
        }
    }
}
