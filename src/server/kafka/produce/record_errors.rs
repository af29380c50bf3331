//! The records that a refusal of their batch names.
//!
//! A small compressed batch can hold a great many bad records, so naming them is bounded twice: by a number for each
//! request, and by the memory for large answers. The first of each batch is always named.

use kafka_protocol::messages::ProduceResponse;
use kafka_protocol::messages::produce_response::BatchIndexAndErrorMessage;

use super::answers;
use crate::pure::limits::NAMED_RECORDS;
use crate::pure::record::Culprit;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;

/// One entry in memory, and again when it is encoded with its message.
const ENTRY_BYTES: usize = 160;

/// How many more records one request may name.
pub struct Naming(usize);

impl Naming {
    pub fn new() -> Naming {
        Naming(NAMED_RECORDS)
    }

    pub fn take(&mut self, culprits: &[Culprit]) -> Vec<Culprit> {
        let count = culprits.len().min(self.0.max(1));
        self.0 = self.0.saturating_sub(count);
        culprits[..count].to_vec()
    }
}

pub fn on_wire(culprit: Culprit, refusal: &Refusal) -> BatchIndexAndErrorMessage {
    BatchIndexAndErrorMessage::default()
        .with_batch_index(culprit.index as i32)
        .with_batch_index_error_message(culprit.reason.map(Into::into).or_else(|| refusal.message()))
}

/// Holds memory for the named records until the answer is sent, or else leaves only the first of each batch.
pub fn reserve(response: &mut ProduceResponse, call: &mut Call<'_>) {
    let further: usize = answers(response).map(|answer| answer.record_errors.len().saturating_sub(1)).sum();
    if further == 0 {
        return;
    }
    match call.broker.memory.answers.try_reserve(further * ENTRY_BYTES) {
        Some(room) => call.decoded.absorb(room),
        None => {
            for answer in answers(response) {
                answer.record_errors.truncate(1);
                answer.record_errors.shrink_to_fit();
            }
        }
    }
}
