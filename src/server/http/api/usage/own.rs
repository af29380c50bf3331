//! `/metrics`, `/clients` and `/cost`, which are about the agent that answers.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::listed_clients;
use super::samples::Samples;
use crate::pure::acl::{Operation, Resource};
use crate::pure::usage::bill::{Prices, reckon};
use crate::pure::usage::{ConnectionFilter, Counts, Locality, Totals};
use crate::server::http::api::{Answer, ApiCall, ApiError};
use crate::server::http::metrics::scrape;
use crate::services::usage::bucket_use;

pub async fn metrics(call: ApiCall) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        names: Option<String>,
    }
    let Wanted { names } = admit(&call)?;
    let is_wanted = |name: &str| names.as_ref().is_none_or(|names| names.split(',').any(|wanted| wanted == name));
    let page = scrape(&call.broker, &call.caller, is_wanted).map_err(ApiError::unavailable)?;
    call.answer(&json!({
        "agent": call.broker.cluster.incarnation.0,
        "uptime_seconds": call.broker.started.elapsed().as_secs_f64(),
        "metrics": Samples::parse(&page, is_wanted),
    }))
}

pub async fn clients(call: ApiCall) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        limit: Option<usize>,
    }
    let filter = ConnectionFilter { limit: listed_clients(admit::<Wanted>(&call)?.limit)?, ..Default::default() };
    let broker = &call.broker;
    call.answer(&broker.clients.list(&filter, usize::MAX, &broker.cluster, &broker.zone_ranges))
}

/// This agent's average since it started, and the cluster's bill if every agent were like it.
pub async fn cost(call: ApiCall) -> Answer {
    let prices: Prices = admit(&call)?;
    prices.check().map_err(ApiError::invalid)?;
    let (broker, metrics) = (&call.broker, &call.broker.metrics);
    let served = |locality: Locality| {
        let fits = |zone: &str| zone == locality.name();
        metrics.produce_bytes.sum(fits) + metrics.fetch_bytes.sum(fits)
    };
    let (cross_zone_bytes, unknown_zone_bytes) = (served(Locality::Other), served(Locality::Unknown));
    let counts = Counts { cross_zone_bytes, unknown_zone_bytes, ..Counts::default() };
    let (totals, seconds) =
        (Totals { counts, bucket: bucket_use(metrics) }, broker.started.elapsed().as_secs_f64().max(1.0));
    let (bill, _) = reckon(&totals, seconds, broker.journal.stored_bytes(), &prices);

    let scope = |item: &str| if item == "gib_stored" { "cluster" } else { "agent" };
    let total = |of: &str| bill.lines.iter().filter(|it| scope(&it.item) == of).map(|it| it.dollars).sum::<f64>();
    let lines = bill.lines.iter().map(|line| {
        let mut json = json!(line);
        json["scope"] = scope(&line.item).into();
        json
    });
    let agents = broker.cluster.roster().agents.len();
    call.answer(&json!({
        "measured_seconds": seconds,
        "lines": Vec::from_iter(lines),
        "gib_of_unknown_zone": bill.gib_of_unknown_zone,
        "agents": agents,
        "agent_dollars": total("agent"),
        "cluster_dollars": total("agent") * agents as f64 + total("cluster"),
    }))
}

fn admit<Parameters: DeserializeOwned>(call: &ApiCall) -> Result<Parameters, ApiError> {
    call.require(Operation::Describe, Resource::Cluster)?;
    call.parameters()
}
