//! A share group's records in all its partitions: who gets which, and what has to be saved.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::partition::{Company, Lock, SharePartition};
use super::runs::count;
use super::{
    AcknowledgeError, AcknowledgeType, Acknowledgements, Acquired, Acquisition, Amendment, DeadLetters, Holder, Rules,
    Tally,
};
use crate::pure::format::v2::shares::SharePartitionRow;
use crate::pure::group::MemberId;
use crate::pure::ids::{Offset, PartitionId, Timestamp};

/// What a partition has to offer.
#[derive(Clone, Debug)]
pub struct Supply {
    /// From the log's start to the end that the group's isolation level allows.
    pub offsets: Range<Offset>,
    /// How many members fetch from the partition.
    pub sharers: u64,
}

impl Supply {
    /// The most that one fetch gets. Without this limit, a few members would take all the partition's locks.
    fn portion(&self, rules: &Rules) -> u64 {
        (rules.max_locks / self.sharers.max(1)).max(1)
    }
}

#[derive(Debug, Default)]
pub struct Queue {
    partitions: BTreeMap<PartitionId, SharePartition>,
    /// The partitions that are not idle, so that looking for locks costs nothing in the others.
    busy: BTreeSet<PartitionId>,
    /// Those of them with records that wait for their dead letters.
    owing: BTreeSet<PartitionId>,
    unsaved: BTreeSet<PartitionId>,
    /// The partitions in which a waiting fetch may find more than it did.
    freed: BTreeSet<PartitionId>,
    /// The members that were given a record's last delivery, with its partition. They may have acknowledged it since.
    on_last_delivery: BTreeMap<MemberId, PartitionId>,
    /// Counts fetches, so that they do not all begin with the same partition.
    turn: u64,
    pub tally: Tally,
}

