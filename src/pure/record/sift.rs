//! What compaction needs of a stored batch: its keys, and a copy with fewer records.
//!
//! Both stream, so a batch is never in memory decompressed.

use std::io::{self, Write};

use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

use super::compress::{self, Compression};
use super::decompress::Input;
use super::header::{HEADER_BYTES, NO_TIMESTAMP};
use super::run::{Damaged, Stored};
use super::scan::Fault;
use super::stream::Record;
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::varint::put_zigzag;

/// A 128-bit hash that compaction uses in place of a key. It is assumed that no two keys of a partition collide.
pub type KeyHash = [u64; 2];

#[derive(Clone, Copy, Debug)]
pub struct Keyed {
    pub offset: Offset,
    pub key: Option<KeyHash>,
    pub is_tombstone: bool,
}

impl Stored<'_> {
    /// Shows `visit` each record, with its key hashed from `seed`.
    pub fn each_key(&self, seed: u64, mut visit: impl FnMut(Keyed)) -> Result<(), Damaged> {
        self.each_record(|lead, record| {
            let key = usize::try_from(record.varint()?).ok().map(|length| hash(record, length, seed)).transpose()?;
            let is_tombstone = record.varint()? < 0 && key.is_some();
            visit(Keyed {
                offset: self.header.base_offset().saturating_add(lead.offset_delta.into()),
                key,
                is_tombstone,
            });
            Ok(())
        })
    }

    /// Appends this batch with only the records for which `keep` is true, and gives its new largest timestamp.
    ///
    /// The batch keeps its range of offsets, its producer id, epoch and sequence, its flags and its codec. As in Kafka,
    /// `delete_horizon`, the time after which its tombstones may be removed, replaces the base timestamp.
    pub fn write_sifted(
        &self,
        keep: &[bool],
        delete_horizon: Option<Timestamp>,
        output: &mut Vec<u8>,
    ) -> Result<Timestamp, Damaged> {
        let (start, count) = (output.len(), keep.iter().filter(|kept| **kept).count());
        output.extend(self.header.0);
        let mut header = self.header.emptied();
        if count > 0 {
            let base = delete_horizon.unwrap_or(self.header.base_timestamp());
            let mut newest = NO_TIMESTAMP;
            let copy = |encoder: &mut dyn Write| {
                newest = self.copy_records(keep, base, encoder).map_err(io::Error::other)?;
                Ok(())
            };
            let compression = Compression { codec: self.codec()?, level: None };
            compress::with(compression, output, copy).map_err(|_| self.damaged("its records cannot be copied"))?;
            header = self.header.refilled(count, delete_horizon, self.header.log_append_time().unwrap_or(newest));
        }
        let (place, body) = output[start..].split_at_mut(HEADER_BYTES);
        place.copy_from_slice(&header.around(body).ok_or(self.damaged("it grew beyond 2 GiB"))?.0);
        Ok(header.max_timestamp())
    }

    fn copy_records(&self, keep: &[bool], base: Timestamp, output: &mut dyn Write) -> Result<Timestamp, Damaged> {
        let (mut keep, mut newest) = (keep.iter(), NO_TIMESTAMP);
        let (mut lead_bytes, mut length_bytes) = (Vec::new(), Vec::new());
        self.each_record(|lead, record| {
            if keep.next() != Some(&true) {
                return Ok(());
            }
            let timestamp = self.header.base_timestamp().0.wrapping_add(lead.timestamp_delta);
            newest = newest.max(Timestamp(timestamp));
            lead_bytes.clear();
            lead_bytes.push(lead.attributes);
            put_zigzag(&mut lead_bytes, timestamp.wrapping_sub(base.0));
            put_zigzag(&mut lead_bytes, lead.offset_delta.into());
            length_bytes.clear();
            put_zigzag(&mut length_bytes, (lead_bytes.len() + record.left) as i64);

            let mut is_written = output.write_all(&length_bytes).and_then(|()| output.write_all(&lead_bytes)).is_ok();
            record.pass(record.left, |piece| is_written &= output.write_all(piece).is_ok())?;
            is_written.then_some(()).ok_or(Fault::Malformed("it cannot be compressed"))
        })?;
        Ok(newest)
    }
}

/// The hash is the same whether the key arrives in one piece or in several.
fn hash(record: &mut Record<'_, '_>, length: usize, seed: u64) -> Result<KeyHash, Fault> {
    let hash = match record.input.peek().map_err(Fault::Input)?.get(..length) {
        Some(key) => {
            let hash = xxh3_128_with_seed(key, seed);
            record.pass(length, |_| ()).map(|()| hash)?
        }
        None => {
            let mut hasher = Xxh3::with_seed(seed);
            record.pass(length, |piece| hasher.update(piece)).map(|()| hasher.digest128())?
        }
    };
    Ok([hash as u64, (hash >> 64) as u64])
}
