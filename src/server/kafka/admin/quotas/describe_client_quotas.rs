//! DescribeClientQuotas, v0–1.

use kafka_protocol::ResponseError::{InvalidRequest, UnsupportedVersion};
use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use crate::pure::acl::quota::{CLIENT_ID, Entity, IP, USER};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const ANY: i8 = 2;

impl Serve for DescribeClientQuotasRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeClientQuotasResponse {
        match describe(&self, call).await {
            Ok(entries) => DescribeClientQuotasResponse::default().with_error_message(None).with_entries(Some(entries)),
            Err(refusal) => self.refuse(&refusal, call.version),
        }
    }
}

async fn describe(request: &DescribeClientQuotasRequest, call: &Call<'_>) -> Result<Vec<EntryData>, Refusal> {
    check(&request.components)?;
    let policy = call.broker.access.policy_as_of(call.arrived).await?;
    let entries =
        policy.quotas.entities.iter().filter(|(entity, _)| matches(request, entity)).map(|(entity, rates)| {
            let parts = entity.0.clone().into_iter().map(|(kind, name)| {
                EntityData::default().with_entity_type(kind.into()).with_entity_name(name.map(Into::into))
            });
            let values =
                rates.iter().map(|(kind, rate)| ValueData::default().with_key(kind.name().into()).with_value(*rate));
            EntryData::default().with_entity(parts.collect()).with_values(values.collect())
        });
    Ok(entries.collect())
}

fn matches(filter: &DescribeClientQuotasRequest, Entity(parts): &Entity) -> bool {
    let has = |wanted: &ComponentData| {
        let name = parts.get(wanted.entity_type.as_str());
        name.is_some_and(|name| wanted.match_type == ANY || name.as_deref() == wanted._match.as_deref())
    };
    filter.components.iter().all(has) && (!filter.strict || parts.len() == filter.components.len())
}

fn check(filter: &[ComponentData]) -> Result<(), Refusal> {
    for component in filter {
        match (component.entity_type.as_str(), component.match_type, &component._match) {
            (USER | CLIENT_ID | IP, EXACT, Some(_)) | (USER | CLIENT_ID | IP, DEFAULT | ANY, None) => {}
            (USER | CLIENT_ID | IP | "", ..) => {
                return Err(Refusal::new(
                    InvalidRequest,
                    "a filter needs an entity type, and a name only if it is exact",
                ));
            }
            _ => return Err(Refusal::new(UnsupportedVersion, "the entity types are user, client-id and ip")),
        }
    }
    if !repeats::among(filter.iter().map(|component| &component.entity_type)).is_empty() {
        return Err(Refusal::repeated("entity type"));
    }
    if filter.len() > 1 && filter.iter().any(|component| component.entity_type.as_str() == IP) {
        return Err(Refusal::new(InvalidRequest, "a filter by ip cannot also filter by user or client-id"));
    }
    Ok(())
}
