//! Subscriptions to the metrics of clients (KIP-714), as config resources.
//!
//! All of them share one document. So one version tells whether any has changed, and the bound on a document's size
//! holds however many are made at once.

use std::collections::BTreeSet;
use std::time::Duration;

use super::catalog::{Entry, Inherits};
use super::invalid::{self, quoted};
use super::values::{self, Values};
use super::{Alteration, Configs, Described, InvalidConfig, Source, Synonym, alter};
use crate::pure::format::Version;
use crate::pure::group::Pattern;
use crate::pure::limits::{TELEMETRY_INTERVAL, TELEMETRY_PATTERNS};
use crate::pure::telemetry::{SELECTORS, Subscription};

const INTERVAL: &str = "interval.ms";
const MATCH: &str = "match";
const METRICS: &str = "metrics";

static ENTRIES: [Entry; 3] = [
    entry(INTERVAL, Values::Int(100, 3_600_000), "300000", "How often the clients push their metrics."),
    entry(MATCH, Values::List, "", "Which clients push, as a list of selector=pattern. Without any, all do."),
    entry(METRICS, Values::List, "", "The beginnings of the names of the metrics to push, or * for all."),
];

const fn entry(name: &'static str, values: Values, default: &'static str, documentation: &'static str) -> Entry {
    let (default, inherits) = (Some(default), Inherits::Nothing);
    Entry { name, values, default, inherits, documentation, since: Version::V2, newer_values: &[] }
}

fn entry_named(name: &str) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.name == name)
}

fn field(subscription: &str, config: &str) -> String {
    format!("{subscription}/{config}")
}

pub fn names(document: &Configs) -> BTreeSet<&str> {
    document.keys().filter_map(|field| Some(field.rsplit_once('/')?.0)).collect()
}

fn configs_of(document: &Configs, name: &str) -> Configs {
    let set = |entry: &Entry| Some((entry.name.to_owned(), document.get(&field(name, entry.name))?.clone()));
    ENTRIES.iter().filter_map(set).collect()
}

pub fn describe(document: &Configs, name: &str) -> Vec<Described> {
    let describe = |entry: &Entry| {
        let own = document.get(&field(name, entry.name)).map(|text| entry.values.spell(text));
        let synonym = own.clone().map(|value| Synonym { name: entry.name, value, source: Source::ClientMetrics });
        let synonyms = Vec::from_iter(synonym);
        Described {
            name: entry.name,
            value: own.or(entry.default.map(Into::into)),
            source: Source::of(&synonyms),
            kind: entry.values.kind(),
            read_only: false,
            synonyms,
            documentation: entry.documentation,
        }
    };
    ENTRIES.iter().map(describe).collect()
}

/// The document after `alterations` of one subscription, if they are valid. One without configs no longer exists.
pub fn altered(
    document: &Configs,
    name: &str,
    alterations: &[Alteration<'_>],
    replaces_all: bool,
) -> Result<Configs, InvalidConfig> {
    let old = if replaces_all { Configs::new() } else { configs_of(document, name) };
    let configs = alter::apply(&old, alterations, entry_named)?;
    let mut document = document.clone();
    ENTRIES.iter().for_each(|entry| _ = document.remove(&field(name, entry.name)));
    for (config, text) in &configs {
        let spellings = ENTRIES.iter().map(|entry| (entry.name, entry.name));
        let unknown = || InvalidConfig::Request(invalid::unknown(config, "a config of client metrics", spellings));
        // Kafka's error depends on whether the interval is a number at all.
        let wrong = if values::number(text).is_some() { InvalidConfig::Request } else { InvalidConfig::Config };
        entry_named(config).ok_or_else(unknown)?.values.check(config, text).map_err(wrong)?;
        document.insert(field(name, config), text.clone());
    }
    let lists = document.iter().filter(|(field, _)| field.rsplit('/').next() == Some(MATCH));
    if lists.flat_map(|(_, list)| values::items(list)).count() > TELEMETRY_PATTERNS {
        return Err(InvalidConfig::Config(format!(
            "all subscriptions together may have {TELEMETRY_PATTERNS} patterns"
        )));
    }
    subscription(&configs).map(|_| document)
}

pub fn subscriptions(document: &Configs) -> Vec<Subscription> {
    names(document).into_iter().filter_map(|name| subscription(&configs_of(document, name)).ok()).collect()
}

fn subscription(configs: &Configs) -> Result<Subscription, InvalidConfig> {
    let list = |name| values::items(configs.get(name).map_or("", String::as_str));
    let interval = configs.get(INTERVAL).and_then(|text| values::number(text));
    Ok(Subscription {
        metrics: list(METRICS).map(Into::into).collect(),
        interval: interval.map_or(TELEMETRY_INTERVAL, |millis| Duration::from_millis(millis.unsigned_abs())),
        patterns: list(MATCH).map(selector_and_pattern).collect::<Result<_, _>>()?,
    })
}

fn selector_and_pattern(item: &str) -> Result<(usize, Pattern), InvalidConfig> {
    let wrong = |why: String| InvalidConfig::Config(format!("{} cannot be in {MATCH}: {why}", quoted(item)));
    let (selector, pattern) = item.split_once('=').ok_or_else(|| wrong("write selector=pattern".into()))?;
    let place = SELECTORS.iter().position(|known| *known == values::trim(selector));
    let place = place.ok_or_else(|| wrong(format!("the selectors are {}", SELECTORS.join(", "))))?;
    Ok((place, Pattern::compile(values::trim(pattern)).map_err(|error| wrong(error.to_string()))?))
}
