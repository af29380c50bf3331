//! Clients' requests, which are held up, repeated and left unanswered.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use super::World;
use super::agents::Agent;
use crate::pure::ids::{Timestamp, TransactionVersion};
use crate::pure::ledger::Operation;
use crate::pure::limits::COMMIT_DEADLINE;
use crate::runtime::clock;
use crate::services::journal::Undecided;

/// How long a client waits. It is far less than a request may live, so retries overtake what they replace.
pub const PATIENCE: Duration = Duration::from_millis(800);

/// Where a request goes.
#[derive(Clone, Copy)]
pub enum To {
    Anyone,
    /// Mostly.
    OwnerOf(&'static str),
}

/// A request that has reached an agent, and what the agent noted at that moment.
pub struct Arrival {
    pub world: Rc<World>,
    pub agent: Rc<Agent>,
    pub v1: TransactionVersion,
    deadline: Timestamp,
}

impl Arrival {
    pub async fn propose<C: Operation>(&self, command: C) -> Result<C::Outcome, Undecided> {
        self.agent.journal.submit(command, self.deadline).await.await
    }
}

impl World {
    /// `serve` runs in an agent, perhaps twice, and perhaps long after this has returned `None`.
    pub async fn call<T: 'static>(
        self: &Rc<Self>,
        to: To,
        patience: Duration,
        serve: impl AsyncFn(Arrival) -> Option<T> + Clone + 'static,
    ) -> Option<T> {
        self.attempt(to, patience, 1, serve).await
    }

    async fn attempt<T: 'static>(
        self: &Rc<Self>,
        to: To,
        patience: Duration,
        risk: u32,
        serve: impl AsyncFn(Arrival) -> Option<T> + Clone + 'static,
    ) -> Option<T> {
        // Time stands still within a tick, so a barrier could not otherwise tell what came before the request.
        self.dice.sleep(1..2).await;
        let (reply, replied) = oneshot::channel();
        if self.dice.mishap_times(risk, "requests repeated") {
            self.deliver(to, true, serve.clone(), oneshot::channel().0);
        }
        self.deliver(to, self.dice.mishap_times(risk, "requests held up"), serve, reply);
        let answer = timeout(patience, replied).await.ok()?.ok()?;
        answer.filter(|_| !self.dice.mishap("replies lost"))
    }

    /// Calls until there is an answer, or for so many attempts.
    pub async fn insist<T: 'static>(
        self: &Rc<Self>,
        to: To,
        attempts: usize,
        serve: impl AsyncFn(Arrival) -> Option<T> + Clone + 'static,
    ) -> Option<T> {
        for attempt in 0..attempts {
            // Trouble comes in runs.
            let risk = if attempt == 0 { 1 } else { 6 };
            if let Some(answer) = self.attempt(to, PATIENCE, risk, serve.clone()).await {
                return Some(answer);
            }
            self.dice.sleep(0..3).await;
        }
        None
    }

    fn deliver<T: 'static>(
        self: &Rc<Self>,
        to: To,
        is_held_up: bool,
        serve: impl AsyncFn(Arrival) -> Option<T> + 'static,
        reply: oneshot::Sender<Option<T>>,
    ) {
        let Some(agent) = self.choose(to) else { return };
        let v1 = TransactionVersion::V1 { arrived_after: agent.journal.ledger().position().number };
        let arrival = Arrival { world: self.clone(), v1, deadline: clock::now() + COMMIT_DEADLINE, agent };
        self.tasks.spawn(Some(arrival.agent.id), async move {
            if is_held_up {
                let dice = &arrival.world.dice;
                dice.sleep(1..dice.pick(&[8, 8, 30, 60])).await;
            }
            drop(reply.send(serve(arrival).await));
        });
    }

    fn choose(&self, to: To) -> Option<Rc<Agent>> {
        let agents = self.fleet.agents();
        if let To::OwnerOf(group) = to
            && !self.dice.mishap_times(2, "requests sent astray")
            && let Some(owner) = self.database.tables().reference.group(group).and_then(|group| group.owner)
            && let Some(agent) = agents.iter().find(|agent| agent.id == owner)
        {
            return Some(agent.clone());
        }
        (!agents.is_empty()).then(|| self.dice.pick(&agents))
    }
}
