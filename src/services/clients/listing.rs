//! Connections as the API lists them, with advice. Agents send each other the same.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::advice::{Advice, Zones, advise};
use super::{Activity, Clients, Facts, Push};
use crate::pure::ids::Incarnation;
use crate::pure::usage::ConnectionFilter;
use crate::services::cluster::Cluster;
use crate::services::cluster::zones::{self, ZoneRange};

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// All that pass the filter, listed or not.
    pub total: usize,
    /// Those with the most record bytes come first.
    pub clients: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub agent: Incarnation,
    pub client_id: String,
    pub address: SocketAddr,
    pub principal: String,
    pub software: Option<Software>,
    pub zone: Option<String>,
    pub connected_seconds: u64,
    pub activity: Activity,
    pub path: Option<WritePath>,
    pub telemetry: Option<LastPush>,
    pub advice: Vec<Advice>,
}

#[derive(Serialize, Deserialize)]
pub struct Software {
    pub name: String,
    pub version: String,
}

#[derive(Serialize, Deserialize)]
pub struct WritePath {
    pub name: String,
    pub reason: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub struct LastPush {
    pub instance_id: String,
    pub age_seconds: u64,
    pub metrics: Vec<PushedMetric>,
    pub omitted: usize,
}

#[derive(Serialize, Deserialize)]
pub struct PushedMetric {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// JSON has null for what is not a finite number.
    pub value: Option<f64>,
}

impl Listing {
    /// Adds another agent's connections, and keeps the `limit` busiest.
    pub fn add(&mut self, more: Listing, limit: usize) {
        self.total += more.total;
        self.clients.extend(more.clients);
        self.clients.sort_by(|a, b| {
            let by_bytes = b.activity.bytes_per_second().total_cmp(&a.activity.bytes_per_second());
            by_bytes.then_with(|| (&a.client_id, a.address).cmp(&(&b.client_id, b.address)))
        });
        self.clients.truncate(limit);
    }
}

impl Clients {
    /// Pushed metrics are listed until they have taken `push_bytes`. The others count as omitted.
    pub fn list(
        &self,
        filter: &ConnectionFilter,
        mut push_bytes: usize,
        cluster: &Cluster,
        ranges: &[ZoneRange],
    ) -> Listing {
        let (now, roster, sought) = (Instant::now(), cluster.roster(), filter.search.to_lowercase());
        let healthy = roster.agents.values().filter(|registration| registration.is_healthy);
        let served = BTreeSet::from_iter(healthy.filter_map(|registration| registration.zone.as_deref()));
        let zone_of = |facts: &Facts| {
            zones::of_client(&facts.client_id, facts.address.ip(), ranges, roster.zones()).map(String::from)
        };
        let is_wanted = |facts: &Facts| {
            filter.user.as_ref().is_none_or(|user| *user == facts.caller.user)
                && filter.client_id.as_ref().is_none_or(|id| *id == facts.client_id)
                && (sought.is_empty() || searched_text(facts, zone_of(facts)).contains(&sought))
        };
        let (total, busiest) = self.busiest(filter.limit, now, is_wanted);
        let listed = busiest.into_iter().map(|(facts, activity)| {
            let zone = zone_of(&facts);
            let zones = Zones { client: zone.as_deref(), agent: cluster.zone(), served: &served };
            let advice = advise(&activity, facts.path, facts.library(), &zones);
            Listed {
                agent: cluster.incarnation,
                address: address(&facts),
                principal: format!("User:{}", facts.caller.user),
                connected_seconds: now.duration_since(facts.since).as_secs(),
                path: facts.path.map(|reason| WritePath {
                    name: reason.path().name().into(),
                    reason: reason.name().into(),
                    message: reason.explanation().into(),
                }),
                telemetry: facts.push.as_ref().map(|push| last_push(push, &mut push_bytes, now)),
                software: facts.software.map(|(name, version)| Software { name, version }),
                client_id: facts.client_id,
                zone,
                activity,
                advice,
            }
        });
        Listing { total, clients: listed.collect() }
    }
}

fn address(facts: &Facts) -> SocketAddr {
    SocketAddr::new(facts.address.ip().to_canonical(), facts.address.port())
}

fn searched_text(facts: &Facts, zone: Option<String>) -> String {
    let (name, version) = facts.software.clone().unwrap_or_default();
    let (id, user, zone) = (&facts.client_id, &facts.caller.user, zone.unwrap_or_default());
    format!("{id}\n{}\n{user}\n{zone}\n{name} {version}", address(facts)).to_lowercase()
}

fn last_push(push: &Push, room: &mut usize, now: Instant) -> LastPush {
    let points = &push.pushed.points[..];
    let shown = match room.checked_sub(push.pushed.bytes) {
        Some(left) => {
            *room = left;
            points
        }
        None => &[],
    };
    let metrics =
        shown.iter().map(|it| PushedMetric { name: it.name.clone(), labels: it.labels.clone(), value: Some(it.value) });
    LastPush {
        instance_id: push.instance_id.clone(),
        age_seconds: now.duration_since(push.arrived).as_secs(),
        metrics: metrics.collect(),
        omitted: push.pushed.omitted + points.len() - shown.len(),
    }
}
