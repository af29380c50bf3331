//! Reading one group, whose parts lie in several tables.

use std::ops::Deref;

use bytes::Bytes;

use super::partitions_of;
use crate::pure::format::v1::rows::GroupRow;
use crate::pure::format::{GroupKind, decode_front};
use crate::pure::group::{MemberId, Snapshot, Summary};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Claim, CommittedOffset, GroupId, Ledger, SharePartitionRow};

/// A group as the ledger has it. Its own row's fields are reached through `Deref`.
#[derive(Clone, Copy)]
pub struct StoredGroup<'a> {
    pub id: &'a GroupId,
    row: &'a GroupRow,
    ledger: &'a Ledger,
}

impl Deref for StoredGroup<'_> {
    type Target = GroupRow;

    fn deref(&self) -> &GroupRow {
        self.row
    }
}

impl<'a> StoredGroup<'a> {
    pub(super) fn new(ledger: &'a Ledger, id: &'a GroupId, row: &'a GroupRow) -> StoredGroup<'a> {
        StoredGroup { id, row, ledger }
    }

    pub fn honours(self, claim: &Claim) -> bool {
        self.owner == Some(claim.owner) && self.revision == claim.revision
    }

    pub fn summary(self) -> Summary {
        Summary::of(&self.head)
    }

    pub fn is_share_group(self) -> bool {
        decode_front::<GroupKind>(&self.head).is_ok_and(|(kind, _)| kind == GroupKind::Share)
    }

    /// Whether it has only been claimed, and so can still become a group of any kind.
    pub fn is_unused(self) -> bool {
        self.head.is_empty() && self.kept_offsets().next().is_none()
    }

    pub fn snapshot(self) -> Snapshot {
        let members = self.members().map(|(id, member)| (id.clone(), member.clone()));
        Snapshot { head: self.head.clone(), members: members.collect() }
    }

    pub fn member(self, id: &str) -> Option<&'a Bytes> {
        self.ledger.tables.members.get(&(self.id.clone(), id.to_owned())).map(|member| &member.0)
    }

    pub fn members(self) -> impl Iterator<Item = (&'a MemberId, &'a Bytes)> {
        let from_first = self.ledger.tables.members.range((self.id.clone(), MemberId::new())..);
        from_first.take_while(move |((group, _), _)| group == self.id).map(|((_, id), member)| (id, &member.0))
    }

    pub fn has_members(self) -> bool {
        self.members().next().is_some()
    }

    pub fn offset(self, partition: PartitionId) -> Option<&'a CommittedOffset> {
        self.ledger.tables.offsets.get(&(self.id.clone(), partition))
    }

    /// The committed offsets, in the order of their partitions. Those of a deleted topic are left out.
    pub fn offsets(self) -> impl Iterator<Item = (PartitionId, &'a CommittedOffset)> {
        self.offset_rows().filter(move |(id, _)| self.ledger.has_partition(*id))
    }

    /// The same, with those of deleted topics that can be undeleted.
    pub fn kept_offsets(self) -> impl Iterator<Item = (PartitionId, &'a CommittedOffset)> {
        self.offset_rows().filter(move |(id, _)| self.ledger.keeps_partition(*id))
    }

    fn offset_rows(self) -> impl Iterator<Item = (PartitionId, &'a CommittedOffset)> {
        self.ledger.tables.offsets.range(partitions_of(self.id)).map(|((_, partition), offset)| (*partition, offset))
    }

    /// Whether an open transaction holds an offset for the partition.
    pub fn has_pending_offset(self, partition: PartitionId) -> bool {
        self.ledger.tables.pending_offsets.get(&(self.id.clone(), partition)).is_some()
    }

    pub fn share_partition(self, partition: PartitionId) -> Option<&'a SharePartitionRow> {
        self.ledger.tables.share_partitions.get(&(self.id.clone(), partition))
    }

    /// A share group's state, in the order of its partitions. That of a deleted topic is left out.
    pub fn share_partitions(self) -> impl Iterator<Item = (PartitionId, &'a SharePartitionRow)> {
        self.kept_share_partitions().filter(move |(id, _)| self.ledger.has_partition(*id))
    }

    /// The same, with that of deleted topics that can be undeleted.
    pub fn kept_share_partitions(self) -> impl Iterator<Item = (PartitionId, &'a SharePartitionRow)> {
        self.ledger.kept_share_partitions(self.id)
    }

    /// Where the group is in each partition: its committed offset, or for a share group its start offset.
    pub fn positions(self) -> impl Iterator<Item = (PartitionId, Offset)> {
        let committed = self.offsets().map(|(id, committed)| (id, committed.value.offset));
        committed.chain(self.share_partitions().map(|(id, row)| (id, row.start)))
    }

    /// Whether the group has committed offsets, start offsets, or pending offsets in an open transaction. Those of a
    /// deleted topic count while it can be undeleted, so that the group does not expire and take them along.
    pub fn has_offsets(self) -> bool {
        self.kept_offsets().next().is_some()
            || self.kept_share_partitions().next().is_some()
            || self.has_pending_offsets()
    }

    pub fn has_pending_offsets(self) -> bool {
        self.ledger.tables.pending_offsets.range(partitions_of(self.id)).next().is_some()
    }
}
