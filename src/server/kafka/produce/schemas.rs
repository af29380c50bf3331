//! The step of Produce that holds batches to their schemas, on the topics that ask for it.

use kafka_protocol::ResponseError::{InvalidRecord, KafkaStorageError};

use super::record_errors::Naming;
use crate::pure::ids::PartitionId;
use crate::pure::record::{Culprit, ValidBatch};
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;
use crate::services::registry::{Fault, Sightings};

/// `sightings` names batches by their place in `batches`. Gives the places of those that fail, in order, each with
/// its refusal and the records that are to blame.
pub async fn screen(
    call: &Call<'_>,
    batches: &[(PartitionId, ValidBatch)],
    sightings: &[(usize, Sightings)],
) -> Vec<(usize, Refusal, Option<Vec<Culprit>>)> {
    // A topic that has been deleted meanwhile is left for the commit to refuse.
    let named: Vec<_> = {
        let ledger = call.broker.journal.ledger();
        let name = |place: usize| Some(ledger.topic(batches[place].0.topic)?.name.clone());
        sightings.iter().filter_map(|(place, seen)| Some((*place, name(*place)?, seen))).collect()
    };
    let screened = Vec::from_iter(named.iter().map(|(place, topic, seen)| (topic.as_str(), &batches[*place].1, *seen)));
    let verdicts = call.broker.registry.screen(&screened, call.arrived).await;
    let mut naming = Naming::new();
    let mut refusals = Vec::new();
    for (((place, ..), screened), verdict) in named.iter().zip(screened).zip(verdicts) {
        let Err(fault) = verdict else { continue };
        let (error, culprits) = match fault {
            Fault::Record { index: described, .. } => {
                let mut indexes = call.broker.registry.culprits(screened, call.arrived).await;
                indexes.insert(described);
                let reason = |index| (index != described).then_some("the record does not fit the topic's schemas");
                let all = Vec::from_iter(indexes.into_iter().map(|index| Culprit { index, reason: reason(index) }));
                (InvalidRecord, Some(naming.take(&all)))
            }
            Fault::Batch(_) => (InvalidRecord, None),
            Fault::Stale(_) => (KafkaStorageError, None),
        };
        refusals.push((*place, Refusal::new(error, fault), culprits));
    }
    refusals
}
