//! Downloads many extents at once, past the caches, in as few requests as memory allows.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};

use crate::io::bucket::Bucket;
use crate::io::cache::{ExtentKey, Ready};
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::{SPAN_GAP_BYTES, UPKEEP_DOWNLOADS};
use crate::pure::object::{ByteRange, ObjectId, Scattered};
use crate::pure::record;
use crate::services::read::{self, ReadError, spans};

pub struct Window {
    objects: BTreeMap<ObjectId, Downloaded>,
    /// What a cache had, and so was not downloaded.
    pub copies: HashMap<ExtentKey, Bytes>,
}

#[derive(Default)]
struct Downloaded {
    bytes: Scattered,
    failures: Vec<(ByteRange, ReadError)>,
}

impl Window {
    /// This never fails. A request that failed is kept, and `ready` gives its error for the extents that it covered.
    pub async fn download(bucket: &Bucket, extents: &[Extent]) -> Window {
        let get = |(object, span)| async move { (object, span, read::get(bucket, object, span).await) }.boxed();
        let downloads: Vec<_> = requests(extents).into_iter().map(get).collect();
        bucket.note_upkeep_gets(downloads.len());
        let mut downloads = stream::iter(downloads).buffered(UPKEEP_DOWNLOADS);
        let mut objects: BTreeMap<_, Downloaded> = BTreeMap::new();
        while let Some((object, span, outcome)) = downloads.next().await {
            let object = objects.entry(object).or_default();
            match outcome {
                Ok(bytes) => object.bytes.push(span.start, bytes),
                Err(error) => object.failures.push((span, error)),
            }
        }
        Window { objects, copies: HashMap::new() }
    }

    /// An extent's batches as a consumer would get them: checked, and with their offsets. All that upkeep copies,
    /// compacts or verifies comes from here.
    pub fn ready(&self, extent: &Extent) -> Result<Bytes, ReadError> {
        if let Source::Marker(marker) = extent.source {
            let built = Ready::fill(record::marker_batch(marker, extent.max_timestamp), extent);
            return Ok(built.ok_or_else(|| ReadError::damaged(extent))?.bytes);
        }
        if let Some(copy) = self.copies.get(&extent.into()) {
            return Ok(copy.clone());
        }
        let object = extent.object().and_then(|object| self.objects.get(&object)).ok_or(ReadError::Gone)?;
        match object.failures.iter().find(|(span, _)| (span.start..span.end()).contains(&extent.range().start)) {
            Some((_, error)) => Err(error.clone()),
            None => Ok(read::check(&object.bytes, extent)?.bytes),
        }
    }
}

/// How many of the first `extents` fit in `bytes`: at least one, if there is any.
pub fn fitting<'a>(extents: impl IntoIterator<Item = &'a Extent>, bytes: usize) -> usize {
    let mut total = 0;
    let fits = |(place, extent): &(usize, &Extent)| {
        total += extent.len();
        total <= bytes || *place == 0
    };
    extents.into_iter().enumerate().take_while(fits).count()
}

/// The ranges to download. Nearby extents share a request, which also downloads the bytes between them. The widest gap
/// that is bridged shrinks until those extra bytes are at most an eighth of the wanted ones, or `SPAN_GAP_BYTES`.
fn requests(extents: &[Extent]) -> Vec<(ObjectId, ByteRange)> {
    let mut wanted: Vec<_> = extents.iter().filter_map(|extent| Some((extent.object()?, extent.range()))).collect();
    wanted.sort_unstable();
    let size = |ranges: &[(ObjectId, ByteRange)]| ranges.iter().map(|(_, range)| range.len as usize).sum::<usize>();
    let allowed = size(&wanted) + (size(&wanted) / 8).max(SPAN_GAP_BYTES as usize);
    let mut gap = SPAN_GAP_BYTES;
    loop {
        let of_object = |ranges: &[(ObjectId, ByteRange)]| {
            let object = ranges[0].0;
            spans::joined(ranges.iter().map(|(_, range)| *range), gap).into_iter().map(move |span| (object, span))
        };
        let requests: Vec<_> = wanted.chunk_by(|a, b| a.0 == b.0).flat_map(of_object).collect();
        if gap == 0 || size(&requests) <= allowed {
            return requests;
        }
        gap /= 4;
    }
}
