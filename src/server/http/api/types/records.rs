//! `/topics/NAME/records`.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::pure::ids::{Offset, SchemaId, Timestamp};

/// What one read found. `R` is a [`Record`], or its unparsed JSON.
#[derive(Serialize, Deserialize)]
pub struct RecordPage<R> {
    pub records: Vec<R>,
    pub cursor: String,
    pub at_end: bool,
    pub scanned: u64,
    pub remaining: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub partition: i32,
    pub offset: Offset,
    pub timestamp: Timestamp,
    pub key: Option<Data>,
    pub value: Option<Data>,
    pub headers: Vec<Header>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_headers: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub name: String,
    pub value: Option<Data>,
}

/// A key or a value that was read. It has either `text` or `base64`.
#[derive(Default, Serialize, Deserialize)]
pub struct Data {
    pub size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clipped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_id: Option<SchemaId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decode_error: Option<String>,
}

/// The body of a write. `R` is a [`NewRecord`], or its unparsed JSON.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRecords<R> {
    pub records: Vec<R>,
}

/// `D` is a [`Spelling`], or its unparsed JSON.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRecord<D> {
    pub partition: Option<i32>,
    pub timestamp: Option<Timestamp>,
    pub key: Option<D>,
    pub value: Option<D>,
    #[serde(default = "Vec::new")]
    pub headers: Vec<NewHeader<D>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewHeader<D> {
    pub name: String,
    pub value: Option<D>,
}

/// A key or a value to write.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spelling {
    Text(String),
    Base64(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Written {
    pub offset: Offset,
    pub partition: i32,
}
