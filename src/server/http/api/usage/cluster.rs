//! `/usage`, `/usage/history` and `/connections`, for which this agent asks all the others.
//!
//! Agents trust each other, so the caller's ACLs are applied here. A topic takes Describe on that topic. Without Describe
//! on the cluster, a caller sees no totals, no agents, and no user's clients but its own.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::listed_clients;
use super::ranking::{Entry, Ranking, Sort, rates};
use crate::pure::acl::{Operation, Resource};
use crate::pure::format::PeerCallKind;
use crate::pure::ids::TopicId;
use crate::pure::limits::{LEDGER_PAGE_ROWS, USAGE_HISTORY, USAGE_STEP};
use crate::pure::usage::bill::{Prices, reckon};
use crate::pure::usage::{ConnectionFilter, Counts, Table, Window};
use crate::server::http::api::listing::check_limit;
use crate::server::http::api::types::{AskedAgent, Connections, Coverage, Unlisted, Usage, UsageHistory, UsagePoint};
use crate::server::http::api::{Answer, ApiCall, ApiError};
use crate::services::clients::label;
use crate::services::usage::{Asked, Measured};

#[derive(Deserialize)]
struct Wanted {
    window: Option<Window>,
    sort: Option<Sort>,
    search: Option<String>,
    limit: Option<usize>,
    /// All other parameters.
    #[serde(flatten)]
    prices: BTreeMap<String, String>,
}

pub async fn show(call: ApiCall) -> Answer {
    let wanted: Wanted = call.parameters()?;
    let (prices, limit) = (prices(wanted.prices)?, wanted.limit.unwrap_or(100));
    check_limit(limit)?;
    // Without the database, the topics are those that this agent last knew. This wait comes first, because only a
    // few requests at a time may hold the sum of all agents' tables.
    _ = call.catch_up().await;
    let measuring = Box::pin(call.broker.usage.measure(wanted.window.unwrap_or(Window::Minute)));
    let (Measured { seconds, tally, by_agent }, asked) = measuring.await;
    let stored = call.broker.journal.stored_bytes_by_topic();
    let (bill, tariff) = reckon(&tally.totals, seconds, stored.values().sum(), &prices);

    let sees_all = call.sees(Resource::Cluster);
    let sees_user = |user: &str| sees_all || user == call.caller.user;
    let (sort, sought) = (wanted.sort.unwrap_or(Sort::Bytes), wanted.search.unwrap_or_default().to_lowercase());
    let ranking = Ranking { tariff, seconds, sort, sought, limit };
    let none = Counts::default();
    let (topics, other_topics) = ranking.rank(topics(&call, &tally.topics, &stored, &none), &tally.topics.rest);
    let users = tally.users.rows.iter().map(|(user, counts)| Entry {
        name: sees_user(user).then(|| user.to_string()),
        user: None,
        counts,
        stored_bytes: None,
    });
    let (users, other_users) = ranking.rank(users.collect(), &tally.users.rest);
    let clients = tally.clients.rows.iter().map(|(client, counts)| Entry {
        name: sees_user(&client.user).then(|| client.id.to_string()),
        user: Some(&*client.user),
        counts,
        stored_bytes: None,
    });
    let (clients, other_clients) = ranking.rank(clients.collect(), &tally.clients.rest);

    let mut coverage = coverage(&call, asked);
    for agent in &mut coverage.agents {
        let report = by_agent.get(&agent.id);
        (agent.rates, agent.connections) = report.map(|(counts, open)| (rates(counts, seconds), *open)).unzip();
    }
    call.answer(&Usage {
        measured_seconds: seconds,
        coverage,
        total: sees_all.then(|| rates(&tally.totals.counts, seconds)),
        bill: sees_all.then_some(bill),
        topics,
        users,
        clients,
        unlisted: sees_all.then_some(Unlisted { topics: other_topics, users: other_users, clients: other_clients }),
    })
}

