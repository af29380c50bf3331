//! The step of Produce that holds batches to their schemas, on the topics that ask for it.

use kafka_protocol::ResponseError::{InvalidRecord, KafkaStorageError};

use super::dispatch::Call;
use super::refusal::Refusal;
use crate::pure::ids::PartitionId;
use crate::pure::record::ValidBatch;
use crate::services::registry::{Fault, Sightings};

/// `sightings` names batches by their place in `batches`. Gives the places of those that fail, in order, each with
/// its refusal and the record that is to blame.
pub async fn screen(
    call: &Call<'_>,
    batches: &[(PartitionId, ValidBatch)],
    sightings: &[(usize, Sightings)],
) -> Vec<(usize, Refusal, Option<u32>)> {
    // A topic that has been deleted meanwhile is left for the commit to refuse.
    let named: Vec<_> = {
        let ledger = call.broker.journal.ledger();
        let name = |place: usize| Some(ledger.topic(batches[place].0.topic)?.name.clone());
        sightings.iter().filter_map(|(place, seen)| Some((*place, name(*place)?, seen))).collect()
    };
    let screened = Vec::from_iter(named.iter().map(|(place, topic, seen)| (topic.as_str(), &batches[*place].1, *seen)));
    let verdicts = call.broker.registry.screen(&screened, call.arrived).await;
    let faults = named.iter().zip(verdicts).filter_map(|((place, ..), verdict)| Some((*place, verdict.err()?)));
    let refusals = faults.map(|(place, fault)| match fault {
        Fault::Record { index, .. } => (place, Refusal::new(InvalidRecord, fault), Some(index)),
        Fault::Batch(_) => (place, Refusal::new(InvalidRecord, fault), None),
        Fault::Stale(_) => (place, Refusal::new(KafkaStorageError, fault), None),
    });
    refusals.collect()
}
