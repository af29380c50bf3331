//! Moving a member towards its target so that no partition ever has two owners.
//!
//! A member first gives up what is no longer its own, and stays in its epoch until it has. Only then does it enter
//! the target's epoch, and it gets each new partition once nobody else holds it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::{ConsumerGroup, Member};
use crate::pure::group::{Epoch, Step};
use crate::pure::ids::PartitionId;

/// How many members hold each partition. More than one only if a classic group was in that state when it migrated.
#[derive(Debug, Default)]
pub struct Holders(BTreeMap<PartitionId, usize>);

impl Holders {
    pub fn add(&mut self, partition: PartitionId) {
        *self.0.entry(partition).or_default() += 1;
    }

    pub fn remove(&mut self, partition: PartitionId) {
        if let Entry::Occupied(mut holders) = self.0.entry(partition) {
            *holders.get_mut() -= 1;
            if *holders.get() == 0 {
                holders.remove();
            }
        }
    }

    pub fn is_free(&self, partition: PartitionId) -> bool {
        !self.0.contains_key(&partition)
    }
}

impl ConsumerGroup {
    /// `owned` is what the member says it consumes, if it says.
    pub(super) fn reconcile(&mut self, step: &mut Step, id: &str, owned: Option<&BTreeSet<PartitionId>>) {
        let Some(member) = self.members.get_mut(id) else { return };
        let may_own_any = |partitions: &BTreeMap<PartitionId, Epoch>| {
            partitions.keys().any(|partition| owned.is_none_or(|owned| owned.contains(partition)))
        };
        if member.has_reached(self.target_epoch) || may_own_any(&member.revoking) {
            return;
        }

        self.unsaved.note(id);
        step.changed |= member.forget_revoked(&mut self.holders);
        member.revoking = member.assigned.extract_if(.., |partition, _| !member.target.contains(partition)).collect();
        if !member.revoking.is_empty() {
            step.changed = true;
            member.presence.told_at = None;
            if may_own_any(&member.revoking) {
                member.presence.must_act_by = Some(step.after(member.profile.rebalance_timeout));
                return;
            }
            member.forget_revoked(&mut self.holders);
        }

        if member.epoch != self.target_epoch {
            member.previous_epoch = mem::replace(&mut member.epoch, self.target_epoch);
            step.changed = true;
        }
        for &partition in &member.target {
            if self.holders.is_free(partition) {
                self.holders.add(partition);
                member.assigned.insert(partition, member.epoch);
                member.presence.told_at = None;
                step.changed = true;
            }
        }
    }
}

impl Member {
    pub fn has_reached(&self, target_epoch: Epoch) -> bool {
        // In the target's epoch it has nothing outside the target, so counting is enough.
        self.epoch == target_epoch && self.revoking.is_empty() && self.assigned.len() == self.target.len()
    }

    /// Frees the partitions that it was giving up, and says whether there were any.
    pub(super) fn forget_revoked(&mut self, holders: &mut Holders) -> bool {
        let revoked = mem::take(&mut self.revoking);
        revoked.keys().for_each(|partition| holders.remove(*partition));
        self.presence.must_act_by = None;
        !revoked.is_empty()
    }
}
