//! The end of a compacted log.
//!
//! Most clients move their position, and commit, only by the records that they are given. If a log's last records were
//! removed, they would stop short of its end and show lag for good. Kafka avoids that by never cleaning its active
//! segment. Here a pass spares the last record that a consumer of committed records can see, even an expired tombstone.
//!
//! An earlier release did remove it, and its key is lost. Such a log is given a marker at its last offset, which at
//! least librdkafka moves past.

use super::Pass;
use crate::pure::record::{self, Damaged, Stored};

impl Pass {
    /// Whether the last record has yet to be found, by `look_back`, because the survey saw none.
    pub fn lacks_last_record(&self) -> bool {
        self.last_record.is_none()
    }

    /// Whether `look_back` found that the last offset has neither a record nor a marker. Cleaning repairs that.
    pub fn ends_in_gap(&self) -> bool {
        self.ends_in_gap
    }

    /// Takes in the runs before the end of the survey, the newest first.
    pub fn look_back(&mut self, run: &[u8]) -> Result<(), Damaged> {
        for batch in record::batches(run).collect::<Result<Vec<_>, _>>()?.iter().rev() {
            let start = batch.offsets()?.start;
            if self.lacks_last_record() && start < self.end() && !batch.is_control() && !self.is_void(batch, start) {
                self.last_record = batch.last_record()?;
                self.ends_in_gap |= self.needs_closing(batch)?;
            }
        }
        Ok(())
    }

    /// A transaction's batch needs nothing, since its own marker follows.
    pub(super) fn needs_closing(&self, batch: &Stored<'_>) -> Result<bool, Damaged> {
        let is_last = batch.offsets()?.end == self.end();
        Ok(is_last && batch.transactional_producer().is_none() && self.last_record < Some(self.end() - 1))
    }
}

/// Ends the batch at `start`, which is the last of `batches`, with a marker. Says whether that changed anything.
pub(super) fn close(batches: &mut Vec<u8>, start: usize) -> Result<bool, Damaged> {
    let last = batches.split_off(start);
    record::batches(&last).try_for_each(|batch| batch?.write_closed(batches))?;
    Ok(batches[start..] != last)
}
