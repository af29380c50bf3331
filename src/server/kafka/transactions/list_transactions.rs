//! ListTransactions, v0–2. Clients ask every broker and join the answers, so each lists only the ids that hash to it.

use std::collections::HashSet;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse, ProducerId, TransactionalId};

use super::state;
use crate::pure::acl::Resource;
use crate::pure::group::Pattern;
use crate::pure::ledger::TransactionMetadata;
use crate::runtime::clock;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::view::ClusterView;

/// Kafka's. Those of a transaction that is halfway through ending never occur here.
const STATES: [&str; 8] = [
    "Empty",
    "Ongoing",
    "CompleteCommit",
    "CompleteAbort",
    "PrepareCommit",
    "PrepareAbort",
    "PrepareEpochFence",
    "Dead",
];

impl Serve for ListTransactionsRequest {
    async fn serve(self, call: &mut Call<'_>) -> ListTransactionsResponse {
        match list(&self, call).await {
            Ok(listed) => {
                ListTransactionsResponse::default().with_transaction_states(listed).with_unknown_state_filters(
                    self.state_filters.into_iter().filter(|name| !STATES.contains(&name.as_str())).collect(),
                )
            }
            Err(error) => ListTransactionsResponse::default().with_error_code(error.code()),
        }
    }
}

async fn list(request: &ListTransactionsRequest, call: &Call<'_>) -> Result<Vec<TransactionState>, ResponseError> {
    let journal = &call.broker.journal;
    let pattern = request.transactional_id_pattern.as_deref().filter(|source| !source.is_empty());
    let pattern = pattern.map(Pattern::compile).transpose().or(Err(InvalidRegularExpression))?;
    journal.try_catch_up_to(call.arrived).await.or(Err(CoordinatorNotAvailable))?;

    let view = ClusterView::of(call);
    let states: HashSet<&str> = request.state_filters.iter().map(|name| name.as_str()).collect();
    let producers: HashSet<_> = request.producer_id_filters.iter().map(|producer| producer.0).collect();
    let now = clock::now();
    let is_old_enough = |metadata: &TransactionMetadata| {
        request.duration_filter < 0 || metadata.began.is_none_or(|began| now.0 - began.0 > request.duration_filter)
    };
    let mut listed = Vec::new();
    {
        let ledger = journal.ledger();
        for (id, metadata) in ledger.transactional_ids().filter(|(id, it)| view.lists(id) && is_old_enough(it)) {
            let state = state(&ledger, metadata);
            let producer = metadata.producer.id;
            if (states.is_empty() || states.contains(state)) && (producers.is_empty() || producers.contains(&producer))
            {
                let entry = TransactionState::default().with_transactional_id(TransactionalId(id.to_string().into()));
                listed.push(entry.with_producer_id(ProducerId(producer)).with_transaction_state(state.into()));
            }
        }
    }
    listed.retain(|entry| call.sees(Resource::TransactionalId(&entry.transactional_id)));
    // Matching may be slow, so it does not hold the ledger.
    listed.retain(|entry| pattern.as_ref().is_none_or(|pattern| pattern.matches(&entry.transactional_id)));
    Ok(listed)
}
