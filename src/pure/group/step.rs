//! What goes into and comes out of one turn of a group.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Answer, Catalog, Epoch};
use crate::pure::ids::Timestamp;

/// What the operator chooses about groups.
#[derive(Clone, Debug)]
pub struct Settings {
    /// How long the first member of an empty classic group waits for others.
    pub initial_rebalance_delay: Duration,
    /// The session timeouts that classic members may ask for.
    pub classic_session_timeouts: RangeInclusive<Duration>,
    pub consumer_session_timeout: Duration,
    pub consumer_heartbeat_interval: Duration,
    /// The least time between two assignments of a large KIP-848 group.
    pub assignment_interval: Duration,
    /// How long offsets are kept once no member subscribes to their topic.
    pub offsets_retention: Duration,
}

/// Stands for a request until it is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// One turn of a group, which may take several requests.
#[derive(Debug)]
pub struct Step<'a> {
    pub(super) now: Timestamp,
    pub(super) settings: &'a Settings,
    pub(super) catalog: &'a Catalog,
    /// Lower epochs may have been issued in a history that was lost.
    pub least_epoch: Epoch,
    pub replies: Vec<(Ticket, Answer)>,
    /// Whether the group must be saved before the replies leave.
    pub changed: bool,
    /// The earliest timeout that this step set. After [`super::Group::expire`], the earliest that there is.
    pub deadline: Option<Timestamp>,
}

impl<'a> Step<'a> {
    /// `now` may count from any origin, but must never move back.
    pub fn new(now: Timestamp, settings: &'a Settings, catalog: &'a Catalog) -> Step<'a> {
        Step { now, settings, catalog, least_epoch: 0, replies: Vec::new(), changed: false, deadline: None }
    }

    /// Starts a timeout.
    pub(super) fn after(&mut self, span: Duration) -> Timestamp {
        let deadline = self.now + span;
        self.wake_by(deadline);
        deadline
    }

    /// Whether a timeout has passed. If it has not, the owner is asked to call again when it does.
    pub(super) fn is_past(&mut self, deadline: Timestamp) -> bool {
        if deadline > self.now {
            self.wake_by(deadline);
        }
        deadline <= self.now
    }

    /// Answers a request that was waiting, if one was.
    pub(super) fn answer(&mut self, waiting: Option<Ticket>, answer: Answer) {
        self.replies.extend(waiting.map(|ticket| (ticket, answer)));
    }

    fn wake_by(&mut self, deadline: Timestamp) {
        self.deadline = Some(self.deadline.map_or(deadline, |earliest| earliest.min(deadline)));
    }
}
