//! A schema's metadata and rule set, which Confluent calls a data contract. Clients run the rules; a registry only
//! keeps them, and hands them on from version to version.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::pure::ids::SchemaVersion;

/// The property that holds the number of the version that it is in.
const VERSION: &str = "confluent:version";

/// In a request, a member that is `None` is taken from the subject's latest version, and an empty one is not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contract {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_set: Option<RuleSet>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "BTreeMap::is_empty")]
    tags: BTreeMap<String, BTreeSet<String>>,
    #[serde(deserialize_with = "as_texts", skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "BTreeSet::is_empty")]
    sensitive: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleSet {
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    migration_rules: Vec<Members>,
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    domain_rules: Vec<Members>,
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    encoding_rules: Vec<Members>,
    #[serde(flatten)]
    others: Members,
}

/// An object whose meaning is up to the clients. Members that are null are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>")]
struct Members(Map<String, Value>);

impl From<Map<String, Value>> for Members {
    fn from(mut members: Map<String, Value>) -> Members {
        members.retain(|_, value| !value.is_null());
        Members(members)
    }
}

fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(json: D) -> Result<T, D::Error> {
    Option::deserialize(json).map(Option::unwrap_or_default)
}

/// Confluent takes a number or a boolean for its text.
fn as_texts<'de, D: Deserializer<'de>>(json: D) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    Ok(or_empty::<_, Members>(json)?.0.into_iter().map(|(name, value)| (name, text(value))).collect())
}

impl Contract {
    pub fn is_empty(&self) -> bool {
        self.metadata.is_none() && self.rule_set.is_none()
    }

    /// The same without its empty members, as it is stored.
    pub fn tidy(self) -> Contract {
        Contract {
            metadata: self.metadata.filter(|metadata| *metadata != Metadata::default()),
            rule_set: self.rule_set.filter(|rules| *rules != RuleSet::default()),
        }
    }

    /// Takes each member that it lacks from `earlier`, whose number does not come along.
    pub fn after(self, earlier: Contract) -> Contract {
        let earlier = earlier.unnumbered();
        Contract { metadata: self.metadata.or(earlier.metadata), rule_set: self.rule_set.or(earlier.rule_set) }
    }

    /// Both together. Of two tags, properties or rules with one name, this one's stays.
    pub fn over(self, below: Contract) -> Contract {
        let (upper, mut metadata) = (self.metadata.unwrap_or_default(), below.metadata.unwrap_or_default());
        metadata.tags.extend(upper.tags);
        metadata.properties.extend(upper.properties);
        metadata.sensitive.extend(upper.sensitive);
        let (upper, mut rules) = (self.rule_set.unwrap_or_default(), below.rule_set.unwrap_or_default());
        for (merged, upper) in [
            (&mut rules.migration_rules, upper.migration_rules),
            (&mut rules.domain_rules, upper.domain_rules),
            (&mut rules.encoding_rules, upper.encoding_rules),
        ] {
            let names = HashSet::<_>::from_iter(upper.iter().map(|rule| rule.0.get("name")));
            merged.retain(|rule| !names.contains(&rule.0.get("name")));
            merged.extend(upper);
        }
        rules.others.0.extend(upper.others.0);
        Contract { metadata: Some(metadata), rule_set: Some(rules) }.tidy()
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.metadata.as_ref()?.properties.get(name).map(String::as_str)
    }

    pub fn is_numbered(&self) -> bool {
        self.property(VERSION).is_some()
    }

    /// The version that it says it is in. Clients ask for the next one with 0 or -1.
    pub fn number(&self) -> Option<SchemaVersion> {
        self.property(VERSION)?.parse().ok().filter(|number| *number > 0)
    }

    pub fn numbered(mut self, number: SchemaVersion) -> Contract {
        self.metadata.get_or_insert_default().properties.insert(VERSION.into(), number.to_string());
        self
    }

    fn unnumbered(mut self) -> Contract {
        self.metadata.iter_mut().for_each(|metadata| _ = metadata.properties.remove(VERSION));
        self.tidy()
    }

    /// What it says apart from its number, in the same text however a client spells it. That is `None` if it says
    /// nothing. Some clients leave out of a rule what is empty or false, and others do not.
    pub fn terms(&self) -> Option<String> {
        let mut terms = self.clone().unnumbered();
        let is_nothing = |value: &Value| [json!(false), json!(""), json!([]), json!({})].contains(value);
        if let Some(rules) = &mut terms.rule_set {
            let all = [&mut rules.migration_rules, &mut rules.domain_rules, &mut rules.encoding_rules];
            all.into_iter().flatten().for_each(|rule| rule.0.retain(|_, value| !is_nothing(value)));
        }
        (!terms.is_empty()).then(|| json!(terms).to_string())
    }
}
