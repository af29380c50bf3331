//! AddOffsetsToTxn, v0–4.

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::{propose, protocol, sender};
use crate::pure::ledger::Enrol;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::code;

impl Serve for AddOffsetsToTxnRequest {
    async fn serve(self, call: &mut Call<'_>) -> AddOffsetsToTxnResponse {
        let protocol = protocol(call.broker, false);
        let enrolled = async {
            let sender = sender(&self.transactional_id, self.producer_id, self.producer_epoch, protocol)?;
            let enrol = Enrol { sender, partitions: [].into(), group: Some(self.group_id.as_str().into()) };
            propose(call.broker, enrol, call.version >= 2).await
        };
        AddOffsetsToTxnResponse::default().with_error_code(code(&enrolled.await))
    }
}
