//! The values of configs, among them a table's partitioning, and the regular expressions that members subscribe by.

use super::Target;
use crate::pure::config::{
    self, Alteration, BrokerConfig, Configs, GroupConfig, Operation, TableConfig, TopicConfig, client_metrics,
};
use crate::pure::group::Pattern;
use crate::pure::group::testing::settings;

pub const CONFIGS: Target = Target { name: "configs", run: configs, examples: example_configs };
pub const PATTERNS: Target = Target { name: "patterns", run: patterns, examples: example_patterns };

/// The input has a line `name=value` for each config. It is tried on every kind of resource.
fn configs(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let set =
        Vec::from_iter(pairs.map(|(name, value)| Alteration { name, operation: Operation::Set, value: Some(value) }));
    let (none, settings) = (Configs::new(), settings());

    let topic = TopicConfig { topic: &none, cluster: &none }.altered(&set);
    if let Ok(topic) = &topic {
        use_topic(TopicConfig { topic, cluster: &none });
    }
    let cluster = config::altered_cluster(&none, &set);
    if let Ok(cluster) = &cluster {
        _ = BrokerConfig { settings: &none, cluster }.describe();
        use_topic(TopicConfig { topic: &none, cluster });
    }
    let group = GroupConfig { group: &none, settings: &settings }.altered(&set);
    if let Ok(group) = &group {
        let group = GroupConfig { group, settings: &settings };
        _ = (group.describe(), group.share_rules(), group.consumer_settings());
    }
    let metrics = client_metrics::altered(&none, "name", &set, false);
    if let Ok(document) = &metrics {
        assert_eq!(client_metrics::subscriptions(document).len(), client_metrics::names(document).len());
    }
    !set.is_empty() && [topic, cluster, group, metrics].iter().any(Result::is_ok)
}

fn use_topic(config: TopicConfig<'_>) {
    _ = (config.batch_rules(), config.compression(), config.cleanup().grain());
    let table = TableConfig(config.topic);
    assert_eq!(table.partitioning().is_empty(), table.partitioning_text() == "none");
    // Tools copy a topic by setting what it describes.
    let described = config.describe().into_iter().filter_map(|it| Some((it.name.to_owned(), it.value?)));
    assert_eq!(TopicConfig { topic: &Configs::from_iter(described), cluster: &Configs::new() }.validate(), Ok(()));
}

fn example_configs() -> Vec<Vec<u8>> {
    let examples = [
        "virga.table.partition=Hours(_kafka.timestamp), bucket(16, customer.id), region, truncate(2, zip)",
        "virga.table=true\nvirga.table.commit.ms=100\ncleanup.policy=compact, delete\nmin.cleanable.dirty.ratio=5e-4d",
        "leader.replication.throttled.replicas=0:1,2:3\nretention.ms=1000",
        "log.retention.ms=-7\ncompression.type=gzip",
        "share.auto.offset.reset=by_duration:P1DT2H3M4.5S",
        "match=client_id=a.*\nmetrics=org.apache, *\ninterval.ms=100",
    ];
    examples.map(Vec::from).into()
}

fn patterns(input: &[u8]) -> bool {
    let Ok(source) = str::from_utf8(input) else { return false };
    _ = Pattern::needs_format_2(source);
    !source.is_empty() && Pattern::compile(source).inspect(|pattern| _ = pattern.matches("orders.eu-1")).is_ok()
}

fn example_patterns() -> Vec<Vec<u8>> {
    [r"(?i)ord(?P<name>ers|\x65r){1,2}\Q.e\E.*?$", r"^[^]a-c[:digit:]\s-]+\b\101|\p{Zs}"].map(Vec::from).into()
}
