//! Makes a batch whose last records are gone end in something that consumers see.

use super::header::{at, put};
use super::{Damaged, Stored, assign_offsets, marker_batch};
use crate::pure::ids::{Marker, Offset};

impl Stored<'_> {
    /// The offset of the batch's last record, if it has any.
    pub fn last_record(&self) -> Result<Option<Offset>, Damaged> {
        let mut last = None;
        self.each_key(0, |record| last = Some(record.offset))?;
        Ok(last)
    }

    /// Appends this batch. If its last offset has no record, the batch is cut back to its last record, or left out if
    /// it has none, and a commit marker takes that offset.
    pub fn write_closed(&self, output: &mut Vec<u8>) -> Result<(), Damaged> {
        let (offsets, last_record) = (self.offsets()?, self.last_record()?);
        if last_record >= Some(offsets.end - 1) {
            output.extend_from_slice(self.bytes());
            return Ok(());
        }
        if let Some(last) = last_record {
            let mut header = self.header;
            put(&mut header.0, at::LAST_OFFSET_DELTA, ((last - offsets.start) as i32).to_be_bytes());
            header.seal(self.body);
            output.extend(header.0);
            output.extend_from_slice(self.body);
        }
        let mut marker = marker_batch(Marker::OF_NOBODY, self.max_timestamp());
        assign_offsets(&mut marker, offsets.end - 1)?;
        output.extend(marker);
        Ok(())
    }
}
