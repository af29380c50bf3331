//! One read: where it begins, a fetch, and a scan of what that brought.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::StatusCode;
use serde::Deserialize;

use super::cursor::Cursor;
use super::scan::Scan;
use super::show;
use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Ledger, Partition};
use crate::pure::limits::{API_CLIP_BYTES, API_FETCH_BYTES, API_WAIT, CURSOR_PARTITIONS, EXTENT_BYTES, KIB};
use crate::server::http::api::listing::check_limit;
use crate::server::http::api::types::RecordPage;
use crate::server::http::api::{Answer, ApiCall, ApiError};
use crate::server::kafka::local::Wanted;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    partition: Option<i32>,
    from: Option<String>,
    time: Option<Timestamp>,
    cursor: Option<String>,
    key: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    wait_ms: u64,
    #[serde(default)]
    read_committed: bool,
    decode: Option<bool>,
    clip: Option<usize>,
}

pub async fn read(call: ApiCall) -> Answer {
    let asked: Parameters = call.parameters()?;
    let limit = asked.limit.unwrap_or(100);
    let clip = asked.clip.unwrap_or(64 * KIB);
    let wait = Duration::from_millis(asked.wait_ms);
    let decodes = asked.decode.unwrap_or(true);
    check_limit(limit)?;
    if clip > API_CLIP_BYTES || wait > API_WAIT {
        let most = API_WAIT.as_millis();
        return Err(ApiError::invalid(format!("clip may be up to {API_CLIP_BYTES}, and wait_ms up to {most}")));
    }
    call.require(Operation::Read, Resource::Topic(&call.name))?;
    call.require_quota(QuotaKind::Fetch)?;
    let mut cursor = begin(&call, &asked).await?;

    let max_bytes = if asked.key.is_some() { usize::MAX } else { limit * KIB }.clamp(EXTENT_BYTES, API_FETCH_BYTES);
    let Parameters { key, read_committed, .. } = asked;
    let wanted = Wanted { topic: cursor.topic, positions: &cursor.positions, max_bytes, wait, read_committed };
    let (fetched, memory) = call.local().fetch(wanted).await?;
    let ends: HashMap<i32, Offset> = fetched.iter().map(|it| (it.partition, it.end)).collect();
    let before: HashMap<i32, Offset> = cursor.positions.iter().copied().collect();

    let turn = call.broker.memory.decompressions.reserve(1).await;
    let mut scan = Scan::new(before.clone(), key, limit, clip, decodes);
    let scanning = tokio::task::spawn_blocking(move || {
        let _held = (turn, memory);
        scan.run(fetched).map(|()| scan)
    });
    let scan = scanning.await.map_err(ApiError::unavailable)?.map_err(ApiError::unavailable)?;
    let Scan { found, positions, shown_bytes, .. } = scan;
    let records = {
        let _room = call.room(shown_bytes)?;
        show::records(&call, found, decodes).await
    };

    let moved = |index: &i32| positions[index].abs_diff(before[index]);
    let ahead = |(index, end): (&i32, &Offset)| positions.get(index).map_or(0, |at| end.max(at).abs_diff(*at));
    let remaining = ends.iter().map(ahead).fold(0, u64::saturating_add);
    cursor.positions.iter_mut().for_each(|(index, offset)| *offset = positions[index]);
    cursor.positions.sort_by_key(|(index, _)| moved(index) > 0);
    call.answer(&RecordPage {
        records,
        cursor: cursor.encode(),
        at_end: remaining == 0,
        scanned: before.keys().map(moved).fold(0, u64::saturating_add),
        remaining,
    })
}

async fn begin(call: &ApiCall, asked: &Parameters) -> Result<Cursor, ApiError> {
    if [asked.from.is_some(), asked.time.is_some(), asked.cursor.is_some()].iter().filter(|it| **it).count() > 1 {
        return Err(ApiError::invalid("give only one of from, time and cursor"));
    }
    let fresh = call.catch_up().await;
    // During an outage, the records that this agent knows of can still be read. But if it does not know the topic, it
    // reports the outage, since the topic may well exist.
    let mut cursor =
        place(call, asked, fresh.is_ok()).map_err(|failure| fresh.map_or_else(Into::into, |()| failure))?;
    if let Some(time) = asked.time {
        let partitions = cursor.positions.iter().map(|(index, _)| *index).collect();
        let found = call.local().offsets_at(&call.name, partitions, time).await?;
        cursor.positions.iter_mut().for_each(|(index, offset)| *offset = found.get(index).copied().unwrap_or(*offset));
    }
    Ok(cursor)
}

/// Where the read begins in each partition. For a search by time that is the end, and `begin` moves it back if a record
/// is found.
fn place(call: &ApiCall, asked: &Parameters, is_fresh: bool) -> Result<Cursor, ApiError> {
    let ledger = call.broker.journal.ledger();
    let topic = ledger.topic_named(&call.name).ok_or_else(|| ApiError::missing("topic"))?;
    let partition = |index| ledger.partition_in(topic, index).ok_or_else(|| ApiError::missing("partition"));
    let mut cursor = match &asked.cursor {
        Some(text) => {
            Cursor::decode(text).ok_or_else(|| ApiError::invalid("the cursor is not one that was given out"))?
        }
        None => {
            let indexes =
                asked.partition.map_or_else(|| topic.partition_ids().map(|id| id.index).collect(), |it| vec![it]);
            if indexes.len() > CURSOR_PARTITIONS {
                return Err(ApiError::invalid(format!("with over {CURSOR_PARTITIONS} partitions, name one of them")));
            }
            let first = |index| first_offset(asked, &ledger, PartitionId { topic: topic.id, index });
            let positions = indexes.into_iter().map(|index| Ok((index, first(index)?)));
            Cursor { topic: topic.id, positions: positions.collect::<Result<_, ApiError>>()? }
        }
    };
    if cursor.topic != topic.id {
        return Err(ApiError::new(StatusCode::NOT_FOUND, "the cursor is for another topic, or one that was deleted"));
    }
    for (index, offset) in &mut cursor.positions {
        let Partition { log_start_offset: start, high_watermark: end, .. } = *partition(*index)?;
        *offset = if is_fresh { end.min(*offset) } else { *offset }.max(start);
    }
    Ok(cursor)
}

fn first_offset(asked: &Parameters, ledger: &Ledger, id: PartitionId) -> Result<Offset, ApiError> {
    let partition = ledger.partition(id).ok_or_else(|| ApiError::missing("partition"))?;
    let end = if asked.read_committed { partition.last_stable_offset() } else { partition.high_watermark };
    match asked.from.as_deref() {
        None if asked.time.is_some() => Ok(partition.high_watermark),
        None | Some("earliest") => Ok(partition.log_start_offset),
        Some("latest") => Ok(end),
        Some(text) => match text.parse::<Offset>() {
            Ok(back) if text.starts_with('-') => Ok(ledger.offset_before(id, end, back.unsigned_abs())),
            Ok(offset) => Ok(offset),
            Err(_) => Err(ApiError::invalid("from is earliest, latest, an offset, or -N for N before the end")),
        },
    }
}
