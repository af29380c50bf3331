//! `/groups/NAME/reset`.

use std::ops::Range;

use super::types::{Move, Offsets, Reset, Target};
use super::{Answer, ApiCall, ApiError};
use crate::pure::acl::{Operation, Resource};
use crate::pure::group::{GroupError, GroupKind};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::limits::API_SMALL_BODY;
use crate::server::kafka::local::Declined;
use crate::services::access::audit;
use crate::services::coordinator;

/// A move, and the offsets that it must stay within.
type Bounded = (Move, Range<Offset>);

pub async fn reset(mut call: ApiCall) -> Answer {
    let reset: Reset = call.json(API_SMALL_BODY).await?;
    if reset.partition.is_some() && reset.topic.is_none() {
        return Err(ApiError::invalid("a partition needs its topic"));
    }
    call.require(Operation::Read, Resource::Group(&call.name))?;
    let mut is_share_group = false;
    match call.broker.coordinator.overview(&call.name).await {
        Ok((summary, members)) if members.is_empty() => is_share_group = summary.kind == GroupKind::Share,
        Ok(_) => return Err(Declined::has_members().into()),
        // A group's offsets may be set before its first consumer has started.
        Err(coordinator::CoordinatorError::Group(GroupError::NotFound)) if reset.topic.is_some() => {
            call.catch_up().await?
        }
        Err(failure) => return Err(failure.into()),
    }
    let mut moves = moves(&call, &reset)?;
    let mut local = call.local();
    for run in moves.chunk_by_mut(|(a, _), (b, _)| a.topic == b.topic) {
        let found = match reset.to {
            Target::Time(time) => {
                let partitions = run.iter().map(|(it, _)| it.partition).collect();
                local.offsets_at(&run[0].0.topic, partitions, Timestamp(signed(time))).await?
            }
            _ => Default::default(),
        };
        for (Move { partition, offset, .. }, bounds) in run {
            *offset = match reset.to {
                Target::Earliest => bounds.start,
                Target::Latest => bounds.end,
                Target::Offset(wanted) => signed(wanted).max(bounds.start).min(bounds.end),
                Target::Time(_) => found.get(partition).copied().unwrap_or(bounds.end),
            };
        }
    }
    let moves = Vec::from_iter(moves.into_iter().map(|(it, _)| it));
    // The answer is made first. It fails if there is no memory for it, and then nothing must have changed.
    let answer = call.answer(&Offsets { offsets: &moves })?;
    let offsets = Vec::from_iter(moves.iter().map(|it| (it.topic.as_str(), it.partition, it.offset)));
    if !reset.dry_run && is_share_group {
        // Even a start offset that stays where it is forgets which later records were finished.
        local.set_start_offsets(&call.name, &offsets).await?;
    } else if !reset.dry_run && changes_anything(&call, &moves) {
        local.set_offsets(&call.name, &offsets).await?;
        audit::changed(&call.caller, "reset a group's offsets", &call.name);
    }
    Ok(answer)
}

/// An offset that waits in an open transaction counts, since the reset overrides it.
fn changes_anything(call: &ApiCall, moves: &[Move]) -> bool {
    let ledger = call.broker.journal.ledger();
    let is_pending = |it: &Move| {
        let partition = ledger.topic_named(&it.topic).and_then(|topic| topic.partition_id(it.partition));
        ledger.group(&call.name).zip(partition).is_some_and(|(group, partition)| group.has_pending_offset(partition))
    };
    moves.iter().any(|it| it.previous != Some(it.offset) || is_pending(it))
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// In order, and as yet without their new offsets. One topic that the caller may not read refuses them all.
fn moves(call: &ApiCall, reset: &Reset) -> Result<Vec<Bounded>, ApiError> {
    let ledger = call.broker.journal.ledger();
    let group = ledger.group(&call.name);
    let ids: Vec<PartitionId> = match &reset.topic {
        Some(name) => {
            call.require(Operation::Read, Resource::Topic(name))?;
            let topic = ledger.topic_named(name).ok_or_else(|| ApiError::missing("topic"))?;
            topic.partition_ids().filter(|id| reset.partition.is_none_or(|index| index == id.index)).collect()
        }
        None => group.into_iter().flat_map(|group| group.positions()).map(|(id, _)| id).collect(),
    };
    let mut moves = Vec::new();
    for id in ids {
        let Some((topic, partition)) = call.topic_of(id, &ledger).zip(ledger.partition(id)) else { continue };
        call.require(Operation::Read, Resource::Topic(&topic.name))?;
        let previous = group.and_then(|group| {
            group.offset(id).map(|it| it.value.offset).or_else(|| Some(group.share_partition(id)?.start))
        });
        let bounds = partition.log_start_offset..partition.high_watermark;
        moves.push((Move { topic: topic.name.clone(), partition: id.index, previous, offset: bounds.end }, bounds));
    }
    moves.sort_unstable_by(|(a, _), (b, _)| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    match (moves.is_empty(), &reset.topic) {
        (true, Some(_)) => Err(ApiError::missing("partition")),
        (true, None) => Err(ApiError::invalid("the group has no committed offsets; name a topic")),
        (false, _) => Ok(moves),
    }
}
