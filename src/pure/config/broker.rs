//! Broker configs: the cluster-wide defaults of topic configs, and a read-only view of an agent's settings.

use super::catalog::{self, Entry, Inherits, ReadOnly};
use super::{Alteration, Configs, Described, InvalidConfig, Source, Synonym, TopicConfig, alter, invalid};

/// One agent's configs.
#[derive(Clone, Copy, Debug)]
pub struct BrokerConfig<'a> {
    /// The agent's settings under the names of read-only configs, such as `node.id`. The rest show Kafka's defaults.
    pub settings: &'a Configs,
    pub cluster: &'a Configs,
}

impl BrokerConfig<'_> {
    /// Every broker config, by name.
    pub fn describe(&self) -> Vec<Described> {
        let inheritable = catalog::TOPIC.iter().filter_map(|entry| describe_inheritable(entry, self.cluster));
        let read_only = catalog::READ_ONLY.iter().map(|entry| describe_read_only(entry, self.settings));
        let mut all: Vec<_> = inheritable.chain(read_only).collect();
        all.sort_by_key(|described| described.name);
        all
    }
}

/// The broker resource with an empty name: only what has been set for the whole cluster, as it was written.
pub fn describe_cluster(cluster: &Configs) -> Vec<Described> {
    let describe = |(name, text): (&String, &String)| {
        let mut described = describe_inheritable(Entry::inheriting(name)?, cluster)?;
        described.value = Some(text.clone());
        described.synonyms.truncate(1);
        Some(described)
    };
    cluster.iter().filter_map(describe).collect()
}

/// Checks cluster-wide defaults. Unlike Kafka, this refuses unknown names, and values that no topic could inherit.
pub(super) fn validate_cluster(cluster: &Configs) -> Result<(), InvalidConfig> {
    check_each(cluster).and_then(|()| check_together(cluster)).map_err(InvalidConfig::Request)
}

/// The cluster-wide defaults after `alterations`, if they are then valid.
pub fn altered_cluster(cluster: &Configs, alterations: &[Alteration<'_>]) -> Result<Configs, InvalidConfig> {
    let cluster = alter::apply(cluster, alterations, Entry::inheriting)?;
    validate_cluster(&cluster)?;
    Ok(cluster)
}

/// The broker's values behind a topic config, the strongest first.
pub(super) fn cluster_synonyms(entry: &Entry, cluster: &Configs) -> Vec<Synonym> {
    let Some(name) = entry.cluster_name() else { return Vec::new() };
    let set = synonym(name, cluster.get(name), Source::Cluster);
    let default = match entry.inherits {
        // Kafka lists the read-only config only behind a value.
        Inherits::Through(_, behind) if set.is_some() => {
            synonym(behind, ReadOnly::named(behind).and_then(|entry| entry.default), Source::Default)
        }
        _ => synonym(name, entry.cluster_default(), Source::Default),
    };
    set.into_iter().chain(default).collect()
}

fn synonym(name: &'static str, value: Option<impl Into<String>>, source: Source) -> Option<Synonym> {
    value.map(|value| Synonym { name, value: value.into(), source })
}

fn describe_inheritable(entry: &Entry, cluster: &Configs) -> Option<Described> {
    let synonyms = cluster_synonyms(entry, cluster);
    if entry.default.is_none() && synonyms.is_empty() {
        return None;
    }
    Some(Described {
        name: entry.cluster_name()?,
        value: synonyms.first().map(|strongest| entry.cluster_values().spell(&strongest.value)),
        source: Source::of(&synonyms),
        kind: entry.values.kind(),
        read_only: false,
        synonyms,
        documentation: entry.documentation,
    })
}

fn describe_read_only(entry: &ReadOnly, settings: &Configs) -> Described {
    let set = synonym(
        entry.name,
        settings.get(entry.name).filter(|value| Some(value.as_str()) != entry.default),
        Source::Settings,
    );
    let synonyms: Vec<_> = set.into_iter().chain(synonym(entry.name, entry.default, Source::Default)).collect();
    Described {
        name: entry.name,
        value: synonyms.first().map(|strongest| strongest.value.clone()),
        source: Source::of(&synonyms),
        kind: entry.kind,
        read_only: true,
        synonyms,
        documentation: entry.documentation,
    }
}

fn check_each(cluster: &Configs) -> Result<(), String> {
    cluster.iter().try_for_each(|(name, text)| match Entry::inheriting(name) {
        Some(entry) => entry.cluster_values().check(name, text),
        None if ReadOnly::named(name).is_some() => Err(format!("{name} is read-only")),
        None => Err(unknown(name)),
    })
}

fn check_together(cluster: &Configs) -> Result<(), String> {
    let inheritor = TopicConfig { topic: &Configs::new(), cluster };
    for unit in ["ms", "bytes"] {
        let [total, local, lag] =
            ["retention", "local.retention", "remote.copy.lag"].map(|name| inheritor.number(&format!("{name}.{unit}")));
        // A local retention of -2 follows the total, and any other negative limit is no limit.
        let local = if local == -2 { total } else { local };
        let [total, local] = [total, local].map(|limit| if limit < 0 { i64::MAX } else { limit });
        if local > total {
            return Err(format!("log.local.retention.{unit} cannot exceed log.retention.{unit} ({total})"));
        }
        if lag > local {
            return Err(format!("log.remote.copy.lag.{unit} cannot exceed log.local.retention.{unit} ({local})"));
        }
    }
    inheritor.check_together()
}

fn unknown(name: &str) -> String {
    let inheritable = catalog::TOPIC.iter().filter_map(|entry| Some((entry.name, entry.cluster_name()?)));
    let spellings = inheritable.flat_map(|(on_topics, right)| [(on_topics, right), (right, right)]);
    invalid::unknown(name, "a config that can be set for the cluster", spellings)
}
