//! A transactional producer that is stepped by hand, through any agent.

use std::collections::HashMap;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, ProduceRequest,
    TransactionalId, TxnOffsetCommitRequest,
};

use super::{TOPIC, outcome};
use crate::support::{Batch, Client, Record, eventually_some, produce_request, text, topic_name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransactionVersion {
    V1,
    V2,
}

pub const TRANSACTION_VERSIONS: [TransactionVersion; 2] = [TransactionVersion::V1, TransactionVersion::V2];

#[derive(Clone)]
pub struct Producer {
    pub name: TransactionalId,
    pub id: i64,
    pub epoch: i16,
    transaction_version: TransactionVersion,
    sequences: HashMap<i32, i32>,
}

/// Repeats a request for as long as a client would.
#[track_caller]
fn patiently(mut request: impl FnMut() -> i16) -> Result<(), ResponseError> {
    eventually_some("the request is decided", || match outcome(request()) {
        Err(CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator | KafkaStorageError) => None,
        decided => Some(decided),
    })
}

impl Producer {
    pub fn init(client: &mut Client, name: &str, transaction_version: TransactionVersion) -> Producer {
        Producer::with_timeout(client, name, transaction_version, 600_000).unwrap()
    }

    pub fn with_timeout(
        client: &mut Client,
        name: &str,
        transaction_version: TransactionVersion,
        ms: i32,
    ) -> Result<Self, ResponseError> {
        let name = TransactionalId(text(name));
        let request = InitProducerIdRequest::default().with_transactional_id(Some(name.clone()));
        let response = client.call(5, &request.with_transaction_timeout_ms(ms));
        let (id, epoch) = (response.producer_id.0, response.producer_epoch);
        outcome(response.error_code).map(|()| Producer {
            name,
            id,
            epoch,
            transaction_version,
            sequences: HashMap::new(),
        })
    }

    pub fn version(&self, under_v1: i16, under_v2: i16) -> i16 {
        if self.transaction_version == TransactionVersion::V1 { under_v1 } else { under_v2 }
    }

    /// Adds a partition, if the transaction version has the producer do so.
    pub fn add(&self, client: &mut Client, partition: i32) -> Result<(), ResponseError> {
        if self.transaction_version == TransactionVersion::V2 {
            return Ok(());
        }
        let topic = AddPartitionsToTxnTopic::default().with_name(topic_name(TOPIC)).with_partitions(vec![partition]);
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name.clone())
            .with_v3_and_below_producer_id(self.id.into())
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![topic]);
        patiently(|| {
            client.call(3, &request).results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        })
    }

    pub fn produce_request(&self, partition: i32, record: Record) -> ProduceRequest {
        let sequence = self.sequences.get(&partition).copied().unwrap_or(0);
        let batch = Batch::new([record]).producer(self.id, self.epoch, sequence).flags(Batch::TRANSACTIONAL);
        produce_request(TOPIC, [(partition, batch)]).with_transactional_id(Some(self.name.clone()))
    }

    /// Writes without adding the partition first.
    pub fn produce(&mut self, client: &mut Client, partition: i32, record: Record) -> Result<(), ResponseError> {
        let request = self.produce_request(partition, record);
        patiently(|| client.call(self.version(9, 12), &request).responses[0].partition_responses[0].error_code)?;
        *self.sequences.entry(partition).or_default() += 1;
        Ok(())
    }

    #[track_caller]
    pub fn send(&mut self, client: &mut Client, partition: i32, value: &str) {
        self.send_record(client, partition, Record::new(value));
    }

    #[track_caller]
    pub fn send_record(&mut self, client: &mut Client, partition: i32, record: Record) {
        self.add(client, partition).unwrap();
        self.produce(client, partition, record).unwrap();
    }

    /// Commits an offset of partition 0, for a member and its generation.
    pub fn send_offset(
        &self,
        client: &mut Client,
        group: &str,
        (member, generation): (&str, i32),
        offset: i64,
    ) -> Result<(), ResponseError> {
        if self.transaction_version == TransactionVersion::V1 {
            let request = AddOffsetsToTxnRequest::default()
                .with_transactional_id(self.name.clone())
                .with_producer_id(self.id.into())
                .with_producer_epoch(self.epoch)
                .with_group_id(text(group).into());
            patiently(|| client.call(3, &request).error_code)?;
        }
        let partition = TxnOffsetCommitRequestPartition::default().with_committed_offset(offset);
        let topic =
            TxnOffsetCommitRequestTopic::default().with_name(topic_name(TOPIC)).with_partitions(vec![partition]);
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id.into())
            .with_producer_epoch(self.epoch)
            .with_group_id(text(group).into())
            .with_member_id(text(member))
            .with_generation_id(generation)
            .with_topics(vec![topic]);
        patiently(|| client.call(self.version(3, 5), &request).topics[0].partitions[0].error_code)
    }

    pub fn commit(&mut self, client: &mut Client) -> Result<(), ResponseError> {
        self.end(client, true)
    }

    pub fn abort(&mut self, client: &mut Client) -> Result<(), ResponseError> {
        self.end(client, false)
    }

    pub fn end(&mut self, client: &mut Client, commits: bool) -> Result<(), ResponseError> {
        let request = EndTxnRequest::default()
            .with_transactional_id(self.name.clone())
            .with_producer_id(self.id.into())
            .with_producer_epoch(self.epoch)
            .with_committed(commits);
        patiently(|| {
            let response = client.call(self.version(3, 5), &request);
            if response.error_code == 0 && self.transaction_version == TransactionVersion::V2 {
                (self.id, self.epoch) = (response.producer_id.0, response.producer_epoch);
                self.sequences.clear();
            }
            response.error_code
        })
    }
}
