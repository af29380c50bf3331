//! Records as JSON.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::value::RawValue;

use super::scan::Found;
use super::schemas::Schemas;
use crate::pure::record::{Field, Part, Shown};
use crate::pure::schema::Frame;
use crate::server::http::api::ApiCall;
use crate::server::http::api::types::{Data, Header, Record};
use crate::services::registry::Rendered;

pub async fn records(call: &ApiCall, found: Vec<Found>, decodes: bool, displays: bool) -> Vec<Record> {
    let (schemas, mut known) = (Schemas::of(call), HashMap::new());
    let mut payload = |shown: &Shown, part: Part| {
        let frame = frame(shown, part).filter(|_| decodes)?;
        let key = known.entry((part as usize, frame.name)).or_insert_with(|| schemas.key(part, frame.name));
        Some((key.clone()?, Bytes::from(frame.payload().into_owned())))
    };
    let parts = found.iter().flat_map(|Found { shown, .. }| [(shown, Part::Key), (shown, Part::Value)]);
    let payloads = Vec::from_iter(parts.map(|(shown, part)| payload(shown, part)));
    let mut is_framed = Vec::from_iter(payloads.iter().map(Option::is_some)).into_iter();
    let framed = Vec::from_iter(payloads.into_iter().flatten());
    let rendered = if framed.is_empty() { Vec::new() } else { call.broker.registry.render(framed, displays).await };
    let mut rendered = rendered.into_iter();
    // It is called for each key and each value in turn, also for those that are null.
    let mut decoded = |field: Option<Field>| {
        let rendered = if is_framed.next() == Some(true) { rendered.next().flatten() } else { None };
        field.map(|field| data(&field, rendered))
    };
    let header = |(name, value): (Field, Option<Field>)| Header {
        name: String::from_utf8_lossy(&name.start).into(),
        value: value.map(|value| data(&value, None)),
    };
    let record = |Found { partition, offset, shown, .. }| Record {
        partition,
        offset,
        timestamp: shown.timestamp,
        key: decoded(shown.key),
        value: decoded(shown.value),
        headers: shown.headers.into_iter().map(header).collect(),
        omitted_headers: Some(shown.omitted_headers).filter(|count| *count > 0),
    };
    found.into_iter().map(record).collect()
}

/// What names the schema of a key or a value, unless that was cut short.
pub fn frame(shown: &Shown, part: Part) -> Option<Frame<'_>> {
    let (field, header) = shown.part(part)?;
    let is_whole = !field.is_clipped() && !header.is_some_and(Field::is_clipped);
    Frame::of(header.map(|header| &header.start[..]), &field.start).filter(|_| is_whole)
}

fn data(field: &Field, rendered: Option<Rendered>) -> Data {
    let bytes = &field.start;
    let clipped = field.is_clipped();
    let mut data = Data { size: field.size, clipped, ..Data::default() };
    match str::from_utf8(bytes) {
        Ok(text) => data.text = Some(text.into()),
        // The cut fell inside a character.
        Err(error) if clipped && error.error_len().is_none() => {
            data.text = Some(String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into())
        }
        Err(_) => data.base64 = Some(BASE64_STANDARD.encode(bytes)),
    }
    if let Some(Rendered { id, json, display }) = rendered {
        data.display = display;
        data.schema_id = Some(id);
        match json.map(RawValue::from_string) {
            Ok(Ok(json)) => data.json = Some(json),
            Ok(Err(error)) => data.decode_error = Some(error.to_string()),
            Err(reason) => data.decode_error = Some(reason.to_string()),
        }
    }
    data
}
