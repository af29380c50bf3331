//! The jump: once entries have been lost, every counter that clients have seen moves past what they could have issued.
//!
//! Otherwise an offset or an id that a client remembers could be given out again, for something else. Nothing says
//! exactly how much was lost, or whether an earlier jump was lost with it. So ids jump to a floor that depends on the
//! time alone, and that rises faster than they do. Format 1 does the same with offsets. But some readers walk through
//! offsets in fixed steps, and never get across such a hole, so from format 2 on the proposer gives its size.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Jump, JumpV2, Ledger};
use crate::pure::format::Apply;
use crate::pure::group::Epoch;
use crate::pure::ids::{
    Marker, NodeId, Offset, PartitionId, ProducerEpoch, SchemaId, Timestamp, TransactionResult, millis,
};

/// The floors rise from here, the start of 2025.
const ORIGIN: Timestamp = Timestamp(1_735_689_600_000);
const OFFSETS_PER_MS: i64 = 10_000;
/// A gap allows for two million records a second in every partition.
const LOST_OFFSETS_PER_MS: i64 = 2000;
/// No jump goes further, so that there is always room to go on counting.
const CEILING: i64 = i64::MAX / 2;
const PRODUCERS_PER_MS: i64 = 1000;
/// librdkafka garbles its member id at an epoch of 2^24 or more, so that floor must rise slowly.
const SECONDS_PER_EPOCH: i32 = 60;
/// Schema ids have 31 bits, which at this pace last until 2059.
const MS_PER_SCHEMA: i64 = 500;

impl Jump {
    /// Node ids are issued outside the ledger. Whoever appends a jump moves them to this.
    pub fn node_floor(time: Timestamp) -> NodeId {
        seconds(time)
    }
}

impl JumpV2 {
    /// The gap for a loss of so much writing.
    pub fn gap_for(lost: Duration) -> Offset {
        millis(lost).saturating_mul(LOST_OFFSETS_PER_MS)
    }
}

impl Apply<Ledger> for Jump {
    fn apply(self, ledger: &mut Ledger) {
        ledger.jump(self.lost_until, |ledger, id, marker, time| {
            let high_watermark = ledger.kept_partition(id).map_or(0, |partition| partition.high_watermark);
            ledger.append_marker(id, marker, floor(time, OFFSETS_PER_MS).saturating_sub(high_watermark).max(1));
        });
    }
}

impl Apply<Ledger> for JumpV2 {
    fn apply(self, ledger: &mut Ledger) {
        let reached = BTreeMap::from_iter(self.reached);
        ledger.jump(self.lost_until, |ledger, id, marker, _| {
            let start = ledger.kept_partition(id).map_or(0, |partition| partition.high_watermark);
            let end =
                reached.get(&id).map_or(start, |reached| start.max(*reached)).saturating_add(self.gap).min(CEILING);
            if ledger.is_copy(id.topic) {
                ledger.postpone_jump(id, end);
            } else if end > start {
                ledger.append_marker(id, marker, end.saturating_sub(start));
                ledger.note_hole(id, start..end);
            }
        });
    }
}

impl Ledger {
    /// `leave_hole` moves one partition's high watermark. A hole reads as one marker at its last offset, which every
    /// client steps over.
    ///
    /// Unlike other commands, this one goes through all partitions, transactional ids and groups at once. No client
    /// may be served between the loss and its end, so smaller steps would gain nothing.
    fn jump(&mut self, lost_until: Timestamp, leave_hole: impl Fn(&mut Ledger, PartitionId, Marker, Timestamp)) {
        if self.has_jumped_after(lost_until) {
            return;
        }
        let time = self.time().max(lost_until + Duration::from_millis(1));
        self.header.jumped = Some(time);

        // Every producer id up to `skipped` may have been issued in the lost history, and may have written there.
        // That id itself is never issued, so the markers in the holes use it: they cannot end anybody's transaction.
        let skipped = floor(time, PRODUCERS_PER_MS).max(self.header.next_producer_id);
        self.header.next_producer_id = skipped.saturating_add(1);
        self.header.forgotten_producer = Some(skipped);
        let marker = Marker { producer: ProducerEpoch { id: skipped, epoch: 0 }, result: TransactionResult::Commit };
        // A retained topic may have been undeleted and written to in the lost entries.
        for id in Vec::from_iter(self.kept_partition_ids()) {
            self.tables.topics.update(&id.topic, |topic| topic.forgotten_producer = Some(skipped));
            leave_hole(self, id, marker, time);
        }
        self.fence_all_transactional_ids();
        self.release_groups(|_| true);
    }

    pub fn has_jumped_after(&self, time: Timestamp) -> bool {
        self.header.jumped > Some(time)
    }

    /// Where the epochs of a group begin.
    pub fn least_epoch(&self) -> Epoch {
        self.header.jumped.map_or(0, |jumped| seconds(jumped) / SECONDS_PER_EPOCH)
    }

    /// Where schema ids begin.
    pub fn least_schema_id(&self) -> SchemaId {
        self.header.jumped.map_or(0, schema_floor).saturating_add(1)
    }