impl Queue {
    pub fn resume<'a>(rows: impl Iterator<Item = (PartitionId, &'a SharePartitionRow)>) -> Queue {
        let partitions = BTreeMap::from_iter(rows.map(|(id, row)| (id, SharePartition::resume(row))));
        let busy = partitions.iter().filter(|(_, partition)| !partition.is_idle()).map(|(id, _)| *id).collect();
        let owing = partitions.iter().filter(|(_, it)| it.owes_dead_letters()).map(|(id, _)| *id).collect();
        Queue { partitions, busy, owing, ..Queue::default() }
    }

    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.partitions.keys().copied()
    }

    pub fn has(&self, id: PartitionId) -> bool {
        self.partitions.contains_key(&id)
    }

    /// Whether the partition was added to its topic after the group began to read that. It is so if the group has other
    /// partitions of the topic, and all of them have lower numbers.
    pub fn is_added(&self, id: PartitionId) -> bool {
        let last = self.partitions.range(..=PartitionId { index: i32::MAX, ..id }).next_back();
        last.is_some_and(|(last, _)| last.topic == id.topic && last.index < id.index)
    }

    /// Starts a partition anew at an offset, or with `None` forgets it.
    pub fn set_start(&mut self, id: PartitionId, start: Option<Offset>) {
        match start {
            Some(start) => {
                self.partitions.insert(id, SharePartition::resume(&SharePartitionRow { start, runs: Vec::new() }))
            }
            None => self.partitions.remove(&id),
        };
        self.note(id, true);
    }

    /// Locks up to `max_records` for `holder`, in those of `partitions` that have a supply.
    pub fn acquire(
        &mut self,
        holder: &Arc<Holder>,
        partitions: &[PartitionId],
        max_records: u64,
        supply: impl Fn(PartitionId) -> Option<Supply>,
        now: Timestamp,
        rules: &Rules,
    ) -> Acquisition {
        let mut acquisition = Acquisition { is_read_committed: rules.is_read_committed, ..Acquisition::default() };
        if self.on_last_delivery.get(&holder.member).is_some_and(|id| self.holds(&holder.member, *id)) {
            return Acquisition { awaits_acknowledgement: true, ..acquisition };
        }
        self.on_last_delivery.remove(&holder.member);
        self.turn = self.turn.wrapping_add(1);
        let mut left = max_records;
        for id in in_turn(partitions, self.turn) {
            let Some(supply) = supply(id) else { continue };
            self.follow_log_start(id, supply.offsets.start);
            let Some(partition) = self.partitions.get(&id) else { continue };
            let Some((_, deliveries)) = partition.available(supply.offsets.end, rules).next() else { continue };
            let company = Company::after(deliveries, rules);
            let wanted = match company {
                Company::Any => left,
                _ if !acquisition.partitions.is_empty() => continue,
                Company::Fewer(divisor) => (left / divisor).max(1),
                // Passing over the record would starve it, because a member that fetches ahead always holds something.
                Company::Alone if self.busy.iter().any(|id| self.holds(&holder.member, *id)) => {
                    return Acquisition { awaits_acknowledgement: true, ..acquisition };
                }
                Company::Alone => {
                    self.on_last_delivery.insert(holder.member.clone(), id);
                    1
                }
            };
            let ranges = choose(partition, &supply, company, wanted.min(supply.portion(rules)), rules);
            left = left.saturating_sub(ranges.iter().map(|it| count(&it.offsets)).sum());
            self.lock(id, &ranges, holder, now + rules.lock_duration);
            acquisition.partitions.push((id, ranges));
            if left == 0 || company != Company::Any {
                break;
            }
        }
        acquisition.partitions.retain(|(_, ranges)| !ranges.is_empty());
        acquisition
    }

    /// Corrects an acquisition once its records have been read. Gives the rest of the last batch, if that was asked for
    /// and the member can have all of it.
    pub fn amend(
        &mut self,
        holder: &Arc<Holder>,
        id: PartitionId,
        amendment: &Amendment,
        supply: &Supply,
        now: Timestamp,
        rules: &Rules,
    ) -> Option<Acquired> {
        let partition = self.partitions.get_mut(&id)?;
        partition.give_back(&amendment.unsent, holder);
        let has_skipped = partition.skip(&amendment.gaps, holder);
        let rest = amendment.rest.as_ref().and_then(|rest| {
            let own = partition.locks().filter(|lock| lock.holder == *holder).map(|lock| lock.deliveries).max()?;
            let mut available = partition.available(supply.offsets.end, rules);
            let (_, deliveries) = available.find(|(it, _)| it.start == rest.start && rest.end <= it.end)?;
            let is_ordinary = Company::after(deliveries.max(own - 1), rules) == Company::Any;
            // Half, because the member has just been given up to a portion already.
            let is_fair = count(rest) <= supply.portion(rules) / 2;
            (is_ordinary && is_fair).then(|| Acquired { offsets: rest.clone(), deliveries: deliveries + 1 })
        });
        self.note(id, has_skipped);
        self.lock(id, rest.as_slice(), holder, now + rules.lock_duration);
        rest
    }

    pub fn acknowledge(
        &mut self,
        member: &str,
        id: PartitionId,
        acknowledgements: &Acknowledgements,
        log_start: Offset,
        now: Timestamp,
        rules: &Rules,
    ) -> Result<(), AcknowledgeError> {
        self.follow_log_start(id, log_start);
        let partition = self.partitions.get_mut(&id).ok_or(AcknowledgeError::NotHeld)?;
        partition.acknowledge(member, acknowledgements, log_start, now, rules, &mut self.tally)?;
        self.note(id, acknowledgements.iter().any(|(_, kind)| *kind != AcknowledgeType::Renew));
        Ok(())
    }

    /// Ends the locks for which `is_over` holds, as failed deliveries. It is given each lock's partition, holder and
    /// time of expiry.
    pub fn abandon(&mut self, is_over: impl Fn(PartitionId, &Holder, Timestamp) -> bool, rules: &Rules) {
        for id in self.busy.clone() {
            let is_over = |lock: &Lock| is_over(id, &lock.holder, lock.expires);
            if self.partitions.get_mut(&id).is_some_and(|it| it.abandon(is_over, rules, &mut self.tally)) {
                self.note(id, true);
            }
        }
        let mut members = mem::take(&mut self.on_last_delivery);
        members.retain(|member, id| self.holds(member, *id));
        self.on_last_delivery = members;
    }

    /// Up to `most` of the records that wait for their dead letters, in the partitions that can be read.
    pub fn dead_letters(
        &self,
        mut most: u64,
        is_readable: impl Fn(PartitionId) -> bool,
    ) -> Vec<(PartitionId, DeadLetters)> {
        let owing = Vec::from_iter(self.owing.iter().copied().filter(|id| is_readable(*id)));
        let partitions = in_turn(&owing, self.turn).filter_map(|id| Some((id, self.partitions.get(&id)?)));
        let all = partitions.flat_map(|(id, partition)| partition.dead_letters().map(move |it| (id, it)));
        let within = all.map_while(|(id, mut letters)| {
            letters.offsets = take(letters.offsets, &mut most)?;
            Some((id, letters))
        });
        within.collect()
    }

    /// Finishes records whose dead letters are written.
    pub fn archive(&mut self, written: &[(PartitionId, DeadLetters)]) {
        for run in written.chunk_by(|(a, _), (b, _)| a == b) {
            let ranges = Vec::from_iter(run.iter().map(|(_, letters)| letters.offsets.clone()));
            if self.partitions.get_mut(&run[0].0).is_some_and(|partition| partition.archive(&ranges)) {
                self.note(run[0].0, true);
            }
        }
    }

    /// Whether dropping it would lose a lock, or leave a dead letter unwritten.
    pub fn is_in_use(&self) -> bool {
        let mut busy = self.busy.iter().filter_map(|id| self.partitions.get(id));
        !self.owing.is_empty() || busy.any(|partition| partition.locks().next().is_some())
    }

    /// Makes the fetches that are waiting look at these partitions again.
    pub fn offer(&mut self, partitions: Vec<PartitionId>) {
        self.freed.extend(partitions);
    }

    pub fn take_freed(&mut self) -> BTreeSet<PartitionId> {
        mem::take(&mut self.freed)
    }

    /// The partitions that may have changed since the last call. If they cannot be saved, this copy must be dropped.
    pub fn take_changes(&mut self) -> BTreeMap<PartitionId, Option<SharePartitionRow>> {
        let changed = mem::take(&mut self.unsaved).into_iter();
        changed.map(|id| (id, self.partitions.get(&id).map(SharePartition::row))).collect()
    }

    fn holds(&self, member: &str, id: PartitionId) -> bool {
        self.partitions.get(&id).is_some_and(|partition| partition.locks().any(|lock| lock.holder.member == member))
    }

    fn lock(&mut self, id: PartitionId, ranges: &[Acquired], holder: &Arc<Holder>, expires: Timestamp) {
        if let Some(partition) = self.partitions.get_mut(&id).filter(|_| !ranges.is_empty()) {
            partition.acquire(ranges, holder, expires);
            self.busy.insert(id);
        }
    }

    fn follow_log_start(&mut self, id: PartitionId, log_start: Offset) {
        if self.partitions.get_mut(&id).is_some_and(|partition| partition.follow_log_start(log_start)) {
            self.note(id, true);
        }
    }

    fn note(&mut self, id: PartitionId, must_save: bool) {
        if self.partitions.get(&id).is_none_or(SharePartition::is_idle) {
            self.busy.remove(&id);
        }
        if self.partitions.get(&id).is_some_and(SharePartition::owes_dead_letters) {
            self.owing.insert(id);
        } else {
            self.owing.remove(&id);
        }
        self.unsaved.extend(must_save.then_some(id));
        self.freed.insert(id);
    }
}

