//! `/metrics`, and the gauges that are measured only when somebody looks.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use parking_lot::Mutex;

use super::counted;
use crate::pure::acl::{Caller, Operation, Resource};
use crate::pure::ledger::GroupId;
use crate::pure::limits::LAG_GAUGES;
use crate::pure::usage::Counts;
use crate::runtime::budget::Budget;
use crate::runtime::metrics::TopicCounters;
use crate::server::kafka::Broker;
use crate::services::read::lag::Lag;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Stands for all topics without metrics of their own. No topic's name can have brackets.
const OTHER_TOPICS: &str = "(other)";

pub async fn page(
    State(broker): State<Arc<Broker>>,
    Extension(caller): Extension<Arc<Caller>>,
    Extension(unread): Extension<Budget>,
) -> Result<impl IntoResponse, StatusCode> {
    if !broker.access.allows(&caller, Operation::Describe, Resource::Cluster) {
        return Err(StatusCode::FORBIDDEN);
    }
    let page = scrape(&broker, &caller, |_| true).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    let page = counted::answer(page.into(), &unread).ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], page))
}

/// Metrics that are costly to measure are left out unless they are wanted.
pub fn scrape(broker: &Broker, caller: &Caller, is_wanted: impl Fn(&str) -> bool) -> Result<String, fmt::Error> {
    // One scrape must not render the lags that another is replacing.
    static TURN: Mutex<()> = Mutex::new(());
    let metrics = &broker.metrics;
    let _turn = TURN.lock();
    let wants_lags = is_wanted("virga_group_lag_records") || is_wanted("virga_group_lag_without_offset_records");
    let lags = if wants_lags { group_lags(broker) } else { Vec::new() };
    metrics.group_lag_records.replace(lags.iter().map(|it| (it.group.to_string(), it.records)));
    let without_offset = lags.iter().filter_map(|it| Some((it.group.to_string(), it.without_offset?)));
    metrics.group_lag_without_offset_records.replace(without_offset);
    set_topic_counters(broker, caller);
    metrics.write_memory_bytes.set(broker.memory.writes.frames.used() as i64);
    metrics.write_memory_limit_bytes.set(broker.memory.writes.frames.capacity() as i64);
    metrics.response_memory_bytes.set(broker.memory.responses.used() as i64);
    metrics.response_memory_limit_bytes.set(broker.memory.responses.capacity() as i64);
    metrics.share_sessions.set(broker.share_sessions.count() as i64);
    broker.reader.measure();
    metrics.metadata_store_up.set(broker.journal.is_connected().into());
    metrics.render()
}

/// Topics that the caller may not describe are left out. Adding them to the others would make that counter fall when one
/// is deleted.
fn set_topic_counters(broker: &Broker, caller: &Caller) {
    let ((topics, others), metrics) = (broker.usage.topic_series(), &broker.metrics);
    let name = |id| Some(broker.journal.ledger().topic(id)?.name.clone());
    let mut series = Vec::from_iter(topics.into_iter().filter_map(|(id, counts)| Some((name(id)?, counts))));
    series.retain(|(name, _)| broker.access.would_allow(caller, Operation::Describe, Resource::Topic(name)));
    series.push((OTHER_TOPICS.into(), others));
    let set = |counters: &TopicCounters, count: fn(&Counts) -> u64| {
        counters.replace(series.iter().map(|(name, counts)| (name.as_str(), count(counts))));
    };
    set(&metrics.topic_produced_bytes, |it| it.produced_bytes);
    set(&metrics.topic_produced_records, |it| it.produced_records);
    set(&metrics.topic_fetched_bytes, |it| it.fetched_bytes);
    set(&metrics.topic_fetched_records, |it| it.fetched_records);
    set(&metrics.topic_requests, |it| it.requests);
    set(&metrics.topic_errors, |it| it.errors);
}

struct GroupLag {
    group: GroupId,
    records: u64,
    /// The part that is in partitions without a committed offset, if its members hold any.
    without_offset: Option<u64>,
}

/// Of the groups that are furthest behind. It takes the ledger anew for each, so that entries are applied in between.
fn group_lags(broker: &Broker) -> Vec<GroupLag> {
    let catalog = broker.coordinator.catalog();
    let ids = Vec::from_iter(broker.journal.ledger().groups().map(|group| group.id.clone()));
    let with_lag = |group: GroupId| {
        let ledger = broker.journal.ledger();
        let lags = Some(Lag::of(ledger.group(&group)?, &ledger, &catalog)).filter(|lags| !lags.is_empty())?;
        let without_offset = lags.iter().filter(|lag| lag.committed.is_none()).map(|lag| lag.records);
        let without_offset = without_offset.reduce(u64::saturating_add);
        Some(GroupLag { group, records: Lag::total(&lags).0, without_offset })
    };
    let mut lags = Vec::from_iter(ids.into_iter().filter_map(with_lag));
    lags.sort_by_key(|lag| Reverse(lag.records));
    lags.truncate(LAG_GAUGES);
    lags
}
