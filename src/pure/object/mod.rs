//! What is in the bucket: object keys, and the layouts of ingest objects and segments. Pure.

mod id;
mod ingest;
mod scattered;
mod segment;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::pure::format;

pub use id::{FIRST_GENERATION, Generation, ObjectId, ObjectKind};
pub use ingest::{BatchSummary, IngestObject, Manifest, Run};
pub use scattered::Scattered;
pub use segment::{Contents, Section, SegmentLayout};

/// A stretch of an object's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ByteRange {
    pub start: u32,
    pub len: u32,
}

impl ByteRange {
    pub fn between(start: u32, end: u32) -> ByteRange {
        ByteRange { start, len: end.saturating_sub(start) }
    }

    pub fn end(self) -> u32 {
        self.start.saturating_add(self.len)
    }
}

/// What every object ends with.
fn footer(description: &impl Serialize, magic: &[u8; 4]) -> Bytes {
    let mut footer = format::encode_versioned(description);
    let (len, crc) = (footer.len() as u32, crc_fast::crc32_iscsi(&footer));
    footer.extend(len.to_be_bytes());
    footer.extend(crc.to_be_bytes());
    footer.extend(magic);
    footer.into()
}
