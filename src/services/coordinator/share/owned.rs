//! The task that holds one share group in memory. It never waits for the journal while the group has members, so records
//! are acquired while acknowledgements are being saved.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::call::ShareServed;
use super::chores::Chores;
use super::saving::Saves;
use super::waiting::Waiter;
use crate::pure::config::GroupConfig;
use crate::pure::group::GroupError;
use crate::pure::ids::{EntryNumber, Offset, PartitionId, Timestamp, millis};
use crate::pure::ledger::{Claim, DocumentKey, DocumentVersion, GroupId, StoredGroup};
use crate::pure::limits::{GROUP_LINGER, GROUP_QUEUE, SHARE_TICK};
use crate::pure::share::{
    AcknowledgeError, Acknowledgements, DeadLetters, Queue, Rules, ShareCall, ShareGroup, ShareResponse, Turn,
};
use crate::services::coordinator::{Coordinator, CoordinatorError};
use crate::services::journal::Watch;

/// Dropping it unanswered tells the caller to find the group's owner anew.
pub struct Envelope {
    call: ShareCall,
    respond: Respond,
}

pub type Respond = oneshot::Sender<ShareServed>;

/// The end of something that the task began and did not wait for.
pub enum Finished {
    /// With the group's new revision.
    Save(Result<EntryNumber, CoordinatorError>),
    DeadLetters(anyhow::Result<Vec<(PartitionId, DeadLetters)>>),
    Search(Vec<(PartitionId, anyhow::Result<Offset>)>),
}

pub struct Owned {
    pub coordinator: Arc<Coordinator>,
    pub term: CancellationToken,
    pub claim: Claim,
    pub group: ShareGroup,
    pub queue: Queue,
    pub rules: Rules,
    /// The document that the rules come from.
    configs: (DocumentKey, Option<DocumentVersion>),
    /// The group's times count from here.
    loaded: Instant,
    /// The partitions that the queue has.
    pub watch: Watch,
    /// Fetches, in the order of their arrival.
    pub waiters: Vec<Waiter>,
    pub saves: Saves,
    pub chores: Chores,
    pub pending: FuturesUnordered<BoxFuture<'static, Finished>>,
}

impl Coordinator {
    /// Hands a call to a share group that this agent has claimed, and loads the group if need be.
    pub(super) async fn deliver_share(
        self: &Arc<Self>,
        term: &CancellationToken,
        group: &str,
        call: ShareCall,
    ) -> ShareServed {
        let inbox =
            self.inbox(|open| &mut open.shares, group, |id, calls| Owned::run(self.clone(), term.clone(), id, calls))?;
        let (respond, response) = oneshot::channel();
        inbox.send(Box::new(Envelope { call, respond })).await.map_err(|_| CoordinatorError::Moved)?;
        response.await.map_err(|_| CoordinatorError::Moved)?
    }
}

impl Owned {
    /// Ends when the group is idle and empty, or when this copy of it can no longer be trusted. Its locks end with it.
    async fn run(
        coordinator: Arc<Coordinator>,
        term: CancellationToken,
        id: GroupId,
        inbox: mpsc::Receiver<Box<Envelope>>,
    ) -> Result<(), CoordinatorError> {
        let mut owned = Owned::load(coordinator, term, id)?;
        let ended = owned.work(inbox).await;
        ended.inspect_err(|failure| owned.saves.fail(failure))
    }

