//! `/config` and `/mode`, with and without a subject.

use std::collections::BTreeMap;

use axum::extract::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Answer;
use super::call::{RegistryCall, body};
use super::refusal::{INVALID_LEVEL, INVALID_MODE, NO_CONFIG, NO_MODE, NOT_PERMITTED, Refusal};
use crate::pure::acl::Operation::{AlterConfigs, Describe, DescribeConfigs};
use crate::services::registry::{Error, Mode, Settings};

pub async fn config(call: RegistryCall) -> Answer {
    let (subject, settings) = read(&call).await?;
    if subject.is_some() && !call.flag("defaultToGlobal") && !has_config(settings) {
        return Err(Refusal::new(NO_CONFIG, "The subject has no compatibility level of its own."));
    }
    Ok(describe(call.registry().read(|view| view.in_force(subject))).into())
}

pub async fn set_config(call: RegistryCall, request: Request) -> Answer {
    let subject = call.scope(AlterConfigs, AlterConfigs)?;
    let mut change = Settings::default();
    let mut echo = json!({});
    for (name, json) in body::<BTreeMap<String, Option<Box<RawValue>>>>(request).await? {
        let Some(json) = json else { continue };
        match name.as_str() {
            "compatibility" | "compatibilityLevel" => {
                const LEVELS: &str =
                    "The level must be NONE, BACKWARD, FORWARD or FULL, the last three also with _TRANSITIVE.";
                change.compatibility = Some(named(&json).ok_or_else(|| Refusal::new(INVALID_LEVEL, LEVELS))?);
                echo["compatibility"] = json!(change.compatibility);
            }
            "normalize" if ["true", "false"].contains(&json.get()) => {
                change.normalize = Some(json.get() == "true");
                echo["normalize"] = json!(change.normalize);
            }
            _ => return Err(Refusal::new(NOT_PERMITTED, format!("{name} cannot be set to {json}."))),
        }
    }
    let before = call.registry().configure(subject, Some(change)).await?;
    if change.over(before) != before {
        call.audit("changed a schema config", subject);
    }
    Ok(echo.into())
}

pub async fn unset_config(call: RegistryCall) -> Answer {
    let subject = call.scope(AlterConfigs, AlterConfigs)?;
    let before = call.registry().configure(subject, None).await?;
    if let Some(subject) = subject.filter(|_| !has_config(before)) {
        return Err(Error::NoSubject(subject.into()).into());
    }
    if has_config(before) {
        call.audit("changed a schema config", subject);
    }
    Ok(describe(before).into())
}

pub async fn mode(call: RegistryCall) -> Answer {
    let (subject, settings) = read(&call).await?;
    if subject.is_some() && !call.flag("defaultToGlobal") && settings.mode.is_none() {
        return Err(Refusal::new(NO_MODE, "The subject has no mode of its own."));
    }
    Ok(json!({"mode": call.registry().read(|view| view.in_force(subject)).mode.unwrap_or_default()}).into())
}

pub async fn set_mode(call: RegistryCall, request: Request) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        mode: Box<RawValue>,
    }
    const MODES: &str = "The mode must be READWRITE, READONLY, READONLY_OVERRIDE or IMPORT.";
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
    let subject = call.subject(AlterConfigs)?;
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

fn has_config(settings: Settings) -> bool {
    settings.compatibility.is_some() || settings.normalize.is_some()
}

fn describe(settings: Settings) -> Value {
    let mut described = json!({"compatibilityLevel": settings.compatibility.unwrap_or_default()});
    if let Some(normalize) = settings.normalize {
        described["normalize"] = normalize.into();
    }
    described
}

/// The variant that a JSON string names, in either case.
fn named<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
    serde_json::from_str(&json.get().to_ascii_uppercase()).ok()
}
