//! Where a read begins in each partition.

use std::collections::HashSet;
use std::ops::Range;

use axum::http::StatusCode;

use super::cursor::Cursor;
use super::parameters::Parameters;
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{Ledger, Partition, Topic};
use crate::pure::limits::{CURSOR_PARTITIONS, MERGED_PARTITIONS};
use crate::server::http::api::types::Order;
use crate::server::http::api::{ApiCall, ApiError};

pub struct Start {
    pub topic: TopicId,
    pub positions: Vec<Position>,
    /// The offsets that the cursor was moved past.
    pub skipped: u64,
    /// How many the topic has.
    pub partitions: usize,
}

/// Where a read is in one partition.
#[derive(Clone)]
pub struct Position {
    pub id: PartitionId,
    /// As in a cursor.
    pub offset: Offset,
    pub time: Option<Timestamp>,
    /// The offsets that may be read.
    pub log: Range<Offset>,
    /// The stored bytes for each of those, on average.
    pub bytes_per_offset: u64,
}

impl Position {
    /// The offsets that a read in this order has yet to pass.
    pub fn ahead(&self, order: Order) -> Range<Offset> {
        match order {
            Order::Oldest => self.offset..self.log.end.max(self.offset),
            Order::Newest => self.log.start..self.offset.min(self.log.end),
        }
    }

    pub fn remaining(&self, order: Order) -> u64 {
        let ahead = self.ahead(order);
        ahead.end.abs_diff(ahead.start)
    }
}

pub async fn begin(call: &ApiCall, asked: &Parameters) -> Result<Start, ApiError> {
    let fresh = call.catch_up().await;
    // During an outage, the records that this agent knows of can still be read. But if it does not know the topic, it
    // reports the outage, since the topic may well exist.
    let mut start = place(call, asked, fresh.is_ok()).map_err(|failure| fresh.map_or_else(Into::into, |()| failure))?;
    if let Some(time) = asked.time {
        let partitions = start.positions.iter().map(|it| it.id.index).collect();
        let found = call.local().offsets_at(&call.name, partitions, time).await?;
        for Position { id, offset, log, .. } in &mut start.positions {
            *offset = found.get(&id.index).map_or(*offset, |found| log.start.max(*found));
        }
    }
    if asked.order == Some(Order::Newest) {
        start.positions.iter_mut().for_each(|it| it.offset = it.offset.min(it.log.end));
    }
    Ok(start)
}

/// For a read from a time this gives the ends, and `begin` moves each back if a record is found.
fn place(call: &ApiCall, asked: &Parameters, is_fresh: bool) -> Result<Start, ApiError> {
    let ledger = call.broker.journal.ledger();
    let topic = ledger.topic_named(&call.name).ok_or_else(|| ApiError::missing("topic"))?;
    let cursor = match &asked.cursor {
        Some(text) => resumed(text, asked, &ledger, topic)?,
        None => first(asked, &ledger, topic)?,
    };
    check_count(cursor.positions.len(), asked)?;
    let times = cursor.times.filter(|(order, _)| Some(*order) == asked.order).map(|(_, times)| times);
    let mut times = times.into_iter().flatten();
    let (mut positions, mut skipped) = (Vec::new(), 0_u64);
    let is_backwards = asked.order == Some(Order::Newest);
    for (index, offset) in cursor.positions {
        let id = PartitionId { topic: topic.id, index };
        let partition = ledger.partition_in(topic, index).ok_or_else(|| ApiError::missing("partition"))?;
        let Partition { log_start_offset: start, high_watermark: end, bytes, .. } = *partition;
        if is_backwards && !is_fresh && offset > end {
            return Err(ApiError::unavailable("this agent has yet to hear of the records before the cursor"));
        }
        if asked.cursor.is_some() && !is_backwards {
            skipped = skipped.saturating_add(ledger.count_records(id, offset.max(0)..start));
        }
        positions.push(Position {
            id,
            offset: if is_fresh { end.min(offset) } else { offset }.max(start),
            time: times.next().flatten(),
            log: start..visible_end(partition, asked),
            bytes_per_offset: bytes / ledger.count_records(id, start..end).max(1),
        });
    }
    if let Some(most) = asked.max_lag {
        skipped = skipped.saturating_add(skip_ahead(&mut positions, most, &ledger));
    }
    Ok(Start { topic: topic.id, positions, skipped, partitions: topic.partition_count })
}

