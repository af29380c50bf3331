//! A batch that may be stored.

use std::io::{self, Write};

use bytes::Bytes;

use super::header::{Codec, HEADER_BYTES, Header, TRANSACTIONAL};
use super::{Compression, Inspect, Invalid, compress, decompress, scan};
use crate::pure::ids::{Sequenced, Timestamp, TransactionVersion};

/// A batch that passed [`validate`](super::validate()). It shares the request's memory, and keeps it alive.
#[derive(Clone, Debug)]
pub struct ValidBatch {
    header: Header,
    codec: Codec,
    /// The new header, if the broker changed it. `as_sent` then holds only the records, and otherwise the whole batch.
    rewritten: Option<Bytes>,
    as_sent: Bytes,
    version: TransactionVersion,
}

impl ValidBatch {
    /// Puts `header` on `batch`, without copying the records.
    pub(super) fn new(mut header: Header, codec: Codec, batch: Bytes) -> ValidBatch {
        if batch.starts_with(&header.0) {
            return ValidBatch { header, codec, rewritten: None, as_sent: batch, version: TransactionVersion::V2 };
        }
        let body = batch.slice(HEADER_BYTES..);
        header.seal(&body);
        ValidBatch {
            header,
            codec,
            rewritten: Some(Bytes::copy_from_slice(&header.0)),
            as_sent: body,
            version: TransactionVersion::V2,
        }
    }

    /// The bytes to store, in order.
    pub fn pieces(&self) -> impl Iterator<Item = &Bytes> {
        self.rewritten.iter().chain([&self.as_sent])
    }

    /// Scans the records again, for `inspect` alone.
    pub fn inspect(&self, inspect: &mut impl Inspect) -> Result<(), Invalid> {
        // No limit is needed: validation has already decompressed this batch within one.
        let mut allowance = usize::MAX;
        scan::each_record(&self.header, self.codec, self.body(), &mut allowance, inspect, |_, _| ())
    }

    /// The same records under another codec, or `None` if that batch would have more than `max_bytes`.
    pub fn recompressed(&self, compression: Compression, max_bytes: usize) -> Option<ValidBatch> {
        let mut body = vec![0; max_bytes.checked_sub(HEADER_BYTES)?];
        let mut room = &mut body[..];
        let copy = |encoder: &mut dyn Write| {
            decompress::copy(self.codec, self.body(), &mut { usize::MAX }, encoder).map_err(io::Error::other)
        };
        compress::with(compression, &mut room, copy).ok()?;
        let unused = room.len();
        body.truncate(body.len() - unused);
        let header = self.header.with_codec(compression.codec).around(&body)?;
        let as_sent = [&header.0[..], &body].concat().into();
        Some(ValidBatch { header, codec: compression.codec, rewritten: None, as_sent, version: self.version })
    }

    fn body(&self) -> &[u8] {
        &self.as_sent[if self.rewritten.is_some() { 0 } else { HEADER_BYTES }..]
    }

    /// The size of all pieces together.
    pub fn len(&self) -> usize {
        self.pieces().map(Bytes::len).sum()
    }

    /// The number of records, which is also the number of offsets that the batch takes. It is never zero.
    pub fn record_count(&self) -> u32 {
        self.header.record_count().unsigned_abs()
    }

    /// The latest timestamp that consumers will see in the batch; -1 if no record has one.
    pub fn max_timestamp(&self) -> Timestamp {
        self.header.max_timestamp()
    }

    /// The broker's stamp, on a topic that uses LogAppendTime.
    pub fn log_append_time(&self) -> Option<Timestamp> {
        self.header.log_append_time()
    }

    pub fn sequenced(&self) -> Option<Sequenced> {
        self.header.sequenced()
    }

    pub fn is_transactional(&self) -> bool {
        self.header.has(TRANSACTIONAL)
    }

    /// Notes which transaction version the batch's request follows.
    pub fn sent_under(self, version: TransactionVersion) -> ValidBatch {
        ValidBatch { version, ..self }
    }

    /// The transaction version of the batch's request, if the batch is transactional.
    pub fn transaction_version(&self) -> Option<TransactionVersion> {
        self.is_transactional().then_some(self.version)
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }
}
