//! AlterConfigs, v0–2: replaces all of a resource's configs. It drops neither `virga.delete.protected` nor
//! `virga.undelete.ms`.

use kafka_protocol::messages::alter_configs_request::AlterConfigsResource;
use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};

use super::change::{self, Change};
use crate::pure::config::{Alteration, Operation};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal;

impl Serve for AlterConfigsRequest {
    async fn serve(self, call: &mut Call<'_>) -> AlterConfigsResponse {
        let outcomes = change::make_all(call, self.resources.iter().map(parse).collect(), self.validate_only).await;
        let responses = self.resources.into_iter().zip(outcomes).map(|(resource, outcome)| {
            let (code, message) = refusal::code_and_message(outcome);
            AlterConfigsResourceResponse::default()
                .with_resource_type(resource.resource_type)
                .with_resource_name(resource.resource_name)
                .with_error_code(code)
                .with_error_message(message)
        });
        AlterConfigsResponse::default().with_responses(responses.collect())
    }
}

fn parse(resource: &AlterConfigsResource) -> Change<'_> {
    let alterations = resource
        .configs
        .iter()
        .map(|config| Ok(Alteration { name: &config.name, operation: Operation::Set, value: config.value.as_deref() }));
    Change {
        kind: resource.resource_type,
        name: &resource.resource_name,
        alterations: alterations.collect(),
        replaces_all: true,
    }
}
