//! Acknowledgements, which both ShareFetch and ShareAcknowledge carry.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{self, *};

use super::session::Session;
use crate::pure::acl::Operation;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::Ledger;
use crate::pure::share::{AcknowledgeError, parse_acknowledgements};
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::topics::TopicRef;
use crate::services::coordinator::{CoordinatorError, ShareError};

/// For each partition, its ranges as they were sent: a first offset, a last one, and the types.
pub type Sent<'a> = BTreeMap<PartitionId, Vec<(Offset, Offset, &'a [i8])>>;
pub type Results = BTreeMap<PartitionId, Result<(), Refusal>>;

/// Whether the partition exists, and the caller may read it.
pub fn check_partition(call: &Call<'_>, id: PartitionId, ledger: &Ledger) -> Result<(), ResponseError> {
    let topic = call.find_topic(Operation::Read, &TopicRef::Id(id.topic), ledger)?;
    topic.partition_id(id.index).map(drop).ok_or(UnknownTopicOrPartition)
}

/// Catches up with the journal if a partition is unknown, since it may have been created through another agent.
pub async fn await_partitions(call: &Call<'_>, partitions: &[PartitionId]) {
    let journal = &call.broker.journal;
    if !partitions.iter().all(|id| journal.ledger().has_partition(*id)) {
        _ = journal.try_catch_up_to(call.arrived).await;
    }
}

/// Each partition's acknowledgements take effect together or not at all.
pub async fn acknowledge(call: &Call<'_>, session: &Session, sent: Sent<'_>, may_renew: bool) -> Results {
    let (mut results, mut valid) = (Results::new(), Vec::new());
    for (id, ranges) in sent {
        let allowed =
            check_partition(call, id, &call.broker.journal.ledger()).map_err(|error| Refusal::new(error, error));
        let parsed = parse_acknowledgements(ranges, may_renew).map_err(|why| Refusal::new(InvalidRequest, why));
        match allowed.and(parsed) {
            Ok(parsed) if parsed.is_empty() => _ = results.insert(id, Ok(())),
            Ok(parsed) => valid.push((id, parsed)),
            Err(refusal) => _ = results.insert(id, Err(refusal)),
        }
    }
    if valid.is_empty() {
        return results;
    }
    let ids = Vec::from_iter(valid.iter().map(|(id, _)| *id));
    match call.broker.coordinator.acknowledge(&session.key.group, session.key.member.clone(), valid).await {
        Ok(each) => results.extend(ids.into_iter().zip(each.into_iter().map(|result| result.map_err(refused)))),
        Err(failure) => results.extend(ids.into_iter().map(|id| (id, Err(failed(&failure))))),
    }
    results
}

fn refused(error: AcknowledgeError) -> Refusal {
    let code = if error == AcknowledgeError::NeverAcquired { InvalidRequest } else { InvalidRecordState };
    Refusal::new(code, error)
}

fn failed(failure: &ShareError) -> Refusal {
    match failure {
        ShareError::Coordinator(CoordinatorError::Unavailable | CoordinatorError::Moved) => {
            Refusal::new(RequestTimedOut, "The acknowledgement was not confirmed in time. It may have taken effect.")
        }
        ShareError::Coordinator(CoordinatorError::NoRoom) => Refusal::new(PolicyViolation, failure),
        _ => Refusal::new(InvalidRecordState, failure),
    }
}
