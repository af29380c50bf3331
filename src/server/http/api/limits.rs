//! `/limits`: how much the cluster holds and may hold. They are read with Describe on the cluster, and set with Alter.

use axum::http::StatusCode;

use super::types::{LimitUsage, Limits, NewLimit};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::ledger::{Limit, SetLimit};
use crate::pure::limits::API_SMALL_BODY;
use crate::services::access::audit;

pub async fn list(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Cluster)?;
    call.catch_up().await?;
    let journal = &call.broker.journal;
    let limits = Limit::ALL.map(|limit| {
        let value = journal.ledger().limit(limit);
        LimitUsage { name: limit.name().into(), used: journal.usage(limit), limit: value }
    });
    call.answer(&Limits { limits })
}

pub async fn set(mut call: ApiCall) -> Done {
    call.require(Operation::Alter, Resource::Cluster)?;
    let limit = Limit::named(&call.name).ok_or_else(|| {
        let names = Limit::ALL.map(Limit::name).join(", ");
        ApiError::new(StatusCode::NOT_FOUND, format!("there is no such limit; choose one of {names}"))
    })?;
    let NewLimit { limit: value } = call.json(API_SMALL_BODY).await?;
    let name = limit.name();
    let range = limit.range();
    if !range.contains(&value) {
        return Err(ApiError::invalid(format!("{name} must be from {} to {}", range.start(), range.end())));
    }
    call.catch_up().await?;
    if call.broker.journal.ledger().limit(limit) == value {
        return DONE;
    }
    let outcome = call.broker.journal.propose(SetLimit { limit, value }).await;
    let outcome = audit::proposed(&call.caller, "set a limit", &format!("{name}={value}"), outcome, Result::is_ok)?;
    outcome.map_err(|refusal| ApiError::new(StatusCode::CONFLICT, refusal))?;
    DONE
}
