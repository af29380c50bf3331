//! Groups: who owns each, and its saved membership. Only the owner's commands are obeyed.

#[cfg(test)]
mod tests;
mod view;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bytes::Bytes;

use super::table::{ROW_BYTES, Row, Table};
use super::{
    Claim, ClaimGroup, DeleteGroup, Found, GroupId, GroupRefusal, Ledger, ReleaseGroups, ReleaseGroupsV2, SaveGroup,
};
use crate::pure::format::v1::rows::{GroupRow, MemberRow};
use crate::pure::format::{Apply, Unreadable};
use crate::pure::group::{Changes, MemberId, Snapshot};
use crate::pure::ids::{Incarnation, PartitionId};

pub use view::StoredGroup;

impl Row for GroupRow {
    type Key = GroupId;

    fn bytes(&self, id: &GroupId) -> usize {
        ROW_BYTES + id.len() + self.head.len()
    }
}

impl Row for MemberRow {
    type Key = (GroupId, MemberId);

    fn bytes(&self, (_, id): &Self::Key) -> usize {
        member_bytes(id, &self.0)
    }
}

fn member_bytes(id: &str, saved: &[u8]) -> usize {
    ROW_BYTES + id.len() + saved.len()
}

impl Ledger {
    pub fn group(&self, id: &str) -> Option<StoredGroup<'_>> {
        self.tables.groups.get_key_value(id).map(|(id, row)| StoredGroup::new(self, id, row))
    }

    pub fn groups(&self) -> impl Iterator<Item = StoredGroup<'_>> {
        self.tables.groups.iter().map(|(id, row)| StoredGroup::new(self, id, row))
    }

    /// The groups in the order of their ids, from `first` on.
    pub fn groups_from(&self, first: &str) -> impl Iterator<Item = StoredGroup<'_>> + use<'_> {
        self.tables.groups.range(GroupId::from(first)..).map(|(id, row)| StoredGroup::new(self, id, row))
    }

    pub fn groups_owned_by(&self, owner: Incarnation, after: Option<&GroupId>) -> Found<GroupId> {
        self.tables.groups.search(after, |group| group.owner == Some(owner))
    }

    /// The memory that all groups count as, with their members and offsets.
    pub fn group_bytes(&self) -> usize {
        let tables = &self.tables;
        let offsets = tables.offsets.bytes() + tables.pending_offsets.bytes() + tables.share_partitions.bytes();
        tables.groups.bytes() + tables.members.bytes() + offsets
    }

    pub(super) fn claimed(&self, claim: &Claim) -> Result<StoredGroup<'_>, GroupRefusal> {
        self.group(&claim.group).filter(|group| group.honours(claim)).ok_or(GroupRefusal::Fenced)
    }

    /// Whether a change that frees `freed` bytes and adds `needed` fits the limit. A change that does not grow the
    /// total is allowed even if the cluster is over its limit.
    pub(super) fn check_group_room(&self, freed: usize, needed: usize) -> Result<(), GroupRefusal> {
        let total = self.group_bytes().saturating_sub(freed).saturating_add(needed);
        (needed <= freed || total <= self.parameters().max_group_bytes).then_some(()).ok_or(GroupRefusal::NoRoom)
    }

    pub(super) fn release_groups(&mut self, is_leaving: impl Fn(Incarnation) -> bool) {
        let leaving = self.groups().filter(|group| group.owner.is_some_and(&is_leaving));
        for id in Vec::from_iter(leaving.map(|group| group.id.clone())) {
            self.tables.groups.update(&id, |group| group.owner = None);
        }
    }

    /// After loading a checkpoint, checks that every member and offset has its group, and makes their keys share the
    /// group's copy of its id. With a copy each, a long id would take far more memory than the `ROW_BYTES` that an
    /// offset counts as.
    pub(super) fn index_groups(&mut self) -> Result<(), Unreadable> {
        let tables = &mut self.tables;
        let shared = |id: GroupId| tables.groups.get_key_value(&id).map(|(id, _)| id.clone());
        tables.members.share_keys(|(id, member)| Some((shared(id)?, member)))?;
        tables.offsets.share_keys(|(id, partition)| Some((shared(id)?, partition)))?;
        tables.share_partitions.share_keys(|(id, partition)| Some((shared(id)?, partition)))?;
        tables.pending_offsets.share_keys(|(id, partition)| Some((shared(id)?, partition)))
    }
}

