//! SaslAuthenticate, v0–2. Unlike Kafka's, every refusal reads the same.

use kafka_protocol::ResponseError::{IllegalSaslState, SaslAuthenticationFailed};
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse};

use crate::pure::ids::millis;
use crate::server::kafka::dispatch::{Call, Serve};

impl Serve for SaslAuthenticateRequest {
    async fn serve(self, call: &mut Call<'_>) -> SaslAuthenticateResponse {
        let response = SaslAuthenticateResponse::default();
        if call.connection.login.is_over() {
            return response
                .with_error_code(IllegalSaslState.code())
                .with_error_message(Some("no login is in progress on this connection".into()));
        }
        match super::answer(call.broker, call.connection, &self.auth_bytes).await {
            // To a client, 0 means for ever.
            Ok(answer) => response
                .with_auth_bytes(answer.bytes.into())
                .with_session_lifetime_ms(answer.session_lifetime.map_or(0, |lifetime| millis(lifetime).max(1))),
            Err(refused) => response
                .with_error_code(SaslAuthenticationFailed.code())
                .with_error_message(Some(refused.to_string().into())),
        }
    }
}
