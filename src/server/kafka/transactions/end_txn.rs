//! EndTxn, v0–5. From v5 it follows KIP-890, and gives the producer its next epoch.
//!
//! Unlike in Kafka, the markers are in place and the offsets published before it answers.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse, ProducerId};

use super::{propose, sender, transaction_version};
use crate::pure::ids::{TransactionResult, TransactionVersion};
use crate::pure::ledger::EndTransaction;
use crate::server::kafka::dispatch::{Call, Serve};

impl Serve for EndTxnRequest {
    async fn serve(self, call: &mut Call<'_>) -> EndTxnResponse {
        let version = transaction_version(call.broker, call.version >= 5);
        let (result, label) =
            if self.committed { (TransactionResult::Commit, "commit") } else { (TransactionResult::Abort, "abort") };
        let ended = async {
            let sender = sender(&self.transactional_id, self.producer_id, self.producer_epoch, version)?;
            // Under transaction version 1, the request does not say which transaction it means. If one has ended
            // through another connection, this may be a late copy of that request, and it would end the next
            // transaction.
            let last_end = call.broker.journal.ledger().transaction_metadata(&sender.id).map(|it| it.last_end);
            if version != TransactionVersion::V2 && last_end > Some(call.connection.last_end) {
                call.connection.disconnect_check.confirm().await;
            }
            propose(call.broker, EndTransaction { sender, result }, call.version >= 2).await
        };
        match ended.await {
            Ok(next) => {
                call.connection.last_end = call.broker.journal.ledger().position().number;
                call.broker.metrics.transactions.inc(label);
                EndTxnResponse::default().with_producer_id(ProducerId(next.id)).with_producer_epoch(next.epoch)
            }
            Err(error) => EndTxnResponse::default().with_error_code(error.code()),
        }
    }
}
