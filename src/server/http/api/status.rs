//! `/status`. It answers without the metadata store too, from what this agent last knew.

use std::collections::BTreeMap;

use super::types::{Agent, Listener, MissingAgent, Status, Zone};
use super::{Answer, ApiCall};
use crate::pure::acl::{Operation, Resource};

pub async fn show(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Cluster)?;
    let broker = &call.broker;
    let (caught_up, silent) = tokio::join!(call.catch_up(), broker.cluster.silent_agents());
    let missing = silent.into_iter().map(|(id, it)| MissingAgent { id, address: it.address(), zone: it.zone });
    let roster = broker.cluster.roster();
    let mut zones = BTreeMap::<_, Vec<Agent>>::new();
    for (agent, registration) in &roster.agents {
        let listeners = registration.endpoints.iter().map(|(name, endpoint)| Listener {
            name: name.clone(),
            node: endpoint.node,
            host: endpoint.host.clone(),
            port: endpoint.port,
        });
        zones.entry(registration.zone.clone()).or_default().push(Agent {
            id: *agent,
            fit: registration.is_healthy,
            answering: *agent == broker.cluster.incarnation,
            listeners: listeners.collect(),
            stalls: broker.cluster.stalls_of(*agent),
        });
    }
    let (topics, partitions) = broker.journal.ledger().count_topics();
    let groups = broker.journal.ledger().groups().count();
    call.answer(&Status {
        cluster_id: broker.cluster.id(),
        version: env!("CARGO_PKG_VERSION").into(),
        metadata_store_up: caught_up.is_ok(),
        authorization: broker.access.is_enforced(),
        user: call.caller.user.to_string(),
        topics,
        partitions,
        bytes: broker.journal.live_bytes(),
        groups,
        zones: zones.into_iter().map(|(zone, agents)| Zone { zone, agents }).collect(),
        missing: missing.collect(),
    })
}
