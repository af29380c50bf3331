//! Marks adopted objects for purging once they hold copies of records that are deleted.
//!
//! Merging moves the small extents of an adopted object to a segment, and their bytes stay behind. While the records
//! live, such copies do no harm, and rewriting the object for their sake would undo its adoption. But once one of the
//! records is deleted or compacted away, its copy must leave the bucket as soon as it would leave a segment.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::patience::patiently;
use super::sets::policies;
use crate::io::metastore::Store;
use crate::pure::ids::{EntryNumber, Offset, PartitionId};
use crate::pure::ledger::Copies;
use crate::services::journal::Journal;

/// How often to check. The last quarter of `--purge-after` is left for the check's own duration, and for the delay of
/// up to a minute before an agent asks for its turn.
pub fn interval(purge_after: Duration) -> Duration {
    purge_after * 3 / 4
}

pub struct CopyCheck<'a> {
    pub journal: &'a Journal,
    pub store: &'a Store,
}

impl CopyCheck<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let mut after = 0;
        loop {
            let notes = self.store.copies(after).await?;
            let Some((last, _)) = notes.last() else { return Ok(()) };
            after = *last;
            self.journal.barrier().await?;
            let outdated = self.outdated(notes).await?;
            if !outdated.is_empty() {
                patiently(|| async { Ok(self.store.give_up_copies(&outdated).await?) }).await?;
            }
        }
    }

    /// The notes that name a record which may be gone, or whose newest object is no longer in use. The older objects
    /// of such a note are about to expire too, or have been purged with it.
    async fn outdated(&self, notes: Vec<(EntryNumber, Copies)>) -> anyhow::Result<Vec<(EntryNumber, Copies)>> {
        let (mut partitions, mut newest) = (BTreeSet::new(), Vec::new());
        for (_, copies) in &notes {
            partitions.extend(copies.starts.iter().map(|(id, _)| *id));
            newest.extend(copies.objects.last().map(|holder| holder.object));
        }
        let policies = policies(self.journal, partitions);
        let compacted = BTreeMap::from_iter(self.store.compacted(&Vec::from_iter(policies.keys().copied())).await?);
        let used = self.store.are_used(&newest).await?;
        let used = BTreeSet::from_iter(newest.into_iter().zip(used).filter(|it| it.1 == Some(true)).map(|it| it.0));
        let is_whole = |&(id, start): &(PartitionId, Offset)| {
            policies.get(&id.topic).is_some_and(|policy| policy.compaction.is_none())
                && compacted.get(&id).is_none_or(|compacted| compacted.until <= start)
                && self.journal.ledger().kept_partition(id).is_some_and(|partition| partition.log_start_offset <= start)
        };
        let is_current = |copies: &Copies| {
            copies.objects.last().is_some_and(|holder| used.contains(&holder.object))
                && copies.starts.iter().all(is_whole)
        };
        Ok(notes.into_iter().filter(|(_, copies)| !is_current(copies)).collect())
    }
}
