//! A consumer's side of either group protocol.

use std::rc::Rc;
use std::time::Duration;

use super::{GROUP, INPUTS};
use crate::pure::group::testing::{assignment, hello, join, orders, read_assignment};
use crate::pure::group::{Caller, ConsumerHeartbeat, Epoch, GroupError, Identity, Join, Joined, Sync};
use crate::services::coordinator::CoordinatorError;
use crate::testing::simulation::World;
use crate::testing::simulation::agents::SESSION;
use crate::testing::simulation::network::{Arrival, PATIENCE, To};

const REBALANCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Classic,
    Kip848,
}

/// A group of both kinds migrates back and forth.
pub const MIXES: &[&[Style]] = &[&[Style::Classic], &[Style::Kip848], &[Style::Classic, Style::Kip848]];

pub struct Member {
    world: Rc<World>,
    style: Style,
    identity: Identity,
    /// `None` while it must join.
    epoch: Option<Epoch>,
    pub owned: Vec<i32>,
    /// Whether the broker is known to have heard of `owned`. Like real clients, it says only what is new.
    has_reported: bool,
}

impl Member {
    pub fn new(world: Rc<World>, style: Style, instance: Option<String>) -> Member {
        let member = if style == Style::Kip848 { world.dice.uuid().to_string() } else { String::new() };
        let identity = Identity { member, instance };
        Member { world, style, identity, epoch: None, owned: Vec::new(), has_reported: false }
    }

    pub fn caller(&self) -> Caller {
        Caller { identity: self.identity.clone(), epoch: self.epoch.unwrap_or(0) }
    }

    /// Heartbeats, or joins if it must.
    pub async fn poll(&mut self) {
        let outcome = match (self.style, self.epoch) {
            (Style::Kip848, _) => self.beat().await,
            (Style::Classic, None) => self.join().await,
            (Style::Classic, Some(_)) => {
                let caller = self.caller();
                self.ask(PATIENCE, async move |at| at.agent.coordinator.heartbeat(GROUP, caller.clone()).await).await
            }
        };
        if let Err(CoordinatorError::Group(error)) = outcome {
            self.start_over(error);
        }
    }

    pub async fn leave(self) {
        let Caller { identity, .. } = self.caller();
        if self.style == Style::Classic {
            drop(
                self.ask(PATIENCE, async move |at| at.agent.coordinator.leave(GROUP, vec![identity.clone()]).await)
                    .await,
            );
        } else {
            let epoch = if identity.instance.is_some() { ConsumerHeartbeat::AWAY } else { ConsumerHeartbeat::LEAVE };
            let beat = ConsumerHeartbeat { identity, epoch, ..ConsumerHeartbeat::default() };
            drop(
                self.ask(PATIENCE, async move |at| at.agent.coordinator.consumer_heartbeat(GROUP, beat.clone()).await)
                    .await,
            );
        }
    }

    async fn ask<T: 'static>(
        &self,
        patience: Duration,
        serve: impl AsyncFn(Arrival) -> Result<T, CoordinatorError> + Clone + 'static,
    ) -> Result<T, CoordinatorError> {
        let answer = self.world.call(To::OwnerOf(GROUP), patience, async move |at| Some(serve(at).await)).await;
        answer.unwrap_or(Err(CoordinatorError::Unavailable))
    }

    async fn beat(&mut self) -> Result<(), CoordinatorError> {
        let Caller { identity, epoch } = self.caller();
        let beat = if std::mem::take(&mut self.has_reported) {
            ConsumerHeartbeat { identity, epoch, ..ConsumerHeartbeat::default() }
        } else {
            let (owned, rebalance_timeout) = (Some(orders(&self.owned)), Some(REBALANCE));
            ConsumerHeartbeat { identity, epoch, owned, rebalance_timeout, ..hello("") }
        };
        let assigned = self
            .ask(PATIENCE, async move |at| at.agent.coordinator.consumer_heartbeat(GROUP, beat.clone()).await)
            .await?;
        let owned = assigned.partitions.map(|all| Vec::from_iter(all.iter().map(|partition| partition.index)));
        self.has_reported = owned.as_ref().is_none_or(|owned| *owned == self.owned);
        self.owned = owned.unwrap_or(std::mem::take(&mut self.owned));
        self.epoch = Some(assigned.epoch);
        self.world.dice.count("KIP-848 heartbeats");
        Ok(())
    }

    async fn join(&mut self) -> Result<(), CoordinatorError> {
        let request = Join {
            identity: self.identity.clone(),
            session_timeout: SESSION,
            rebalance_timeout: REBALANCE,
            learns_id_first: true,
            ..join("", &[])
        };
        let patience = REBALANCE + PATIENCE;
        let joined =
            self.ask(patience, async move |at| at.agent.coordinator.join(GROUP, request.clone()).await).await?;
        self.identity.member.clone_from(&joined.member);
        let caller = Caller { identity: self.identity.clone(), epoch: joined.generation };
        let sync = Sync { caller, protocol_type: None, protocol: None, assignments: deal(&joined) };
        let synced = self.ask(patience, async move |at| at.agent.coordinator.sync(GROUP, sync.clone()).await).await?;
        (self.epoch, self.owned) = (Some(joined.generation), read_assignment(&synced.assignment));
        self.world.dice.count("classic assignments");
        Ok(())
    }

    fn start_over(&mut self, error: GroupError) {
        use GroupError::*;
        (self.epoch, self.owned) = (None, Vec::new());
        match error {
            MemberIdRequired(id) => self.identity.member = id,
            UnknownMember | FencedInstance if self.style == Style::Classic => self.identity.member.clear(),
            UnknownMember | FencedInstance | UnreleasedInstance | FencedEpoch | NotFound | NotAConsumerGroup => {}
            IllegalGeneration | RebalanceInProgress => {}
            other => self.world.model.borrow_mut().fail(format!("a member that did no wrong got {other:?}")),
        }
    }
}

/// Round robin, from a place that moves with the generation.
fn deal(joined: &Joined) -> Vec<(String, bytes::Bytes)> {
    let count = joined.members.len() as i32;
    let share = |place| Vec::from_iter((0..INPUTS).filter(|input| (input + joined.generation) % count == place));
    joined
        .members
        .iter()
        .zip(0..)
        .map(|((identity, _), place)| (identity.member.clone(), assignment(&share(place))))
        .collect()
}
