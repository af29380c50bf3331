//! `/config` and `/mode`, with and without a subject.

use std::collections::BTreeMap;

use axum::extract::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Answer;
use super::call::{RegistryCall, body, invalid_subject};
use super::refusal::{INVALID_LEVEL, INVALID_MODE, NO_CONFIG, NO_MODE, NOT_PERMITTED, Refusal};
use crate::pure::acl::Operation::{AlterConfigs, Describe, DescribeConfigs};
use crate::services::registry::{BadConfig, Config, Error, Mode, Settings};

pub async fn config(call: RegistryCall) -> Answer {
    let (subject, settings) = read(&call).await?;
    if let Some(subject) = subject.filter(|_| !call.flag("defaultToGlobal") && settings.config.is_empty()) {
        let reason = format!("Subject '{subject}' does not have subject-level compatibility configured");
        return Err(Refusal::new(NO_CONFIG, reason));
    }
    Ok(describe(call.registry().read(|view| view.in_force(subject)).config).into())
}

pub async fn set_config(call: RegistryCall, request: Request) -> Answer {
    let subject = call.scope(AlterConfigs, AlterConfigs)?;
    let mut change = Config::default();
    for (name, json) in body::<BTreeMap<String, Option<Box<RawValue>>>>(request).await? {
        json.map_or(Ok(()), |json| change.set(&name, &json)).map_err(|bad| {
            Refusal::new(if matches!(bad, BadConfig::Level) { INVALID_LEVEL } else { NOT_PERMITTED }, bad)
        })?;
    }
    let before = call.registry().configure(subject, Some(&change)).await?;
    if change.clone().over(before.clone()) != before {
        call.audit("changed a schema config", subject);
    }
    Ok(json!(change).into())
}

pub async fn unset_config(call: RegistryCall) -> Answer {
    let subject = call.scope(AlterConfigs, AlterConfigs)?;
    let before = call.registry().configure(subject, None).await?;
    if let Some(subject) = subject.filter(|_| before.is_empty()) {
        return Err(Error::NoSubject(subject.into()).into());
    }
    if !before.is_empty() {
        call.audit("changed a schema config", subject);
    }
    Ok(describe(before).into())
}

pub async fn mode(call: RegistryCall) -> Answer {
    let (subject, settings) = read(&call).await?;
    if let Some(subject) = subject.filter(|_| !call.flag("defaultToGlobal") && settings.mode.is_none()) {
        return Err(Refusal::new(NO_MODE, format!("Subject '{subject}' does not have subject-level mode configured")));
    }
    Ok(json!({"mode": call.registry().read(|view| view.in_force(subject)).mode.unwrap_or_default()}).into())
}

pub async fn set_mode(call: RegistryCall, request: Request) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        mode: Box<RawValue>,
    }
    const MODES: &str = "Invalid mode. Valid values are READWRITE, READONLY, READONLY_OVERRIDE and IMPORT.";
    let subject = call.scope(AlterConfigs, AlterConfigs)?;
    let mode = named(&body::<Body>(request).await?.mode).ok_or_else(|| Refusal::new(INVALID_MODE, MODES))?;
    // An import chooses ids, which all subjects share.
    if mode == Mode::Import {
        call.require(AlterConfigs, None)?;
    }
    if call.registry().set_mode(subject, Some(mode), call.flag("force")).await? != Some(mode) {
        call.audit("changed a schema mode", subject);
    }
    Ok(json!({"mode": mode}).into())
}

pub async fn unset_mode(call: RegistryCall) -> Answer {
    let subject = call.scope(AlterConfigs, AlterConfigs)?.ok_or_else(|| invalid_subject("it is empty"))?;
    let before = call.registry().set_mode(Some(subject), None, false).await?;
    let before = before.ok_or_else(|| Error::NoSubject(subject.into()))?;
    call.audit("changed a schema mode", Some(subject));
    Ok(json!({"mode": before}).into())
}

/// The request's subject, and its own settings.
async fn read(call: &RegistryCall) -> Result<(Option<&str>, Settings), Refusal> {
    let subject = call.scope(Describe, DescribeConfigs)?;
    call.registry().catch_up().await?;
    Ok((subject, call.registry().read(|view| view.settings(subject))))
}

fn describe(config: Config) -> Value {
    let level = config.compatibility.unwrap_or_default();
    let mut described = json!(config.without_level());
    described["compatibilityLevel"] = json!(level);
    described
}

/// The variant that a JSON string names, in either case.
fn named<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
    serde_json::from_str(&json.get().to_ascii_uppercase()).ok()
}
