//! Keeps an idempotent producer's batch from overtaking an earlier one that was refused and will be retried.
//!
//! Usually the ledger sees the gap in the sequence. But where it has forgotten the producer, as after its topic was
//! deleted, it accepts any sequence. librdkafka then reports the refused batch as delivered too, and so it is lost.

use std::collections::HashMap;

use kafka_protocol::ResponseError::KafkaStorageError;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use crate::pure::config::MAX_NAME_CHARS;
use crate::pure::ids::{ProducerId, Sequenced};
use crate::pure::ledger::Ledger;
use crate::pure::limits::MAX_AWAITED_RETRIES;
use crate::pure::record;
use crate::server::kafka::topics::TopicRef;
use crate::server::kafka::wire::Hangup;

/// The batches that were refused on one connection, and whose absence the ledger might not notice.
#[derive(Default)]
pub struct AwaitedRetries {
    /// The first that was refused, for each partition and producer.
    batches: HashMap<(TopicRef, i32, ProducerId), Sequenced>,
    /// Whether there were more than are remembered.
    is_incomplete: bool,
}

/// An item for each partition of the request, in order.
pub fn labels(request: &ProduceRequest) -> Vec<Option<Sequenced>> {
    let partitions = request.topic_data.iter().flat_map(|topic| &topic.partition_data);
    partitions.map(|data| data.records.as_deref().and_then(record::sequenced)).collect()
}

impl AwaitedRetries {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && !self.is_incomplete
    }

    /// Notes the batches that `response` refuses, and fails if one of the others might overtake. On a new connection,
    /// the client starts again from its oldest batch.
    pub fn check(
        &mut self,
        labels: &[Option<Sequenced>],
        response: &ProduceResponse,
        version: i16,
        ledger: &Ledger,
    ) -> Result<(), Hangup> {
        let (mut labels, was_incomplete) = (labels.iter(), self.is_incomplete);
        for topic in &response.responses {
            let named = TopicRef::new(version >= 13, &topic.name, topic.topic_id);
            // No topic has a longer name, and leaving those out bounds the memory.
            let may_ever_exist = topic.name.len() <= MAX_NAME_CHARS;
            for (answer, label) in topic.partition_responses.iter().zip(&mut labels) {
                let Some(label) = label.filter(|_| may_ever_exist) else { continue };
                let key = (named.clone(), answer.index, label.producer);
                let found = named.find_partition(ledger, answer.index).ok();
                let accepts_gap = found.is_none_or(|(id, _)| ledger.accepts_gap(id, label.producer));
                match answer.error_code.err() {
                    None => {
                        let is_other = self.batches.remove(&key).is_some_and(|awaited| awaited != label);
                        // Sequence 0 begins an epoch, so nothing comes before it.
                        if (is_other || was_incomplete) && accepts_gap && label.first_sequence != 0 {
                            return Err(Hangup::BehindFailure);
                        }
                    }
                    // A storage error may mean that this agent's ledger is out of date.
                    Some(error) if !(error.is_retriable() && (accepts_gap || error == KafkaStorageError)) => {}
                    Some(_) if self.batches.len() < MAX_AWAITED_RETRIES => _ = self.batches.entry(key).or_insert(label),
                    Some(_) => self.is_incomplete |= !self.batches.contains_key(&key),
                }
            }
        }
        Ok(())
    }
}
