//! `/transactions`: those that are open.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use serde::Deserialize;

use super::listing::Listing;
use super::types::{Abort, OpenTransaction, TransactionPartition};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::{Offset, PartitionId, millis};
use crate::pure::ledger::{AbortTransaction, Ledger, Transaction, TransactionMetadata};
use crate::pure::limits::API_SMALL_BODY;
use crate::services::access::audit;
use crate::services::journal::Undecided;

type Open<'a> = (&'a TransactionMetadata, &'a Transaction);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    topic: Option<String>,
    group: Option<String>,
    search: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
}

fn open<'a>(id: &str, ledger: &'a Ledger) -> Option<Open<'a>> {
    let metadata = ledger.transaction_metadata(id)?;
    Some((metadata, ledger.open_transaction(metadata.producer.id)?))
}

fn none_open() -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "the transactional id has no open transaction")
}

fn show(call: &ApiCall, id: &str, (metadata, transaction): Open<'_>, ledger: &Ledger) -> OpenTransaction {
    let partition = |(id, first_offset): (&PartitionId, &Option<Offset>)| {
        Some(TransactionPartition { place: call.place(*id, ledger)?, first_offset: *first_offset })
    };
    let mut partitions = Vec::from_iter(transaction.partitions.iter().filter_map(partition));
    partitions.sort_unstable_by(|a, b| a.place.cmp(&b.place));
    let groups = transaction.groups.iter().filter(|group| call.sees(Resource::Group(group)));
    OpenTransaction {
        transactional_id: id.into(),
        serial: Some(transaction.opened),
        producer_id: metadata.producer.id,
        producer_epoch: metadata.producer.epoch,
        began: metadata.began,
        timeout_ms: millis(metadata.timeout),
        partitions,
        groups: groups.map(|group| group.to_string()).collect(),
    }
}

pub async fn list(call: ApiCall) -> Answer {
    let Parameters { topic, group, search, after, limit } = call.parameters()?;
    let listing = Listing::new(search, after, limit)?;
    for resource in [topic.as_deref().map(Resource::Topic), group.as_deref().map(Resource::Group)].into_iter().flatten()
    {
        call.require(Operation::Describe, resource)?;
    }
    call.catch_up().await?;
    let page = {
        let ledger = call.broker.journal.ledger();
        let topic =
            topic.map(|name| ledger.topic_named(&name).ok_or_else(|| ApiError::missing("topic"))).transpose()?;
        let is_wanted = |transaction: &Transaction| {
            topic.is_none_or(|topic| transaction.partitions.keys().any(|id| id.topic == topic.id))
                && group.as_deref().is_none_or(|group| transaction.groups.contains(group))
        };
        let ids = BTreeSet::from_iter(ledger.ids_in_transaction().map(|id| &**id));
        let all = ids.into_iter().filter_map(|id| Some((id, open(id, &ledger)?)));
        let seen = all.filter(|(id, (_, it))| is_wanted(it) && call.sees(Resource::TransactionalId(id)));
        listing.page("transactions", seen, |id, found| show(&call, id, found, &ledger))
    };
    call.answer(&page)
}

pub async fn describe(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::TransactionalId(&call.name))?;
    call.catch_up().await?;
    let ledger = call.broker.journal.ledger();
    call.answer(&show(&call, &call.name, open(&call.name, &ledger).ok_or_else(none_open)?, &ledger))
}

/// Aborts the transaction and fences its producer, as a timeout would.
pub async fn abort(mut call: ApiCall) -> Done {
    call.refuse_parameters()?;
    // Kafka has two ways to abort another's transaction. WriteTxnMarkers takes one of these permissions on the cluster,
    // and InitProducerId takes Write on the transactional id.
    if ![Operation::ClusterAction, Operation::Alter].into_iter().any(|it| call.has(it, Resource::Cluster)) {
        call.require(Operation::Write, Resource::TransactionalId(&call.name))?;
    }
    let Abort { serial } = call.json(API_SMALL_BODY).await?;
    call.catch_up().await?;
    let journal = &call.broker.journal;
    // The ledger decides, since the transaction may end at any moment. Asking first only saves a write.
    let is_open = journal.ledger().is_transaction_open(&call.name, serial);
    if is_open {
        let outcome = journal.propose(AbortTransaction { id: call.name.as_str().into(), opened: serial }).await;
        if let Err(Undecided::NeedsFormat(refusal)) = &outcome {
            let message = format!("{refusal}; until then, abort it with kafka-transactions.sh");
            return Err(ApiError::new(StatusCode::CONFLICT, message));
        }
        if audit::proposed(&call.caller, "aborted a transaction", &call.name, outcome, |aborted| *aborted)? {
            return DONE;
        }
    }
    open(&call.name, &journal.ledger()).ok_or_else(none_open)?;
    let message = format!("transaction {serial} is not open; the id has another one open, which was left alone");
    Err(ApiError::new(StatusCode::CONFLICT, message))
}
