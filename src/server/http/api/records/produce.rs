//! Writing records.
//!
//! Parts of the body stay unparsed until they are known to be few and of the right form: as a tree of values, JSON
//! takes many times its size.

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use murmur2::{KAFKA_SEED, murmur2};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::Timestamp;
use crate::pure::limits::{API_ITEMS, API_LARGE_BODY};
use crate::pure::record::Draft;
use crate::runtime::clock;
use crate::server::http::api::call::{parse, respond};
use crate::server::http::api::{Answer, ApiCall, ApiError};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body<'a> {
    #[serde(borrow)]
    records: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Record<'a> {
    partition: Option<i32>,
    timestamp: Option<Timestamp>,
    #[serde(borrow)]
    key: Option<&'a RawValue>,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    #[serde(borrow, default)]
    headers: Vec<Header<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header<'a> {
    name: String,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Spelling {
    Text(String),
    Base64(String),
}

pub async fn produce(mut call: ApiCall) -> Answer {
    call.require(Operation::Write, Resource::Topic(&call.name))?;
    let body = call.body(API_LARGE_BODY).await?;
    // Only now: a client that is answered while it still sends may never see the answer.
    call.require_quota(QuotaKind::Produce)?;
    call.catch_up().await?;
    let topic = call.broker.journal.ledger().topic_named(&call.name).map(|topic| (topic.id, topic.partition_count));
    let (topic, count) = topic.ok_or_else(|| ApiError::missing("topic"))?;
    let records = tokio::task::spawn_blocking(move || drafts(&body, count as i32)).await;
    let records = records.map_err(ApiError::unavailable)??;
    let partitions = Vec::from_iter(records.iter().map(|(partition, _)| *partition));

    let produced = call.local().produce(topic, records).await?;
    let written = produced.offsets.iter().zip(partitions);
    let offsets = Vec::from_iter(
        written.map(|(offset, partition)| offset.map(|offset| json!({"partition": partition, "offset": offset}))),
    );
    // The answer is not counted, since it must not fail once the records are written.
    let Some((declined, culprit)) = produced.failure else {
        return Ok(respond(json!({"offsets": offsets}).to_string().into()));
    };
    Err(blame(declined.into(), culprit).with("offsets", offsets.into()))
}

fn blame(failure: ApiError, culprit: Option<usize>) -> ApiError {
    culprit.into_iter().fold(failure, |failure, index| failure.with("record", index.into()))
}

/// Each record with its partition, of which the topic has `count`.
fn drafts(body: &[u8], count: i32) -> Result<Vec<(i32, Draft)>, ApiError> {
    let Body { records } = parse(body)?;
    if records.len() > API_ITEMS {
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a request has up to {API_ITEMS} records")));
    }
    let (now, keyless) = (clock::now(), rand::random_range(0..count.max(1)));
    let draft = |json: &RawValue| {
        let record: Record<'_> = parse(json.get().as_bytes())?;
        let headers = record.headers.into_iter().map(|Header { name, value }| Ok((name, bytes(value)?)));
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
    records.into_iter().enumerate().map(|(index, json)| draft(json).map_err(|it| blame(it, Some(index)))).collect()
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
