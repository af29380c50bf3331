//! Keeping groups together while the metadata store is down.
//!
//! Most clients give up their partitions once heartbeats have failed for a whole session, so refusing them all would
//! turn an outage into a rebalance. But an agent without a lease cannot tell by itself whether another has taken its
//! groups. So it asks: if the others have lost the store too, no group can change, and the last save is the truth.

use bytes::Bytes;
use futures::StreamExt;
use futures::future::{self, join_all};
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, timeout};

use super::call::{GroupCall, GroupResponse, Served};
use super::{Coordinator, CoordinatorError};
use crate::io::peer::PeerCallKind;
use crate::pure::format;
use crate::pure::group::answer_idle_heartbeat;
use crate::pure::limits::OUTAGE_PROBE;
use crate::services::cluster::Registration;

impl Coordinator {
    pub(super) async fn answer_idle_heartbeat(&self, group: &str, call: &GroupCall) -> Served {
        let GroupCall::Member(request) = call else { return Err(CoordinatorError::Unavailable) };
        let settings = self.settings_of(group);
        let reply = self
            .journal
            .ledger()
            .group(group)
            .and_then(|stored| answer_idle_heartbeat(&stored.head, |id| stored.member(id), request, &settings));
        match reply {
            Some(reply) if self.is_outage_general().await => Ok(GroupResponse::Member(reply)),
            _ => Err(CoordinatorError::Unavailable),
        }
    }

    /// Tells another agent whether this one could own groups.
    pub async fn serve_reach(&self) -> Bytes {
        format::encode(&self.reaches_store().await).into()
    }

    async fn reaches_store(&self) -> bool {
        let now = Instant::now();
        let both = async { self.journal.catch_up_to(now).await.is_ok() && self.cluster.refresh(now).await.is_ok() };
        timeout(OUTAGE_PROBE, both).await.unwrap_or(false)
    }

    /// Whether the outage affects every agent: none says that it reaches the store, and more than half say that they do
    /// not. An agent that does not answer counts as neither. Otherwise one that is cut off from both the store and its
    /// peers would believe in a general outage.
    async fn is_outage_general(&self) -> bool {
        let mut last = self.outage.lock().await;
        if let Some((_, verdict)) = last.filter(|(when, _)| when.elapsed() < OUTAGE_PROBE) {
            return verdict;
        }
        let roster = self.cluster.roster();
        let answers = join_all(roster.agents.iter().map(async |(agent, registration)| {
            if *agent == self.cluster.incarnation {
                Some(self.reaches_store().await)
            } else {
                self.ask_reach(registration).await
            }
        }))
        .await;
        let verdict = !answers.contains(&Some(true)) && 2 * answers.iter().flatten().count() > answers.len();
        *last = Some((Instant::now(), verdict));
        verdict
    }

    /// Whether some agent says that it reaches the store. It does not wait for those that hang.
    pub async fn another_reaches_store(&self) -> bool {
        let roster = self.cluster.roster();
        let others = roster.agents.iter().filter(|(agent, _)| **agent != self.cluster.incarnation);
        let answers: FuturesUnordered<_> = others.map(|(_, registration)| self.ask_reach(registration)).collect();
        answers.any(|answer| future::ready(answer == Some(true))).await
    }

    async fn ask_reach(&self, registration: &Registration) -> Option<bool> {
        let response =
            timeout(2 * OUTAGE_PROBE, self.peers.call(registration.peer.as_ref()?, PeerCallKind::Reach, Bytes::new()))
                .await;
        format::decode(&response.ok()?.ok()?).ok()
    }
}
