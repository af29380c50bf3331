//! The requests that carry a schema.

use std::collections::BTreeMap;

use axum::extract::Request;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::call::{RegistryCall, body};
use super::refusal::{INVALID_SCHEMA, Refusal};
use super::{Answer, schemas};
use crate::pure::acl::Operation::{AlterConfigs, Describe, Write};
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::schema::Format;
use crate::services::registry::{Reference, Submission};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    schema: Option<String>,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    id: Option<SchemaId>,
    version: Option<SchemaVersion>,
    metadata: Option<Box<RawValue>>,
    rule_set: Option<Box<RawValue>>,
}

pub async fn register(call: RegistryCall, request: Request) -> Answer {
    let subject = call.subject(Write)?;
    let submission = submission(&call, request).await?;
    // Choosing an id affects every subject, so it takes a permission on the whole registry.
    if submission.id.is_some() {
        call.require(AlterConfigs, None)?;
    }
    let (id, is_new) = call.registry().register(subject, submission).await?;
    if is_new {
        call.audit("registered a schema", Some(&format!("{subject}, id {id}")));
    }
    Ok(json!({"id": id}).into())
}

pub async fn look_up(call: RegistryCall, request: Request) -> Answer {
    let subject = call.subject(Describe)?;
    let version = call.registry().look_up(subject, submission(&call, request).await?, call.flag("deleted")).await?;
    Ok(schemas::describe_version(subject, version, schemas::in_asked_format(&call, version.id).await?).into())
}

pub async fn compare(call: RegistryCall, request: Request) -> Answer {
    let subject = call.subject(Describe)?;
    let version = call.version()?;
    let objections = call.registry().objections(subject, submission(&call, request).await?, version).await?;
    let mut answer = json!({"is_compatible": objections.is_empty()});
    if call.flag("verbose") {
        answer["messages"] = objections.into();
    }
    Ok(answer.into())
}

async fn submission(call: &RegistryCall, request: Request) -> Result<Submission, Refusal> {
    let body: Body = body(request).await?;
    let invalid = |reason| Refusal::new(INVALID_SCHEMA, format!("Invalid schema: {reason}"));
    // Dropping them would switch off rules, such as encryption, that their author relies on.
    if [&body.metadata, &body.rule_set].into_iter().flatten().any(|json| has_content(json)) {
        return Err(invalid("metadata and rule sets are not supported"));
    }
    let format = body.schema_type.map_or(Ok(Format::Avro), |name| serde_json::from_value(name.into()));
    let references = body.references.unwrap_or_default();
    references.iter().try_for_each(|reference| call.require(Describe, Some(&reference.subject)))?;
    Ok(Submission {
        format: format.map_err(|_| invalid("schemaType must be AVRO, JSON or PROTOBUF"))?,
        text: body.schema.ok_or_else(|| invalid("the request has no schema"))?,
        references,
        normalize: call.flag("normalize"),
        // Java's client says "none" with these.
        id: body.id.filter(|id| *id >= 0),
        version: body.version.filter(|version| *version > 0),
    })
}

/// Whether metadata or a rule set says anything. Clients send objects whose members are all null or empty, and those
/// say nothing. A real entry always has a quoted name inside one of the members.
fn has_content(json: &RawValue) -> bool {
    let members = serde_json::from_str::<BTreeMap<&str, &RawValue>>(json.get());
    members.map_or(true, |members| members.values().any(|member| member.get().contains('"')))
}
