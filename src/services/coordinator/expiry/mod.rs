//! When offsets and groups are forgotten.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use super::Coordinator;
use super::call::GroupCall;
use crate::pure::ids::{PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{GroupId, StoredGroup};
use crate::pure::limits::{PARALLEL_GROUPS, UNUSED_GROUP_AGE};
use crate::runtime::clock;

/// The offsets that have outlived their retention, and when each was committed.
pub fn expired(
    group: StoredGroup<'_>,
    in_use: &BTreeSet<TopicId>,
    retention: Duration,
    now: Timestamp,
) -> Vec<(PartitionId, Timestamp)> {
    // Consumers of a quiet topic may not have committed for long, so the time counts from when the last one left.
    let emptied_at = if group.has_members() { Timestamp::default() } else { group.changed_at };
    let unused = group.offsets().filter(|(partition, _)| !in_use.contains(&partition.topic));
    unused
        .filter(|(_, offset)| match offset.retention {
            Some(chosen) => offset.committed_at + chosen <= now,
            None => offset.committed_at.max(emptied_at) + retention <= now,
        })
        .map(|(partition, offset)| (partition, offset.committed_at))
        .collect()
}

/// Whether the group may go once it has no offsets.
pub fn is_abandoned(group: StoredGroup<'_>, retention: Duration, now: Timestamp) -> bool {
    !group.has_members() && group.changed_at + retention.min(UNUSED_GROUP_AGE) <= now
}

impl Coordinator {
    /// Has the owners expire what is due. Groups with members are always asked: that gives an owner to one whose owner
    /// and members are all gone, and so lets its sessions run out.
    pub async fn expire_offsets(self: &Arc<Self>) {
        let now = clock::now();
        let retention = self.settings.offsets_retention;
        let needs_a_look = |group: StoredGroup<'_>| {
            group.has_members()
                || group.share_partitions().any(|(_, row)| row.owes_dead_letters())
                || (!group.has_offsets() && is_abandoned(group, retention, now))
                || !expired(group, &BTreeSet::new(), retention, now).is_empty()
        };
        let due: Vec<GroupId> =
            self.journal.ledger().groups().filter(|group| needs_a_look(*group)).map(|group| group.id.clone()).collect();
        let expire = |group: GroupId| async move {
            if let Err(error) = self.call(&group, GroupCall::Expire).await {
                tracing::debug!(?group, %error, "could not expire offsets");
            }
        };
        futures::stream::iter(due).for_each_concurrent(PARALLEL_GROUPS, expire).await;
    }
}
