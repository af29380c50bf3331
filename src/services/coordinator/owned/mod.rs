//! The task that holds one group in memory. It alone submits the group's commands, so the group's offset commits and
//! saves reach the journal in the order in which it decided them.

mod offsets;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::call::{GroupCall, GroupResponse, Served};
use super::{Coordinator, CoordinatorError, compute};
use crate::pure::format::Unreadable;
use crate::pure::group::{Answer, Group, GroupError, Request, Step, Ticket};
use crate::pure::ids::{Offset, PartitionId, Timestamp, millis};
use crate::pure::ledger::{Claim, CommitOffsets, GroupId, SaveGroup, StageOffsets, StoredGroup};
use crate::pure::limits::{GROUP_LINGER, GROUP_QUEUE};
use crate::runtime::budget::Reservation;

/// Dropping it unanswered tells the caller to find the group's owner anew.
pub struct Envelope {
    call: GroupCall,
    respond: oneshot::Sender<Served>,
}

impl Coordinator {
    /// Hands a call to a group that this agent has claimed, and loads the group if need be.
    pub(super) async fn deliver(self: &Arc<Self>, term: &CancellationToken, group: &str, call: GroupCall) -> Served {
        let inbox =
            self.inbox(|open| &mut open.groups, group, |id, calls| Owned::run(self.clone(), term.clone(), id, calls))?;
        let (respond, response) = oneshot::channel();
        inbox.send(Box::new(Envelope { call, respond })).await.map_err(|_| CoordinatorError::Moved)?;
        response.await.map_err(|_| CoordinatorError::Moved)?
    }
}

struct Owned {
    coordinator: Arc<Coordinator>,
    term: CancellationToken,
    claim: Claim,
    group: Group,
    /// The group's times count from here.
    loaded: Instant,
    deadline: Option<Timestamp>,
    last_ticket: Ticket,
    waiting: BTreeMap<Ticket, oneshot::Sender<Served>>,
    is_unsaved: bool,
    /// Replies that wait for the next save, since they may tell a member of a state that is not saved yet.
    held: Vec<(Ticket, Answer)>,
    /// One for each member id that was handed out.
    promises: Vec<Reservation>,
    /// The last offset sent to the ledger for each partition, which may not show it yet.
    proposed: BTreeMap<PartitionId, Offset>,
}

impl Owned {
    /// Ends when the group is idle and empty, or when this copy of it can no longer be trusted.
    async fn run(
        coordinator: Arc<Coordinator>,
        term: CancellationToken,
        id: GroupId,
        mut inbox: mpsc::Receiver<Box<Envelope>>,
    ) -> Result<(), CoordinatorError> {
        let mut owned = Owned::load(coordinator, term, id)?;
        let mut envelopes = Vec::new();
        // Heartbeats only put timeouts off, so the timer is left alone until it fires or an earlier one is set.
        let mut timer = std::pin::pin!(sleep_until(owned.wake_at()));
        loop {
            tokio::select! {
                biased;
                _ = inbox.recv_many(&mut envelopes, GROUP_QUEUE) => {}
                () = &mut timer => {}
                () = owned.term.cancelled() => {}
            }
            owned.check_claim()?;
            if envelopes.is_empty() && owned.deadline.is_none() {
                return Ok(());
            }
            for envelope in envelopes.drain(..) {
                owned.serve(*envelope).await?;
            }
            owned.expire_members(inbox.is_empty());
            owned.save_and_reply().await?;
            if timer.deadline() != owned.wake_at() {
                timer.as_mut().reset(owned.wake_at());
            }
        }
    }

    fn load(coordinator: Arc<Coordinator>, term: CancellationToken, id: GroupId) -> Result<Owned, CoordinatorError> {
        let stored = coordinator
            .journal
            .ledger()
            .group(&id)
            .filter(|stored| !stored.is_share_group())
            .map(|stored| (stored.revision, stored.snapshot()));
        let (revision, snapshot) = stored.ok_or(CoordinatorError::Moved)?;
        let mut owned = Owned {
            claim: Claim { group: id, owner: coordinator.cluster.incarnation, revision },
            coordinator,
            term,
            group: Group::default(),
            loaded: Instant::now(),
            deadline: None,
            last_ticket: Ticket(0),
            waiting: BTreeMap::new(),
            is_unsaved: false,
            held: Vec::new(),
            promises: Vec::new(),
            proposed: BTreeMap::new(),
        };
        owned.group = owned.step(|_, step| Group::resume(step, &snapshot)).map_err(|error| owned.unreadable(&error))?;
        let changed_at = owned.stored(|stored| stored.changed_at)?;
        if owned.coordinator.journal.ledger().has_jumped_after(changed_at) {
            owned.step(Group::start_over);
        }
        Ok(owned)
    }

    fn check_claim(&self) -> Result<(), CoordinatorError> {
        // `term()` checks the lease, and cancels this group's token if it has lapsed. The token is up to date only
        // after that.
        self.coordinator.term();
        if self.term.is_cancelled() { Err(CoordinatorError::Moved) } else { self.stored(|_| ()) }
    }

