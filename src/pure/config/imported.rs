//! The configs that a copy gets from its topic on the source.

use super::{Configs, TopicConfig};

/// The configs that decide which records a topic takes and keeps. The copy gets these even where the source's topic
/// only inherits them, because this cluster's defaults may differ.
const DECISIVE: [&str; 12] = [
    "cleanup.policy",
    "compression.type",
    "delete.retention.ms",
    "max.compaction.lag.ms",
    "max.message.bytes",
    "message.timestamp.after.max.ms",
    "message.timestamp.before.max.ms",
    "message.timestamp.type",
    "min.cleanable.dirty.ratio",
    "min.compaction.lag.ms",
    "retention.bytes",
    "retention.ms",
];

/// Kafka 3.6 split this config in two, and Kafka 4 knows only those.
const OLD_TIMESTAMP_BOUND: &str = "message.timestamp.difference.max.ms";
const TIMESTAMP_BOUNDS: [&str; 2] = ["message.timestamp.after.max.ms", "message.timestamp.before.max.ms"];
const UNBOUNDED: &str = "9223372036854775807";

/// A topic's configs as the source describes them.
#[derive(Clone, Debug, Default)]
pub struct SourceConfigs {
    pub own: Configs,
    pub inherited: Configs,
}

impl SourceConfigs {
    /// The copy's configs, and why any of the source's are not among them. `present` is the copy as it is now, of whose
    /// configs only Virga's own stay.
    pub fn for_copy(&self, present: TopicConfig<'_>) -> (Configs, Vec<String>) {
        let defaults = TopicConfig { topic: &Configs::new(), ..present }.describe();
        let is_default =
            |name: &str, value: &str| defaults.iter().any(|it| it.name == name && it.value.as_deref() == Some(value));
        let mut wanted = self.own.clone();
        wanted.remove(OLD_TIMESTAMP_BOUND);
        for name in DECISIVE.into_iter().filter(|name| !self.own.contains_key(*name)) {
            let value = self.inherited_value(name).filter(|value| !is_default(name, value));
            wanted.extend(value.map(|value| (name.to_owned(), value.clone())));
        }
        wanted.extend(present.topic.clone().into_iter().filter(|(name, _)| name.starts_with("virga.")));

        let (mut configs, mut left_out) = (Configs::new(), Vec::new());
        for (name, value) in wanted {
            configs.insert(name.clone(), value);
            if let Err(why) = (TopicConfig { topic: &configs, ..present }).validate() {
                configs.remove(&name);
                left_out.push(format!("its config {name} is left out: {why}"));
            }
        }
        (configs, left_out)
    }

    fn inherited_value(&self, name: &str) -> Option<&String> {
        let value = self.inherited.get(name);
        if TIMESTAMP_BOUNDS.contains(&name) && value.is_none_or(|value| value == UNBOUNDED) {
            return self.own.get(OLD_TIMESTAMP_BOUND).or(self.inherited.get(OLD_TIMESTAMP_BOUND)).or(value);
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configs(text: &str) -> Configs {
        let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn a_copy_gets_its_topics_own_configs_and_the_defaults_that_differ() {
        let source = SourceConfigs {
            own: configs("segment.ms=5 confluent.tier.enable=true message.timestamp.difference.max.ms=9"),
            inherited: configs("retention.ms=604800000 retention.bytes=-1 cleanup.policy=compact flush.ms=1"),
        };
        let (topic, cluster) = (configs("virga.latency=low flush.messages=1"), configs("log.retention.ms=1000"));
        let (copied, left_out) = source.for_copy(TopicConfig { topic: &topic, cluster: &cluster });
        let expected = "segment.ms=5 retention.ms=604800000 cleanup.policy=compact virga.latency=low \
                        message.timestamp.after.max.ms=9 message.timestamp.before.max.ms=9";
        assert_eq!(copied, configs(expected));
        assert!(matches!(&left_out[..], [only] if only.contains("confluent.tier.enable")), "{left_out:?}");
    }
}
