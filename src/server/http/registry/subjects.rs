//! Reading and deleting under `/subjects`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::call::RegistryCall;
use super::refusal::Refusal;
use super::{Answer, Reply, schemas};
use crate::pure::acl::Operation::{Delete, Describe};
use crate::pure::schema::subject;
use crate::services::registry::{Error, Version, Which};

pub async fn list(call: RegistryCall) -> Answer {
    call.list(|call| {
        let versions = schemas::visible_versions(call);
        let subjects = versions.chunk_by(|(one, _), (other, _)| one == other);
        let wanted = subjects.filter(|all| !call.flag("deletedOnly") || all.iter().all(|(_, it)| it.is_deleted));
        Ok(call.page(wanted).map(|versions| versions[0].0.as_str()).collect())
    })
    .await
}

/// The contexts in which the caller may see a subject, and the default one.
pub async fn contexts(call: RegistryCall) -> Answer {
    call.list(|call| {
        let subjects = call.registry().read(|view| {
            BTreeSet::from_iter(view.all_versions(subject::ANY_CONTEXT).map(|(subject, _)| subject.to_owned()))
        });
        let contexts = subjects.iter().filter(|subject| call.sees(subject)).map(|subject| subject::split(subject).0);
        Ok(call.page(BTreeSet::from_iter(contexts.chain([""]).map(subject::context_name))).collect())
    })
    .await
}

/// The latest version whose metadata has each `key` with its `value`.
pub async fn with_metadata(call: RegistryCall) -> Answer {
    let subject = call.subject(Describe)?;
    call.registry().catch_up().await?;
    let has_all = |version: &Version| {
        let contract = call.registry().read(|view| view.contract(&view.key(subject, version.id)));
        call.texts("key").zip(call.texts("value")).all(|(key, value)| contract.property(key) == Some(value))
    };
    let versions = call.registry().read(|view| view.versions(subject, call.flag("deleted")))?;
    let version = versions.into_iter().rfind(has_all).ok_or(Error::NoSchema)?;
    Ok(schemas::describe_version(subject, version, schemas::of_version(&call, subject, version).await?).into())
}

pub async fn versions(call: RegistryCall) -> Answer {
    let subject = call.subject(Describe)?;
    call.registry().catch_up().await?;
    let only_deleted = call.flag("deletedOnly");
    let versions = call.registry().read(|view| view.versions(subject, only_deleted || call.flag("deleted")))?;
    let wanted = versions.iter().filter(|version| version.is_deleted || !only_deleted);
    Ok(Value::from_iter(call.page(wanted).map(|version| version.number)).into())
}

pub async fn version(call: RegistryCall) -> Answer {
    let (subject, version) = find(&call).await?;
    Ok(schemas::describe_version(subject, version, schemas::of_version(&call, subject, version).await?).into())
}

pub async fn text(call: RegistryCall) -> Answer {
    let (subject, version) = find(&call).await?;
    Ok(Reply(schemas::of_version(&call, subject, version).await?.text.into()))
}

pub async fn referenced_by(call: RegistryCall) -> Answer {
    let (subject, version) = find(&call).await?;
    let subject = subject.to_owned();
    call.list(move |call| {
        let keys = call.registry().read(|view| Vec::from_iter(view.referrers(&subject, version.number, false)));
        Ok(call.page(keys.into_iter().filter(|key| call.sees_schema(key))).map(|key| key.id).collect())
    })
    .await
}

pub async fn delete(call: RegistryCall) -> Answer {
    let subject = call.subject(Delete)?;
    let permanently = call.flag("permanent");
    let versions = call.registry().delete_subject(subject, permanently).await?;
    call.audit(if permanently { "deleted a subject permanently" } else { "deleted a subject" }, Some(subject));
    Ok(json!(versions).into())
}

pub async fn delete_version(call: RegistryCall) -> Answer {
    let subject = call.subject(Delete)?;
    let permanently = call.flag("permanent");
    let number = call.registry().delete_version(subject, call.version()?.unwrap_or(Which::Latest), permanently).await?;
    let action = if permanently { "deleted a schema version permanently" } else { "deleted a schema version" };
    call.audit(action, Some(&format!("{subject}, version {number}")));
    Ok(json!(number).into())
}

/// Consumers follow references by number, so a numbered version that is known is served without the database too.
async fn find(call: &RegistryCall) -> Result<(&str, Version), Refusal> {
    let subject = call.subject(Describe)?;
    let which = call.version()?.unwrap_or(Which::Latest);
    let fresh = call.registry().catch_up().await;
    match call.registry().read(|view| view.version(subject, which, call.flag("deleted"))) {
        Ok(version) if which != Which::Latest => Ok((subject, version)),
        found => Ok((subject, fresh.and(found)?)),
    }
}
