//! Agents whose heartbeats have stopped although they never left.
//!
//! The roster forgets such an agent within seconds, as it must, and then a hung one would look like none at all. But its
//! last heartbeat stays in the database, which an agent that leaves deletes.

use std::collections::BTreeMap;

use tokio::time::{Instant, timeout};

use super::{Cluster, Registration};
use crate::io::metastore;
use crate::pure::ids::Incarnation;
use crate::pure::limits::{AGENT_EXPIRY, MISSING_AGENT_CHECK, MISSING_AGENT_NOTICE, USAGE_PATIENCE};

#[derive(Default)]
pub struct Silent {
    agents: BTreeMap<Incarnation, Registration>,
    read: Option<Instant>,
}

impl Cluster {
    /// Without the database, these are the last that were known. One that a live agent has replaced is left out.
    pub async fn silent_agents(&self) -> BTreeMap<Incarnation, Registration> {
        let asked = Instant::now();
        let mut silent = self.silent.lock().await;
        // The query shares the heartbeats' connection, so it must stay rare however many people look.
        if silent.read.is_none_or(|read| read <= self.roster_changed() || read + MISSING_AGENT_CHECK < asked) {
            let began = Instant::now();
            if let Ok(Ok(agents)) = timeout(USAGE_PATIENCE, self.read_silent()).await {
                silent.agents = agents;
            }
            silent.read = Some(began);
        }
        let (roster, mut agents) = (self.roster(), silent.agents.clone());
        agents.retain(|id, old| {
            !roster.agents.contains_key(id) && !roster.agents.values().any(|live| replaces(live, old))
        });
        agents
    }

    async fn read_silent(&self) -> metastore::Result<BTreeMap<Incarnation, Registration>> {
        let heard = self.store.agents(MISSING_AGENT_NOTICE).await?;
        let mut agents =
            BTreeMap::from_iter(heard.iter().filter_map(|(id, json)| Some((*id, serde_json::from_str(json).ok()?))));
        for (alive, _) in self.store.agents(AGENT_EXPIRY).await? {
            agents.remove(&alive);
        }
        Ok(agents)
    }
}

/// Whether it was started in the other's place. Agents behind a balancer share their addresses for clients, and by
/// default the peer port differs at each start.
fn replaces(live: &Registration, old: &Registration) -> bool {
    fn machine(registration: &Registration) -> Option<&str> {
        Some(registration.peer.as_ref()?.rsplit_once(':')?.0)
    }
    live.peer == old.peer || (live.endpoints == old.endpoints && machine(live) == machine(old))
}
