//! InitProducerId, v0–5. Where Kafka aborts an open transaction and has the client ask again, this answers at once.

use std::time::Duration;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse, ProducerId};

use super::dispatch::{Call, Serve};
use super::transactions;
use crate::pure::acl::{Operation, Resource, ResourceType};
use crate::pure::ids::ProducerEpoch;
use crate::pure::ledger::{InitProducer, IssueProducerId};
use crate::pure::limits::TRANSACTIONAL_ID_BYTES;

impl Serve for InitProducerIdRequest {
    async fn serve(self, call: &mut Call<'_>) -> InitProducerIdResponse {
        let issued = init(self, call).await;
        let (error, id, epoch) = issued.map_or_else(|error| (error.code(), -1, -1), |it| (0, it.id, it.epoch));
        InitProducerIdResponse::default()
            .with_error_code(error)
            .with_producer_id(ProducerId(id))
            .with_producer_epoch(epoch)
    }
}

/// Whoever may write to some topic may do so idempotently.
pub fn check(request: &InitProducerIdRequest, call: &Call<'_>) -> Result<(), ResponseError> {
    let writes =
        || call.broker.access.policy().allows_on_some(&call.connection.caller, Operation::Write, ResourceType::Topic);
    match &request.transactional_id {
        Some(id) => call.may(Operation::Write, Resource::TransactionalId(id)),
        None if writes() => Ok(()),
        None => call.may(Operation::IdempotentWrite, Resource::Cluster),
    }
}

async fn init(request: InitProducerIdRequest, call: &Call<'_>) -> Result<ProducerEpoch, ResponseError> {
    let resuming = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(InvalidRequest),
        (id, epoch) => Some(ProducerEpoch { id, epoch }),
    };
    let Some(id) = request.transactional_id else {
        // An id that was issued and never used costs nothing, so a retry is always right.
        let issued = call.broker.journal.propose(IssueProducerId).await.or(Err(CoordinatorLoadInProgress))?;
        return Ok(ProducerEpoch { id: issued.ok_or(PolicyViolation)?, epoch: 0 });
    };
    if !(1..=TRANSACTIONAL_ID_BYTES).contains(&id.len()) {
        return Err(InvalidRequest);
    }
    let timeout = Duration::from_millis(request.transaction_timeout_ms.try_into().unwrap_or(0));
    if timeout.is_zero() || timeout > call.broker.max_transaction_timeout {
        return Err(InvalidTransactionTimeout);
    }
    // If the client has already repeated this request elsewhere, carrying it out would fence the producer that the
    // repeat started.
    call.connection.disconnect_check.confirm().await;
    let init = InitProducer { id: id.as_str().into(), timeout, resuming };
    transactions::propose(call.broker, init, call.version >= 4).await
}
