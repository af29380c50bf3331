//! How far one partition has been fetched, and what each answer of the source means for it. Pure.

use kafka_protocol::messages::fetch_response::PartitionData;

use crate::pure::config::TopicConfig;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{CopiedPart, Halt, HaltCopy, Ledger};
use crate::pure::limits::SOURCE_BAD_BATCH_TRIES;
use crate::pure::record::{self, Fetched, Stretch, Uncopyable};
use crate::services::import::client::Target;

/// It runs ahead of the ledger, by what has been fetched and is not committed yet.
pub struct Cursor {
    id: PartitionId,
    pub target: Target,
    /// Where the copy ends.
    pub end: Offset,
    /// What to fetch next. It lies beyond `end` if the source's log starts there.
    pub offset: Offset,
    pub leader_epoch: Option<i32>,
    log_start: Offset,
    source_end: Option<Offset>,
    has_records: bool,
    /// The source keeps its records until somebody deletes them, as Streams does in its repartition topics.
    is_purged_by_request: bool,
    /// Whether the leader has confirmed that it has all that was copied.
    pub is_verified: bool,
    /// Whether the source had more to give when it last answered.
    pub is_behind: bool,
    /// The number of the last fetch that brought records.
    pub served: u64,
    bad_batches: u32,
    pub halt: Option<Halt>,
}

impl Cursor {
    /// `None` if the partition is not to be copied.
    pub fn of(ledger: &Ledger, id: PartitionId, target: &Target) -> Option<Cursor> {
        let (end, progress) = (ledger.copy_position(id)?, ledger.copy_progress(id));
        let cleanup = TopicConfig::of(ledger, id.topic).cleanup();
        Some(Cursor {
            id,
            target: target.clone(),
            end,
            offset: end,
            leader_epoch: progress.leader_epoch,
            log_start: ledger.partition(id)?.log_start_offset,
            source_end: progress.source_end,
            has_records: progress.bytes > 0,
            is_purged_by_request: cleanup.max_age.is_none()
                && cleanup.max_bytes.is_none()
                && cleanup.compaction.is_none(),
            is_verified: false,
            is_behind: false,
            served: 0,
            bad_batches: 0,
            halt: None,
        })
    }

    /// Takes in an answer that has no error. It gives what is to be committed, unless the answer changes nothing.
    pub fn advance(&mut self, data: PartitionData) -> Option<(CopiedPart, Vec<Stretch>)> {
        let (source_end, log_start) = (data.high_watermark, data.log_start_offset);
        let last_stable_offset = Some(data.last_stable_offset).filter(|offset| *offset >= 0).unwrap_or(source_end);
        let aborted =
            data.aborted_transactions.iter().flatten().map(|it| (it.first_offset, it.producer_id.0)).collect();
        let records = data.records.unwrap_or_default();
        let copied =
            record::copy_committed(Fetched { records, offset: self.offset, last_stable_offset, aborted }, self.end);
        let (from, is_empty) = (self.end, copied.stretches.is_empty());

        // A log that starts further on may start inside a batch. So unless it is empty, the copy waits for that batch.
        let offsets = if is_empty && source_end > self.offset { from..from } else { copied.offsets };
        (self.end, self.offset) = (offsets.end, self.offset.max(offsets.end));
        self.is_behind = self.offset < last_stable_offset;
        if !is_empty {
            (self.leader_epoch, self.has_records, self.bad_batches) = (copied.leader_epoch, true, 0);
        }
        if let Some(fault) = copied.fault {
            self.meet(fault);
        }
        let moves_start = log_start.min(self.end) > self.log_start;
        self.log_start = self.log_start.max(log_start.min(self.end));
        let is_news = self.source_end.replace(source_end) != Some(source_end) || self.end > from || moves_start;
        let (partition, start, leader_epoch) = (self.id, offsets.start, self.leader_epoch);
        let part = CopiedPart { partition, from, start, runs: Vec::new(), log_start, source_end, leader_epoch };
        is_news.then_some((part, copied.stretches))
    }

    fn meet(&mut self, fault: Uncopyable) {
        self.bad_batches += 1;
        if self.bad_batches >= SOURCE_BAD_BATCH_TRIES {
            let reason = format!("at offset {}, {fault}", self.offset);
            self.halt = Some(Halt { reason, is_final: fault == Uncopyable::Overlap });
        }
    }

    /// Takes in that the source does not have `offset`, and where its log starts. Says whether records were passed over
    /// that the source had while the import ran.
    pub fn miss(&mut self, log_start: Offset, skips_expired: bool) -> bool {
        if log_start <= self.offset {
            self.truncate();
            return false;
        }
        // Until its first records are copied, a copy may as well have been started a moment later.
        let has_begun = self.has_records || self.source_end == Some(self.end);
        if has_begun && !skips_expired && !self.is_purged_by_request {
            let reason = format!(
                "the source deleted offsets {} to {} before they were copied; to go on without them, start the import \
                 again with --skip-expired",
                self.offset,
                log_start - 1
            );
            self.halt = Some(Halt { reason, is_final: false });
            return false;
        }
        (self.offset, self.leader_epoch) = (log_start, None);
        self.source_end.is_some()
    }

    pub fn truncate(&mut self) {
        let reason = format!(
            "the source's log was truncated or replaced, and lacks records that were copied before offset {}; delete \
             the copy to have it made again",
            self.end
        );
        self.halt = Some(Halt { reason, is_final: true });
    }

    pub fn halting(&self) -> Option<HaltCopy> {
        Some(HaltCopy { partition: self.id, at: self.end, halt: self.halt.clone()? })
    }
}
