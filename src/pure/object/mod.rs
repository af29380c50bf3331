//! What is in the bucket: object keys, and the layouts of ingest objects and segments. Pure.

mod id;
mod ingest;
mod scattered;
mod segment;

use bytes::Bytes;

use crate::pure::format;
use crate::pure::format::Layout;

pub use crate::pure::format::v1::objects::{
    BatchSummary, ByteRange, Contents, Generation, Manifest, ObjectId, ObjectKind, Run, Section,
};
pub use id::FIRST_GENERATION;
pub use ingest::IngestObject;
pub use scattered::Scattered;
pub use segment::SegmentLayout;

impl ByteRange {
    pub fn between(start: u32, end: u32) -> ByteRange {
        ByteRange { start, len: end.saturating_sub(start) }
    }

    pub fn end(self) -> u32 {
        self.start.saturating_add(self.len)
    }
}

/// What every object ends with.
fn footer(description: &impl Layout, magic: &[u8; 4]) -> Bytes {
    let mut footer = format::encode_versioned(description);
    let (len, crc) = (footer.len() as u32, crc_fast::crc32_iscsi(&footer));
    footer.extend(len.to_be_bytes());
    footer.extend(crc.to_be_bytes());
    footer.extend(magic);
    footer.into()
}
