//! The stretches of time in which this agent may act on its claims.
//!
//! Groups in memory belong to one term and end with it. In the next they are resumed from their saves with fresh
//! timeouts, so nobody is evicted for a silence that was the agent's fault.

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Coordinator, CoordinatorError};
use crate::pure::ledger::{GroupRefusal, Operation};
use crate::pure::limits::{AGENT_LEASE, COMMIT_DEADLINE, MAX_CLOCK_SKEW};
use crate::runtime::clock;

#[derive(Default)]
pub struct Term {
    /// A token that is cancelled when the term ends, and the time at which the term was last found to hold.
    current: Option<(CancellationToken, Instant)>,
    /// When the latest term began, and whether there was one before it.
    began: Option<(Instant, bool)>,
    pub has_resigned: bool,
}

impl Term {
    pub fn resign(&mut self) {
        self.has_resigned = true;
        self.end();
    }

    fn end(&mut self) {
        if let Some((token, _)) = self.current.take() {
            token.cancel();
        }
    }
}

impl Coordinator {
    /// The present term, if this agent may act on its claims. It may while its lease is fresh and its ledger is recent,
    /// because then no other agent can have taken one of its groups unnoticed. If it may not, this call ends the term.
    pub(super) fn term(&self) -> Option<CancellationToken> {
        let mut term = self.term.lock();
        let now = Instant::now();
        let follows_journal = now.checked_sub(AGENT_LEASE).is_none_or(|moment| self.journal.is_caught_up_to(moment));
        let holds = self.cluster.is_alive() && follows_journal && !term.has_resigned;
        // After a freeze, the lease may have lapsed and been renewed between two calls. Members could not be heard
        // meanwhile, so a long gap ends the term too.
        let was_away = term.current.as_ref().is_some_and(|(_, checked)| now - *checked > AGENT_LEASE);
        if was_away || !holds {
            term.end();
        }
        holds.then(|| {
            if term.current.is_none() {
                term.began = Some((now, term.began.is_some()));
            }
            let (token, checked) = term.current.get_or_insert_with(|| (CancellationToken::new(), now));
            *checked = now;
            token.clone()
        })
    }

    /// Another agent may have claimed a group while this one had no lease, and such a claim can land until its deadline.
    pub(super) fn may_be_taken_over(&self) -> bool {
        let began = self.term.lock().began;
        began.is_some_and(|(at, follows_another)| follows_another && at.elapsed() < COMMIT_DEADLINE + MAX_CLOCK_SKEW)
    }

    /// Queues a command behind this agent's earlier ones. The inner future gives its outcome, but does not wait beyond
    /// the term: a client's heartbeats are stuck behind its commit, and must get through an outage.
    pub(super) async fn submit<T, C: Operation<Outcome = Result<T, GroupRefusal>>>(
        &self,
        term: &CancellationToken,
        command: C,
    ) -> impl Future<Output = Result<T, CoordinatorError>> + use<T, C> {
        let queued = term.run_until_cancelled(self.journal.submit(command, clock::now() + COMMIT_DEADLINE)).await;
        let term = term.clone();
        async move {
            let pending = queued.ok_or(CoordinatorError::Unavailable)?;
            match term.run_until_cancelled(pending).await {
                Some(Ok(applied)) => applied.map_err(CoordinatorError::from),
                Some(Err(undecided)) => Err(undecided.into()),
                None => Err(CoordinatorError::Unavailable),
            }
        }
    }

    /// Submits a command, and waits for its outcome.
    pub(super) async fn propose<T, C: Operation<Outcome = Result<T, GroupRefusal>>>(
        &self,
        term: &CancellationToken,
        command: C,
    ) -> Result<T, CoordinatorError> {
        let outcome = self.submit(term, command).await;
        outcome.await
    }
}