    fn stored<T>(&self, read: impl FnOnce(StoredGroup<'_>) -> T) -> Result<T, CoordinatorError> {
        let ledger = self.coordinator.journal.ledger();
        ledger
            .group(&self.claim.group)
            .filter(|stored| stored.honours(&self.claim))
            .map(read)
            .ok_or(CoordinatorError::Moved)
    }

    fn now(&self) -> Timestamp {
        Timestamp(millis(self.loaded.elapsed()))
    }

    fn wake_at(&self) -> Instant {
        self.deadline
            .map_or_else(|| Instant::now() + GROUP_LINGER, |deadline| self.loaded + deadline.since(Timestamp(0)))
    }

    fn step<T>(&mut self, act: impl FnOnce(&mut Group, &mut Step) -> T) -> T {
        let catalog = self.coordinator.catalog();
        let settings = self.coordinator.settings_of(&self.claim.group);
        let mut step = Step::new(self.now(), &settings, &catalog);
        step.least_epoch = self.coordinator.journal.ledger().least_epoch();
        let result = act(&mut self.group, &mut step);
        self.deadline = self.deadline.into_iter().chain(step.deadline).min();
        self.is_unsaved |= step.changed;
        self.held.append(&mut step.replies);
        self.promises.truncate(self.group.promised_ids());
        result
    }

    /// Removes the members whose time is up. While calls wait in the inbox, a member's heartbeat may be among them, so
    /// expiry is put off. It is put off by at most `GROUP_LINGER`, or a flood of calls would keep dead members for
    /// ever.
    fn expire_members(&mut self, has_heard_all: bool) {
        let due = if has_heard_all { self.now() } else { self.now() - GROUP_LINGER };
        if self.deadline.take_if(|deadline| *deadline <= due).is_some() {
            self.step(Group::expire);
        }
    }

    async fn save_and_reply(&mut self) -> Result<(), CoordinatorError> {
        let saved = if std::mem::take(&mut self.is_unsaved) { self.save().await } else { Ok(()) };
        for (ticket, answer) in self.held.drain(..) {
            if let Some(respond) = self.waiting.remove(&ticket) {
                _ = respond.send(saved.clone().and_then(|()| Ok(GroupResponse::Member(answer?))));
            }
        }
        saved
    }

    async fn save(&mut self) -> Result<(), CoordinatorError> {
        let changes = self.group.take_changes();
        if let Some(save) = self.stored(|stored| SaveGroup::of(self.claim.clone(), stored, changes))? {
            self.claim.revision = self.coordinator.propose(&self.term, save).await?;
            self.coordinator.metrics.group_saves.inc();
        }
        Ok(())
    }

    fn unreadable(&self, error: &Unreadable) -> CoordinatorError {
        tracing::error!(group = ?self.claim.group, %error, "a group's snapshot is malformed");
        CoordinatorError::Unavailable
    }

    async fn serve(&mut self, Envelope { call, respond }: Envelope) -> Result<(), CoordinatorError> {
        // Consecutive requests of members share one save. Any other call must see only what is saved, so the save comes
        // first.
        if !matches!(call, GroupCall::Member(_)) {
            self.save_and_reply().await?;
        }
        let served = match call {
            GroupCall::Member(request) => {
                self.handle(request, respond);
                return Ok(());
            }
            GroupCall::Commit { committer, offsets, retention, may_rewind } => {
                match self.step(|group, step| group.check_commit(step, &committer, offsets.keys().copied())) {
                    Err(error) => Err(error.into()),
                    Ok(()) if !may_rewind && self.would_rewind(&offsets)? => Ok(GroupResponse::WouldRewind),
                    Ok(()) => {
                        self.note_proposed(&offsets);
                        let commit = CommitOffsets { claim: self.claim.clone(), offsets, retention };
                        let outcome = self.coordinator.submit(&self.term, commit).await;
                        tokio::spawn(async move { respond.send(outcome.await.map(|()| GroupResponse::Done)).is_ok() });
                        return Ok(());
                    }
                }
            }
            GroupCall::Stage { caller, sender, offsets, may_rewind } => {
                match self.group.check_transactional_commit(&caller, offsets.keys().copied()) {
                    Err(error) => Err(error.into()),
                    Ok(()) if !may_rewind && self.would_rewind(&offsets)? => Ok(GroupResponse::WouldRewind),
                    Ok(()) => {
                        self.note_proposed(&offsets);
                        let stage = StageOffsets { claim: self.claim.clone(), sender, offsets };
                        let outcome = self.coordinator.submit(&self.term, stage).await;
                        tokio::spawn(async move { respond.send(outcome.await.map(GroupResponse::Staged)).is_ok() });
                        return Ok(());
                    }
                }
            }
            GroupCall::Describe => Ok(GroupResponse::Description(self.group.describe())),
            GroupCall::CheckFetch(caller) => {
                self.group.check_fetch(&caller).map(|()| GroupResponse::Done).map_err(CoordinatorError::Group)
            }
            GroupCall::DeleteOffsets(partitions) => self.delete_offsets(partitions).await.map(GroupResponse::Spared),
            GroupCall::Delete if !self.group.is_empty() => Err(GroupError::NotEmpty.into()),
            GroupCall::Delete => self.delete(true).await.map(|()| GroupResponse::Done),
            GroupCall::Expire => self.expire_offsets().await.map(|()| GroupResponse::Done),
        };
        _ = respond.send(served);
        self.check_claim()
    }

    fn handle(&mut self, mut request: Request, respond: oneshot::Sender<Served>) {
        if let Request::Join(join) = &mut request {
            // A new member is normally given its id first, and joins with a second request. If too many such ids are
            // outstanding, it is admitted at once, as the members of older clients are.
            let promise = self.coordinator.promises.try_reserve(1);
            join.learns_id_first &= promise.is_some();
            self.promises.extend(promise);
        }
        let ticket = Ticket(self.last_ticket.0 + 1);
        self.last_ticket = ticket;
        self.waiting.insert(ticket, respond);
        let unique = self.coordinator.unique();
        self.step(|group, step| {
            compute(group.may_assign(step, &request), || group.handle(step, ticket, request, unique))
        });
    }
}
