//! UpdateFeatures, v0–2. Levels are fixed, so only asking for the present ones succeeds.

use kafka_protocol::ResponseError::InvalidUpdateVersion;
use kafka_protocol::messages::update_features_request::FeatureUpdateKey;
use kafka_protocol::messages::update_features_response::UpdatableFeatureResult;
use kafka_protocol::messages::{UpdateFeaturesRequest, UpdateFeaturesResponse};

use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::features;

impl Serve for UpdateFeaturesRequest {
    async fn serve(self, call: &mut Call<'_>) -> UpdateFeaturesResponse {
        if self.feature_updates.iter().any(|update| update.max_version_level != features::level(&update.feature)) {
            return UpdateFeaturesResponse::default()
                .with_error_code(InvalidUpdateVersion.code())
                .with_error_message(Some("feature levels are fixed by the release of Virga".into()));
        }
        let done = |update: FeatureUpdateKey| {
            UpdatableFeatureResult::default().with_feature(update.feature).with_error_message(None)
        };
        let listed = if call.version < 2 { self.feature_updates } else { Vec::new() };
        UpdateFeaturesResponse::default().with_error_message(None).with_results(listed.into_iter().map(done).collect())
    }
}
