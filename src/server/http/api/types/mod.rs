//! The JSON of the API, as types that the agent and the command line share.
//!
//! The two may be of different releases. So a field that is added to an answer needs `#[serde(default)]`, because an
//! older agent does not send it. A field that is added to a request must be left out unless it is used, because an
//! older agent refuses fields that it does not know.

mod access;
mod cluster;
mod groups;
mod imports;
mod page;
mod records;
mod tables;
mod topics;
mod transactions;
mod usage;

use serde::{Deserialize, Serialize};

pub use access::*;
pub use cluster::*;
pub use groups::*;
pub use imports::*;
pub use page::Page;
pub use records::*;
pub use tables::*;
pub use topics::*;
pub use transactions::*;
pub use usage::*;

/// The body of every error.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ErrorBody {
    #[serde(default)]
    pub error_code: u16,
    pub message: String,
    /// After a failed write: where each record went, for those that were written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offsets: Option<Vec<Option<Written>>>,
    /// After a failed write: the index of the record that is to blame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<usize>,
}

/// The answer to a write of records.
#[derive(Serialize, Deserialize)]
pub struct Offsets<List> {
    pub offsets: List,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub topic: String,
    pub partition: i32,
}
