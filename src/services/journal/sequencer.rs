//! The one task that talks to the journal. Each round is an append if commands are ready, and otherwise a read.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

use super::Shared;
use super::follower::{FollowError, Followed, Follower};
use super::proposals::{self, InFlight, Proposal};
use crate::io::metastore::{JournalStore, NewEntry, StoreError};
use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::ledger::{Command, Dated, Entry, Jump, Reindex};
use crate::pure::limits::{COMMIT_DEADLINE, DATABASE_RETRY, JOURNAL_POLL, MAX_CLOCK_SKEW, MAX_WAITING_COMMANDS};
use crate::runtime::clock;
use crate::runtime::duties::Duty;
use crate::runtime::metrics::Metrics;

const REFUSED: &str = "the database refuses the entry; compare its clock with this machine's";

pub struct Sequencer {
    shared: Arc<Shared>,
    follower: Follower,
    store: Arc<dyn JournalStore>,
    metrics: Arc<Metrics>,
    writer: Incarnation,
    counter: u64,
    inbox: mpsc::Receiver<Proposal>,
    waiting: VecDeque<Proposal>,
    in_flight: Option<InFlight>,
    /// The last round reached the journal's head. Only then does the next one append.
    caught_up: bool,
    failing: bool,
}

impl Sequencer {
    pub(super) fn new(
        shared: Arc<Shared>,
        follower: Follower,
        store: Arc<dyn JournalStore>,
        writer: Incarnation,
        inbox: mpsc::Receiver<Proposal>,
        metrics: Arc<Metrics>,
    ) -> Sequencer {
        let waiting = VecDeque::new();
        Sequencer {
            shared,
            follower,
            store,
            metrics,
            writer,
            counter: 0,
            inbox,
            waiting,
            in_flight: None,
            caught_up: true,
            failing: false,
        }
    }

    /// Runs until it meets an entry or a checkpoint that it cannot read, or finds the database replaced. After any
    /// other error it tries again.
    pub async fn run(mut self) -> anyhow::Result<Infallible> {
        let hints = listen(self.store.clone(), self.shared.clone());
        tokio::select! {
            biased;
            never = hints => Ok(never),
            error = self.rounds() => Err(error.into()),
        }
    }

    async fn rounds(&mut self) -> FollowError {
        loop {
            self.wait_for_work().await;
            self.take_proposals();
            let (began, metrics) = (Instant::now(), self.metrics.clone());
            match metrics.duties.watch(Duty::FOLLOW, self.round(began)).await {
                Ok(followed) => self.succeeded(followed),
                Err(FollowError::Store(error)) => self.failed(began, &error).await,
                Err(fatal) => return fatal,
            }
            let position = self.follower.position().number;
            if let Some(settled) = self.in_flight.take_if(|entry| entry.is_settled(position, clock::now())) {
                settled.answer();
            }
        }
    }

    async fn wait_for_work(&mut self) {
        while self.caught_up && self.in_flight.is_none() && self.waiting.is_empty() {
            let Some(as_of) = self.shared.progress.borrow().caught_up else { return };
            if *self.shared.wanted.lock() > as_of {
                return;
            }
            tokio::select! {
                biased;
                Some(proposal) = self.inbox.recv() => self.waiting.push_back(proposal),
                () = self.shared.wake_sequencer.notified() => {}
                () = sleep_until(as_of + JOURNAL_POLL) => return,
            }
        }
    }

    fn take_proposals(&mut self) {
        while self.waiting.len() < MAX_WAITING_COMMANDS
            && let Ok(proposal) = self.inbox.try_recv()
        {
            self.waiting.push_back(proposal);
        }
        proposals::expire(&mut self.waiting, clock::now());
        if self.caught_up && self.in_flight.is_none() && !self.waiting.is_empty() {
            self.counter += 1;
            self.follower.awaited = Some((self.writer, self.counter));
            let ledger = self.shared.ledger.read();
            self.in_flight =
                InFlight::gather(&mut self.waiting, self.writer, self.counter, &ledger, self.store.takes_attachments());
        }
        self.metrics.journal_waiting_commands.set((self.waiting.len() + self.inbox.len()) as i64);
    }

