//! TxnOffsetCommit, v0–5. From v5 it follows KIP-890, and needs no AddOffsetsToTxn before it.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use super::{Knows, error, sender, transaction_version};
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::{PartitionId, TransactionVersion};
use crate::pure::ledger::{Ledger, OffsetAndMetadata};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::server::kafka::refusal::code;
use crate::server::kafka::topics::TopicRef;
use crate::services::coordinator::CoordinatorError;

impl Serve for TxnOffsetCommitRequest {
    async fn serve(self, call: &mut Call<'_>) -> TxnOffsetCommitResponse {
        let version = transaction_version(call.broker, call.version >= 5);
        let journal = &call.broker.journal;
        let fresh = journal.try_catch_up_to(call.arrived).await.or(Err(CoordinatorNotAvailable));
        let mut offsets = BTreeMap::new();
        let mut checked = Vec::new();
        for topic in &self.topics {
            let ledger = journal.ledger();
            let allowed = call.may(Operation::Read, Resource::Topic(&topic.name));
            checked.extend(topic.partitions.iter().map(|partition| {
                allowed
                    .and(fresh)
                    .and_then(|()| check(&ledger, topic, partition))
                    .map(|offset| offsets.extend([offset]))
            }));
        }
        let staged = if offsets.is_empty() { Ok(()) } else { stage(call, &self, version, offsets).await };

        let mut checked = checked.into_iter();
        let answer = |topic: TxnOffsetCommitRequestTopic| {
            let partitions = topic.partitions.iter().zip(&mut checked).map(|(partition, checked)| {
                let answer = TxnOffsetCommitResponsePartition::default().with_error_code(code(&checked.and(staged)));
                answer.with_partition_index(partition.partition_index)
            });
            TxnOffsetCommitResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
        };
        TxnOffsetCommitResponse::default().with_topics(self.topics.into_iter().map(answer).collect())
    }
}

fn check(
    ledger: &Ledger,
    topic: &TxnOffsetCommitRequestTopic,
    partition: &TxnOffsetCommitRequestPartition,
) -> Result<(PartitionId, OffsetAndMetadata), ResponseError> {
    let (id, _) = TopicRef::Name(topic.name.clone()).find_partition(ledger, partition.partition_index)?;
    let metadata = partition.committed_metadata.as_deref();
    Ok((id, groups::offset_and_metadata(partition.committed_offset, partition.committed_leader_epoch, metadata)?))
}

async fn stage(
    call: &Call<'_>,
    request: &TxnOffsetCommitRequest,
    version: TransactionVersion,
    offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
) -> Result<(), ResponseError> {
    let knows = Knows { producer_fenced: false, transaction_abortable: call.version >= 4 };
    let sender = sender(&request.transactional_id, request.producer_id, request.producer_epoch, version)?;
    // The ledger checks this again when it applies the command. Checking here too keeps a producer that will be refused
    // from creating the group.
    call.broker.journal.ledger().check_group_joins(&sender, &request.group_id).map_err(|why| error(why, knows))?;
    let caller = groups::caller(&request.member_id, request.group_instance_id.as_deref(), request.generation_id);
    let still_wanted = call.connection.disconnect_check.confirm();
    match call.broker.coordinator.stage_offsets(&request.group_id, caller, sender, offsets, still_wanted).await {
        Ok(staged) => staged.map_err(|why| error(why, knows)),
        Err(CoordinatorError::NoRoom) => Err(InvalidCommitOffsetSize),
        Err(failure) => Err(groups::error(&failure)),
    }
}