fn check_count(partitions: usize, asked: &Parameters) -> Result<(), ApiError> {
    let most = if asked.order.is_some() { MERGED_PARTITIONS } else { CURSOR_PARTITIONS };
    let refusal = || ApiError::invalid(format!("with over {most} partitions, name one of them"));
    (partitions <= most).then_some(()).ok_or_else(refusal)
}

fn resumed(text: &str, asked: &Parameters, ledger: &Ledger, topic: &Topic) -> Result<Cursor, ApiError> {
    let cursor = Cursor::decode(text);
    let mut cursor = cursor.ok_or_else(|| ApiError::invalid("the cursor is not one that was given out"))?;
    if cursor.topic != topic.id {
        return Err(ApiError::new(StatusCode::NOT_FOUND, "the cursor is for another topic, or one that was deleted"));
    }
    if asked.new_partitions && asked.partition.is_none() && cursor.positions.len() < topic.partition_count {
        check_count(topic.partition_count, asked)?;
        let known: HashSet<i32> = cursor.positions.iter().map(|(index, _)| *index).collect();
        let new = topic.partition_ids().filter(|id| !known.contains(&id.index));
        cursor.positions.extend(new.map(|id| (id.index, ledger.partition(id).map_or(0, |it| it.log_start_offset))));
    }
    Ok(cursor)
}

fn first(asked: &Parameters, ledger: &Ledger, topic: &Topic) -> Result<Cursor, ApiError> {
    let indexes = match asked.partition {
        Some(index) => vec![index],
        None => {
            check_count(topic.partition_count, asked)?;
            topic.partition_ids().map(|id| id.index).collect()
        }
    };
    let position = |index| Ok((index, first_offset(asked, ledger, PartitionId { topic: topic.id, index })?));
    let positions = indexes.into_iter().map(position).collect::<Result<_, ApiError>>()?;
    Ok(Cursor { topic: topic.id, positions, times: None })
}

fn first_offset(asked: &Parameters, ledger: &Ledger, id: PartitionId) -> Result<Offset, ApiError> {
    let partition = ledger.partition(id).ok_or_else(|| ApiError::missing("partition"))?;
    let end = visible_end(partition, asked);
    match asked.from.as_deref() {
        None if asked.time.is_some() => Ok(partition.high_watermark),
        None if asked.order == Some(Order::Newest) => Ok(end),
        None | Some("earliest") => Ok(partition.log_start_offset),
        Some("latest") => Ok(end),
        Some(text) => match text.parse::<Offset>() {
            Ok(back) if text.starts_with('-') => Ok(ledger.offset_before(id, end, back.unsigned_abs())),
            Ok(offset) => Ok(offset),
            Err(_) => Err(ApiError::invalid("from is earliest, latest, an offset, or -N for N before the end")),
        },
    }
}

fn visible_end(partition: &Partition, asked: &Parameters) -> Offset {
    if asked.read_committed { partition.last_stable_offset() } else { partition.high_watermark }
}

/// Moves the positions up until at most `most` offsets are ahead of them, and gives how many it passed. They are shared
/// out evenly, so a quiet partition loses nothing to a burst in another.
fn skip_ahead(positions: &mut [Position], mut most: u64, ledger: &Ledger) -> u64 {
    let lag = |it: &Position| ledger.count_records(it.id, it.ahead(Order::Oldest));
    let mut by_lag = Vec::from_iter(positions.iter_mut().map(|it| (lag(it), it)));
    by_lag.sort_by_key(|(lag, _)| *lag);
    let (count, mut skipped) = (by_lag.len(), 0_u64);
    for (place, (lag, position)) in by_lag.into_iter().enumerate() {
        let kept = lag.min(most / (count - place) as u64);
        most -= kept;
        if kept < lag {
            position.offset = ledger.offset_before(position.id, position.log.end, kept);
            skipped = skipped.saturating_add(lag - kept);
        }
    }
    skipped
}