    async fn round(&mut self, began: Instant) -> Result<Followed, FollowError> {
        if let Some(loss) = self.follower.loss.as_ref().filter(|_| self.caught_up) {
            let jump = loss.jump(&self.shared.ledger.read(), clock::now());
            return self.jump(jump, began).await;
        }
        let Some(in_flight) = self.in_flight.as_mut().filter(|entry| self.caught_up && entry.confirmed.is_none())
        else {
            let followed = self.follower.read().await;
            self.metrics.journal_read_seconds.observe(began.elapsed().as_secs_f64());
            return followed;
        };
        let (stamp, sent) = (rand::random(), clock::now());
        for range in &in_flight.attached {
            let batch = in_flight.attachment.slice(range.start as usize..range.end() as usize);
            self.shared.attached.insert(stamp, *range, batch);
        }
        let entry = NewEntry {
            stamp,
            body: &in_flight.body,
            attachment: &in_flight.attachment,
            clock: sent - MAX_CLOCK_SKEW..=sent + MAX_CLOCK_SKEW,
        };
        // Any error from here on leaves it open whether the journal has the entry.
        let was_in_doubt = std::mem::replace(&mut in_flight.in_doubt, true);
        let append = self.store.append(self.follower.position(), entry);
        let attempt = self.metrics.duties.begin(Duty::APPEND);
        let mut replied = self.follower.await_append(append).await?;
        let result = replied.result.as_ref().map_err(ToString::to_string);
        attempt.end(&result.and_then(|(appended, _)| appended.number.ok_or_else(|| REFUSED.into())));
        // These count even if the append's own reply is lost, since the entry will not be applied again.
        in_flight.outcomes = replied.outcomes.take().or(in_flight.outcomes.take());
        if let Ok((appended, _)) = &replied.result {
            (in_flight.in_doubt, in_flight.confirmed) = (was_in_doubt, appended.number);
            if appended.number.is_some() {
                self.metrics.journal_appends.inc();
                self.metrics.journal_appended_bytes.inc_by((in_flight.body.len() + in_flight.attachment.len()) as u64);
                self.metrics.journal_append_seconds.observe(began.elapsed().as_secs_f64());
            } else if let Some(skew_ms) = skew(sent, appended.clock, clock::now()) {
                tracing::error!(
                    skew_ms,
                    "this clock and the database's disagree, so writes are refused; synchronize them"
                );
                sleep(DATABASE_RETRY).await;
            }
        }
        self.follower.follow_reply(replied, began).await
    }

    /// Appends a jump. It must apply before the entry that this agent may have in flight. The ledger drops an entry
    /// whose counter is not above its writer's last, so the jump uses a new writer id and leaves this agent's counter
    /// alone.
    async fn jump(&mut self, jump: Command, began: Instant) -> Result<Followed, FollowError> {
        let (now, digest) = (clock::now(), self.shared.ledger.read().digest());
        self.store.skip_node_ids(Jump::node_floor(now)).await?;
        let entry = Entry::of(Incarnation(Uuid::new_v4()), jump, now + COMMIT_DEADLINE, digest);
        let body = &self.shared.ledger.read().format().encode(&entry);
        let entry = NewEntry {
            stamp: rand::random(),
            body,
            attachment: &[],
            clock: now - MAX_CLOCK_SKEW..=now + MAX_CLOCK_SKEW,
        };
        let (appended, page) = self.store.append(self.follower.position(), entry).await?;
        match appended.number {
            Some(entry) => tracing::warn!(entry, "offsets and ids have jumped past any that were lost"),
            None => sleep(DATABASE_RETRY).await,
        }
        self.follower.follow(page, began).await
    }

    fn succeeded(&mut self, followed: Followed) {
        if std::mem::take(&mut self.failing) {
            tracing::info!("the metadata store is back");
        }
        self.caught_up = followed.caught_up;
        if self.follower.agreement.take_owed_entry() {
            let dated = Dated { deadline: clock::now() + COMMIT_DEADLINE, command: Reindex::default().into() };
            self.waiting.push_back(Proposal { dated, reply: oneshot::channel().0 });
        }
        if let Some(in_flight) = &mut self.in_flight {
            if followed.rewound {
                in_flight.start_over(&self.shared.ledger.read());
            }
            in_flight.outcomes = followed.outcomes.or(in_flight.outcomes.take());
        }
    }

    async fn failed(&mut self, began: Instant, error: &StoreError) {
        if !std::mem::replace(&mut self.failing, true) {
            tracing::warn!(%error, "lost the metadata store; retrying");
        }
        self.caught_up = false;
        self.metrics.journal_errors.inc();
        self.shared.progress.send_modify(|progress| progress.failed = Some(began));
        sleep(DATABASE_RETRY).await;
    }
}

/// How many milliseconds this clock is ahead of the database's, if that is surely too far either way.
///
/// The database read its clock at some time between `sent` and `answered`. On a busy machine those can be many seconds
/// apart. It then refuses the append although both clocks are right, and the append is simply sent again.
fn skew(sent: Timestamp, database: Timestamp, answered: Timestamp) -> Option<i64> {
    let nearest = database.max(sent).min(answered.max(sent));
    (!(nearest - MAX_CLOCK_SKEW..=nearest + MAX_CLOCK_SKEW).contains(&database)).then(|| nearest.0 - database.0)
}

/// Turns other agents' notifications into requests to catch up.
async fn listen(store: Arc<dyn JournalStore>, shared: Arc<Shared>) -> Infallible {
    loop {
        let hint = store.hint().await;
        if hint.is_none_or(|number| number > shared.ledger.read().position().number) {
            shared.request(Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_append_is_not_taken_for_a_wrong_clock() {
        let skew = |database, answered| skew(Timestamp(100_000), Timestamp(database), Timestamp(answered));
        assert_eq!([skew(107_000, 107_001), skew(107_000, 130_000), skew(111_000, 107_000)], [None; 3]);
        assert_eq!([skew(107_000, 100_001), skew(94_000, 130_000)], [Some(-6999), Some(6000)]);
    }
}
