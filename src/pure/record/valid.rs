//! A batch that may be stored.

use bytes::Bytes;

use super::header::{Codec, HEADER_BYTES, Header, TRANSACTIONAL};
use super::{Inspect, Invalid, scan};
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
        let body = &self.as_sent[if self.rewritten.is_some() { 0 } else { HEADER_BYTES }..];
        // No limit is needed: validation has already decompressed this batch within one.
        let mut allowance = usize::MAX;
        scan::each_record(&self.header, self.codec, body, &mut allowance, inspect, |_, _| ())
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
