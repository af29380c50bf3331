//! What this agent is doing, for whom, and at what price.

mod clients;
mod cost;
mod samples;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Answer, ApiCall, ApiError};
use crate::pure::acl::{Operation, Resource};
use crate::pure::limits::MAX_LISTED_CLIENTS;
use crate::server::http::metrics::scrape;
use cost::Measured;
use samples::Samples;

pub async fn metrics(call: ApiCall) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        names: Option<String>,
    }
    let Wanted { names } = admit(&call)?;
    let is_wanted = |name: &str| names.as_ref().is_none_or(|names| names.split(',').any(|wanted| wanted == name));
    call.answer(&json!({
        "agent": call.broker.cluster.incarnation.0,
        "uptime_seconds": call.broker.started.elapsed().as_secs_f64(),
        "metrics": samples(&call, is_wanted)?,
    }))
}

pub async fn clients(call: ApiCall) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        limit: Option<usize>,
    }
    match admit::<Wanted>(&call)?.limit.unwrap_or(MAX_LISTED_CLIENTS) {
        limit @ 1..=MAX_LISTED_CLIENTS => call.answer(&clients::list(&call.broker, limit)),
        _ => Err(ApiError::invalid(format!("limit must be from 1 to {MAX_LISTED_CLIENTS}"))),
    }
}

pub async fn cost(call: ApiCall) -> Answer {
    let prices = admit(&call)?;
    let broker = &call.broker;
    let samples = samples(&call, |name| cost::COUNTERS.contains(&name))?;
    let stored_bytes = broker.journal.stored_bytes();
    let time = broker.started.elapsed();
    let agents = broker.cluster.roster().agents.len();
    call.answer(&cost::bill(&Measured { samples, time, stored_bytes, agents }, &prices).map_err(ApiError::invalid)?)
}

fn admit<Parameters: DeserializeOwned>(call: &ApiCall) -> Result<Parameters, ApiError> {
    call.require(Operation::Describe, Resource::Cluster)?;
    call.parameters()
}

fn samples(call: &ApiCall, is_wanted: impl Fn(&str) -> bool) -> Result<Samples, ApiError> {
    Ok(Samples::parse(&scrape(&call.broker, &is_wanted).map_err(ApiError::unavailable)?, is_wanted))
}
