//! AlterClientQuotas, v0–1. A quota that would not be enforced is refused.

use std::net::IpAddr;

use kafka_protocol::ResponseError::InvalidRequest;
use kafka_protocol::messages::alter_client_quotas_request::{EntryData, OpData};
use kafka_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, alter_client_quotas_response as response,
};

use crate::pure::acl::quota::{CLIENT_ID, Entity, IP, QuotaKind, USER};
use crate::pure::acl::{Edit, Rule};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{self, Refusal};
use crate::server::kafka::repeats;

impl Serve for AlterClientQuotasRequest {
    async fn serve(self, call: &mut Call<'_>) -> AlterClientQuotasResponse {
        let parse = |entry| edits(entry).map_err(|why| Refusal::new(InvalidRequest, why));
        let parsed: Vec<_> = self.entries.iter().map(parse).collect();
        let edits = parsed.iter().flatten().flatten().filter(|_| !self.validate_only).cloned().collect();
        let stored = call.broker.access.edit(&call.connection.caller, edits).await;
        respond(&self, parsed.into_iter().map(|edits| edits.and_then(|_| Ok(stored?))))
    }
}

impl Refuse for AlterClientQuotasRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> AlterClientQuotasResponse {
        respond(self, std::iter::repeat(Err(refusal.clone())))
    }
}

fn respond(
    request: &AlterClientQuotasRequest,
    outcomes: impl Iterator<Item = Result<(), Refusal>>,
) -> AlterClientQuotasResponse {
    let entries = request.entries.iter().zip(outcomes).map(|(entry, outcome)| {
        let parts = entry.entity.iter().cloned().map(|part| {
            response::EntityData::default().with_entity_type(part.entity_type).with_entity_name(part.entity_name)
        });
        let (code, message) = refusal::code_and_message(outcome);
        response::EntryData::default().with_entity(parts.collect()).with_error_code(code).with_error_message(message)
    });
    AlterClientQuotasResponse::default().with_entries(entries.collect())
}

fn edits(entry: &EntryData) -> Result<Vec<Edit>, &'static str> {
    let entity = entity(entry)?;
    if !repeats::among(entry.ops.iter().map(|op| &op.key)).is_empty() {
        return Err("the request names this quota twice");
    }
    entry.ops.iter().map(|op| edit(&entity, op)).collect()
}

fn entity(entry: &EntryData) -> Result<Entity, &'static str> {
    let parts = entry.entity.iter().map(|it| (it.entity_type.to_string(), it.entity_name.as_deref().map(Into::into)));
    let entity = Entity(parts.collect());
    let is_address = |name: &Option<String>| name.as_ref().is_none_or(|name| name.parse::<IpAddr>().is_ok());
    match Vec::from_iter(entity.0.keys().map(String::as_str))[..] {
        _ if entity.0.values().flatten().any(String::is_empty) => Err("an entity's name cannot be empty"),
        [IP] if !entity.0.values().all(is_address) => Err("the name of an ip entity is an IP address"),
        [USER] | [CLIENT_ID] | [CLIENT_ID, USER] | [IP] => Ok(entity),
        _ => Err("an entity is a user, a client-id, both, or an ip"),
    }
}

fn edit(entity: &Entity, op: &OpData) -> Result<Edit, &'static str> {
    let fits =
        |kind: &QuotaKind| kind.name() == op.key.as_str() && (*kind == QuotaKind::Connect) == entity.0.contains_key(IP);
    let kind = QuotaKind::ALL.into_iter().find(fits).ok_or(
        "users and client ids have producer_byte_rate and consumer_byte_rate, and an ip has connection_creation_rate",
    )?;
    let rule = Rule::Quota(entity.clone(), kind);
    rule.validate()?;
    let is_valid = (1.0..=i64::MAX as f64).contains(&op.value) && op.value.fract() == 0.0;
    match op.remove {
        true => Ok(Edit::remove(rule)),
        false if is_valid => Ok(Edit { rule, value: Some(op.value.to_string()) }),
        false => Err("a quota is a positive whole number"),
    }
}