    /// Schemas can come faster than their floor rises, so after a jump their ids must wait for it.
    pub fn greatest_schema_id(&self) -> SchemaId {
        schema_floor(self.time())
    }
}

fn floor(time: Timestamp, per_ms: i64) -> i64 {
    time.0.saturating_sub(ORIGIN.0).max(0).saturating_mul(per_ms).min(CEILING)
}

fn schema_floor(time: Timestamp) -> SchemaId {
    SchemaId::try_from(floor(time, 1) / MS_PER_SCHEMA).unwrap_or(SchemaId::MAX)
}

fn seconds(time: Timestamp) -> i32 {
    i32::try_from(time.since(ORIGIN).as_secs()).unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::Sequenced;
    use crate::pure::ledger::testing::Harness;
    use crate::pure::ledger::{BatchOutcome, IssueProducerId};

    const SECOND: Duration = Duration::from_secs(1);

    fn harness() -> (Harness, PartitionId) {
        let mut harness = Harness::default();
        harness.now = ORIGIN + 1000 * SECOND;
        let partition = harness.create_topic("t", 2);
        (harness, partition)
    }

    fn jump(harness: &mut Harness) {
        let lost_until = harness.now;
        harness.now = harness.now + 60 * SECOND;
        harness.run(Jump { lost_until });
        harness.restart();
    }

    #[test]
    fn a_jump_clears_a_lost_jump_and_happens_once_for_each_loss() {
        let [(mut lost, partition), (mut kept, _)] = [harness(), harness()];
        jump(&mut lost);
        lost.commit(partition, &[(1_000_000, None)]);
        let issued = lost.run(IssueProducerId);

        kept.now = lost.now;
        jump(&mut kept);
        let end = |harness: &Harness| harness.ledger.partition(partition).unwrap().high_watermark;
        assert!(end(&kept) > end(&lost) && kept.ledger.least_epoch() > lost.ledger.least_epoch());
        assert!(kept.run(IssueProducerId) > issued);

        let before = end(&kept);
        kept.now = kept.now + SECOND;
        kept.run(Jump { lost_until: lost.now });
        assert_eq!(end(&kept), before);
    }

    #[test]
    fn holes_have_the_size_asked_for_and_are_not_counted() {
        let mut harness = Harness::newest();
        let first = harness.create_topic("t", 2);
        let second = PartitionId { index: 1, ..first };
        for (reached, gap) in [(vec![(first, 30)], 1000), (vec![], 0), (vec![(first, 1)], 100)] {
            harness.commit(first, &[(5, None)]);
            harness.run(JumpV2 { lost_until: harness.now, reached, gap });
            harness.now = harness.now + SECOND;
            harness.restart();
        }
        harness.commit(first, &[(2, None)]);
        let ledger = &harness.ledger;
        assert_eq!([first, second].map(|id| ledger.partition(id).unwrap().high_watermark), [1142, 1100]);
        assert_eq!(
            [0, 4, 5, 500, 1031, 1140, 1142].map(|from| ledger.count_records(first, from..1142)),
            [17, 13, 12, 12, 11, 2, 0]
        );
        assert_eq!(
            [0, 2, 3, 12, 13, 17].map(|back| ledger.offset_before(first, 1142, back)),
            [1142, 1140, 1039, 1030, 4, 0]
        );
        assert_eq!(ledger.count_records(second, 0..1100), 0);
    }

    #[test]
    fn a_jump_to_the_end_of_time_leaves_room_for_offsets_and_ids() {
        let (mut harness, partition) = harness();
        harness.run(Jump { lost_until: Timestamp(i64::MAX) });
        harness.commit(partition, &[(5, None)]);
        assert_eq!(harness.ledger.partition(partition).unwrap().high_watermark, i64::MAX / 2 + 5);
        assert_eq!(harness.run(IssueProducerId), Some(i64::MAX / 2 + 1));
    }

    #[test]
    fn a_producer_may_skip_what_was_lost_once_and_is_still_told_of_duplicates() {
        let (mut harness, first) = harness();
        let producer = harness.run(IssueProducerId).unwrap();
        let write = |harness: &mut Harness, index, producer, first_sequence| {
            let label = Sequenced { producer, epoch: 0, first_sequence };
            harness.commit(PartitionId { index, ..first }, &[(1, Some(label))]).batches[0]
        };
        write(&mut harness, 0, producer, 0);
        jump(&mut harness);

        assert!(matches!(write(&mut harness, 0, producer, 0), BatchOutcome::Duplicate { base_offset: 0, .. }));
        for (index, producer) in [(0, producer), (1, producer), (0, producer + 1)] {
            assert!(matches!(write(&mut harness, index, producer, 7), BatchOutcome::Appended { .. }));
            assert_eq!(write(&mut harness, index, producer, 9), BatchOutcome::Gap { expected: 8 });
        }
        let new_producer = harness.run(IssueProducerId).unwrap();
        assert_eq!(write(&mut harness, 0, new_producer, 7), BatchOutcome::Gap { expected: 0 });
    }
}
