//! An agent's settings under the names of Kafka's broker configs, which is how DescribeConfigs shows them.
//!
//! A config that is left out here shows Kafka's default. Each name must be in `pure/config/catalog.rs`.

use std::time::Duration;

use super::Settings;
use crate::pure::config::Configs;
use crate::pure::group;
use crate::runtime::text::address;
use crate::server::kafka::Listener;
use crate::services::login::Policy;

pub type Named = Vec<(&'static str, String)>;

/// `listeners` begins with the main one.
pub fn of(settings: &Settings, groups: &group::Settings, logins: &Policy, listeners: &[&Listener]) -> Configs {
    let transactions = &settings.transactions;
    let mut configs = vec![
        ("auto.create.topics.enable", settings.auto_create_topics.to_string()),
        ("num.partitions", settings.default_partitions.to_string()),
        ("group.consumer.heartbeat.interval.ms", int_millis(groups.consumer_heartbeat_interval)),
        ("group.consumer.session.timeout.ms", int_millis(groups.consumer_session_timeout)),
        ("group.initial.rebalance.delay.ms", int_millis(groups.initial_rebalance_delay)),
        ("group.max.session.timeout.ms", int_millis(*groups.classic_session_timeouts.end())),
        ("group.min.session.timeout.ms", int_millis(*groups.classic_session_timeouts.start())),
        ("offsets.retention.minutes", int(groups.offsets_retention.as_millis().div_ceil(60_000))),
        ("transaction.max.timeout.ms", int_millis(transactions.transaction_max_timeout)),
        ("transactional.id.expiration.ms", int_millis(transactions.transactional_id_expiration)),
        ("max.connections.per.ip", settings.authorization.max_connections_per_ip.to_string()),
        ("connections.max.reauth.ms", logins.session_lifetime.unwrap_or_default().as_millis().to_string()),
    ];
    configs.extend(settings.zone.clone().map(|zone| ("broker.rack", zone)));
    if settings.authorization.authorization {
        // Tools look here to learn whether ACLs work. They work as those of this class do.
        configs.push(("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer".into()));
    }
    if listeners.iter().any(|listener| listener.gate.protocol.has_sasl()) {
        configs
            .push(("sasl.enabled.mechanisms", Vec::from_iter(logins.mechanisms.iter().map(|it| it.name())).join(",")));
    }
    configs.extend(of_listeners(listeners));
    configs.extend(settings.security.broker_configs());
    configs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The main listener is named after its protocol, as Kafka's is by default.
fn of_listeners(listeners: &[&Listener]) -> Named {
    let each = |show: fn(&Listener) -> String| {
        let entries = listeners.iter().enumerate().map(|(place, listener)| {
            let name = if place == 0 { listener.gate.protocol.to_string() } else { listener.name.to_uppercase() };
            format!("{name}:{}", show(listener))
        });
        Vec::from_iter(entries).join(",")
    };
    let mut configs = vec![
        ("listeners", each(|it| format!("//{}", it.bound))),
        ("advertised.listeners", each(|it| format!("//{}", address(&it.endpoint.host, it.endpoint.port)))),
    ];
    if listeners.len() > 1 {
        configs.push(("listener.security.protocol.map", each(|it| it.gate.protocol.to_string())));
    }
    configs
}

fn int_millis(duration: Duration) -> String {
    int(duration.as_millis())
}

/// Clients parse these configs as 32-bit numbers.
fn int(number: u128) -> String {
    i32::try_from(number).unwrap_or(i32::MAX).to_string()
}
