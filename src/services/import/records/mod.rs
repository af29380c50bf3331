//! Copies this agent's share of an import's partitions.
//!
//! ```text
//! a fetcher for each broker of the source ─▶ gather ▶ upload, overlapping ▶ commit, in order
//! ```
//!
//! A fetcher does not wait for a commit before it fetches on. If one fails, it begins again from the ledger.

mod committer;
mod cursor;
mod fetcher;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::client::{Admin, Metadata, Target};
use super::{Imports, Shift, Source};
use crate::pure::format;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::Topic;
use crate::pure::limits::{
    IMPORT_OFFSETS_INTERVAL, IMPORT_REVIEW, INGEST_OBJECT_BYTES, SOURCE_METADATA_AGE, SOURCE_PARTITIONS_PER_FETCH,
    SOURCE_RETRY,
};
use committer::Chunk;
use fetcher::Fetcher;

/// What the fetchers of one import share.
struct Shared {
    imports: Arc<Imports>,
    source: Arc<Source>,
    /// The memory that each chunk holds bounds this queue.
    chunks: mpsc::UnboundedSender<Chunk>,
    fetch_bytes: usize,
    /// This agent's part of the import's rate.
    bytes_per_second: Option<u64>,
    next_fetch: Mutex<Instant>,
    /// A fetcher has met an error that newer metadata may explain.
    doubts: Notify,
}

/// What one fetcher reads.
#[derive(Clone, PartialEq)]
struct Assignment {
    address: String,
    partitions: Vec<(PartitionId, Target)>,
}

impl Shared {
    /// Waits until the rate allows another fetch.
    async fn pace(&self) {
        loop {
            let next = *self.next_fetch.lock();
            if next <= Instant::now() {
                return;
            }
            sleep_until(next).await;
        }
    }

    /// Counts what a fetch that was sent at `began` has brought.
    fn spend(&self, began: Instant, bytes: usize) {
        if let Some(rate) = self.bytes_per_second {
            let mut next = self.next_fetch.lock();
            *next = began.max(*next) + Duration::from_secs_f64(bytes as f64 / rate as f64);
        }
    }
}

impl Imports {
    pub(super) async fn copy_records(self: &Arc<Self>, source: &Arc<Source>, shift: &Shift) -> Infallible {
        let bytes_per_second = shift.plan.bytes_per_second.map(|rate| rate.div_ceil(shift.agents.len() as u64));
        // Several objects must fit in memory, so that uploads overlap.
        let object_bytes = INGEST_OBJECT_BYTES.min(self.memory[0].capacity() / 4);
        let fetch_bytes = bytes_per_second.map_or(object_bytes, |rate| object_bytes.min(rate.div_ceil(2) as usize));
        let (chunks, gathered) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            imports: self.clone(),
            source: source.clone(),
            chunks,
            fetch_bytes,
            bytes_per_second,
            next_fetch: Mutex::new(Instant::now()),
            doubts: Notify::new(),
        });
        let committing = committer::run(self.clone(), gathered, object_bytes * 3 / 4);
        let _committer = AbortOnDropHandle::new(tokio::spawn(committing));
        self.keep_assigning(&shared, shift).await
    }

    /// Keeps a fetcher running for each assignment, and replaces those whose partitions or leaders have changed.
    async fn keep_assigning(&self, shared: &Arc<Shared>, shift: &Shift) -> Infallible {
        let (source, trouble) = (&shared.source, self.troubles.watch(&shared.source.name));
        let topics_changed = || self.parts.journal.ledger().topics_changed();
        let (mut kept, mut fetchers) = (None, Vec::<(Assignment, AbortOnDropHandle<Infallible>)>::new());
        loop {
            let (seen, mut age) = (topics_changed(), SOURCE_RETRY);
            match Admin::resume(&mut kept, source, &shift.plan.cluster_id).await {
                Ok(admin) => {
                    let (assignments, stranded) = self.assign(&source.name, shift, &admin.metadata);
                    fetchers.retain(|(assignment, task)| assignments.contains(assignment) && !task.is_finished());
                    for assignment in assignments {
                        if !fetchers.iter().any(|(running, _)| *running == assignment) {
                            let task = tokio::spawn(Fetcher::new(shared.clone(), assignment.clone()).run());
                            fetchers.push((assignment, AbortOnDropHandle::new(task)));
                        }
                    }
                    age = if stranded.is_some() { IMPORT_OFFSETS_INTERVAL } else { SOURCE_METADATA_AGE };
                    trouble.set(stranded);
                    kept = Some(admin);
                }
                Err(error) => {
                    // The brokers' addresses may lead to another cluster by now.
                    fetchers.clear();
                    trouble.note::<()>(&Err(error));
                }
            }
            let due = Instant::now() + age;
            sleep(SOURCE_RETRY).await;
            while Instant::now() < due && topics_changed() == seen && shared.doubts.notified().now_or_never().is_none()
            {
                sleep(IMPORT_REVIEW).await;
            }
        }
    }

    /// This agent's partitions by their leaders. It also says why one of them cannot be fetched, if any cannot.
    fn assign(&self, name: &str, shift: &Shift, metadata: &Metadata) -> (Vec<Assignment>, Option<String>) {
        let (mut by_address, mut stranded) = (BTreeMap::<_, Vec<_>>::new(), None);
        let journal = &self.parts.journal;
        let describe = |topic: &Topic| (topic.name.clone(), topic.partition_ids());
        let copies =
            Vec::from_iter(journal.ledger().copies_of(name).map(|(topic, it)| (describe(topic), it.source_id)));
        for ((topic, ids), source_id) in copies {
            let mut mine: Vec<PartitionId> = Vec::new();
            journal.visit_each(ids, |ledger, id| mine.extend(ledger.copy_position(id).and(Some(id))));
            mine.retain(|id| self.owns(shift, &format::encode(id)));
            let Some(original) = metadata.topics.get(&topic).filter(|original| !original.replaces(source_id)) else {
                if !mine.is_empty() {
                    stranded = Some(format!("{topic} is no longer on the source, or may no longer be seen"));
                }
                continue;
            };
            for (leader, target) in original.targets(&topic) {
                let Ok(place) = mine.binary_search_by_key(&target.index, |id| id.index) else { continue };
                match metadata.brokers.get(&leader) {
                    Some(address) => by_address.entry(address).or_default().push((mine[place], target)),
                    None => stranded = Some(format!("{target} has no leader on the source")),
                }
            }
        }
        let assignments = by_address.iter().flat_map(|(address, partitions)| {
            let assignment = |some: &[_]| Assignment { address: (*address).clone(), partitions: some.to_vec() };
            partitions.chunks(SOURCE_PARTITIONS_PER_FETCH).map(assignment)
        });
        (assignments.collect(), stranded)
    }
}
