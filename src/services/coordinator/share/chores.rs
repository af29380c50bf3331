//! What a share group's owner does unasked: ending sessions and locks, choosing start offsets, and dead letters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use tokio::time::Instant;

use super::owned::{Finished, Owned};
use crate::pure::group::Epoch;
use crate::pure::ids::{EntryNumber, Incarnation, Offset, PartitionId};
use crate::pure::limits::{AGENT_EXPIRY, DEAD_LETTERS, LAG_LOOKUPS};
use crate::pure::share::{DeadLetters, Reset};
use crate::runtime::clock;

#[derive(Default)]
pub struct Chores {
    /// When each agent was last known to be alive.
    agents: BTreeMap<Incarnation, Instant>,
    topics_changed: EntryNumber,
    /// The assignment for whose partitions start offsets have been chosen.
    started: Option<(Epoch, Option<u64>)>,
    search: Job,
    dead_letters: Job,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Job {
    #[default]
    Ready,
    Running,
    /// It is ready again at the next tick.
    Failed,
}

impl Chores {
    /// An agent that has just started may call before the roster shows it.
    pub fn hear_from(&mut self, agent: Incarnation) {
        self.agents.insert(agent, Instant::now());
    }
}

impl Owned {
    pub fn tick(&mut self) {
        let now = self.now();
        self.group.expire(now);
        let chores = &mut self.chores;
        self.coordinator.cluster.roster().agents.keys().for_each(|agent| chores.hear_from(*agent));
        chores.hear_from(self.claim.owner);
        chores.agents.retain(|_, heard| heard.elapsed() < AGENT_EXPIRY);
        // A session ends with its agent, which cannot say so if it was killed.
        self.queue
            .abandon(|_, holder, expires| expires <= now || !chores.agents.contains_key(&holder.agent), &self.rules);
        for job in [&mut chores.search, &mut chores.dead_letters].into_iter().filter(|job| **job == Job::Failed) {
            *job = Job::Ready;
        }
        self.forget_deleted_topics();
    }

    /// The partitions of a topic that can be undeleted stay in the queue, without their locks. If they were dropped, the
    /// undeleted topic would look new, and the group would start on it anew.
    fn forget_deleted_topics(&mut self) {
        let ledger = self.coordinator.journal.ledger();
        if std::mem::replace(&mut self.chores.topics_changed, ledger.topics_changed()) != ledger.topics_changed() {
            self.queue.abandon(|id, _, _| !ledger.has_partition(id), &self.rules);
            let purged = Vec::from_iter(self.queue.partitions().filter(|id| !ledger.keeps_partition(*id)));
            drop(ledger);
            purged.into_iter().for_each(|id| self.set_start(id, None));
        }
    }

    /// Chooses where to start in the partitions that are assigned for the first time.
    pub fn start_partitions(&mut self) {
        let assignment = Some(self.group.assignment_version());
        if self.chores.search != Job::Ready || std::mem::replace(&mut self.chores.started, assignment) == assignment {
            return;
        }
        let ledger = self.coordinator.journal.ledger();
        let new = self.group.partitions().filter(|id| !self.queue.has(*id));
        let new = Vec::from_iter(
            new.filter_map(|id| ledger.partition(id).map(|it| (id, it.log_start_offset..it.high_watermark))),
        );
        drop(ledger);
        // A partition that was added to a topic may have got records before any member heard of it.
        let (added, new): (Vec<_>, Vec<_>) = new.into_iter().partition(|(id, _)| self.queue.is_added(*id));
        added.into_iter().for_each(|(id, log)| self.set_start(id, Some(log.start)));
        match self.rules.reset {
            Reset::Earliest => new.into_iter().for_each(|(id, log)| self.set_start(id, Some(log.start))),
            Reset::Latest => new.into_iter().for_each(|(id, log)| self.set_start(id, Some(log.end))),
            Reset::ByDuration(_) if new.is_empty() => {}
            Reset::ByDuration(age) => self.search(new.into_iter().map(|(id, _)| id).collect(), age),
        }
    }

    fn search(&mut self, partitions: Vec<PartitionId>, age: Duration) {
        self.chores.started = None;
        self.chores.search = Job::Failed;
        let Some(log) = self.coordinator.log.get().cloned() else { return };
        self.chores.search = Job::Running;
        let time = clock::wall() - age;
        let find = move |id: PartitionId| {
            let log = log.clone();
            async move { (id, log.offset_at(id, time).await) }
        };
        let found = stream::iter(partitions).map(find).buffered(LAG_LOOKUPS).collect::<Vec<_>>();
        self.pending.push(found.map(Finished::Search).boxed());
    }

    pub fn finish_search(&mut self, found: Vec<(PartitionId, anyhow::Result<Offset>)>) {
        self.chores.search = Job::Ready;
        // A topic starts whole or not at all. Otherwise its remaining partitions would be taken for added ones.
        let failed = BTreeSet::from_iter(found.iter().filter(|(_, offset)| offset.is_err()).map(|(id, _)| id.topic));
        for (id, offset) in found {
            match offset {
                Ok(offset) if !self.queue.has(id) && !failed.contains(&id.topic) => self.set_start(id, Some(offset)),
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(group = ?self.claim.group, %error, "cannot find a share group's start offset; will try again");
                    self.chores.search = Job::Failed;
                }
            }
        }
    }

    pub fn write_dead_letters(&mut self) {
        if self.chores.dead_letters != Job::Ready {
            return;
        }
        let records = self.queue.dead_letters(DEAD_LETTERS, |id| self.coordinator.journal.ledger().has_partition(id));
        match (self.rules.dead_letters.clone(), self.coordinator.log.get().cloned()) {
            _ if records.is_empty() => {}
            // The config has been removed since they failed.
            (None, _) => self.queue.archive(&records),
            (Some(_), None) => {}
            (Some(queue), Some(log)) => {
                self.chores.dead_letters = Job::Running;
                let group = self.claim.group.clone();
                let write = async move { log.write_dead_letters(&group, &queue, records).await };
                self.pending.push(write.map(Finished::DeadLetters).boxed());
            }
        }
    }

    /// Kafka gives a record up if its letter cannot be written. Here it waits, so that mending the topic loses nothing.
    pub fn finish_dead_letters(&mut self, outcome: anyhow::Result<Vec<(PartitionId, DeadLetters)>>) {
        self.chores.dead_letters = match outcome {
            Ok(written) => {
                self.queue.archive(&written);
                Job::Ready
            }
            Err(error) => {
                self.coordinator.metrics.dead_letter_errors.inc();
                tracing::warn!(group = ?self.claim.group, %error, "cannot write dead letters; will try again");
                Job::Failed
            }
        };
    }
}
