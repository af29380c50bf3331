//! `/schemas`.

use serde_json::{Value, json};

use super::call::RegistryCall;
use super::refusal::{DENIED, NO_SCHEMA, NOT_PERMITTED, Refusal};
use super::{Answer, Reply};
use crate::pure::acl::Operation::Describe;
use crate::pure::limits::REGISTRY_LIST_BYTES;
use crate::pure::schema::{Format, subject};
use crate::services::registry::{SchemaKey, Stored, Version};

/// Stands in front of a prefix that is looked for in every context.
const ALL_CONTEXTS: &str = ":*:";

pub async fn by_id(call: RegistryCall) -> Answer {
    Ok(describe(find(&call).await?).into())
}

pub async fn text(call: RegistryCall) -> Answer {
    Ok(Reply(find(&call).await?.text.into()))
}

/// The ids that a GUID has in each context.
pub async fn ids(call: RegistryCall) -> Answer {
    let describe = |key: SchemaKey| json!({"context": subject::context_name(&key.context), "id": key.id});
    call.list(move |call| Ok(call.page(require_visible(call)?).map(describe).collect())).await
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
            let Ok(schema) = call.registry().read(|view| view.schema(&view.key(&subject, version.id))) else {
                continue;
            };
            // Virga's own parameter, with which a list of all subjects stays small however long their schemas are.
            if call.flag("brief") {
                let Version { number, id, .. } = version;
                listed.push(json!({"subject": subject, "version": number, "id": id, "schemaType": schema.format}));
                continue;
            }
            let references = schema.references.iter().map(|it| ENTRY_BYTES + it.name.len() + it.subject.len());
            bytes += ENTRY_BYTES + subject.len() + schema.text.len() + references.sum::<usize>();
            bytes += json!(schema.contract).to_string().len();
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
    let everywhere = call.context().is_empty().then_some(ALL_CONTEXTS);
    let asked = call.texts("subjectPrefix").last().filter(|it| !it.is_empty()).or(everywhere).unwrap_or_default();
    let prefix = if asked.starts_with(ALL_CONTEXTS) { String::new() } else { call.qualified(asked) };
    let is_wanted = |subject: &str| match asked.strip_prefix(ALL_CONTEXTS) {
        Some(start) => subject::split(subject).1.starts_with(start),
        None => prefix.starts_with(subject::ANY_CONTEXT) || subject::split(subject).0.is_empty(),
    };
    let with_deleted = call.flag("deleted") || call.flag("deletedOnly");
    let mut versions: Vec<_> = call.registry().read(|view| {
        let wanted =
            view.all_versions(&prefix).filter(|(subject, it)| (with_deleted || !it.is_deleted) && is_wanted(subject));
        wanted.map(|(subject, version)| (subject.to_owned(), version)).collect()
    });
    versions.retain(|(subject, _)| call.sees(subject));
    versions
}

/// The schema of an id never changes, so this catches up with the journal only if the id is unknown or denied. It is
/// also unknown if it is not in the subject that the query names, because a context's new id may be another's old one.
async fn find(call: &RegistryCall) -> Result<Stored, Refusal> {
    let (name, subject) = (call.schema_name()?, call.qualified(call.text("subject")));
    let may_be_elsewhere = call.registry().read(|view| view.may_be_in_another_context(name, &subject));
    let fresh = if may_be_elsewhere || visible(call).is_empty() { call.registry().catch_up().await } else { Ok(()) };
    let key = match fresh {
        Err(stale) if visible(call).is_empty() => return Err(stale.into()),
        _ => require_visible(call)?.swap_remove(0),
    };
    let mut schema = in_asked_format(call, key.clone()).await?;
    // A client that named no context would look for the references in its own.
    if subject::split(&subject).0 != key.context && !key.context.is_empty() {
        for reference in schema.references.iter_mut().filter(|it| subject::split(&it.subject).0.is_empty()) {
            reference.subject.insert_str(0, &key.context);
        }
    }
    Ok(schema)
}

/// The schemas that the path and the query's `subject` name.
fn named(call: &RegistryCall) -> Vec<SchemaKey> {
    let subject = call.qualified(call.text("subject"));
    call.schema_name().map(|name| call.registry().read(|view| view.named(name, &subject))).unwrap_or_default()
}

fn visible(call: &RegistryCall) -> Vec<SchemaKey> {
    named(call).into_iter().filter(|key| call.sees_schema(key)).collect()
}

/// It fails rather than return an empty list.
fn require_visible(call: &RegistryCall) -> Result<Vec<SchemaKey>, Refusal> {
    let keys = visible(call);
    if !keys.is_empty() {
        return Ok(keys);
    }
    let name = call.schema_name()?;
    let unknown = || Refusal::new(NO_SCHEMA, format!("Schema {name} not found"));
    let key = named(call).into_iter().next().ok_or_else(unknown)?;
    let (first, _) = uses(call, &key).into_iter().next().ok_or_else(unknown)?;
    // The refusal must not name a subject that the caller may not see.
    let denied = |_| Refusal::new(DENIED, "This needs Describe on a topic whose subject holds the schema.");
    call.require(Describe, Some(&first)).map(|()| vec![key]).map_err(denied)
}

fn uses(call: &RegistryCall, key: &SchemaKey) -> Vec<(String, Version)> {
    call.registry().read(|view| view.uses(key).map(|(subject, version)| (subject.to_owned(), version)).collect())
}

fn visible_uses(call: &RegistryCall) -> Result<Vec<(String, Version)>, Refusal> {
    let mut uses = uses(call, &require_visible(call)?[0]);
    uses.retain(|(subject, version)| (call.flag("deleted") || !version.is_deleted) && call.sees(subject));
    Ok(uses)
}

/// A version's schema.
pub async fn of_version(call: &RegistryCall, subject: &str, version: Version) -> Result<Stored, Refusal> {
    in_asked_format(call, call.registry().read(|view| view.key(subject, version.id))).await
}

async fn in_asked_format(call: &RegistryCall, key: SchemaKey) -> Result<Stored, Refusal> {
    let mut schema = call.registry().read(|view| view.schema(&key))?;
    if schema.format == Format::Protobuf && call.text("format") == "serialized" {
        schema.text = call.registry().serialized(key).await?.unwrap_or(schema.text);
    }
    Ok(schema)
}

fn describe(schema: Stored) -> Value {
    let mut described = json!(schema.contract);
    described["guid"] = json!(schema.guid());
    described["schema"] = schema.text.into();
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
