//! Moving clients to other agents.
//!
//! Every agent accepts every request, so a client would stay where it is until its metadata expires, which takes five
//! minutes. To move one, an agent answers NOT_LEADER_OR_FOLLOWER for the partitions that Metadata now gives to others.
//! That is what Kafka says when a leader moves, so every client refreshes and retries, and none reports a failure.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use tokio::time::Instant;

use super::dispatch::Call;
use super::view::ClusterView;
use super::wire::Hangup;
use crate::pure::ids::{NodeId, PartitionId, TopicId};
use crate::pure::ledger::Ledger;
use crate::pure::limits::{MAX_REBALANCE_DELAY, REBALANCE_DELAY, REBALANCE_WATCH, REBALANCE_WINDOW, ROSTER_SPREAD};
use crate::services::clients::Library;
use crate::services::cluster::Condition;

/// When a connection's client last heard which agents there are, and so whether it is due to be redirected.
pub struct Advice {
    as_of: Instant,
    /// The first change of the roster that was seen since then.
    stale_since: Option<Instant>,
    redirecting_until: Instant,
    departures_as_of: Instant,
}

impl Advice {
    pub fn fresh() -> Advice {
        let now = Instant::now();
        Advice { as_of: now, stale_since: None, redirecting_until: now, departures_as_of: now }
    }

    /// Notes that the client has been redirected, or has no partition that moved. Redirecting continues for a short
    /// time, so that all the requests that it has in flight are refused and their retries keep their order.
    pub fn given(&mut self, now: Instant) {
        self.redirecting_until = self.redirecting_until.min(now + REBALANCE_WINDOW);
    }

    /// Whether to redirect because the roster changed. That is done once, when the roster has been still for
    /// `REBALANCE_DELAY`, or after `MAX_REBALANCE_DELAY` if it keeps changing.
    fn is_due(&mut self, roster_changed: Instant, now: Instant) -> bool {
        if self.as_of < roster_changed {
            let stale_since = *self.stale_since.get_or_insert(roster_changed);
            if (roster_changed + REBALANCE_DELAY).min(stale_since + MAX_REBALANCE_DELAY) <= now {
                self.as_of = now;
                self.stale_since = None;
                self.redirecting_until = now + REBALANCE_WATCH;
            }
        }
        now < self.redirecting_until
    }

    /// Whether to make the client refresh its metadata because an agent has left. That is done once, when every agent
    /// has had time to learn of it.
    fn is_news(&mut self, departure: Instant, now: Instant) -> bool {
        let known_to_all = departure + ROSTER_SPREAD;
        let is_news = self.departures_as_of < known_to_all && known_to_all <= now;
        if is_news {
            self.departures_as_of = now;
        }
        is_news
    }
}

pub struct Redirect {
    /// True if this agent cannot serve the request. False if it could, and only wants to spread the load or to stop.
    pub is_forced: bool,
    /// The next partition is redirected even if it has not moved.
    must_prompt: bool,
    view: ClusterView,
    own: NodeId,
    leaders: HashMap<TopicId, Arc<[NodeId]>>,
    redirects: Counter,
}

impl Redirect {
    /// How this request is to be redirected, if at all.
    pub fn of(call: &mut Call<'_>) -> Result<Option<Redirect>, Hangup> {
        Redirect::prompting(false, call)
    }

    /// Also has franz-go refresh its metadata after an agent has left, though none of its partitions moved. Otherwise it
    /// would go on dialling that agent, and it gives up its group when two searches for the coordinator fail in a row.
    pub fn of_fetch(call: &mut Call<'_>) -> Result<Option<Redirect>, Hangup> {
        let departure = call.broker.cluster.last_departure();
        let is_news = departure.is_some_and(|departure| call.connection.advice.is_news(departure, call.arrived));
        Redirect::prompting(is_news && call.connection.profile.library() == Some(Library::FranzGo), call)
    }

    /// A share consumer that moves gives up the records that it holds, so it is never moved only to spread the load.
    pub fn of_share_fetch(call: &mut Call<'_>) -> Result<Option<Redirect>, Hangup> {
        if matches!(call.broker.cluster.condition(), Condition::Healthy) { Ok(None) } else { Redirect::of(call) }
    }

    fn prompting(must_prompt: bool, call: &mut Call<'_>) -> Result<Option<Redirect>, Hangup> {
        let cluster = &call.broker.cluster;
        let is_forced = cluster.is_fenced();
        let is_due = match cluster.condition() {
            Condition::Healthy => {
                call.broker.spreads_clients && call.connection.advice.is_due(cluster.roster_changed(), call.arrived)
            }
            Condition::Unhealthy => is_forced,
            // The other agents need time to learn that this one is draining. Until then their metadata would send the
            // client back here.
            Condition::Draining { since } => since + ROSTER_SPREAD <= call.arrived,
        };
        if !is_due && !must_prompt {
            return Ok(None);
        }
        let view = ClusterView::of(call);
        let own = call.node();
        if is_forced && view.has(own) {
            // Other agents share this one's address, so no metadata can move the client. It has to reconnect through
            // the balancer.
            return Err(Hangup::Unhealthy);
        }
        Ok(Some(Redirect {
            is_forced,
            must_prompt,
            view,
            own,
            leaders: HashMap::new(),
            redirects: call.broker.metrics.redirects.clone(),
        }))
    }

    /// Whether to redirect a partition. Those that are get counted.
    pub fn applies(&mut self, ledger: &Ledger, partition: PartitionId) -> bool {
        let Some(topic) = ledger.topic(partition.topic) else { return false };
        let leaders = self.leaders.entry(topic.id).or_insert_with(|| self.view.leaders_by_index(topic));
        let has_moved = leaders.get(partition.index as usize).is_some_and(|leader| *leader != self.own);
        let applies = mem::take(&mut self.must_prompt) || has_moved;
        self.redirects.inc_by(applies.into());
        applies
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// When a connection opened at second 0 is redirected, if it sends a request every second for three minutes and
    /// names a partition that has moved from `first_moved` on.
    fn redirected(roster_changes: &[u64], first_moved: u64) -> Vec<u64> {
        let mut advice = Advice::fresh();
        let opened = advice.as_of;
        let at = |second| opened + Duration::from_secs(second);
        let is_redirected = |&second: &u64| {
            let changed = roster_changes.iter().copied().rfind(|change| *change <= second).unwrap_or(0);
            let is_redirected = advice.is_due(at(changed), at(second)) && second >= first_moved;
            if is_redirected {
                advice.given(at(second));
            }
            is_redirected
        };
        (0..180).filter(is_redirected).collect()
    }

    #[test]
    fn an_older_connection_is_redirected_once_after_a_change_settles() {
        assert_eq!(redirected(&[], 0), [0; 0]);
        assert_eq!(redirected(&[5], 0), [25, 26]);
        assert_eq!(redirected(&[5, 15, 100], 0), [35, 36, 120, 121]);
    }

    #[test]
    fn a_roster_that_never_settles_still_moves_clients() {
        assert_eq!(redirected(&Vec::from_iter((5..180).step_by(10)), 0), [45, 46, 95, 96, 145, 146]);
    }

    #[test]
    fn a_producer_that_is_slow_to_name_a_moved_partition_is_still_told() {
        assert_eq!(redirected(&[5], 55), [55, 56]);
        assert_eq!(redirected(&[5], 100), [0; 0]);
    }
}
