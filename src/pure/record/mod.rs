//! Kafka's record batch format, version 2.
//!
//! Batches are stored as producers sent them, unless their topic names another codec, and only `show` decodes a record
//! into memory. [`validate`] judges a batch on its way in; the functions over a *run*, whole batches back to back, serve
//! it on its way out.

mod build;
mod close;
mod compress;
mod copy;
mod decompress;
#[cfg(test)]
pub mod fuzz;
mod header;
mod inspect;
mod invalid;
mod lend;
mod lz4;
mod marker;
mod outline;
mod run;
mod scan;
mod show;
mod sift;
mod snappy;
mod stream;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod valid;
mod validate;

pub use build::{Draft, build_batches};
pub use compress::Compression;
pub use copy::{Fetched, Stretch, Uncopyable, copy_committed};
pub use decompress::decompressed;
pub use header::{Codec, TimestampType, is_compressed, sequenced, transactional_producer};
pub use inspect::{Inspect, Part};
pub use invalid::{Culprit, Invalid};
pub use lend::{Contents, Lent, Unreadable};
pub use marker::{MARKER_BYTES, marker_batch};
pub use outline::Outline;
pub use run::{BatchEnd, Damaged, Stamped, Stored, assign_offsets, batches, first_at_or_after, read_offsets, verify};
pub use show::{Choice, Field, Shown};
pub use sift::{KeyHash, Keyed};
pub use valid::ValidBatch;
pub use validate::{LENIENT, Rules, validate, validate_with};
