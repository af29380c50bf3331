//! Saving a share group, and holding answers back until that is done.
//!
//! One save is under way at a time, and the next takes all that has changed meanwhile. So the more members acknowledge,
//! the more of them share a journal entry.

use std::mem;

use futures::{FutureExt, StreamExt};

use super::call::ShareServed;
use super::owned::{Finished, Owned, Respond};
use crate::pure::ids::{EntryNumber, PartitionId};
use crate::pure::ledger::{DeleteGroup, SaveGroup, SaveSharePartitions};
use crate::pure::share::ShareResponse;
use crate::services::coordinator::{CoordinatorError, expiry};

type Held = Vec<(Respond, ShareServed)>;

#[derive(Default)]
pub struct Saves {
    /// The answers that wait for the save which is under way, if one is.
    present: Option<Held>,
    /// The partitions that this save gives their first row.
    starting: Vec<PartitionId>,
    next: Held,
}

impl Saves {
    pub fn is_under_way(&self) -> bool {
        self.present.is_some()
    }

    /// The answer leaves once all that has changed so far is saved.
    pub fn hold(&mut self, respond: Respond, served: ShareServed) {
        self.next.push((respond, served));
    }

    pub fn fail(&mut self, failure: &CoordinatorError) {
        for (respond, served) in self.present.take().into_iter().flatten().chain(self.next.drain(..)) {
            // An acknowledgement may have been saved. If it were repeated at the next owner, that would call it invalid.
            let is_acknowledgement = matches!(served, Ok(ShareResponse::Acknowledged(_)));
            let is_in_doubt = is_acknowledgement && *failure == CoordinatorError::Moved;
            _ = respond.send(Err(if is_in_doubt { CoordinatorError::Unavailable } else { failure.clone() }));
        }
    }
}

fn answer(held: Held) {
    held.into_iter().for_each(|(respond, served)| _ = respond.send(served));
}

impl Owned {
    /// Begins a save, unless one is under way or nothing has changed.
    pub fn save(&mut self) -> Result<(), CoordinatorError> {
        if self.saves.is_under_way() {
            return Ok(());
        }
        let (changes, partitions) = (self.group.take_changes(), self.queue.take_changes());
        if changes.is_none() && partitions.is_empty() {
            answer(mem::take(&mut self.saves.next));
            return Ok(());
        }
        let (members, starting) = self.stored(|stored| {
            let starting = partitions.keys().copied().filter(|id| stored.share_partition(*id).is_none()).collect();
            (changes.and_then(|changes| SaveGroup::of(self.claim.clone(), stored, changes)), starting)
        })?;
        self.saves.starting = starting;
        self.saves.present = Some(mem::take(&mut self.saves.next));
        let (coordinator, term, claim) = (self.coordinator.clone(), self.term.clone(), self.claim.clone());
        let save = async move {
            let revision = claim.revision;
            // The partitions go first, because saving the members ends the revision that the claim names.
            let mut state = None;
            if !partitions.is_empty() {
                state = Some(coordinator.submit(&term, SaveSharePartitions { claim, partitions }).await);
            }
            let mut membership = None;
            if let Some(members) = members {
                coordinator.metrics.group_saves.inc();
                membership = Some(coordinator.submit(&term, members).await);
            }
            if let Some(outcome) = state {
                outcome.await?;
            }
            if let Some(outcome) = membership { outcome.await } else { Ok(revision) }
        };
        self.pending.push(save.map(Finished::Save).boxed());
        Ok(())
    }

    pub fn finish_save(&mut self, outcome: Result<EntryNumber, CoordinatorError>) -> Result<(), CoordinatorError> {
        self.claim.revision = outcome?;
        // If the term has ended, another copy of the group may have been loaded before this save was applied. That copy
        // would deliver the records again, so their acceptance must not be confirmed.
        self.check_claim()?;
        answer(self.saves.present.take().unwrap_or_default());
        self.queue.offer(mem::take(&mut self.saves.starting));
        Ok(())
    }

    /// Whether the group has neither members nor offsets, and has been so for long enough to be forgotten.
    pub fn is_abandoned(&self) -> Result<bool, CoordinatorError> {
        let Ok(now) = self.coordinator.cluster.journal_time() else { return Ok(false) };
        let retention = self.coordinator.settings.offsets_retention;
        let is_blank = self.group.is_empty() && self.queue.partitions().next().is_none();
        self.stored(|stored| is_blank && expiry::is_abandoned(stored, retention, now))
    }

    /// Deletes a group that has no members, and ends its task.
    pub async fn delete(&mut self, with_offsets: bool, respond: Respond) -> Result<(), CoordinatorError> {
        self.save()?;
        while self.saves.is_under_way() {
            let finished = self.pending.next().await.ok_or(CoordinatorError::Unavailable)?;
            self.finish(finished)?;
            self.save()?;
        }
        let delete = DeleteGroup { claim: self.claim.clone(), with_offsets };
        let deleted = self.coordinator.propose(&self.term, delete).await;
        _ = respond.send(deleted.map(|()| ShareResponse::Done));
        Err(CoordinatorError::Moved)
    }
}
