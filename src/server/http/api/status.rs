//! `/status`. It answers without the metadata store too, from what this agent last knew.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, ApiCall};
use crate::pure::acl::{Operation, Resource};

pub async fn show(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Cluster)?;
    let (broker, is_fresh) = (&call.broker, call.catch_up().await.is_ok());
    let (roster, mut zones) = (broker.cluster.roster(), BTreeMap::<_, Vec<Value>>::new());
    for (agent, registration) in &roster.agents {
        let listeners = registration.endpoints.iter().map(|(name, endpoint)| {
            json!({"name": name, "node": endpoint.node, "host": endpoint.host, "port": endpoint.port})
        });
        zones.entry(&registration.zone).or_default().push(json!({
            "id": agent,
            "fit": registration.is_healthy,
            "answering": *agent == broker.cluster.incarnation,
            "listeners": Vec::from_iter(listeners),
        }));
    }
    let ledger = broker.journal.ledger();
    call.answer(&json!({
        "cluster_id": broker.cluster.id(),
        "version": env!("CARGO_PKG_VERSION"),
        "metadata_store_up": is_fresh,
        "authorization": broker.access.is_enforced(),
        "user": call.caller.user,
        "topics": ledger.topics().count(),
        "partitions": ledger.topics().map(|topic| topic.partition_count).sum::<usize>(),
        "bytes": ledger.stored_bytes(),
        "groups": ledger.groups().count(),
        "zones": Vec::from_iter(zones.into_iter().map(|(zone, agents)| json!({"zone": zone, "agents": agents}))),
    }))
}