/// All of `partitions`, from one that depends on `turn`. The turn is hashed, or two members with two partitions each
/// that fetch alternately would always begin with the same one, and never reach the other while that has records.
fn in_turn(partitions: &[PartitionId], turn: u64) -> impl Iterator<Item = PartitionId> {
    let (later, first) = partitions.split_at(xxh3_64(&turn.to_le_bytes()) as usize % partitions.len().max(1));
    first.iter().chain(later).copied()
}

/// The first `most` available records that may come in this company. They lie close together, because the agent that
/// asked reads everything from the first to the last.
fn choose(
    partition: &SharePartition,
    supply: &Supply,
    company: Company,
    mut most: u64,
    rules: &Rules,
) -> Vec<Acquired> {
    let mut chosen: Vec<Acquired> = Vec::new();
    for (offsets, before) in partition.available(supply.offsets.end, rules) {
        let is_far = chosen.first().is_some_and(|first| offsets.start.abs_diff(first.offsets.start) > rules.max_locks);
        if is_far || Company::after(before, rules) != company {
            break;
        }
        let Some(offsets) = take(offsets, &mut most) else { break };
        chosen.push(Acquired { offsets, deliveries: before.saturating_add(1) });
    }
    chosen
}

/// As many of `offsets` as are `left`, which goes down by that many. `None` if that is none.
fn take(offsets: Range<Offset>, left: &mut u64) -> Option<Range<Offset>> {
    let taken = count(&offsets).min(*left);
    *left -= taken;
    (taken > 0).then(|| offsets.start..offsets.start.saturating_add_unsigned(taken))
}
