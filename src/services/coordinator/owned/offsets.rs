//! What a group's owner does about its offsets: noticing commits that go back, and deleting and expiring them.

use std::collections::{BTreeMap, BTreeSet};

use super::Owned;
use crate::pure::ids::{PartitionId, Timestamp};
use crate::pure::ledger::{DeleteGroup, DeleteOffsets, OffsetAndMetadata};
use crate::pure::limits::{LEDGER_PAGE_ROWS, PROPOSED_OFFSETS};
use crate::services::coordinator::{CoordinatorError, expiry};

impl Owned {
    pub(super) fn would_rewind(
        &self,
        offsets: &BTreeMap<PartitionId, OffsetAndMetadata>,
    ) -> Result<bool, CoordinatorError> {
        self.stored(|stored| {
            offsets.iter().any(|(partition, new)| {
                let committed = stored.offset(*partition).map(|old| &old.value.offset);
                committed.max(self.proposed.get(partition)) > Some(&new.offset)
            })
        })
    }

    pub(super) fn note_proposed(&mut self, offsets: &BTreeMap<PartitionId, OffsetAndMetadata>) {
        // Entries for deleted topics, and for commits that the ledger refused, are never overwritten. So the map is
        // emptied when it grows well beyond the group's stored offsets.
        let beyond_allowance = self.proposed.len().saturating_sub(PROPOSED_OFFSETS);
        if beyond_allowance > self.stored(|stored| stored.offsets().take(beyond_allowance).count()).unwrap_or(0) {
            self.proposed.clear();
        }
        self.proposed.extend(offsets.iter().map(|(partition, value)| (*partition, value.offset)));
    }

    pub(super) async fn delete(&self, with_offsets: bool) -> Result<(), CoordinatorError> {
        if with_offsets {
            // The command that deletes the group must not hold the ledger's lock for long, so it is left one page.
            let surplus =
                self.stored(|stored| stored.kept_offsets().skip(LEDGER_PAGE_ROWS).map(|(id, _)| id).collect())?;
            self.remove_offsets(surplus, None).await?;
        }
        self.coordinator.propose(&self.term, DeleteGroup { claim: self.claim.clone(), with_offsets }).await
    }

    pub(super) async fn delete_offsets(
        &self,
        partitions: Vec<PartitionId>,
    ) -> Result<BTreeSet<PartitionId>, CoordinatorError> {
        let in_use = self.group.topics_in_use(&self.coordinator.catalog())?;
        let (spared, mut partitions): (Vec<_>, Vec<_>) =
            partitions.into_iter().partition(|each| in_use.contains(&each.topic));
        // A commit that the ledger does not show yet has not been acknowledged, so it may count as coming later.
        self.stored(|stored| {
            partitions.retain(|each| stored.offset(*each).is_some() || stored.has_pending_offset(*each))
        })?;
        self.remove_offsets(partitions, None).await.map(|()| spared.into_iter().collect())
    }

    pub(super) async fn expire_offsets(&self) -> Result<(), CoordinatorError> {
        let topics_changed = || self.coordinator.journal.ledger().topics_changed();
        let seen = topics_changed();
        let Ok(in_use) = self.group.topics_in_use(&self.coordinator.catalog()) else { return Ok(()) };
        let Ok(now) = self.coordinator.cluster.journal_time() else { return Ok(()) };
        let retention = self.coordinator.settings.offsets_retention;
        let (partitions, times): (Vec<_>, Vec<_>) =
            self.stored(|stored| expiry::expired(stored, &in_use, retention, now))?.into_iter().unzip();
        // A topic that was undeleted meanwhile is missing from `in_use`, though members may subscribe to it.
        if topics_changed() != seen {
            return Ok(());
        }
        self.remove_offsets(partitions, times.into_iter().max()).await?;
        if self.stored(|stored| !stored.has_offsets() && expiry::is_abandoned(stored, retention, now))? {
            self.delete(false).await?;
        }
        Ok(())
    }

    async fn remove_offsets(
        &self,
        partitions: Vec<PartitionId>,
        committed_by: Option<Timestamp>,
    ) -> Result<(), CoordinatorError> {
        for page in partitions.chunks(LEDGER_PAGE_ROWS) {
            let delete = DeleteOffsets { claim: self.claim.clone(), partitions: page.into(), committed_by };
            self.coordinator.propose(&self.term, delete).await?;
        }
        Ok(())
    }
}
