//! Lends out a stored batch's records one at a time, for the caller to read as far as it likes.

use super::Invalid;
use super::decompress::{self, Decompressed};
use super::run::{Damaged, Stored};
use super::scan::{Fault, Fields};

/// The fields before a record's key.
pub(super) struct Lead {
    pub attributes: u8,
    pub timestamp_delta: i64,
    pub offset_delta: i32,
}

pub(super) type Record<'a, 'b> = Fields<'a, Decompressed<'b>>;

impl Stored<'_> {
    pub(super) fn each_record(
        &self,
        mut visit: impl FnMut(Lead, &mut Record<'_, '_>) -> Result<(), Fault>,
    ) -> Result<(), Damaged> {
        self.each_record_while(|lead, record| visit(lead, record).map(|()| true))
    }

    /// Calls `visit` for each record, positioned at the record's key, until `visit` returns false. Whatever `visit`
    /// leaves unread of a record is skipped.
    pub(super) fn each_record_while(
        &self,
        mut visit: impl FnMut(Lead, &mut Record<'_, '_>) -> Result<bool, Fault>,
    ) -> Result<(), Damaged> {
        let mut read_one = |input: &mut Decompressed<'_>| {
            let mut record = Fields { input, left: usize::MAX };
            record.left = record.size("its length is negative")?;
            let lead =
                Lead { attributes: record.byte()?, timestamp_delta: record.varlong()?, offset_delta: record.varint()? };
            let goes_on = visit(lead, &mut record)?;
            record.pass(record.left, |_| ()).map(|()| goes_on)
        };
        let read_all = |input: &mut Decompressed<'_>| {
            let last = (0..self.header.record_count()).map(|_| read_one(input)).find(|read| !matches!(read, Ok(true)));
            last.transpose().map(drop).map_err(|_| Invalid::Undecodable)
        };
        // No limit is needed: validation decompressed this batch within one when it was produced.
        let mut allowance = usize::MAX;
        decompress::with(self.codec()?, self.body, &mut allowance, read_all)
            .map_err(|_| self.damaged("its records cannot be read"))
    }
}
