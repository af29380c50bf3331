//! This agent's Kafka connections as JSON, with advice.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::server::kafka::Broker;
use crate::services::clients::advice::{Zones, advise};
use crate::services::cluster::zones;

pub fn list(broker: &Broker, limit: usize) -> Value {
    let (now, roster) = (Instant::now(), broker.cluster.roster());
    let served = roster
        .agents
        .values()
        .filter(|registration| registration.is_healthy)
        .filter_map(|registration| registration.zone.as_deref())
        .collect();
    let (total, busiest) = broker.clients.busiest(limit, now);
    let clients = busiest.iter().map(|(facts, activity)| {
        let zone = zones::of_client(&facts.client_id, facts.address.ip(), &broker.zone_ranges, roster.zones());
        json!({
            "client_id": facts.client_id,
            "address": SocketAddr::new(facts.address.ip().to_canonical(), facts.address.port()),
            "principal": format!("User:{}", facts.caller.user),
            "software": facts.software.as_ref().map(|(name, version)| json!({"name": name, "version": version})),
            "zone": zone,
            "connected_seconds": now.duration_since(facts.since).as_secs(),
            "activity": activity,
            "path": facts.path.map(|reason| {
                json!({"name": reason.path().name(), "reason": reason.name(), "message": reason.explanation()})
            }),
            "telemetry": facts.push.as_ref().map(|push| json!({
                "instance_id": push.instance_id,
                "age_seconds": now.duration_since(push.arrived).as_secs(),
                "metrics": push.pushed.points,
                "omitted": push.pushed.omitted,
            })),
            "advice": advise(activity, facts.path, &Zones { client: zone, agent: broker.cluster.zone(), served: &served }),
        })
    });
    json!({"total": total, "clients": Vec::from_iter(clients)})
}
