//! `/metrics`, and the gauges that are measured only when somebody looks.

use std::fmt;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use parking_lot::Mutex;

use super::counted;
use crate::pure::acl::{Caller, Operation, Resource};
use crate::pure::limits::LAG_GAUGES;
use crate::runtime::budget::Budget;
use crate::server::kafka::Broker;
use crate::services::read::lag::Lag;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn page(
    State(broker): State<Arc<Broker>>,
    Extension(caller): Extension<Arc<Caller>>,
    Extension(unread): Extension<Budget>,
) -> Result<impl IntoResponse, StatusCode> {
    if !broker.access.allows(&caller, Operation::Describe, Resource::Cluster) {
        return Err(StatusCode::FORBIDDEN);
    }
    let page = scrape(&broker, |_| true).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    let page = counted::answer(page.into(), &unread).ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], page))
}

/// Metrics that are costly to measure are left out unless they are wanted.
pub fn scrape(broker: &Broker, is_wanted: impl Fn(&str) -> bool) -> Result<String, fmt::Error> {
    // One scrape must not render the lags that another is replacing.
    static TURN: Mutex<()> = Mutex::new(());
    let metrics = &broker.metrics;
    let _turn = TURN.lock();
    let lags = is_wanted("virga_group_lag_records").then(|| group_lags(broker));
    metrics.group_lag_records.replace(lags.into_iter().flatten());
    metrics.write_memory_bytes.set(broker.memory.writes.frames.used() as i64);
    metrics.write_memory_limit_bytes.set(broker.memory.writes.frames.capacity() as i64);
    metrics.response_memory_bytes.set(broker.memory.responses.used() as i64);
    metrics.response_memory_limit_bytes.set(broker.memory.responses.capacity() as i64);
    metrics.share_sessions.set(broker.share_sessions.count() as i64);
    broker.reader.measure();
    metrics.metadata_store_up.set(broker.journal.is_connected().into());
    metrics.render()
}

/// It takes the ledger anew for each group, so that entries are applied in between.
fn group_lags(broker: &Broker) -> Vec<(String, u64)> {
    let ids: Vec<String> = {
        let ledger = broker.journal.ledger();
        let groups = ledger.groups().filter(|group| group.positions().next().is_some());
        groups.take(LAG_GAUGES).map(|group| group.id.to_string()).collect()
    };
    let with_lag = |id: String| {
        let ledger = broker.journal.ledger();
        let (records, _) = Lag::total(&Vec::from_iter(Lag::of(ledger.group(&id)?, &ledger)));
        Some((id, records))
    };
    ids.into_iter().filter_map(with_lag).collect()
}
