//! EndTxn, v0–5. From v5 it follows KIP-890, and gives the producer its next epoch.
//!
//! Unlike in Kafka, the markers are in place and the offsets published before it answers.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse, ProducerId};

use super::{propose, protocol, sender};
use crate::pure::ids::{Protocol, Verdict};
use crate::pure::ledger::EndTransaction;
use crate::server::kafka::dispatch::{Call, Serve};

impl Serve for EndTxnRequest {
    async fn serve(self, call: &mut Call<'_>) -> EndTxnResponse {
        let protocol = protocol(call.broker, call.version >= 5);
        let (verdict, label) = if self.committed { (Verdict::Commit, "commit") } else { (Verdict::Abort, "abort") };
        let ended = async {
            let sender = sender(&self.transactional_id, self.producer_id, self.producer_epoch, protocol)?;
            // Under the first protocol nothing says which transaction is meant, and this one may have ended elsewhere.
            let last_end = call.broker.journal.ledger().transactor(&sender.id).map(|it| it.last_end);
            if protocol != Protocol::Implicit && last_end > Some(call.connection.last_end) {
                call.connection.attendance.confirm().await;
            }
            propose(call.broker, EndTransaction { sender, verdict }, call.version >= 2).await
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
