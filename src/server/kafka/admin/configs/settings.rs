//! An agent's settings, under the names of Kafka's broker configs. The others show Kafka's defaults.

use crate::pure::config::Configs;
use crate::pure::limits::GROUP_MEMBERS;
use crate::server::kafka::admin::replicas::LOG_DIR;
use crate::server::kafka::dispatch::Call;

pub fn of(call: &Call<'_>) -> Configs {
    let protocol = call.connection.listener.gate.protocol;
    let (endpoint, policy) = (&call.connection.listener.endpoint, &call.broker.topic_policy);
    let host = if endpoint.host.contains(':') { format!("[{}]", endpoint.host) } else { endpoint.host.clone() };
    let groups = &call.broker.coordinator.settings;
    let as_int = |number: u128| i32::try_from(number).unwrap_or(i32::MAX).to_string();
    let settings = [
        ("advertised.listeners", format!("{protocol}://{host}:{}", endpoint.port)),
        ("auto.create.topics.enable", policy.auto_create.to_string()),
        ("broker.id", endpoint.node.to_string()),
        ("group.consumer.heartbeat.interval.ms", as_int(groups.consumer_heartbeat_interval.as_millis())),
        ("group.consumer.session.timeout.ms", as_int(groups.consumer_session_timeout.as_millis())),
        ("group.initial.rebalance.delay.ms", as_int(groups.initial_rebalance_delay.as_millis())),
        ("group.max.session.timeout.ms", as_int(groups.classic_session_timeouts.end().as_millis())),
        ("group.max.size", GROUP_MEMBERS.to_string()),
        ("group.min.session.timeout.ms", as_int(groups.classic_session_timeouts.start().as_millis())),
        ("listeners", format!("{protocol}://{}", call.connection.listener.bound)),
        ("log.dirs", LOG_DIR.to_owned()),
        ("node.id", endpoint.node.to_string()),
        ("num.partitions", policy.default_partitions.to_string()),
        ("offsets.retention.minutes", as_int(groups.offsets_retention.as_millis().div_ceil(60_000))),
        // Monitors compare these with the number of brokers, and one agent is a whole cluster.
        ("offsets.topic.replication.factor", 1.to_string()),
        ("transaction.state.log.min.isr", 1.to_string()),
        ("transaction.state.log.replication.factor", 1.to_string()),
    ];
    let rack = call.broker.cluster.zone().map(|zone| ("broker.rack", zone.to_owned()));
    let max_timeout = Some(call.broker.max_transaction_timeout.as_millis()).filter(|millis| *millis != 900_000);
    let max_timeout = max_timeout.map(|millis| ("transaction.max.timeout.ms", millis.to_string()));
    settings.into_iter().chain(rack).chain(max_timeout).map(|(name, value)| (name.to_owned(), value)).collect()
}
