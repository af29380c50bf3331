//! ApiVersions, v0–4. Answered from memory: some clients allow it one second.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::messages::{
    ApiVersionsRequest, ApiVersionsResponse, GetTelemetrySubscriptionsRequest, ProduceRequest, PushTelemetryRequest,
};
use kafka_protocol::protocol::Request;

use super::dispatch::{Call, Serve};
use super::features::{self, FEATURES};
use super::routes::{ROUTES, Route};

impl Serve for ApiVersionsRequest {
    async fn serve(self, call: &mut Call<'_>) -> ApiVersionsResponse {
        if call.version >= 3 {
            if !(is_label(&self.client_software_name) && is_label(&self.client_software_version)) {
                return ApiVersionsResponse::default().with_error_code(ResponseError::InvalidRequest.code());
            }
            call.connection.profile.note_software(&self.client_software_name, &self.client_software_version);
        }
        let supported = FEATURES.iter().map(|&(name, level)| {
            SupportedFeatureKey::default().with_name(name.into()).with_min_version(level).with_max_version(level)
        });
        let finalized = FEATURES.iter().map(|&(name, level)| {
            FinalizedFeatureKey::default()
                .with_name(name.into())
                .with_min_version_level(level)
                .with_max_version_level(level)
        });
        // A client that is offered these starts asking, so they are left out while nobody wants its metrics.
        let telemetry = [GetTelemetrySubscriptionsRequest::KEY, PushTelemetryRequest::KEY];
        let hidden = if call.broker.telemetry.has_subscriptions() { &[][..] } else { &telemetry };
        ApiVersionsResponse::default()
            .with_api_keys(ROUTES.iter().filter(|route| !hidden.contains(&route.key)).map(advertised).collect())
            .with_supported_features(supported.collect())
            .with_finalized_features(finalized.collect())
            .with_finalized_features_epoch(features::EPOCH)
    }
}

/// The answer to a version that is too new, to be sent in the layout of v0. It tells the client which to try.
pub fn unsupported() -> ApiVersionsResponse {
    let own = ROUTES.iter().filter(|route| route.key == ApiVersionsRequest::KEY).map(advertised);
    ApiVersionsResponse::default()
        .with_error_code(ResponseError::UnsupportedVersion.code())
        .with_api_keys(own.collect())
}

fn advertised(route: &Route) -> ApiVersion {
    // Unless Produce v0 is listed, librdkafka up to 2.11.0 silently stops compressing. Kafka lists and refuses it too.
    let min = if route.key == ProduceRequest::KEY { 0 } else { route.versions.min };
    ApiVersion::default().with_api_key(route.key).with_min_version(min).with_max_version(route.versions.max)
}

/// Letters and digits, with dots and dashes between them.
fn is_label(text: &str) -> bool {
    let is_plain = |char: char| char.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|char| is_plain(char) || ".-".contains(char))
}