impl Apply<Ledger> for ClaimGroup {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let (id, owner, revision) = (self.group, Some(self.owner), ledger.position().number);
        match ledger.group(&id).map(|group| group.owner) {
            Some(present) if present == owner => {}
            Some(present) if present.is_none() || present == self.from => {
                ledger.tables.groups.update(&id, |group| (group.owner, group.revision) = (owner, revision));
            }
            None if self.may_create => {
                if ledger.group_bytes() >= ledger.parameters().max_group_bytes / 2 {
                    return Err(GroupRefusal::NoRoom);
                }
                let group = GroupRow { owner, revision, changed_at: ledger.time(), head: Bytes::new() };
                ledger.check_group_room(0, group.bytes(&id))?;
                ledger.tables.groups.insert(id, group);
            }
            Some(_) | None => return Err(GroupRefusal::Fenced),
        }
        Ok(())
    }
}

impl Apply<Ledger> for ReleaseGroups {
    fn apply(self, ledger: &mut Ledger) {
        ledger.release_groups(|owner| owner == self.owner);
    }
}

impl Apply<Ledger> for ReleaseGroupsV2 {
    fn apply(self, ledger: &mut Ledger) {
        for id in self.groups {
            if ledger.group(&id).is_some_and(|group| group.owner == Some(self.owner)) {
                ledger.tables.groups.update(&id, |group| group.owner = None);
            }
        }
    }
}

impl SaveGroup {
    /// The command that turns the saved group into `wanted`, or `None` if the two are the same.
    pub fn between(claim: Claim, saved: StoredGroup<'_>, wanted: Snapshot) -> Option<SaveGroup> {
        let saved_members = BTreeMap::from_iter(saved.members());
        let gone = saved_members.keys().filter(|id| !wanted.members.contains_key(**id));
        let mut members = BTreeMap::from_iter(gone.map(|id| ((*id).clone(), None)));
        let changed = wanted.members.into_iter().filter(|(id, member)| saved_members.get(id) != Some(&member));
        members.extend(changed.map(|(id, member)| (id, Some(member))));
        (wanted.head != saved.head || !members.is_empty()).then_some(SaveGroup { claim, head: wanted.head, members })
    }

    /// Those of the changes that make a difference to the group as it is saved. `None` if none does.
    pub fn of(claim: Claim, saved: StoredGroup<'_>, changes: Changes) -> Option<SaveGroup> {
        match changes {
            Changes::All(wanted) => SaveGroup::between(claim, saved, wanted),
            Changes::Only { head, mut members } => {
                members.retain(|id, member| saved.member(id) != member.as_ref());
                (head != saved.head || !members.is_empty()).then_some(SaveGroup { claim, head, members })
            }
        }
    }
}

impl Apply<Ledger> for SaveGroup {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let group = ledger.claimed(&self.claim)?;
        let (mut freed, mut needed) = (group.head.len(), self.head.len());
        for (member, new) in &self.members {
            freed += group.member(member).map_or(0, |old| member_bytes(member, old));
            needed += new.as_ref().map_or(0, |new| member_bytes(member, new));
        }
        ledger.check_group_room(freed, needed)?;

        let (id, revision) = (group.id.clone(), ledger.position().number);
        let saved = GroupRow { owner: group.owner, revision, changed_at: ledger.time(), head: self.head };
        for (member, new) in self.members {
            match new {
                Some(new) => ledger.tables.members.insert((id.clone(), member), MemberRow(new)),
                None => ledger.tables.members.remove(&(id.clone(), member)),
            };
        }
        ledger.tables.groups.insert(id, saved);
        Ok(revision)
    }
}

impl Apply<Ledger> for DeleteGroup {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let group = ledger.claimed(&self.claim)?;
        if group.has_members() || (group.has_offsets() && !self.with_offsets) {
            return Err(GroupRefusal::Fenced);
        }
        let id = self.claim.group;
        remove_all(&mut ledger.tables.offsets, &id);
        remove_all(&mut ledger.tables.pending_offsets, &id);
        remove_all(&mut ledger.tables.share_partitions, &id);
        ledger.tables.groups.remove(&id);
        Ok(())
    }
}

/// The range of keys that holds one group's rows in a table of offsets.
pub(super) fn partitions_of(id: &GroupId) -> RangeInclusive<(GroupId, PartitionId)> {
    (id.clone(), PartitionId::MIN)..=(id.clone(), PartitionId::MAX)
}

fn remove_all<R: Row<Key = (GroupId, PartitionId)>>(table: &mut Table<R>, id: &GroupId) {
    for key in Vec::from_iter(table.range(partitions_of(id)).map(|(key, _)| key.clone())) {
        table.remove(&key);
    }
}
