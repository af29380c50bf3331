//! Model clients of every kind come, go and die, replies get lost, and the group changes hands.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::pure::group::embedded::Subscription;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Eager,
    Cooperative,
    Kip848,
}

#[derive(Debug)]
struct Consumer {
    style: Style,
    identity: Identity,
    epoch: Epoch,
    /// What it is reading right now.
    owned: Vec<i32>,
    /// Its latest assignment. It takes a turn to stop reading what is not in it.
    granted: Vec<i32>,
    next: Next,
    leads: bool,
    waiting: Option<Ticket>,
}

#[derive(Clone, Debug)]
enum Next {
    Join,
    Sync(Joined),
    Heartbeat,
}

struct World {
    owner: Owner,
    consumers: Vec<Option<Consumer>>,
    partitions: i32,
    /// The partition count that a classic leader last assigned for.
    assigned_for: i32,
    started: usize,
}

impl World {
    fn start(&mut self, slot: usize, style: Style) {
        self.started += 1;
        // A restarted static member hides a revocation from a cooperative leader, in Kafka too.
        let instance = (slot < 2 && style != Style::Cooperative).then(|| format!("slot-{slot}"));
        let member = if style == Style::Kip848 { format!("member-{}", self.started) } else { String::new() };
        self.consumers[slot].get_or_insert(Consumer {
            style,
            identity: Identity { member, instance },
            epoch: 0,
            owned: Vec::new(),
            granted: Vec::new(),
            next: Next::Join,
            leads: false,
            waiting: None,
        });
    }

    fn stop(&mut self, slot: usize) {
        let Some(Consumer { style, identity, .. }) = self.consumers[slot].take() else { return };
        let epoch = if identity.instance.is_some() { ConsumerHeartbeat::AWAY } else { ConsumerHeartbeat::LEAVE };
        self.owner.send(match style {
            Style::Kip848 => Request::ConsumerHeartbeat(ConsumerHeartbeat { identity, ..idle("", epoch) }),
            Style::Eager | Style::Cooperative => Request::Leave(vec![identity]),
        });
    }

    fn turn(&mut self, slot: usize, loses_reply: bool) {
        let Some(mut consumer) = self.consumers[slot].take() else { return };
        let ticket = consumer.waiting.take().unwrap_or_else(|| {
            let request = self.next_request(&mut consumer);
            let assigns = matches!(&request, Request::Sync(sync) if !sync.assignments.is_empty());
            let was_syncing = self.owner.state() == State::CompletingRebalance;
            let ticket = self.owner.send(request);
            if assigns && was_syncing && self.owner.state() == State::Stable {
                self.assigned_for = self.partitions;
            }
            ticket
        });
        consumer.waiting = self.owner.waiting.contains(&ticket).then_some(ticket);
        if let Some(answer) = self.owner.answers.remove(&ticket).filter(|_| !loses_reply) {
            consumer.hear(answer);
        }
        self.consumers[slot] = Some(consumer);
        let owned = self.owned();
        assert!(owned.windows(2).all(|pair| pair[0] != pair[1]), "two owners: {:#?}", self.consumers);
    }

    fn next_request(&self, consumer: &mut Consumer) -> Request {
        let identity = consumer.identity.clone();
        let caller = Caller { identity: identity.clone(), epoch: consumer.epoch };
        let before = consumer.owned.len();
        consumer.owned.retain(|partition| consumer.granted.contains(partition));
        if consumer.style == Style::Kip848 {
            let owned = Some(orders(&consumer.owned));
            return Request::ConsumerHeartbeat(ConsumerHeartbeat { identity, epoch: caller.epoch, owned, ..hello("") });
        }
        let sees_new_partitions = consumer.leads && self.assigned_for != self.partitions;
        if matches!(consumer.next, Next::Heartbeat) && (consumer.owned.len() < before || sees_new_partitions) {
            consumer.next = Next::Join;
        }
        match &consumer.next {
            Next::Heartbeat => Request::Heartbeat(caller),
            Next::Join => {
                if consumer.style == Style::Eager {
                    consumer.owned.clear();
                }
                Request::Join(Join { identity, learns_id_first: true, ..join("", &consumer.owned) })
            }
            Next::Sync(joined) => {
                Request::Sync(Sync { caller, protocol_type: None, protocol: None, assignments: self.deal(joined) })
            }
        }
    }

    /// Round robin, holding back what somebody else still owns.
    fn deal(&self, joined: &Joined) -> Vec<(MemberId, Bytes)> {
        let owned_by = |metadata: &Bytes| Subscription::decode(metadata, &self.owner.catalog).unwrap().owned;
        let taken: BTreeSet<_> = joined.members.iter().flat_map(|(_, metadata)| owned_by(metadata)).collect();
        let share = |((identity, metadata), first): (&(Identity, Bytes), i32)| {
            let is_available = |&index: &i32| {
                let partition = PartitionId { topic: ORDERS, index };
                !taken.contains(&partition) || owned_by(metadata).contains(&partition)
            };
            let share: Vec<i32> = (first..self.partitions).step_by(joined.members.len()).filter(is_available).collect();
            (identity.member.clone(), assignment(&share))
        };
        joined.members.iter().zip(0..).map(share).collect()
    }

