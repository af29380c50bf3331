//! The requests that carry a schema.

use axum::extract::Request;
use serde_json::json;

use super::call::{RegistryCall, body, invalid_subject};
use super::refusal::Refusal;
use super::{Answer, schemas};
use crate::pure::acl::Operation::{AlterConfigs, Describe, Write};
use crate::pure::schema::subject;
use crate::services::registry::{Error, Submission, SubmissionBody};

pub async fn register(call: RegistryCall, request: Request) -> Answer {
    let subject = call.subject(Write)?;
    if subject::split(subject).1.is_empty() {
        return Err(invalid_subject("it names only a context"));
    }
    let submission = submission(&call, subject, request).await?;
    // Choosing an id affects every subject, so it takes a permission on the whole registry.
    if submission.id.is_some() {
        call.require(AlterConfigs, None)?;
    }
    let (version, is_new) = call.registry().register(subject, submission).await?;
    if is_new {
        call.audit("registered a schema", Some(&format!("{subject}, id {}", version.id)));
    }
    let schema = call.registry().read(|view| view.schema(&view.key(subject, version.id)))?;
    // The contract may be more than the client sent, and its serializer must run the rules that apply.
    if schema.contract.is_empty() {
        Ok(json!({"id": version.id, "guid": schema.guid()}).into())
    } else {
        Ok(schemas::describe_version(subject, version, schema).into())
    }
}

pub async fn look_up(call: RegistryCall, request: Request) -> Answer {
    let subject = call.subject(Describe)?;
    let submission = submission(&call, subject, request).await?;
    let version = call.registry().look_up(subject, submission, call.flag("deleted")).await?;
    Ok(schemas::describe_version(subject, version, schemas::of_version(&call, subject, version).await?).into())
}

pub async fn compare(call: RegistryCall, request: Request) -> Answer {
    let subject = call.subject(Describe)?;
    let version = call.version()?;
    let objections = call.registry().objections(subject, submission(&call, subject, request).await?, version).await?;
    let mut answer = json!({"is_compatible": objections.is_empty()});
    if call.flag("verbose") {
        answer["messages"] = objections.into();
    }
    Ok(answer.into())
}

async fn submission(call: &RegistryCall, subject: &str, request: Request) -> Result<Submission, Refusal> {
    let submission = body::<SubmissionBody>(request).await?.read(call.flag("normalize")).map_err(Error::from)?;
    for reference in &submission.references {
        let referred = call.registry().read(|view| view.referred(subject, &reference.subject));
        call.require(Describe, Some(&referred))?;
    }
    Ok(submission)
}