    async fn work(&mut self, mut inbox: mpsc::Receiver<Box<Envelope>>) -> Result<(), CoordinatorError> {
        let mut envelopes = Vec::new();
        let (mut last_call, mut next_tick) = (Instant::now(), Instant::now());
        let mut timer = std::pin::pin!(sleep_until(next_tick));
        loop {
            let mut finished = None;
            tokio::select! {
                biased;
                Some(event) = self.pending.next() => finished = Some(event),
                _ = inbox.recv_many(&mut envelopes, GROUP_QUEUE) => last_call = Instant::now(),
                () = self.watch.moved(), if !self.waiters.is_empty() => {}
                () = &mut timer => {}
                () = self.term.cancelled() => {}
            }
            finished.map(|event| self.finish(event)).transpose()?;
            self.check_claim()?;
            self.refresh_rules();
            for envelope in envelopes.drain(..) {
                self.serve(*envelope).await?;
            }
            if next_tick <= Instant::now() {
                next_tick = Instant::now() + SHARE_TICK;
                self.tick();
            }
            self.start_partitions();
            self.serve_waiters();
            self.write_dead_letters();
            self.save()?;
            self.count();
            if last_call.elapsed() >= GROUP_LINGER && self.is_idle() {
                return Ok(());
            }
            // A timer that is early does no harm, so it is left alone until it fires or an earlier one is needed.
            let wake_at = self.waiters.iter().map(|waiter| waiter.deadline).fold(next_tick, Instant::min);
            if wake_at < timer.deadline() || timer.deadline() <= Instant::now() {
                timer.as_mut().reset(wake_at);
            }
        }
    }

    fn load(coordinator: Arc<Coordinator>, term: CancellationToken, id: GroupId) -> Result<Owned, CoordinatorError> {
        let catalog = coordinator.catalog();
        let ledger = coordinator.journal.ledger();
        let stored =
            ledger.group(&id).filter(|it| it.is_share_group() || it.is_unused()).ok_or(CoordinatorError::Moved)?;
        let rules = GroupConfig::of(&ledger, &id, &coordinator.settings).share_rules();
        let turn = Turn { now: Timestamp(0), rules: &rules, catalog: &catalog };
        let mut group = ShareGroup::resume(turn, &stored.snapshot(), ledger.least_epoch()).map_err(|error| {
            tracing::error!(group = ?id, %error, "a group's snapshot is malformed");
            CoordinatorError::Unavailable
        })?;
        if stored.is_share_group() && ledger.has_jumped_after(stored.changed_at) {
            group.start_over(ledger.least_epoch());
        }
        let queue = Queue::resume(stored.kept_share_partitions());
        let mut watch = coordinator.journal.watch();
        queue.partitions().for_each(|partition| watch.add(partition));
        let key = DocumentKey::GroupConfig(id.to_string());
        let version = ledger.document_version(&key);
        let claim = Claim { group: id, owner: coordinator.cluster.incarnation, revision: stored.revision };
        drop(ledger);
        Ok(Owned {
            coordinator,
            term,
            claim,
            group,
            queue,
            rules,
            configs: (key, version),
            loaded: Instant::now(),
            watch,
            waiters: Vec::new(),
            saves: Saves::default(),
            chores: Chores::default(),
            pending: FuturesUnordered::new(),
        })
    }

    pub fn finish(&mut self, finished: Finished) -> Result<(), CoordinatorError> {
        match finished {
            Finished::Save(outcome) => return self.finish_save(outcome),
            Finished::DeadLetters(outcome) => self.finish_dead_letters(outcome),
            Finished::Search(found) => self.finish_search(found),
        }
        Ok(())
    }

    pub fn check_claim(&self) -> Result<(), CoordinatorError> {
        // `term()` checks the lease, and cancels this group's token if it has lapsed.
        self.coordinator.term();
        if self.term.is_cancelled() { Err(CoordinatorError::Moved) } else { self.stored(|_| ()) }
    }

    /// While a save is under way, the ledger may have its revision before this task does.
    pub fn stored<T>(&self, read: impl FnOnce(StoredGroup<'_>) -> T) -> Result<T, CoordinatorError> {
        let is_ours = |stored: &StoredGroup<'_>| {
            stored.honours(&self.claim) || (self.saves.is_under_way() && stored.owner == Some(self.claim.owner))
        };
        let ledger = self.coordinator.journal.ledger();
        ledger.group(&self.claim.group).filter(is_ours).map(read).ok_or(CoordinatorError::Moved)
    }

    pub fn now(&self) -> Timestamp {
        Timestamp(millis(self.loaded.elapsed()))
    }

    fn is_idle(&self) -> bool {
        self.group.is_empty() && self.waiters.is_empty() && self.pending.is_empty() && !self.queue.is_in_use()
    }

