//! Writing records.
//!
//! Parts of the body stay unparsed until they are known to be few and of the right form: as a tree of values, JSON
//! takes many times its size.

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use murmur2::{KAFKA_SEED, murmur2};
use serde_json::json;
use serde_json::value::RawValue;

use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Operation, Resource};
use crate::pure::limits::{API_ITEMS, API_LARGE_BODY};
use crate::pure::record::Draft;
use crate::runtime::clock;
use crate::runtime::mistakes::read_json;
use crate::server::http::api::call::respond;
use crate::server::http::api::types::{NewHeader, NewRecord, NewRecords, Offsets, Spelling, Written};
use crate::server::http::api::{Answer, ApiCall, ApiError};

pub async fn produce(mut call: ApiCall) -> Answer {
    call.require(Operation::Write, Resource::Topic(&call.name))?;
    let body = call.body(API_LARGE_BODY).await?;
    // The quota is checked after the body is read, since a client that is still sending may miss the refusal.
    call.require_quota(QuotaKind::Produce)?;
    call.catch_up().await?;
    let topic = call.broker.journal.ledger().topic_named(&call.name).map(|topic| (topic.id, topic.partition_count));
    let (topic, count) = topic.ok_or_else(|| ApiError::missing("topic"))?;
    let records = tokio::task::spawn_blocking(move || drafts(&body, count as i32)).await;
    let records = records.map_err(ApiError::unavailable)??;
    let partitions = Vec::from_iter(records.iter().map(|(partition, _)| *partition));

    let produced = call.local().produce(topic, records).await?;
    let written = produced.offsets.iter().zip(partitions);
    let offsets = Vec::from_iter(written.map(|(offset, partition)| offset.map(|offset| Written { offset, partition })));
    // The answer is not counted, since it must not fail once the records are written.
    let Some((declined, culprit)) = produced.failure else {
        return Ok(respond(json!(Offsets { offsets }).to_string().into()));
    };
    Err(ApiError::from(declined).blaming(culprit).despite(offsets))
}

/// Each record with its partition, of which the topic has `count`.
fn drafts(body: &[u8], count: i32) -> Result<Vec<(i32, Draft)>, ApiError> {
    let NewRecords::<&RawValue> { records } = read_json(body, &"the body")?;
    if records.len() > API_ITEMS {
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a request has up to {API_ITEMS} records")));
    }
    let now = clock::wall();
    let keyless = rand::random_range(0..count.max(1));
    let draft = |json: &RawValue| {
        let record: NewRecord<&RawValue> = read_json(json.get().as_bytes(), &"a record")?;
        let headers = record.headers.into_iter().map(|NewHeader { name, value }| Ok((name, bytes(value)?)));
        let draft = Draft {
            timestamp: record.timestamp.unwrap_or(now),
            key: bytes(record.key)?,
            value: bytes(record.value)?,
            headers: headers.collect::<Result<_, ApiError>>()?,
        };
        let by_key = |key| (murmur2(key, KAFKA_SEED) as i32 & i32::MAX) % count.max(1);
        match record.partition.or(draft.key.as_deref().map(by_key)).unwrap_or(keyless) {
            _ if draft.timestamp.0 < 0 => Err(ApiError::invalid("a timestamp cannot be negative")),
            partition if (0..count).contains(&partition) => Ok((partition, draft)),
            _ => Err(ApiError::missing("partition")),
        }
    };
    records
        .into_iter()
        .enumerate()
        .map(|(index, json)| draft(json).map_err(|it: ApiError| it.blaming(Some(index))))
        .collect()
}

fn bytes(json: Option<&RawValue>) -> Result<Option<Vec<u8>>, ApiError> {
    let Some(json) = json.map(RawValue::get) else { return Ok(None) };
    let spelling =
        if json.starts_with('"') { serde_json::from_str(json).map(Spelling::Text) } else { serde_json::from_str(json) };
    match spelling {
        Ok(Spelling::Text(text)) => Ok(Some(text.into())),
        Ok(Spelling::Base64(text)) => {
            BASE64_STANDARD.decode(text).map(Some).map_err(|error| ApiError::invalid(format!("bad base64: {error}")))
        }
        Err(_) => Err(ApiError::invalid(r#"a key or value is a string, {"text": TEXT}, {"base64": TEXT} or null"#)),
    }
}
