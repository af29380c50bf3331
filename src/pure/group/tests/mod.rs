//! A stand-in for a group's owner, shared by the tests in this folder.

mod churn;
mod classic;
mod consumer;
mod large;
mod migration;
mod untrusted;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use super::testing::*;
use super::*;
use crate::pure::ids::{PartitionId, Timestamp, TopicId};

/// Saves and keeps time only when the group says so, as the real owner does.
struct Owner {
    group: Group,
    settings: Settings,
    catalog: Catalog,
    now: Timestamp,
    deadline: Option<Timestamp>,
    saved: Snapshot,
    saves: usize,
    members_encoded: usize,
    checks_saves: bool,
    tickets: u64,
    waiting: BTreeSet<Ticket>,
    answers: BTreeMap<Ticket, Answer>,
}

impl Owner {
    fn new() -> Owner {
        let mut owner = Owner {
            group: Group::default(),
            settings: settings(),
            catalog: Catalog::default(),
            now: Timestamp(0),
            deadline: None,
            saved: Snapshot::default(),
            saves: 0,
            members_encoded: 0,
            checks_saves: true,
            tickets: 0,
            waiting: BTreeSet::new(),
            answers: BTreeMap::new(),
        };
        owner.set_topics(&[("orders", 4)]);
        owner
    }

    /// Topics get the ids 1, 2 and so on.
    fn set_topics(&mut self, topics: &[(&str, i32)]) {
        let topics = topics.iter().zip(1..).map(|(&(name, n), id)| (name.to_owned(), TopicId(Uuid::from_u128(id)), n));
        self.catalog = Catalog::new(self.catalog.version() + 1, topics);
    }

    fn step<T>(&mut self, act: impl FnOnce(&mut Group, &mut Step) -> T) -> T {
        let mut step = Step::new(self.now, &self.settings, &self.catalog);
        let result = act(&mut self.group, &mut step);
        self.deadline = self.deadline.into_iter().chain(step.deadline).min();
        if step.changed {
            self.members_encoded += save(&mut self.saved, self.group.take_changes());
            if self.checks_saves {
                assert_eq!(self.saved, self.group.snapshot(), "a member changed, and was not noted as unsaved");
            }
            self.saves += 1;
        }
        for (ticket, answer) in step.replies {
            assert!(self.waiting.remove(&ticket), "{ticket:?} was answered twice");
            self.answers.insert(ticket, answer);
        }
        result
    }

    fn send(&mut self, request: Request) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        if let Err(error) = request.validate(&self.settings) {
            self.answers.insert(ticket, Err(error));
            return ticket;
        }
        self.waiting.insert(ticket);
        let may_assign = self.step(|group, step| group.may_assign(step, &request));
        let before = self.target_epoch();
        self.step(|group, step| group.handle(step, ticket, request, Uuid::from_u128(ticket.0.into())));
        assert!(may_assign || self.target_epoch() <= before, "targets were computed without warning");
        self.pass(Duration::ZERO);
        ticket
    }

    fn target_epoch(&self) -> Option<Epoch> {
        let Membership::Consumer(group) = &self.group.0 else { return None };
        Some(group.target_epoch)
    }

    #[track_caller]
    fn answer(&mut self, ticket: Ticket) -> Answer {
        self.answers.remove(&ticket).expect("the request is still waiting")
    }

    #[track_caller]
    fn ask(&mut self, request: Request) -> Answer {
        let ticket = self.send(request);
        self.answer(ticket)
    }

    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(deadline) = self.deadline.take_if(|deadline| *deadline <= end) {
            self.now = deadline;
            self.step(Group::expire);
        }
        self.now = end;
    }

    /// Another agent takes over from the last save. Waiting requests are never answered.
    fn hand_over(&mut self) {
        let saved = self.saved.clone();
        self.deadline = None;
        self.waiting.clear();
        self.step(|group, step| *group = Group::resume(step, &saved).unwrap());
    }

    fn state(&self) -> State {
        assert_eq!(Summary::of(&self.saved.head), self.group.summary(), "a listing would be out of date");
        self.group.summary().state
    }

    #[track_caller]
    fn joined(&mut self, ticket: Ticket) -> Joined {
        match self.answer(ticket) {
            Ok(Reply::Joined(joined)) => joined,
            other => panic!("not joined: {other:?}"),
        }
    }

    #[track_caller]
    fn join_now(&mut self, join: Join) -> Joined {
        let ticket = self.send(Request::Join(join));
        self.joined(ticket)
    }

    #[track_caller]
    fn sync_now(&mut self, joined: &Joined, assignments: &[(&str, Bytes)]) -> Bytes {
        match self.ask(sync(joined, assignments)) {
            Ok(Reply::Synced(synced)) => synced.assignment,
            other => panic!("not synced: {other:?}"),
        }
    }

    fn heartbeat(&mut self, joined: &Joined) -> Result<(), GroupError> {
        self.ask(Request::Heartbeat(caller(&joined.member, joined.generation))).map(drop)
    }

    /// The member's epoch, and its partitions' numbers if it is told them.
    fn beat(&mut self, beat: ConsumerHeartbeat) -> Result<(Epoch, Option<Vec<i32>>), GroupError> {
        let Reply::Assigned(assigned) = self.ask(Request::ConsumerHeartbeat(beat))? else { panic!("wrong reply") };
        Ok((assigned.epoch, assigned.partitions.map(|all| all.iter().map(|partition| partition.index).collect())))
    }

    fn commit(&mut self, member: &str, epoch: Epoch, partitions: &[i32]) -> Result<(), GroupError> {
        let committer = Committer { caller: caller(member, epoch), knows_epochs: true };
        self.step(|group, step| group.check_commit(step, &committer, orders(partitions).into_iter()))
    }
}

/// Applies changes as the ledger does, and says how many members they held.
fn save(saved: &mut Snapshot, changes: Changes) -> usize {
    match changes {
        Changes::All(snapshot) => {
            *saved = snapshot;
            saved.members.len()
        }
        Changes::Only { head, members } => {
            saved.head = head;
            for (id, member) in &members {
                match member {
                    Some(member) => saved.members.insert(id.clone(), member.clone()),
                    None => saved.members.remove(id),
                };
            }
            members.len()
        }
    }
}

/// A stable classic group of a leader with partitions 0 and 1, and a follower with 2 and 3.
fn classic_pair(instances: [Option<&str>; 2]) -> (Owner, Joined, Joined) {
    let mut owner = Owner::new();
    owner.settings.initial_rebalance_delay = Duration::from_secs(1);
    let tickets =
        instances.map(|instance| owner.send(Request::Join(Join { identity: identity("", instance), ..join("", &[]) })));
    owner.pass(Duration::from_secs(2));
    let [leader, follower] = tickets.map(|ticket| owner.joined(ticket));
    owner.sync_now(&leader, &[(&leader.member, assignment(&[0, 1])), (&follower.member, assignment(&[2, 3]))]);
    assert_eq!(read_assignment(&owner.sync_now(&follower, &[])), [2, 3]);
    (owner, leader, follower)
}
