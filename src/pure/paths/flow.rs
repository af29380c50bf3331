//! One connection's recent traffic to topics that may go inline, and the path that it is on.

use std::time::Duration;

use super::shares::UNBOUNDED;
use super::{Reason, Request};
use crate::pure::config::Latency;
use crate::pure::limits::{INLINE_FLOW_IDLE, INLINE_RETURN_AFTER};

/// A connection may send this much of its share at once. It also counts as over its share for this long after it was.
const SPAN: Duration = Duration::from_secs(1);
/// A rate is an average that forgets at this pace.
const RATE_SECONDS: f64 = 2.0;

pub(super) struct Flow {
    /// The `virga.latency` of its last request.
    pub latency: Latency,
    /// Bytes a second, by either path.
    pub rate: f64,
    /// Why it writes objects, if it does.
    pub left_for: Option<Reason>,
    /// Whether it is back on the inline path, and has not written there yet.
    pub has_returned: bool,
    /// When it was last too heavy for the inline path.
    too_heavy: Duration,
    last_request: Duration,
    /// Bytes since the last review.
    sent: usize,
    /// What is left of its share. It is negative while its requests wait for more.
    credit: f64,
    /// When its last paced request may go.
    release: Duration,
    last_paced: Option<Duration>,
    last_burst: Option<Duration>,
}

impl Flow {
    pub fn new(share: f64, now: Duration) -> Flow {
        Flow {
            latency: Latency::Auto,
            rate: 0.0,
            left_for: None,
            has_returned: false,
            too_heavy: now,
            last_request: now,
            sent: 0,
            credit: share * SPAN.as_secs_f64(),
            release: now,
            last_paced: None,
            last_burst: None,
        }
    }

    pub fn note(&mut self, request: &Request, share: f64, now: Duration) {
        let passed = now.saturating_sub(std::mem::replace(&mut self.last_request, now));
        self.credit = (self.credit + share * passed.as_secs_f64()).min(share * SPAN.as_secs_f64());
        self.latency = request.latency;
        self.sent += request.weight;
    }

    /// Why a request may go inline and how long it must wait first, or why it may not.
    pub fn admit(
        &mut self,
        weight: usize,
        share: f64,
        is_saved: bool,
        patience: Duration,
        now: Duration,
    ) -> Result<(Reason, Duration), Reason> {
        let lack = weight as f64 - self.credit;
        if lack <= 0.0 {
            self.credit = -lack;
        } else if is_saved {
            self.last_burst = Some(now);
        } else if lack <= share * patience.as_secs_f64() {
            self.credit = -lack;
            self.release = self.release.max(now + Duration::from_secs_f64(lack / share));
            self.last_paced = Some(now);
        } else {
            return Err(if share < 1.0 { Reason::NoBudget } else { Reason::Heavy });
        }
        let reason = match (is_recent(self.last_paced, now), is_recent(self.last_burst, now)) {
            (true, _) => Reason::Paced,
            (false, true) => Reason::Burst,
            (false, false) => Reason::Light,
        };
        Ok((reason, self.release.saturating_sub(now)))
    }

    /// Sends it to objects, or keeps it there for a while longer.
    pub fn leave(&mut self, reason: Reason, now: Duration) {
        self.left_for = Some(reason);
        self.too_heavy = now;
    }

    pub fn is_calm(&self, now: Duration) -> bool {
        now >= self.too_heavy + INLINE_RETURN_AFTER
    }

    /// Brings its rate up to date, and says whether it is still worth remembering.
    pub fn measure(&mut self, passed: Duration, now: Duration) -> bool {
        let (seconds, sent) = (passed.as_secs_f64(), std::mem::take(&mut self.sent) as f64);
        self.rate = (self.rate * RATE_SECONDS + sent) / (RATE_SECONDS + seconds);
        now < self.last_request + INLINE_FLOW_IDLE
    }

    /// What it would send inline if it could.
    pub fn demand(&self, now: Duration) -> f64 {
        if is_recent(self.last_paced, now) { UNBOUNDED } else { self.rate }
    }
}

fn is_recent(time: Option<Duration>, now: Duration) -> bool {
    time.is_some_and(|time| now < time + SPAN)
}
