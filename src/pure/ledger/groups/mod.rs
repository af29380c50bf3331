//! Groups: who owns each, and its saved membership. Only the owner's commands are obeyed.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::transactions::PendingOffset;
use super::{CommittedOffset, Ledger, RowKey};
use crate::pure::format::{Unreadable, decode_versioned, encode_versioned};
use crate::pure::group::{MemberId, Snapshot};
use crate::pure::ids::{EntryNumber, Incarnation, PartitionId, Timestamp};

/// What a group, a member or an offset is reckoned to hold in memory, beside its names and payload.
pub(super) const ROW_BYTES: usize = 128;

pub type GroupId = Arc<str>;

#[derive(Debug, Default)]
pub struct StoredGroup {
    pub owner: Option<Incarnation>,
    /// The entry that last claimed or saved it. A copy in memory is current while this stays the same.
    pub revision: EntryNumber,
    /// When its membership last changed, which for an empty group is when it became empty.
    pub changed_at: Timestamp,
    pub snapshot: Snapshot,
    pub offsets: BTreeMap<PartitionId, CommittedOffset>,
    /// The offsets of transactions that are still open, in the order in which they were sent.
    pub pending: BTreeMap<PartitionId, Vec<PendingOffset>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum GroupRefusal {
    /// The group is gone, or is another agent's, or has changed since the command was made.
    Fenced,
    /// The cluster would hold more than `Parameters::max_group_bytes`.
    NoRoom,
}

/// Says which group a command is for, who sends it, and from which membership the sender judged it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub group: GroupId,
    pub owner: Incarnation,
    pub revision: EntryNumber,
}

impl StoredGroup {
    pub fn has_offsets(&self) -> bool {
        !(self.offsets.is_empty() && self.pending.is_empty())
    }

    pub fn honours(&self, claim: &Claim) -> bool {
        self.owner == Some(claim.owner) && self.revision == claim.revision
    }
}

impl Ledger {
    pub fn group(&self, id: &str) -> Option<&StoredGroup> {
        self.groups.get(id)
    }

    pub fn groups(&self) -> impl Iterator<Item = (&GroupId, &StoredGroup)> {
        self.groups.iter()
    }

    pub(super) fn claimed(&mut self, claim: &Claim) -> Result<&mut StoredGroup, GroupRefusal> {
        self.groups.get_mut(&claim.group).filter(|group| group.honours(claim)).ok_or(GroupRefusal::Fenced)
    }

    /// Accounts for `freed` bytes being replaced by `needed` ones. What does not grow always fits.
    pub(super) fn resize_groups(&mut self, freed: usize, needed: usize) -> Result<(), GroupRefusal> {
        let total = self.group_bytes.saturating_sub(freed).saturating_add(needed);
        if needed > freed && total > self.header.parameters.max_group_bytes {
            return Err(GroupRefusal::NoRoom);
        }
        self.group_bytes = total;
        Ok(())
    }

    pub(super) fn release_groups(&mut self, is_leaving: impl Fn(Incarnation) -> bool) {
        let mut released = Vec::new();
        for (id, group) in self.groups.iter_mut().filter(|(_, group)| group.owner.is_some_and(&is_leaving)) {
            group.owner = None;
            released.push(RowKey::Group(id.clone()));
        }
        released.into_iter().for_each(|key| self.touch(key));
    }

    pub(super) fn group_row(&self, id: &str) -> Option<Vec<u8>> {
        let group = self.group(id)?;
        Some(encode_versioned(&(group.owner, group.revision, group.changed_at, &group.snapshot.head)))
    }

    pub(super) fn load_group(&mut self, id: GroupId, row: &[u8]) -> Result<(), Unreadable> {
        let (owner, revision, changed_at, head): (_, _, _, Bytes) = decode_versioned(row)?;
        self.group_bytes += weigh(&id, &head);
        let snapshot = Snapshot { head, members: BTreeMap::new() };
        self.groups.insert(id, StoredGroup { owner, revision, changed_at, snapshot, ..StoredGroup::default() });
        Ok(())
    }

    pub(super) fn load_member(&mut self, group: &str, id: MemberId, member: Bytes) -> Result<(), Unreadable> {
        self.group_bytes += weigh(&id, &member);
        self.groups.get_mut(group).ok_or(Unreadable::Malformed)?.snapshot.members.insert(id, member);
        Ok(())
    }
}

fn weigh(name: &str, payload: &[u8]) -> usize {
    ROW_BYTES + name.len() + payload.len()
}

