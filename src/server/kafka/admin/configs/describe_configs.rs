//! DescribeConfigs, v1–4. A resource that is named twice is described once, so that repeats cannot swell the answer.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};

use super::resource::{self, Resource};
use super::settings;
use crate::pure::acl::Operation;
use crate::pure::config::{self, BrokerConfig, Described, GroupConfig, Synonym, TopicConfig, client_metrics};
use crate::pure::ledger::DocumentKey;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::{repeats, topics};

impl Serve for DescribeConfigsRequest {
    async fn serve(mut self, call: &mut Call<'_>) -> DescribeConfigsResponse {
        let fresh = call.broker.journal.catch_up_to(call.arrived).await.map_err(Refusal::from);
        repeats::remove(&mut self.resources, |wanted| (wanted.resource_type, wanted.resource_name.clone()));
        let answer = |wanted: &DescribeConfigsResource| {
            let result = DescribeConfigsResult::default()
                .with_resource_type(wanted.resource_type)
                .with_resource_name(wanted.resource_name.clone());
            let keys = wanted.configuration_keys.as_deref().unwrap_or_default();
            let is_wanted = |config: &Described| keys.is_empty() || keys.iter().any(|key| key.as_str() == config.name);
            match fresh.clone().and_then(|()| describe(call, wanted)) {
                Ok(configs) => result
                    .with_error_message(None)
                    .with_configs(configs.into_iter().filter(is_wanted).map(|config| on_wire(config, &self)).collect()),
                Err(refusal) => result.with_error_code(refusal.code()).with_error_message(refusal.message()),
            }
        };
        DescribeConfigsResponse::default().with_results(self.resources.iter().map(answer).collect())
    }
}

fn describe(call: &Call<'_>, wanted: &DescribeConfigsResource) -> Result<Vec<Described>, Refusal> {
    let guarded = resource::guarded(wanted.resource_type, &wanted.resource_name)?;
    call.may(Operation::DescribeConfigs, guarded).map_err(denied)?;
    let ledger = call.broker.journal.ledger();
    let cluster = ledger.document(&DocumentKey::ClusterConfig);
    Ok(match Resource::parse(wanted.resource_type, &wanted.resource_name, call.node())? {
        Resource::Topic(name) => TopicConfig::of(&ledger, topics::find_valid(&ledger, name)?.id).describe(),
        Resource::Group(name) => GroupConfig::of(&ledger, name, &call.broker.coordinator.settings).describe(),
        Resource::Cluster => config::describe_cluster(cluster),
        Resource::ThisBroker => BrokerConfig { settings: &settings::of(call), cluster }.describe(),
        Resource::ClientMetrics(name) => client_metrics::describe(ledger.document(&DocumentKey::ClientMetrics), name),
        Resource::Bare(_) => Vec::new(),
    })
}

fn on_wire(config: Described, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
    let synonym = |synonym: Synonym| {
        DescribeConfigsSynonym::default()
            .with_name(synonym.name.into())
            .with_value(Some(synonym.value.into()))
            .with_source(synonym.source.code())
    };
    let synonyms = if request.include_synonyms { config.synonyms } else { Vec::new() };
    DescribeConfigsResourceResult::default()
        .with_name(config.name.into())
        .with_value(config.value.map(Into::into))
        .with_read_only(config.read_only)
        .with_config_source(config.source.code())
        .with_config_type(config.kind.code())
        .with_synonyms(synonyms.into_iter().map(synonym).collect())
        .with_documentation(request.include_documentation.then(|| config.documentation.into()))
}
