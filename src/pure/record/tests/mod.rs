mod codecs;
mod copying;
mod runs;
mod verdicts;

use bytes::Bytes;

use super::testing::{NOW, sealed};
use super::{Codec, Invalid, Rules, ValidBatch, validate};

const COMPRESSING: [Codec; 4] = [Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
const CODECS: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];

fn judge(records: impl Into<Bytes>, rules: &Rules) -> Result<ValidBatch, Invalid> {
    validate(records.into(), rules, NOW, &mut (64 << 20))
}

/// `batch` with one field overwritten, and its CRC made true again.
fn with_field(batch: &[u8], start: usize, field: &[u8]) -> Bytes {
    let mut batch = batch.to_vec();
    batch[start..start + field.len()].copy_from_slice(field);
    sealed(batch)
}
