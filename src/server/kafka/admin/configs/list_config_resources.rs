//! ListConfigResources, v0–1. A group is listed once it has configs of its own.

use kafka_protocol::ResponseError::{RequestTimedOut, UnsupportedVersion};
use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};

use super::resource::{ALL_TYPES, BROKER, CLIENT_METRICS, GROUP, TOPIC};
use crate::pure::config::client_metrics;
use crate::pure::ledger::DocumentKey;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::view::ClusterView;

impl Serve for ListConfigResourcesRequest {
    async fn serve(self, call: &mut Call<'_>) -> ListConfigResourcesResponse {
        let mut response = ListConfigResourcesResponse::default();
        let types: &[i8] = match self.resource_types.as_slice() {
            _ if call.version == 0 => &[CLIENT_METRICS],
            [] => &ALL_TYPES,
            types if types.iter().all(|kind| ALL_TYPES.contains(kind)) => types,
            _ => return response.with_error_code(UnsupportedVersion.code()),
        };
        if call.broker.journal.catch_up_to(call.arrived).await.is_err() {
            return response.with_error_code(RequestTimedOut.code());
        }
        let resource =
            |kind, name: String| ConfigResource::default().with_resource_type(kind).with_resource_name(name.into());
        if types.contains(&BROKER) {
            let brokers = ClusterView::of(call).brokers;
            response.config_resources.extend(brokers.iter().map(|broker| resource(BROKER, broker.node.to_string())));
        }
        if types.contains(&CLIENT_METRICS) {
            let ledger = call.broker.journal.ledger();
            let names = client_metrics::names(ledger.document(&DocumentKey::ClientMetrics));
            response.config_resources.extend(names.into_iter().map(|name| resource(CLIENT_METRICS, name.into())));
        }
        if types.contains(&TOPIC) {
            let ledger = call.broker.journal.ledger();
            response.config_resources.extend(ledger.topics().map(|topic| resource(TOPIC, topic.name.clone())));
        }
        if types.contains(&GROUP) {
            let ledger = call.broker.journal.ledger();
            let documents = ledger.documents_from(&DocumentKey::GroupConfig(String::new()));
            response.config_resources.extend(documents.map_while(|(key, _)| match key {
                DocumentKey::GroupConfig(group) => Some(resource(GROUP, group.clone())),
                _ => None,
            }));
        }
        response
    }
}
