//! Getting a call to the group's owner, which this agent becomes if there is none.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::call::{GroupCall, GroupResponse, Outcome, Routed, Served};
use super::{Coordinator, CoordinatorError};
use crate::pure::format;
use crate::pure::ids::Incarnation;
use crate::pure::ledger::ClaimGroup;
use crate::pure::limits::{GROUP_NAME_BYTES, ROUTING_ATTEMPTS};
use crate::pure::share::ShareCall;
use crate::services::cluster::Registration;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Client,
    /// Not forwarded again.
    Peer,
}

/// Who has a group, as far as this agent knows.
#[derive(PartialEq, Eq)]
enum Owner {
    This,
    /// A live agent, with its peer address.
    Other(Option<String>),
    Dead(Incarnation),
    Nobody,
    NoSuchGroup,
}

impl Coordinator {
    pub(super) async fn call<C: Routed>(self: &Arc<Self>, group: &str, call: C) -> Outcome<C> {
        self.route(group, &call, Origin::Client).await
    }

    /// A commit that moves an offset back may be an old one that was delayed, on its way to this agent or from here to
    /// the owner. So the owner refuses it at first. It is sent again, with permission to rewind, once `still_wanted`
    /// has confirmed that its client is still connected.
    pub(super) async fn set_offsets(
        self: &Arc<Self>,
        group: &str,
        mut call: GroupCall,
        still_wanted: impl Future,
    ) -> Served {
        let served = self.route(group, &call, Origin::Client).await;
        if !matches!(served, Ok(GroupResponse::WouldRewind)) {
            return served;
        }
        still_wanted.await;
        call.allow_rewind();
        self.route(group, &call, Origin::Client).await
    }

    /// Serves what another agent forwarded.
    pub async fn serve_peer(self: &Arc<Self>, request: &[u8]) -> Option<Bytes> {
        self.serve_forwarded::<GroupCall>(request).await
    }

    /// The same for a share group.
    pub async fn serve_share_peer(self: &Arc<Self>, request: &[u8]) -> Option<Bytes> {
        self.serve_forwarded::<ShareCall>(request).await
    }

    async fn serve_forwarded<C: Routed>(self: &Arc<Self>, request: &[u8]) -> Option<Bytes> {
        let (group, call): (String, C) = format::decode(request).ok()?;
        Some(format::encode(&self.route(&group, &call, Origin::Peer).await).into())
    }

    /// Repeating a call is as safe as the client's own retry would be, and spares it a search for the coordinator.
    async fn route<C: Routed>(self: &Arc<Self>, group: &str, call: &C, origin: Origin) -> Outcome<C> {
        let mut served = Err(CoordinatorError::Moved);
        for _ in 0..ROUTING_ATTEMPTS {
            served = match self.term() {
                Some(term) => self.attempt(&term, group, call, origin).await,
                None if self.term.lock().has_resigned => self.pass_on(group, call, origin).await,
                None => return self.without_lease(group, call, origin).await,
            };
            if !matches!(served, Err(CoordinatorError::Moved)) {
                break;
            }
        }
        served
    }

    async fn attempt<C: Routed>(
        self: &Arc<Self>,
        term: &CancellationToken,
        group: &str,
        call: &C,
        origin: Origin,
    ) -> Outcome<C> {
        let arrival = Instant::now();
        let owner = match self.owner(group) {
            Owner::This if call.needs_fresh_ledger() => {
                // A topic that is missed here is found at the next heartbeat.
                _ = self.journal.try_catch_up_to(arrival).await;
                Owner::This
            }
            Owner::This if call.acquires() && self.may_be_taken_over() => self.owner_as_of(group, arrival).await?,
            Owner::This => Owner::This,
            other @ Owner::Other(_) if origin == Origin::Client => other,
            _ => self.owner_as_of(group, arrival).await?,
        };
        let (from, may_create) = match owner {
            Owner::This => return call.serve(self, term, group).await,
            Owner::Other(_) if origin == Origin::Peer => return Err(CoordinatorError::Moved),
            Owner::Other(address) => {
                if let Some(served) = self.forward(group, call, address.as_deref()).await {
                    return served;
                }
                let has_moved = self.owner_as_of(group, Instant::now()).await? != Owner::Other(address);
                return Err(if has_moved { CoordinatorError::Moved } else { CoordinatorError::Unavailable });
            }
            Owner::Dead(owner) => (Some(owner), false),
            Owner::Nobody => (None, false),
            Owner::NoSuchGroup => match call.answer_without_group() {
                Some(answer) => return answer,
                None if group.len() > GROUP_NAME_BYTES => return Err(CoordinatorError::InvalidGroupId),
                None => (None, true),
            },
        };
        let claim = ClaimGroup { group: group.into(), owner: self.cluster.incarnation, from, may_create };
        self.propose(term, claim).await?;
        call.serve(self, term, group).await
    }

