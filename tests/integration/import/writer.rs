//! A transactional producer whose requests every Kafka 3 has.

use std::collections::HashMap;

use kafka_protocol::ResponseError::ConcurrentTransactions;

use crate::support::{Batch, Client, eventually_some, produce_request, request, text};

/// Each step gives `None` if the broker refused it or went away. The writer must then be made anew.
pub struct Writer {
    client: Client,
    name: String,
    id: i64,
    epoch: i16,
    sequences: HashMap<(String, i32), i32>,
}

impl Writer {
    /// It aborts the transaction that an earlier writer of this name left open.
    pub fn new(mut client: Client, name: &str) -> Option<Writer> {
        client.try_call(3, &request!(FindCoordinatorRequest { key: name, key_type: 1_i8 })).ok()?;
        let request = request!(InitProducerIdRequest { transactional_id: name, transaction_timeout_ms: 600_000 });
        let answer = client.try_call(4, &request).ok().filter(|answer| answer.error_code == 0)?;
        let (id, epoch) = (answer.producer_id.0, answer.producer_epoch);
        Some(Writer { client, name: name.into(), id, epoch, sequences: HashMap::new() })
    }

    pub fn send(&mut self, topic: &str, partition: i32, batch: Batch) -> Option<()> {
        let adding = request!(AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.name, v3_and_below_producer_id: self.id,
            v3_and_below_producer_epoch: self.epoch, v3_and_below_topics: [{ name: topic, partitions: [partition] }]
        });
        patiently(|| {
            let answer = self.client.try_call(3, &adding).ok()?;
            Some(answer.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code)
        })?;
        let sequence = self.sequences.entry((topic.into(), partition)).or_default();
        let batch = batch.producer(self.id, self.epoch, *sequence).flags(Batch::TRANSACTIONAL);
        *sequence += batch.records.len() as i32;
        let request = produce_request(topic, [(partition, batch)]).with_transactional_id(Some(text(&self.name).into()));
        patiently(|| Some(self.client.try_call(9, &request).ok()?.responses[0].partition_responses[0].error_code))
    }

    pub fn end(&mut self, commits: bool) -> Option<()> {
        let request = request!(EndTxnRequest {
            transactional_id: self.name,
            producer_id: self.id,
            producer_epoch: self.epoch,
            committed: commits
        });
        patiently(|| Some(self.client.try_call(3, &request).ok()?.error_code))
    }
}

fn patiently(mut code: impl FnMut() -> Option<i16>) -> Option<()> {
    let decided = || Some(code()).filter(|code| *code != Some(ConcurrentTransactions.code()));
    eventually_some("the last transaction has ended", decided).filter(|code| *code == 0).map(drop)
}