pub async fn history(call: ApiCall) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        seconds: Option<u64>,
    }
    call.require(Operation::Describe, Resource::Cluster)?;
    let span = Duration::from_secs(call.parameters::<Wanted>()?.seconds.unwrap_or(900));
    if span.is_zero() || span > USAGE_HISTORY {
        return Err(ApiError::invalid(format!("seconds must be from 1 to {}", USAGE_HISTORY.as_secs())));
    }
    let ((steps, asked), step) = (Box::pin(call.broker.usage.history(span)).await, USAGE_STEP.as_secs_f64());
    let points = steps.into_iter().map(|(time, totals)| UsagePoint {
        time,
        rates: rates(&totals.counts, step),
        puts_per_second: totals.bucket.puts as f64 / step,
        gets_per_second: totals.bucket.gets as f64 / step,
    });
    let coverage = coverage(&call, asked);
    call.answer(&UsageHistory { step_seconds: USAGE_STEP.as_secs(), coverage, points: points.collect() })
}

pub async fn connections(call: ApiCall) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        limit: Option<usize>,
        search: Option<String>,
        client_id: Option<String>,
    }
    let Wanted { limit, search, client_id } = call.parameters()?;
    let filter = ConnectionFilter {
        limit: listed_clients(limit)?,
        search: search.unwrap_or_default(),
        client_id: client_id.map(|id| label(&id).into()),
        user: (!call.sees(Resource::Cluster)).then(|| call.caller.user.clone()),
    };
    let (listing, asked) = Box::pin(call.broker.usage.connections(filter)).await;
    call.answer(&Connections { total: listing.total, coverage: coverage(&call, asked), connections: listing.clients })
}

fn prices(given: BTreeMap<String, String>) -> Result<Prices, ApiError> {
    let number = |text: String| text.parse::<f64>().map_or(Value::String(text), Value::from);
    let given = Map::from_iter(given.into_iter().map(|(name, text)| (name, number(text))));
    let prices = Prices::deserialize(Value::Object(given)).map_err(|error| {
        ApiError::new(StatusCode::BAD_REQUEST, format!("a parameter is unknown, or a price is no number: {error}"))
    })?;
    prices.check().map_err(ApiError::invalid)?;
    Ok(prices)
}

/// Those that were used or that hold records. A deleted one has no name, like one that the caller may not see.
fn topics<'a>(
    call: &ApiCall,
    used: &'a Table<TopicId>,
    stored: &BTreeMap<TopicId, u64>,
    none: &'a Counts,
) -> Vec<Entry<'a>> {
    let unused = stored.iter().filter(|(id, bytes)| **bytes > 0 && !used.rows.contains_key(*id)).map(|(id, _)| id);
    let (ids, mut entries) = (Vec::from_iter(used.rows.keys().chain(unused).copied()), Vec::new());
    for page in ids.chunks(LEDGER_PAGE_ROWS) {
        let ledger = call.broker.journal.ledger();
        entries.extend(page.iter().map(|id| Entry {
            name: ledger.topic(*id).filter(|it| call.sees(Resource::Topic(&it.name))).map(|it| it.name.clone()),
            user: None,
            counts: used.rows.get(id).unwrap_or(none),
            stored_bytes: Some(stored.get(id).copied().unwrap_or(0)),
        }));
    }
    entries
}

fn coverage(call: &ApiCall, asked: Vec<Asked>) -> Coverage {
    let missing_agents = asked.iter().filter(|agent| agent.missing.is_some()).count();
    let agents = asked.into_iter().map(|Asked { id, registration, missing }| AskedAgent {
        id,
        address: registration.address(),
        zone: registration.zone,
        missing,
        rates: None,
        connections: None,
    });
    let agents = if call.sees(Resource::Cluster) { agents.collect() } else { Vec::new() };
    let needs_format = call.broker.journal.ledger().format().admits(&PeerCallKind::Usage).is_err();
    Coverage { missing_agents, needs_format, agents }
}
