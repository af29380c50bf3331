//! Records as JSON.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::value::RawValue;

use crate::pure::ids::{Offset, SchemaId};
use crate::pure::record::{Field, Shown};
use crate::server::http::api::ApiCall;
use crate::server::http::api::types::{Data, Header, Record};
use crate::server::http::registry::sees_schema;
use crate::services::registry::{Rendered, unframe};

pub async fn records(call: &ApiCall, found: Vec<(i32, Offset, Shown)>, decodes: bool) -> Vec<Record> {
    let mut ids = BTreeSet::from_iter(fields(&found).filter(|_| decodes).filter_map(schema_id));
    // A decoded record reveals its schema's field names, and a writer can put any schema's id into a record. So only
    // schemas that the caller may read are used.
    ids.retain(|id| sees_schema(&call.broker, &call.caller, *id));
    let is_framed = |field: &Field| schema_id(field).is_some_and(|id| ids.contains(&id));
    let framed: Vec<Bytes> = fields(&found).filter(|field| is_framed(field)).map(|field| field.start.clone()).collect();
    let rendered = if framed.is_empty() { Vec::new() } else { call.broker.registry.render(framed).await };
    let mut rendered = rendered.into_iter();
    let mut decoded = |field: Field| data(&field, if is_framed(&field) { rendered.next().flatten() } else { None });
    let header = |(name, value): (Field, Option<Field>)| Header {
        name: String::from_utf8_lossy(&name.start).into(),
        value: value.map(|value| data(&value, None)),
    };
    let record = |(partition, offset, shown): (i32, Offset, Shown)| Record {
        partition,
        offset,
        timestamp: shown.timestamp,
        key: shown.key.map(&mut decoded),
        value: shown.value.map(&mut decoded),
        headers: shown.headers.into_iter().map(header).collect(),
        omitted_headers: Some(shown.omitted_headers).filter(|count| *count > 0),
    };
    found.into_iter().map(record).collect()
}

fn fields(found: &[(i32, Offset, Shown)]) -> impl Iterator<Item = &Field> {
    found.iter().flat_map(|(_, _, shown)| shown.key.iter().chain(&shown.value))
}

fn schema_id(field: &Field) -> Option<SchemaId> {
    unframe(&field.start).filter(|_| !field.is_clipped()).map(|(id, _)| id)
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
    if let Some(Rendered { id, json }) = rendered {
        data.schema_id = Some(id);
        match json.map(RawValue::from_string) {
            Ok(Ok(json)) => data.json = Some(json),
            Ok(Err(error)) => data.decode_error = Some(error.to_string()),
            Err(reason) => data.decode_error = Some(reason.to_string()),
        }
    }
    data
}