    fn pass_a_second(&mut self) {
        (0..self.consumers.len()).for_each(|slot| self.turn(slot, false));
        self.owner.pass(Duration::from_secs(1));
    }

    fn hand_over(&mut self) {
        let before = self.owner.group.snapshot().head;
        self.owner.hand_over();
        let after = self.owner.group.snapshot().head;
        assert!(self.owner.saves == 0 || before == after, "a generation or state was not saved");
    }

    fn owned(&self) -> Vec<i32> {
        let mut owned: Vec<i32> = self.consumers.iter().flatten().flat_map(|each| each.owned.clone()).collect();
        owned.sort_unstable();
        owned
    }
}

impl Consumer {
    fn hear(&mut self, answer: Answer) {
        match answer {
            Ok(Reply::Joined(joined)) => {
                (self.identity.member, self.epoch) = (joined.member.clone(), joined.generation);
                self.leads = joined.leader == joined.member;
                self.next = Next::Sync(joined);
            }
            Ok(Reply::Synced(synced)) => {
                self.accept(read_assignment(&synced.assignment));
                self.next = Next::Heartbeat;
            }
            Ok(Reply::Assigned(assigned)) => {
                self.epoch = assigned.epoch;
                self.accept(assigned.partitions.unwrap().iter().map(|partition| partition.index).collect());
            }
            Ok(Reply::Alive | Reply::Left(_)) => {}
            Err(GroupError::MemberIdRequired(id)) => self.identity.member = id,
            Err(GroupError::RebalanceInProgress) => self.next = Next::Join,
            Err(GroupError::UnreleasedInstance) => {}
            Err(error @ (GroupError::UnknownMember | GroupError::IllegalGeneration | GroupError::FencedEpoch)) => {
                if self.style != Style::Kip848 && error == GroupError::UnknownMember {
                    self.identity.member.clear();
                }
                self.owned.clear();
                (self.epoch, self.next) = (0, Next::Join);
            }
            Err(error) => panic!("{error:?} for {self:?}"),
        }
    }

    fn accept(&mut self, granted: Vec<i32>) {
        self.owned = BTreeSet::from_iter(self.owned.iter().chain(&granted).copied()).into_iter().collect();
        self.granted = granted;
    }
}

fn churn(seed: u64, styles: &[Style]) {
    churn_beside(0, seed, styles);
}

/// `steady` members stay throughout, while five others come and go.
fn churn_beside(steady: usize, seed: u64, styles: &[Style]) {
    println!("seed {seed}");
    let mut random = StdRng::seed_from_u64(seed);
    let consumers = (0..5 + steady).map(|_| None).collect();
    let partitions = 4 + steady as i32;
    let mut world = World { owner: Owner::new(), consumers, partitions, assigned_for: partitions, started: 0 };
    world.owner.set_topics(&[("orders", partitions)]);
    (5..5 + steady).for_each(|slot| world.start(slot, Style::Kip848));
    for _ in 0..400 {
        let slot = random.random_range(0..5);
        match random.random_range(0..100) {
            0..8 => world.start(slot, styles[random.random_range(0..styles.len())]),
            8..11 => world.stop(slot),
            11..13 => world.consumers[slot] = None,
            13..16 => world.hand_over(),
            16 => {
                world.partitions += 1;
                world.owner.set_topics(&[("orders", world.partitions)]);
            }
            17..37 => world.pass_a_second(),
            37..45 => world.turn(slot, true),
            _ => world.turn(slot, false),
        }
    }

    world.start(4, styles[0]);
    (0..2 * REBALANCE.as_secs()).for_each(|_| world.pass_a_second());
    assert_eq!(world.owner.state(), State::Stable);
    assert_eq!(world.owned(), Vec::from_iter(0..world.partitions));
    let loads: BTreeSet<usize> = world.consumers.iter().flatten().map(|consumer| consumer.owned.len()).collect();
    assert!(loads.last().unwrap() - loads.first().unwrap() <= 1, "unbalanced: {loads:?}");

    let saves = world.owner.saves;
    world.hand_over();
    (0..2 * REBALANCE.as_secs()).for_each(|_| world.pass_a_second());
    assert_eq!(world.owner.saves, saves, "a handover disturbed a stable group");
}

#[test]
fn classic_groups_keep_single_owners_and_settle() {
    (0..150).for_each(|seed| churn(seed, &[Style::Eager, Style::Cooperative]));
}

#[test]
fn consumer_groups_keep_single_owners_and_settle() {
    (0..150).for_each(|seed| churn(seed, &[Style::Kip848]));
}

#[test]
fn migrating_groups_keep_single_owners_and_settle() {
    (0..300).for_each(|seed| churn(seed, &[Style::Eager, Style::Cooperative, Style::Kip848]));
}

#[test]
fn groups_that_put_off_assigning_keep_single_owners_and_settle() {
    let steady = crate::pure::limits::SMALL_GROUP_MEMBERS;
    (0..3).for_each(|seed| churn_beside(steady, seed, &[Style::Eager, Style::Cooperative, Style::Kip848]));
}
