//! `/topics/NAME/records`.

use std::borrow::Cow;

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
    /// The offsets that a cursor was moved past, since they had been deleted or because of `max_lag`.
    #[serde(default)]
    pub skipped: u64,
    #[serde(default)]
    pub unsearched: Vec<Unsearched>,
    /// How many the topic has. An agent that does not send it does not know `new_partitions` either.
    #[serde(default)]
    pub partitions: Option<usize>,
    /// With an `order`: where this read began, from where the other order gives the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_cursor: Option<String>,
    /// With an `order`: the offsets on the other side of `start_cursor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<u64>,
}

/// The direction of a read that merges its partitions by time: which records come first.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Oldest,
    Newest,
}

/// Records that a search passed without a match, and could not read as they are displayed. The place is that of one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unsearched {
    /// `too_large` or `undecodable`.
    pub reason: Cow<'static, str>,
    pub records: u64,
    pub partition: i32,
    pub offset: Offset,
}

/// Adds `more` to the counts, of which there is one for each reason.
pub fn count_unsearched(counts: &mut Vec<Unsearched>, more: impl IntoIterator<Item = Unsearched>) {
    for more in more {
        match counts.iter_mut().find(|count| count.reason == more.reason) {
            Some(count) => count.records += more.records,
            None => counts.push(more),
        }
    }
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
    /// The decoded form for people, as JSON text. It is a string, so that no parser changes its digits or its order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display: Option<String>,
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