    /// A draining agent owns nothing, but behind a balancer its clients have no other broker to turn to.
    async fn pass_on<C: Routed>(&self, group: &str, call: &C, origin: Origin) -> Outcome<C> {
        let address = match self.owner(group) {
            _ if origin == Origin::Peer => return Err(CoordinatorError::Moved),
            Owner::Other(address) => address,
            _ => self.successor(),
        };
        self.forward(group, call, address.as_deref()).await.unwrap_or(Err(CoordinatorError::Moved))
    }

    /// The peer address of some other agent, in this zone if possible.
    fn successor(&self) -> Option<String> {
        let roster = self.cluster.roster();
        let others = roster.agents.iter().filter(|(agent, _)| **agent != self.cluster.incarnation);
        let rank = |registration: &Registration| {
            (registration.is_healthy, registration.zone.as_deref() == self.cluster.zone(), rand::random::<u32>())
        };
        others.max_by_key(|(_, registration)| rank(registration))?.1.peer.clone()
    }

    /// For when this agent has no lease. The last known owner is asked first: it may still have its lease, and even
    /// without one it knows the group's latest save.
    async fn without_lease<C: Routed>(&self, group: &str, call: &C, origin: Origin) -> Outcome<C> {
        if let (Origin::Client, Owner::Other(address)) = (origin, self.owner(group))
            && let Some(served) = self.forward(group, call, address.as_deref()).await
        {
            return served;
        }
        call.serve_without_lease(self, group).await
    }

    /// `None` if the agent at `address` does not answer, or no longer has the group.
    async fn forward<C: Routed>(&self, group: &str, call: &C, address: Option<&str>) -> Option<Outcome<C>> {
        self.metrics.group_requests_forwarded.inc();
        let response = self.peers.call(address?, C::KIND, format::encode(&(group, call)).into()).await.ok()?;
        format::decode(&response).ok().filter(|served| !matches!(served, Err(CoordinatorError::Moved)))
    }

    fn owner(&self, group: &str) -> Owner {
        let claimed_by = self.journal.ledger().group(group).map(|stored| stored.owner);
        match claimed_by {
            None => Owner::NoSuchGroup,
            Some(None) => Owner::Nobody,
            Some(Some(owner)) if owner == self.cluster.incarnation => Owner::This,
            Some(Some(owner)) => self
                .cluster
                .roster()
                .agents
                .get(&owner)
                .map_or(Owner::Dead(owner), |registration| Owner::Other(registration.peer.clone())),
        }
    }

    async fn owner_as_of(&self, group: &str, moment: Instant) -> Result<Owner, CoordinatorError> {
        self.journal.try_catch_up_to(moment).await?;
        let Owner::Dead(suspect) = self.owner(group) else { return Ok(self.owner(group)) };
        // An owner that is missing from the roster may be dead, or may have started since the roster was read. So it is
        // read again.
        self.cluster.refresh(Instant::now()).await.map_err(|_| CoordinatorError::Unavailable)?;
        match self.owner(group) {
            Owner::Dead(owner) if owner != suspect => Err(CoordinatorError::Moved),
            owner => Ok(owner),
        }
    }
}
