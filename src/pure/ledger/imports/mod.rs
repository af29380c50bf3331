//! Copies: topics that an import fills with another cluster's records, at the offsets that they have there.
//!
//! Copied batches lie in ordinary ingest objects, with the gaps between them filled (see `record::copy`), so reading and
//! upkeep treat them like any others. They never reach duplicate detection or transactions.
//!
//! A jump must not move a copy's end, since the next record has to get the source's offset. That is safe as long as the
//! lost entries held only copied records, which come again at the same offsets. But they may have held the promotion,
//! and then writes of this cluster's own. So the jump is postponed until the promotion. It is dropped once a record
//! arrives that was written after the jump, because the producers are then still on the source.

#[cfg(test)]
mod tests;

use bytes::Bytes;

use super::table::{ROW_BYTES, Row};
use super::{
    CommitCopied, CommittedOffset, CopiedPart, CopyOffsets, CopyProgress, CreateCopy, Extent, GroupRefusal, HaltCopy,
    ImportedTopic, Ledger, OffsetAndMetadata, PromoteCopies, ResumeCopies, Source, Topic,
};
use crate::pure::format::Apply;
use crate::pure::format::v1::rows::GroupRow;
use crate::pure::ids::{Marker, Offset, PartitionId, ProducerId, Timestamp, TopicId};
use crate::pure::object::ObjectId;
use crate::pure::record::MARKER_BYTES;

/// Kafka counts producer ids up from 0, and a running producer that is sent to this cluster keeps its id. So from the
/// first copy on, this cluster issues only ids above any that a source can have reached. The value must never change.
const SOURCE_PRODUCER_IDS: ProducerId = 1 << 40;

/// The leader epoch that marks an offset as copied. Clients send -1 for "none", which is stored as `None`, so no commit
/// of a client has this value. They are also told -1 for it.
const COPIED_EPOCH: Option<i32> = Some(-1);

/// The row that a partition has until the source has answered for it.
static UNTOUCHED: CopyProgress =
    CopyProgress { source_end: None, leader_epoch: None, bytes: 0, halted: None, postponed_jump: None };

impl Row for ImportedTopic {
    type Key = TopicId;
}

impl Row for CopyProgress {
    type Key = PartitionId;
}

impl CommittedOffset {
    /// Whether it came from the source of an import, and not from a client of this cluster.
    pub fn is_copied(&self) -> bool {
        self.value.leader_epoch == COPIED_EPOCH
    }
}

impl Ledger {
    pub fn imported(&self, topic: TopicId) -> Option<&ImportedTopic> {
        self.tables.imported_topics.get(&topic)
    }

    /// Whether an import created the topic, and it has not been promoted.
    pub fn is_copy(&self, topic: TopicId) -> bool {
        self.imported(topic).is_some_and(|imported| !imported.is_promoted)
    }

    /// The topics that an import created, promoted or not.
    pub fn imported_by<'a>(&'a self, import: &'a str) -> impl Iterator<Item = (&'a Topic, &'a ImportedTopic)> {
        let rows = self.tables.imported_topics.iter().filter(move |(_, imported)| imported.import == import);
        rows.filter_map(|(id, imported)| Some((self.topic(*id)?, imported)))
    }

    /// Those of them that are still copies.
    pub fn copies_of<'a>(&'a self, import: &'a str) -> impl Iterator<Item = (&'a Topic, &'a ImportedTopic)> {
        self.imported_by(import).filter(|(_, imported)| !imported.is_promoted)
    }

    pub fn copy_progress(&self, id: PartitionId) -> &CopyProgress {
        self.tables.copy_progress.get(&id).unwrap_or(&UNTOUCHED)
    }

    /// The offset that is to be copied next. `None` if the partition is no copy, or has been halted.
    pub fn copy_position(&self, id: PartitionId) -> Option<Offset> {
        let is_open = self.is_copy(id.topic) && self.copy_progress(id).halted.is_none();
        self.partition(id).filter(|_| is_open).map(|partition| partition.high_watermark)
    }

    pub(super) fn postpone_jump(&mut self, id: PartitionId, end: Offset) {
        self.tables.copy_progress.upsert(id, |copy| copy.postponed_jump = copy.postponed_jump.max(Some(end)));
    }

    fn commit_part(&mut self, object: ObjectId, object_len: u32, part: CopiedPart) -> bool {
        let CopiedPart { partition: id, from, start, runs, log_start, source_end, leader_epoch } = part;
        if self.copy_position(id) != Some(from) || start < from {
            return false;
        }
        let is_source_alive = runs.iter().any(|run| Some(run.max_timestamp) > self.header.jumped);
        self.tables.copy_progress.upsert(id, |copy| {
            (copy.source_end, copy.leader_epoch) = (Some(source_end), leader_epoch);
            copy.bytes = runs.iter().map(|run| u64::from(run.range.len)).fold(copy.bytes, u64::saturating_add);
            copy.postponed_jump.take_if(|_| is_source_alive);
        });
        self.skip_to(id, start);
        for run in runs {
            let base_offset = self.tables.partitions.upsert(id, |it| it.grow(run.offsets.into(), run.range.len));
            let end_offset = base_offset.saturating_add(run.offsets.into());
            let source = Source::Ingest { object, object_len, range: run.range };
            self.index(id, &[Extent { source, base_offset, end_offset, max_timestamp: run.max_timestamp }]);
        }
        self.follow_log_start(id, log_start);
        true
    }

    /// Leaves a hole up to `end`. Its marker has no time, so that a search by time passes it, and retention too.
    fn skip_to(&mut self, id: PartitionId, end_offset: Offset) {
        let base_offset = self.partition(id).map_or(Offset::MAX, |partition| partition.high_watermark);
        if base_offset < end_offset {
            let offsets = end_offset.saturating_sub(base_offset);
            self.tables.partitions.upsert(id, |partition| partition.grow(offsets, MARKER_BYTES));
            let source = Source::Marker(Marker::OF_NOBODY);
            self.index(id, &[Extent { source, base_offset, end_offset, max_timestamp: Timestamp(-1) }]);
            self.note_hole(id, base_offset..end_offset);
        }
    }

    fn follow_log_start(&mut self, id: PartitionId, of_source: Offset) {
        let Some(partition) = self.partition(id) else { return };
        let (log_start, entry) = (of_source.min(partition.high_watermark), self.position().number);
        if log_start > partition.log_start_offset {
            self.tables.partitions.upsert(id, |it| (it.log_start_offset, it.log_start_moved) = (log_start, entry));
            self.moved.push(id);
        }
    }

    /// For a topic that has been undeleted under another name. An import knows topics by their names, and must not
    /// fill this one from the source's topic of its new name.
    pub(super) fn detach_from_import(&mut self, topic: TopicId) {
        if self.is_copy(topic) {
            self.promote(topic);
        }
        self.tables.imported_topics.remove(&topic);
    }

    fn promote(&mut self, topic: TopicId) {
        self.tables.imported_topics.update(&topic, |imported| imported.is_promoted = true);
        for id in self.topic(topic).map(Topic::partition_ids).into_iter().flatten() {
            if let Some(end) = self.tables.copy_progress.remove(&id).and_then(|copy| copy.postponed_jump) {
                self.skip_to(id, end);
            }
        }
    }
}

