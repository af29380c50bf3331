//! SaslHandshake, v0–1. On a connection that has logged in, it begins a re-authentication (KIP-368).

use kafka_protocol::ResponseError::{IllegalSaslState, UnsupportedSaslMechanism};
use kafka_protocol::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use super::{Conversation, Login};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::services::login::Exchange;

impl Serve for SaslHandshakeRequest {
    async fn serve(self, call: &mut Call<'_>) -> SaslHandshakeResponse {
        let login = &mut call.connection.login;
        let offered = &call.broker.logins.policy.mechanisms;
        if matches!(login, Login::NotAsked) {
            return SaslHandshakeResponse::default().with_error_code(IllegalSaslState.code());
        }
        let response = SaslHandshakeResponse::default()
            .with_mechanisms(offered.iter().map(|mechanism| mechanism.name().into()).collect());
        let Some((mechanism, exchange)) = Exchange::begin(&call.broker.logins, &self.mechanism) else {
            *login = Login::Refused;
            return response.with_error_code(UnsupportedSaslMechanism.code());
        };
        let is_bare = call.version == 0;
        let is_renewal = login.is_over();
        *login = Login::Exchanging(Conversation { mechanism, exchange, is_bare, is_renewal });
        response
    }
}