    fn refresh_rules(&mut self) {
        let ledger = self.coordinator.journal.ledger();
        let version = ledger.document_version(&self.configs.0);
        if std::mem::replace(&mut self.configs.1, version) != version {
            self.rules = GroupConfig::of(&ledger, &self.claim.group, &self.coordinator.settings).share_rules();
        }
    }

    async fn serve(&mut self, Envelope { call, respond }: Envelope) -> Result<(), CoordinatorError> {
        let served = match call {
            ShareCall::Acquire(acquire) => {
                self.admit_waiter(acquire, respond);
                return Ok(());
            }
            // Nothing that it changes is a promise to the member, so its answer waits for no save.
            ShareCall::Amend { holder, amendments } => {
                _ = respond.send(Ok(ShareResponse::Acquired(self.amend(holder, amendments))));
                return Ok(());
            }
            ShareCall::Heartbeat(beat) => {
                let catalog = self.coordinator.catalog();
                let turn = Turn { now: self.now(), rules: &self.rules, catalog: &catalog };
                self.group.heartbeat(turn, beat).map(ShareResponse::Assigned)
            }
            ShareCall::Describe => Ok(ShareResponse::Description(self.group.describe())),
            ShareCall::Acknowledge { member, partitions } => {
                Ok(ShareResponse::Acknowledged(self.acknowledge(&member, partitions)))
            }
            ShareCall::Release { holder, mut partitions } => {
                partitions.iter_mut().for_each(|partitions| partitions.sort_unstable());
                let is_named = |id: PartitionId| partitions.as_ref().is_none_or(|it| it.binary_search(&id).is_ok());
                self.queue.abandon(|id, of, _| *of == holder && is_named(id), &self.rules);
                if partitions.is_none() {
                    self.dismiss_waiters(&holder);
                }
                Ok(ShareResponse::Done)
            }
            ShareCall::SetOffsets { .. } | ShareCall::Delete if !self.group.is_empty() => Err(GroupError::NotEmpty),
            ShareCall::SetOffsets { offsets, .. } => {
                self.set_offsets(offsets);
                Ok(ShareResponse::Done)
            }
            ShareCall::Delete => return self.delete(true, respond).await,
            ShareCall::Expire if self.is_abandoned()? => return self.delete(false, respond).await,
            ShareCall::Expire => Ok(ShareResponse::Done),
        };
        self.saves.hold(respond, served.map_err(CoordinatorError::Group));
        Ok(())
    }

    fn acknowledge(
        &mut self,
        member: &str,
        partitions: Vec<(PartitionId, Acknowledgements)>,
    ) -> Vec<Result<(), AcknowledgeError>> {
        let now = self.now();
        let acknowledge = |(id, acknowledgements): (PartitionId, Acknowledgements)| {
            let log_start = self.coordinator.journal.ledger().partition(id).map_or(0, |it| it.log_start_offset);
            self.queue.acknowledge(member, id, &acknowledgements, log_start, now, &self.rules)
        };
        partitions.into_iter().map(acknowledge).collect()
    }

    fn set_offsets(&mut self, offsets: BTreeMap<PartitionId, Option<Offset>>) {
        self.group.establish();
        for (id, start) in offsets {
            self.set_start(id, start);
        }
    }

    pub fn set_start(&mut self, id: PartitionId, start: Option<Offset>) {
        if start.is_some() {
            self.watch.add(id)
        } else {
            self.watch.remove(id)
        }
        self.queue.set_start(id, start);
    }

    fn count(&mut self) {
        let tally = std::mem::take(&mut self.queue.tally);
        let counts = [
            ("accepted", tally.accepted),
            ("released", tally.released),
            ("rejected", tally.rejected),
            ("abandoned", tally.abandoned),
            ("exhausted", tally.exhausted),
        ];
        for (event, records) in counts.into_iter().filter(|(_, records)| *records > 0) {
            self.coordinator.metrics.share_records.add(event, records as usize);
        }
    }
}
