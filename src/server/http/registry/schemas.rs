//! `/schemas`.

use serde_json::{Value, json};

use super::call::RegistryCall;
use super::refusal::{DENIED, NOT_PERMITTED, Refusal};
use super::{Answer, Reply};
use crate::pure::acl::Operation::Describe;
use crate::pure::ids::SchemaId;
use crate::pure::limits::REGISTRY_LIST_BYTES;
use crate::pure::schema::Format;
use crate::services::registry::{Error, Stored, Version};

pub async fn by_id(call: RegistryCall) -> Answer {
    Ok(describe(find(&call).await?).into())
}

pub async fn text(call: RegistryCall) -> Answer {
    Ok(Reply(find(&call).await?.text.into()))
}

pub async fn subjects(call: RegistryCall) -> Answer {
    call.list(|call| {
        let mut subjects = Vec::from_iter(visible_uses(call)?.into_iter().map(|(subject, _)| subject));
        subjects.dedup();
        Ok(call.page(subjects).collect())
    })
    .await
}

pub async fn versions(call: RegistryCall) -> Answer {
    let describe = |(subject, version): (String, Version)| json!({"subject": subject, "version": version.number});
    call.list(move |call| Ok(call.page(visible_uses(call)?).map(describe).collect())).await
}

pub async fn list(call: RegistryCall) -> Answer {
    /// The names and numbers around a version or a reference.
    const ENTRY_BYTES: usize = 100;
    call.list(|call| {
        let mut versions = visible_versions(call);
        if call.flag("latestOnly") {
            versions.reverse();
            versions.dedup_by(|(older, _), (newer, _)| older == newer);
            versions.reverse();
        }
        let mut listed = Vec::new();
        let mut bytes = 0;
        for (subject, version) in call.page(versions) {
            let Ok(schema) = call.registry().read(|view| view.schema(version.id)) else { continue };
            let references = schema.references.iter().map(|it| ENTRY_BYTES + it.name.len() + it.subject.len());
            bytes += ENTRY_BYTES + subject.len() + schema.text.len() + references.sum::<usize>();
            if bytes > REGISTRY_LIST_BYTES {
                return Err(Refusal::new(
                    NOT_PERMITTED,
                    "The list is too long. Page through it with offset and limit.",
                ));
            }
            listed.push(describe_version(&subject, version, schema));
        }
        Ok(listed.into())
    })
    .await
}

/// The versions that the query asks for and the caller may see, by subject.
pub fn visible_versions(call: &RegistryCall) -> Vec<(String, Version)> {
    // Java's client asks for all contexts in this way.
    let prefix = call.text("subjectPrefix").trim_start_matches(":*:");
    let with_deleted = call.flag("deleted") || call.flag("deletedOnly");
    let mut versions: Vec<_> = call.registry().read(|view| {
        let wanted = view.all_versions(prefix).filter(|(_, version)| with_deleted || !version.is_deleted);
        wanted.map(|(subject, version)| (subject.to_owned(), version)).collect()
    });
    versions.retain(|(subject, _)| call.sees(subject));
    versions
}

/// The schema of an id never changes, so this catches up with the journal only if the id is unknown or denied.
async fn find(call: &RegistryCall) -> Result<Stored, Refusal> {
    let id = call.id()?;
    if !call.sees_schema(id) {
        call.registry().catch_up().await?;
        require_any_use(call, id)?;
    }
    in_asked_format(call, id).await
}

fn require_any_use(call: &RegistryCall, id: SchemaId) -> Result<(), Refusal> {
    let (first, _) = uses(call, id).into_iter().next().ok_or(Error::NoSchema)?;
    // The refusal must not name a subject that the caller may not see.
    let denied = |_| Refusal::new(DENIED, "This needs Describe on a topic whose subject holds the schema.");
    if call.sees_schema(id) { Ok(()) } else { call.require(Describe, Some(&first)).map_err(denied) }
}

fn uses(call: &RegistryCall, id: SchemaId) -> Vec<(String, Version)> {
    call.registry().read(|view| view.uses(id).map(|(subject, version)| (subject.to_owned(), version)).collect())
}

fn visible_uses(call: &RegistryCall) -> Result<Vec<(String, Version)>, Refusal> {
    let id = call.id()?;
    require_any_use(call, id)?;
    let mut uses = uses(call, id);
    uses.retain(|(subject, version)| (call.flag("deleted") || !version.is_deleted) && call.sees(subject));
    Ok(uses)
}

pub async fn in_asked_format(call: &RegistryCall, id: SchemaId) -> Result<Stored, Refusal> {
    let mut schema = call.registry().read(|view| view.schema(id))?;
    if schema.format == Format::Protobuf && call.text("format") == "serialized" {
        schema.text = call.registry().serialized(id).await?.unwrap_or(schema.text);
    }
    Ok(schema)
}

fn describe(schema: Stored) -> Value {
    let mut described = json!({"schema": schema.text});
    if schema.format != Format::Avro {
        described["schemaType"] = json!(schema.format);
    }
    if !schema.references.is_empty() {
        described["references"] = json!(schema.references);
    }
    described
}

pub fn describe_version(subject: &str, version: Version, schema: Stored) -> Value {
    let mut described = describe(schema);
    described["subject"] = subject.into();
    described["version"] = version.number.into();
    described["id"] = version.id.into();
    if version.is_deleted {
        described["deleted"] = true.into();
    }
    described
}
