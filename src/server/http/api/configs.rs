//! A config of a topic or a group, as the API shows it.

use super::types::Config;
use crate::pure::config::{Described, Source};

pub fn config(Described { name, value, source, read_only, .. }: Described) -> Config {
    let source = match source {
        Source::Topic => "topic",
        Source::Group => "group",
        Source::Cluster | Source::Settings => "cluster",
        Source::Default => "default",
        Source::ClientMetrics => "client-metrics",
    };
    Config { name: name.into(), value, source: source.into(), read_only }
}
