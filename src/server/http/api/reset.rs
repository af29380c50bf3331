//! `/groups/NAME/reset`, which works out new offsets, and `/groups/NAME/offsets`, which sets those of a dry run.

use std::collections::BTreeSet;
use std::ops::Range;

use axum::http::StatusCode;

use super::types::{Move, Moves, PreviewedMoves, Reset, Target};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::group::{GroupError, GroupKind};
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{Ledger, Topic};
use crate::pure::limits::{API_LARGE_BODY, API_SMALL_BODY};
use crate::server::kafka::local::Declined;
use crate::services::access::audit;
use crate::services::coordinator::CoordinatorError;

/// A move, and the offsets that it must stay within.
type Bounded = (Move, Range<Offset>);

/// What the group's owner knows of it.
#[derive(Default)]
struct Standing {
    is_share_group: bool,
    has_members: bool,
    /// The topics in which its members hold partitions.
    held: BTreeSet<TopicId>,
}

pub async fn reset(mut call: ApiCall) -> Answer {
    // These belong in the body. If they were ignored here, more offsets would move than the caller meant.
    if call.has_parameter(|name| matches!(name, "topic" | "partition")) {
        call.refuse_parameters()?;
    }
    let reset: Reset = call.json(API_SMALL_BODY).await?;
    if reset.partition.is_some() && reset.topic.is_none() {
        return Err(ApiError::invalid("a partition needs its topic"));
    }
    call.require(Operation::Read, Resource::Group(&call.name))?;
    let standing = standing(&call, reset.topic.is_some()).await?;
    if standing.has_members && !reset.dry_run {
        return Err(Declined::has_members().into());
    }
    let mut moves = moves(&call, &reset, &standing)?;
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
    let answer = call.answer(&Moves { offsets: &moves, has_members: standing.has_members })?;
    if !reset.dry_run {
        make(&call, &moves, &standing).await?;
    }
    Ok(answer)
}

/// Makes all the moves of a dry run, or none if one of them no longer is what it was then.
pub async fn apply(mut call: ApiCall) -> Done {
    call.refuse_parameters()?;
    call.require(Operation::Read, Resource::Group(&call.name))?;
    let PreviewedMoves { offsets: mut moves } = call.json(API_LARGE_BODY).await?;
    moves.sort_unstable_by(|a, b| place(a).cmp(&place(b)));
    if moves.is_empty() || moves.windows(2).any(|pair| place(&pair[0]) == place(&pair[1])) {
        return Err(ApiError::invalid("offsets must name at least one partition, and none twice"));
    }
    let standing = standing(&call, true).await?;
    if standing.has_members {
        return Err(Declined::has_members().into());
    }
    for run in moves.chunk_by(|a, b| a.topic == b.topic) {
        let ledger = call.broker.journal.ledger();
        let topic = readable(&call, &run[0].topic, &ledger)?;
        run.iter().try_for_each(|previewed| check_unchanged(&call, previewed, topic, &ledger))?;
    }
    make(&call, &moves, &standing).await?;
    DONE
}

fn place(it: &Move) -> (&str, i32) {
    (&it.topic, it.partition)
}

fn check_unchanged(call: &ApiCall, previewed: &Move, topic: &Topic, ledger: &Ledger) -> Result<(), ApiError> {
    let Move { topic: name, partition, previous, offset } = previewed;
    let present = topic.partition_id(*partition).and_then(|id| bounded(call, topic, id, ledger));
    let (present, bounds) = present.ok_or_else(|| ApiError::missing("partition"))?;
    let change = if present.previous != *previous {
        "the group's offset has moved since the preview".to_owned()
    } else if !(bounds.start..=bounds.end).contains(offset) {
        format!("offset {offset} is not in the log, which now goes from {} to {}", bounds.start, bounds.end)
    } else {
        return Ok(());
    };
    let message = format!("in partition {partition} of {name}, {change}; nothing was changed, so preview again");
    Err(ApiError::new(StatusCode::CONFLICT, message))
}

/// A group's offsets may be set before its first consumer has started, if the request says in which topic.
async fn standing(call: &ApiCall, may_be_new: bool) -> Result<Standing, ApiError> {
    match call.broker.coordinator.overview(&call.name).await {
        Ok((summary, members)) => Ok(Standing {
            is_share_group: summary.kind == GroupKind::Share,
            has_members: !members.is_empty(),
            held: members.iter().flat_map(|member| &member.assigned).map(|id| id.topic).collect(),
        }),
        Err(CoordinatorError::Group(GroupError::NotFound)) if may_be_new => {
            call.catch_up().await?;
            Ok(Standing::default())
        }
        Err(failure) => Err(failure.into()),
    }
}

/// `moves` are sorted by topic.
async fn make(call: &ApiCall, moves: &[Move], standing: &Standing) -> Result<(), ApiError> {
    let offsets = Vec::from_iter(moves.iter().map(|it| (it.topic.as_str(), it.partition, it.offset)));
    if standing.is_share_group {
        // Even a start offset that stays where it is forgets which later records were finished.
        call.local().set_start_offsets(&call.name, &offsets).await?;
    } else if changes_anything(call, moves) {
        call.local().set_offsets(&call.name, &offsets).await?;
        audit::changed(&call.caller, "reset a group's offsets", &call.name);
    }
    Ok(())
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

fn readable<'a>(call: &ApiCall, name: &str, ledger: &'a Ledger) -> Result<&'a Topic, ApiError> {
    call.require(Operation::Read, Resource::Topic(name))?;
    ledger.topic_named(name).ok_or_else(|| ApiError::missing("topic"))
}

/// A move to the partition's end.
fn bounded(call: &ApiCall, topic: &Topic, id: PartitionId, ledger: &Ledger) -> Option<Bounded> {
    let partition = ledger.partition(id)?;
    let previous = ledger.group(&call.name).and_then(|group| {
        group.offset(id).map(|it| it.value.offset).or_else(|| Some(group.share_partition(id)?.start))
    });
    let bounds = partition.log_start_offset..partition.high_watermark;
    Some((Move { topic: topic.name.clone(), partition: id.index, previous, offset: bounds.end }, bounds))
}

/// The topics in which the group has an offset or its members hold a partition, as far as the caller may see them.
fn topics_of(call: &ApiCall, standing: &Standing) -> BTreeSet<String> {
    let ledger = call.broker.journal.ledger();
    let mut ids = standing.held.clone();
    ids.extend(ledger.group(&call.name).into_iter().flat_map(|group| group.positions()).map(|(id, _)| id.topic));
    let topics = ids.into_iter().filter_map(|id| ledger.topic(id));
    topics.filter(|topic| call.sees(Resource::Topic(&topic.name))).map(|topic| topic.name.clone()).collect()
}

/// In order, and as yet without their new offsets. One topic that the caller may not read refuses them all.
fn moves(call: &ApiCall, reset: &Reset, standing: &Standing) -> Result<Vec<Bounded>, ApiError> {
    let mut moves = Vec::new();
    for name in reset.topic.clone().map_or_else(|| topics_of(call, standing), |name| BTreeSet::from([name])) {
        let ledger = call.broker.journal.ledger();
        let topic = readable(call, &name, &ledger)?;
        let ids = topic.partition_ids().filter(|id| reset.partition.is_none_or(|index| index == id.index));
        moves.extend(ids.filter_map(|id| bounded(call, topic, id, &ledger)));
    }
    match (moves.is_empty(), &reset.topic) {
        (true, Some(_)) => Err(ApiError::missing("partition")),
        (true, None) => Err(ApiError::invalid("the group has no committed offsets; name a topic")),
        (false, _) => Ok(moves),
    }
}
