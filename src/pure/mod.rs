//! Rules and data, with no I/O, async code, clock or randomness. It imports no other layer.

pub mod acl;
#[cfg(feature = "tables")]
pub mod columnar;
pub mod compaction;
pub mod config;
pub mod decode;
pub mod format;
pub mod group;
pub mod ids;
pub mod ledger;
pub mod limits;
pub mod object;
pub mod offsets_topic;
pub mod paths;
pub mod record;
pub mod request;
pub mod schema;
pub mod share;
pub mod tables;
pub mod telemetry;
pub mod undelete;
pub mod usage;
pub mod varint;
