//! Writing records.

use std::collections::BTreeMap;

use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};

use super::{Declined, Local, Reason};
use crate::pure::config::TopicConfig;
use crate::pure::ids::{Offset, TopicId};
use crate::pure::record::{self, Draft};

/// What became of a request's records.
pub struct Produced {
    /// For each record that surely was written.
    pub offsets: Vec<Option<Offset>>,
    /// Why some were not, and the record that is to blame if one is.
    pub failure: Option<(Declined, Option<usize>)>,
}

impl Local {
    /// Writes each record to its partition, in as few batches as the topic's size limit allows.
    pub async fn produce(&mut self, topic: TopicId, records: Vec<(i32, Draft)>) -> Result<Produced, Declined> {
        let max_bytes = TopicConfig::of(&self.broker.journal.ledger(), topic).batch_rules().max_batch_bytes;
        let mut produced = Produced { offsets: vec![None; records.len()], failure: None };
        let (places, data): (Vec<_>, Vec<_>) = batches(records, max_bytes).into_iter().unzip();
        let topic = TopicProduceData::default().with_topic_id(topic.0).with_partition_data(data);
        let response = self.ask(13, ProduceRequest::default().with_acks(-1).with_topic_data(vec![topic])).await?;
        for (places, answer) in places.iter().zip(response.responses.iter().flat_map(|it| &it.partition_responses)) {
            match Declined::unless_zero(answer.error_code, answer.error_message.as_ref()) {
                Ok(()) => places.iter().zip(answer.base_offset..).for_each(|(at, it)| produced.offsets[*at] = Some(it)),
                // Whatever else failed, the caller must hear that some may have been written.
                Err(declined) if produced.failure.is_none() || declined.reason == Reason::Unconfirmed => {
                    let errors = &answer.record_errors;
                    let described = errors.iter().find(|error| error.batch_index_error_message == answer.error_message);
                    let named = described.or(errors.first()).map(|error| error.batch_index as usize);
                    let culprit = named.or((declined.reason == Reason::TooLarge).then_some(0));
                    produced.failure = Some((declined, culprit.and_then(|index| places.get(index).copied())));
                }
                Err(_) => {}
            }
        }
        Ok(produced)
    }
}

/// Each batch, with the places of its records in `records`.
fn batches(records: Vec<(i32, Draft)>, max_bytes: usize) -> Vec<(Vec<usize>, PartitionProduceData)> {
    let mut by_partition = BTreeMap::<i32, (Vec<usize>, Vec<&Draft>)>::new();
    for (place, (partition, draft)) in records.iter().enumerate() {
        by_partition.entry(*partition).or_default().extend([(place, draft)]);
    }
    let mut batches = Vec::new();
    for (partition, (places, drafts)) in by_partition {
        let mut places = places.into_iter();
        for (count, batch) in record::build_batches(&drafts, max_bytes) {
            let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch.into()));
            batches.push((places.by_ref().take(count).collect(), data));
        }
    }
    batches
}