/// Takes a group over, or creates it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimGroup {
    pub group: GroupId,
    pub owner: Incarnation,
    /// The owner that the claimant found dead. Of several who found that, the first wins.
    pub from: Option<Incarnation>,
    pub may_create: bool,
}

impl Apply for ClaimGroup {
    type Outcome = Result<(), GroupRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let (id, owner) = (self.group, self.owner);
        let (revision, now) = (ledger.position().number, ledger.time());
        match ledger.groups.get_mut(&id) {
            Some(group) if group.owner == Some(owner) => return Ok(()),
            Some(group) if group.owner.is_none() || group.owner == self.from => {
                (group.owner, group.revision) = (Some(owner), revision);
            }
            None if self.may_create => {
                if ledger.group_bytes >= ledger.header.parameters.max_group_bytes / 2 {
                    return Err(GroupRefusal::NoRoom);
                }
                ledger.resize_groups(0, weigh(&id, &[]))?;
                let group = StoredGroup { owner: Some(owner), revision, changed_at: now, ..StoredGroup::default() };
                ledger.groups.insert(id.clone(), group);
            }
            Some(_) | None => return Err(GroupRefusal::Fenced),
        }
        ledger.touch(RowKey::Group(id));
        Ok(())
    }
}

/// Gives up all of an agent's groups, so that others need not wait for it to expire.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseGroups {
    pub owner: Incarnation,
}

impl Apply for ReleaseGroups {
    type Outcome = ();

    fn apply(self, ledger: &mut Ledger) {
        ledger.release_groups(|owner| owner == self.owner);
    }
}

/// Brings a group's snapshot up to date. The outcome is its new revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveGroup {
    claim: Claim,
    head: Bytes,
    /// `None` removes the member.
    members: BTreeMap<MemberId, Option<Bytes>>,
}

impl SaveGroup {
    /// What turns `saved`, the snapshot of the claim's revision, into `wanted`. `None` if they are the same.
    pub fn between(claim: Claim, saved: &Snapshot, wanted: Snapshot) -> Option<SaveGroup> {
        let gone = saved.members.keys().filter(|id| !wanted.members.contains_key(*id));
        let mut members: BTreeMap<_, _> = gone.map(|id| (id.clone(), None)).collect();
        let changed = wanted.members.into_iter().filter(|(id, member)| saved.members.get(id) != Some(member));
        members.extend(changed.map(|(id, member)| (id, Some(member))));
        (wanted.head != saved.head || !members.is_empty()).then_some(SaveGroup { claim, head: wanted.head, members })
    }
}

impl Apply for SaveGroup {
    type Outcome = Result<EntryNumber, GroupRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let (revision, now) = (ledger.position().number, ledger.time());
        let group = ledger.claimed(&self.claim)?;
        let (mut freed, mut needed) = (group.snapshot.head.len(), self.head.len());
        for (id, member) in &self.members {
            freed += group.snapshot.members.get(id).map_or(0, |old| weigh(id, old));
            needed += member.as_ref().map_or(0, |new| weigh(id, new));
        }
        ledger.resize_groups(freed, needed)?;

        for id in self.members.keys() {
            ledger.touch(RowKey::GroupMember(self.claim.group.clone(), id.clone()));
        }
        let group = ledger.claimed(&self.claim)?;
        (group.revision, group.changed_at, group.snapshot.head) = (revision, now, self.head);
        for (id, member) in self.members {
            match member {
                Some(member) => group.snapshot.members.insert(id, member),
                None => group.snapshot.members.remove(&id),
            };
        }
        ledger.touch(RowKey::Group(self.claim.group));
        Ok(revision)
    }
}

/// Removes a group that has no members.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteGroup {
    pub claim: Claim,
    /// Otherwise a group that has offsets stays.
    pub with_offsets: bool,
}

impl Apply for DeleteGroup {
    type Outcome = Result<(), GroupRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let group = ledger.claimed(&self.claim)?;
        if !(group.snapshot.members.is_empty() && (self.with_offsets || !group.has_offsets())) {
            return Err(GroupRefusal::Fenced);
        }
        let id = self.claim.group;
        let (bytes, partitions) = (weigh(&id, &group.snapshot.head), Vec::from_iter(group.offsets.keys().copied()));
        partitions.into_iter().for_each(|partition| ledger.remove_offset(&id, partition));
        ledger.drop_pending(&id);
        ledger.groups.remove(&id);
        ledger.touch(RowKey::Group(id));
        ledger.resize_groups(bytes, 0)
    }
}
