//! What a broker's read-only configs show: the agent's settings, and what no setting changes.

use crate::pure::config::Configs;
use crate::pure::limits::{GROUP_MEMBERS, MAX_CONNECTIONS};
use crate::server::kafka::admin::replicas::LOG_DIR;
use crate::server::kafka::dispatch::Call;

pub fn of(call: &Call<'_>) -> Configs {
    let others = [
        ("broker.id", call.node().to_string()),
        ("node.id", call.node().to_string()),
        ("group.consumer.max.size", GROUP_MEMBERS.to_string()),
        ("group.max.size", GROUP_MEMBERS.to_string()),
        ("log.dirs", LOG_DIR.to_owned()),
        ("max.connections", MAX_CONNECTIONS.to_string()),
        // Monitors compare these with the number of brokers, and one agent is a whole cluster.
        ("offsets.topic.replication.factor", 1.to_string()),
        ("transaction.state.log.min.isr", 1.to_string()),
        ("transaction.state.log.replication.factor", 1.to_string()),
    ];
    let mut configs = call.broker.configs.clone();
    configs.extend(others.map(|(name, value)| (name.to_owned(), value)));
    configs
}
