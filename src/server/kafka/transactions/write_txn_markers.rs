//! WriteTxnMarkers, v1: an operator's abort.
//!
//! Kafka writes a marker into just the partitions named. Here the whole transaction is aborted and its producer fenced,
//! as by a timeout, so that no transaction is ever half aborted. Committing somebody else's transaction is refused.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};

use super::propose;
use crate::pure::ids::{ProducerEpoch, TransactionResult, TransactionVersion};
use crate::pure::ledger::{EndTransaction, Ledger, Sender};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::code;
use crate::server::kafka::topics::TopicRef;
use crate::services::access::audit;

impl Serve for WriteTxnMarkersRequest {
    async fn serve(self, call: &mut Call<'_>) -> WriteTxnMarkersResponse {
        let mut response = WriteTxnMarkersResponse::default();
        for marker in self.markers {
            let aborted = abort(call, &marker).await;
            let ledger = call.broker.journal.ledger();
            let answer = |topic: WritableTxnMarkerTopic| {
                let named = TopicRef::Name(topic.name.clone());
                let partitions = topic.partition_indexes.iter().map(|&index| {
                    let outcome = aborted.and(named.find_partition(&ledger, index));
                    WritableTxnMarkerPartitionResult::default()
                        .with_partition_index(index)
                        .with_error_code(code(&outcome))
                });
                WritableTxnMarkerTopicResult::default().with_partitions(partitions.collect()).with_name(topic.name)
            };
            let result = WritableTxnMarkerResult::default().with_producer_id(marker.producer_id);
            response.markers.push(result.with_topics(marker.topics.into_iter().map(answer).collect()));
        }
        response
    }
}

async fn abort(call: &Call<'_>, marker: &WritableTxnMarker) -> Result<(), ResponseError> {
    if marker.transaction_result {
        return Err(InvalidRequest);
    }
    call.broker.journal.try_catch_up_to(call.arrived).await.or(Err(CoordinatorNotAvailable))?;
    let Some(sender) = owner(&call.broker.journal.ledger(), marker) else { return Ok(()) };
    let id = sender.id.clone();
    propose(call.broker, EndTransaction { sender, result: TransactionResult::Abort }, false).await?;
    audit::changed(&call.connection.caller, "aborted a transaction", &id);
    Ok(())
}

/// In whose name to abort, if the producer has a transaction open in one of the marker's partitions.
fn owner(ledger: &Ledger, marker: &WritableTxnMarker) -> Option<Sender> {
    let producer = ProducerEpoch { id: marker.producer_id.0, epoch: marker.producer_epoch };
    let (id, open) = ledger.transactional_id(producer.id).zip(ledger.open_transaction(producer.id))?;
    let is_in = |topic: &WritableTxnMarkerTopic| {
        let named = TopicRef::Name(topic.name.clone());
        let mut found = topic.partition_indexes.iter().flat_map(|&index| named.find_partition(ledger, index));
        found.any(|(partition, _)| open.partitions.contains_key(&partition))
    };
    marker.topics.iter().any(is_in).then(|| Sender { id: id.clone(), producer, version: TransactionVersion::V2 })
}