impl Apply<Ledger> for CreateCopy {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let CreateCopy { topic, import, source_id } = self;
        let id = topic.id;
        topic.apply(ledger)?;
        ledger.tables.imported_topics.insert(id, ImportedTopic { import, source_id, is_promoted: false });
        ledger.header.next_producer_id = ledger.header.next_producer_id.max(SOURCE_PRODUCER_IDS);
        // A producer that comes from the source goes on with its sequence numbers.
        let of_source = Some(SOURCE_PRODUCER_IDS - 1);
        ledger.tables.topics.update(&id, |topic| topic.forgotten_producer = topic.forgotten_producer.max(of_source));
        Ok(())
    }
}

impl Apply<Ledger> for CommitCopied {
    fn apply(self, ledger: &mut Ledger) -> Vec<bool> {
        // As for `Commit`, the sweep may delete an object that is older.
        let is_fresh = self.object.created >= ledger.time() - ledger.parameters().max_object_age;
        self.parts.into_iter().map(|part| is_fresh && ledger.commit_part(self.object, self.object_len, part)).collect()
    }
}

impl Apply<Ledger> for HaltCopy {
    fn apply(self, ledger: &mut Ledger) -> bool {
        let applies = ledger.copy_position(self.partition) == Some(self.at);
        if applies {
            ledger.tables.copy_progress.upsert(self.partition, |copy| copy.halted = Some(self.halt));
        }
        applies
    }
}

impl Apply<Ledger> for ResumeCopies {
    fn apply(self, ledger: &mut Ledger) {
        for id in self.partitions {
            ledger.tables.copy_progress.update(&id, |copy| copy.halted.take_if(|halt| !halt.is_final));
        }
        // This is what makes the agents share out the partitions anew.
        ledger.header.topics_changed = ledger.position().number;
    }
}

impl Apply<Ledger> for CopyOffsets {
    fn apply(mut self, ledger: &mut Ledger) -> Self::Outcome {
        let group = ledger.group(&self.group);
        if group.is_some_and(|group| group.has_members() || group.is_share_group()) {
            return Err(GroupRefusal::Fenced);
        }
        let stored = |id: &PartitionId| group?.offset(*id);
        self.offsets.retain(|(id, ..)| {
            ledger.is_copy(id.topic) && ledger.has_partition(*id) && stored(id).is_none_or(CommittedOffset::is_copied)
        });
        if self.offsets.is_empty() {
            return Ok(());
        }
        let freed = self.offsets.iter().filter_map(|(id, ..)| stored(id)).map(|old| old.value.bytes()).sum();
        let needed = self.offsets.iter().map(|(.., metadata)| ROW_BYTES + metadata.len()).sum();
        ledger.check_group_room(freed, needed)?;

        let (known, committed_at) = (group.map(|group| group.id.clone()), ledger.time());
        if known.is_none() {
            if ledger.group_bytes() >= ledger.parameters().max_group_bytes / 2 {
                return Err(GroupRefusal::NoRoom);
            }
            let revision = ledger.position().number;
            let row = GroupRow { owner: None, revision, changed_at: committed_at, head: Bytes::new() };
            ledger.tables.groups.insert(self.group.clone(), row);
        }
        let group = known.unwrap_or(self.group);
        for (id, offset, metadata) in self.offsets {
            let end = ledger.partition(id).map_or(0, |partition| partition.high_watermark);
            let value = OffsetAndMetadata { offset: offset.min(end), leader_epoch: COPIED_EPOCH, metadata };
            ledger.tables.offsets.insert((group.clone(), id), CommittedOffset { value, committed_at, retention: None });
        }
        Ok(())
    }
}

impl Apply<Ledger> for PromoteCopies {
    fn apply(self, ledger: &mut Ledger) -> usize {
        let mut promoted = 0;
        for topic in self.topics {
            if ledger.is_copy(topic) && ledger.topic(topic).is_some() {
                ledger.promote(topic);
                promoted += 1;
            }
        }
        promoted
    }
}
