//! AddOffsetsToTxn, v0–4.

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::{propose, sender, transaction_version};
use crate::pure::ledger::AddToTransaction;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::code;

impl Serve for AddOffsetsToTxnRequest {
    async fn serve(self, call: &mut Call<'_>) -> AddOffsetsToTxnResponse {
        let version = transaction_version(call.broker, false);
        let added = async {
            let sender = sender(&self.transactional_id, self.producer_id, self.producer_epoch, version)?;
            let add = AddToTransaction { sender, partitions: [].into(), group: Some(self.group_id.as_str().into()) };
            propose(call.broker, add, call.version >= 2).await
        };
        AddOffsetsToTxnResponse::default().with_error_code(code(&added.await))
    }
}
