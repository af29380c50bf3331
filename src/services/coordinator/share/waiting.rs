//! Fetches that wait at the owner for records, first come, first served.

use std::mem;
use std::sync::Arc;

use tokio::time::Instant;

use super::owned::{Owned, Respond};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::Ledger;
use crate::pure::limits::{SHARE_PAUSE, SHARE_WAIT};
use crate::pure::share::{Acquire, Acquisition, Amendment, Holder, Rules, ShareGroup, ShareResponse, Supply};

pub struct Waiter {
    holder: Arc<Holder>,
    partitions: Vec<PartitionId>,
    max_records: u64,
    pub deadline: Instant,
    /// What it found when it last looked, or `None` if it has not looked yet.
    found: Option<Acquisition>,
    respond: Respond,
}

impl Waiter {
    fn answer(self) {
        _ = self.respond.send(Ok(ShareResponse::Acquired(self.found.unwrap_or_default())));
    }
}

impl Owned {
    pub fn admit_waiter(&mut self, acquire: Acquire, respond: Respond) {
        let Acquire { holder, partitions, max_records, wait } = acquire;
        self.chores.hear_from(holder.agent);
        let (holder, deadline) = (Arc::new(holder), Instant::now() + wait.min(SHARE_WAIT));
        self.waiters.push(Waiter {
            holder,
            partitions,
            max_records: max_records.into(),
            deadline,
            found: None,
            respond,
        });
    }

    pub fn dismiss_waiters(&mut self, holder: &Holder) {
        self.waiters.extract_if(.., |waiter| *waiter.holder == *holder).for_each(Waiter::answer);
    }

    /// A new fetch looks in all its partitions. One that has waited looks only where something has happened since.
    pub fn serve_waiters(&mut self) {
        let mut changed = self.queue.take_freed();
        changed.extend(self.watch.take_moved());
        let now = Instant::now();
        for mut waiter in mem::take(&mut self.waiters).into_iter().filter(|waiter| !waiter.respond.is_closed()) {
            let own = Vec::from_iter(changed.iter().copied().filter(|id| waiter.partitions.binary_search(id).is_ok()));
            let partitions = if waiter.found.is_none() { &waiter.partitions } else { &own };
            if !partitions.is_empty() {
                waiter.found = Some(self.acquire(&waiter.holder, partitions, waiter.max_records));
            }
            if waiter.found.as_ref().is_some_and(|found| found.awaits_acknowledgement) {
                waiter.deadline = waiter.deadline.min(now + SHARE_PAUSE);
            }
            if waiter.deadline <= now || waiter.found.as_ref().is_some_and(|found| !found.partitions.is_empty()) {
                waiter.answer();
            } else {
                self.waiters.push(waiter);
            }
        }
    }

    pub fn amend(&mut self, holder: Holder, amendments: Vec<(PartitionId, Amendment)>) -> Acquisition {
        let (holder, now) = (Arc::new(holder), self.now());
        let amend = |(id, amendment): (PartitionId, Amendment)| {
            let supply = supply(&self.coordinator.journal.ledger(), id, &self.group, &self.rules)?;
            Some((id, vec![self.queue.amend(&holder, id, &amendment, &supply, now, &self.rules)?]))
        };
        Acquisition { partitions: amendments.into_iter().filter_map(amend).collect(), ..Acquisition::default() }
    }

    fn acquire(&mut self, holder: &Arc<Holder>, partitions: &[PartitionId], max_records: u64) -> Acquisition {
        let now = self.now();
        let ledger = self.coordinator.journal.ledger();
        let stored = ledger.group(&self.claim.group);
        // Until a partition's start offset is saved, the next owner could choose a later one. What had been delivered
        // from before that and not accepted would be lost.
        let saved =
            |id: PartitionId| stored?.share_partition(id).and_then(|_| supply(&ledger, id, &self.group, &self.rules));
        self.queue.acquire(holder, partitions, max_records, saved, now, &self.rules)
    }
}

fn supply(ledger: &Ledger, id: PartitionId, group: &ShareGroup, rules: &Rules) -> Option<Supply> {
    let partition = ledger.partition(id)?;
    let end = if rules.is_read_committed { partition.last_stable_offset() } else { partition.high_watermark };
    Some(Supply { offsets: partition.log_start_offset..end, sharers: group.sharers(id) })
}
