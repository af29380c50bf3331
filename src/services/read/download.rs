//! Downloads a range of an object, and checks the extents in it. The tiers, the zone's cache and upkeep all do so.

use bytes::Bytes;
use futures::future::try_join_all;

use super::ReadError;
use crate::io::bucket::{Bucket, BucketError};
use crate::io::cache::Ready;
use crate::pure::ledger::{Extent, Source};
use crate::pure::object::{ByteRange, ObjectId, Scattered};
use crate::pure::record;

pub async fn get(bucket: &Bucket, object: ObjectId, range: ByteRange) -> Result<Bytes, ReadError> {
    bucket.get(object, range).await.map_err(|error| match error {
        BucketError::NoObject => ReadError::Missing { key: object.key() },
        error => ReadError::Bucket { key: object.key(), cause: error.to_string() },
    })
}

/// Runs downloads side by side. Each comes with its position in the object, and they are in order.
pub async fn assemble<F>(downloads: Vec<(u32, F)>) -> Result<Scattered, ReadError>
where
    F: Future<Output = Result<Bytes, ReadError>>,
{
    let (starts, downloads): (Vec<u32>, Vec<F>) = downloads.into_iter().unzip();
    let (pieces, mut raw) = (try_join_all(downloads).await?, Scattered::default());
    starts.into_iter().zip(pieces).for_each(|(start, bytes)| raw.push(start, bytes));
    Ok(raw)
}

/// Checks an extent's downloaded bytes and fills in its offsets.
pub fn check(raw: &Scattered, extent: &Extent) -> Result<Ready<Bytes>, ReadError> {
    let is_intact = |batches: &Vec<u8>| match extent.source {
        Source::Segment { crc, .. } => crc_fast::crc32_iscsi(batches) == crc,
        _ => record::verify(batches).is_ok(),
    };
    let batches = raw.gather(extent.range()).filter(is_intact);
    batches.and_then(|batches| Ready::fill(batches, extent)).ok_or_else(|| ReadError::damaged(extent))
}
