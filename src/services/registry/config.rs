//! A config: how new versions are compared and stored.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::pure::format::Version;
use crate::pure::limits::{CONTRACT_BYTES, SCHEMA_NAME_BYTES};
use crate::pure::schema::{Compatibility, Contract, Metadata, RuleSet};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Compatibility>,
    /// Whether schemas are stored in their normal form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normalize: Option<bool>,
    /// A property of the metadata. Versions are compared only if they have the same value for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    override_metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_rule_set: Option<RuleSet>,
    #[serde(skip_serializing_if = "Option::is_none")]
    override_rule_set: Option<RuleSet>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadConfig {
    #[error(
        "Invalid compatibility level. Valid values are NONE, BACKWARD, FORWARD and FULL, the last three also with \
         _TRANSITIVE."
    )]
    Level,
    #[error("{name} cannot be set to {json}.")]
    Other { name: String, json: String },
    #[error("{0} is too long.")]
    TooLong(String),
}

impl Config {
    /// Sets one member of a config's JSON.
    pub fn set(&mut self, name: &str, json: &RawValue) -> Result<(), BadConfig> {
        let json = json.get();
        if json.len() > if name == "compatibilityGroup" { SCHEMA_NAME_BYTES } else { CONTRACT_BYTES } {
            return Err(BadConfig::TooLong(name.into()));
        }
        let is_read = match name {
            "compatibility" | "compatibilityLevel" => {
                self.compatibility = serde_json::from_str(&json.to_ascii_uppercase()).or(Err(BadConfig::Level))?;
                true
            }
            "normalize" => read(&mut self.normalize, json),
            "compatibilityGroup" => read(&mut self.compatibility_group, json),
            "defaultMetadata" => read(&mut self.default_metadata, json),
            "overrideMetadata" => read(&mut self.override_metadata, json),
            "defaultRuleSet" => read(&mut self.default_rule_set, json),
            "overrideRuleSet" => read(&mut self.override_rule_set, json),
            // Confluent's further checks may be turned off, as they are here.
            _ => name.starts_with("validate") && json == "false",
        };
        if is_read { Ok(()) } else { Err(BadConfig::Other { name: name.into(), json: json.into() }) }
    }

    pub fn is_empty(&self) -> bool {
        *self == Config::default()
    }

    pub fn without_level(self) -> Config {
        Config { compatibility: None, ..self }
    }

    pub fn over(self, below: Config) -> Config {
        Config {
            compatibility: self.compatibility.or(below.compatibility),
            normalize: self.normalize.or(below.normalize),
            compatibility_group: self.compatibility_group.or(below.compatibility_group),
            default_metadata: self.default_metadata.or(below.default_metadata),
            override_metadata: self.override_metadata.or(below.override_metadata),
            default_rule_set: self.default_rule_set.or(below.default_rule_set),
            override_rule_set: self.override_rule_set.or(below.override_rule_set),
        }
    }

    /// A new version's contract, between this config's defaults and its overrides.
    pub(super) fn around(self, contract: Contract) -> Contract {
        let defaults = Contract { metadata: self.default_metadata, rule_set: self.default_rule_set };
        Contract { metadata: self.override_metadata, rule_set: self.override_rule_set }.over(contract.over(defaults))
    }

    /// The first format whose agents know all that it sets.
    pub(super) fn since(&self) -> Version {
        let of_format_1 = Config { compatibility: self.compatibility, normalize: self.normalize, ..Config::default() };
        if *self == of_format_1 { Version::V1 } else { Version::V2 }
    }
}

fn read<'a, T: Deserialize<'a>>(member: &mut Option<T>, json: &'a str) -> bool {
    serde_json::from_str(json).map(|value| *member = value).is_ok()
}
