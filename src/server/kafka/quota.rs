//! Holds a connection to its client's quotas and limits.
//!
//! As in Kafka, a client that exceeds a quota is answered at once and told how long to pause. Its connection is not
//! read meanwhile, so it makes no difference whether it obeys.

use std::net::IpAddr;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Broker;
use super::dispatch::Call;
use super::wire::Hangup;
use crate::pure::acl::quota::QuotaKind;
use crate::pure::limits::{CONNECT_THROTTLE, FETCH_DEBT, QUOTA_BURST};
use crate::services::access::ConnectionSlot;

/// The default is for a caller inside the agent, which takes no connection slots.
#[derive(Default)]
pub struct Allowance {
    muted_until: Option<Instant>,
    address: Option<ConnectionSlot<IpAddr>>,
    user: Option<ConnectionSlot<String>>,
}

impl Allowance {
    /// For a new connection. An error is the reason to close it.
    pub fn admit(broker: &Broker, address: IpAddr) -> Result<Allowance, &'static str> {
        let address = address.to_canonical();
        let slot = broker.access.addresses.take(address).ok_or("too_many_from_address")?;
        let charge = |amount| broker.access.charge(QuotaKind::Connect, "", &address.to_string(), amount);
        let pause = charge(1.0).map_or(Duration::ZERO, |throttle| throttle.pause);
        if pause > CONNECT_THROTTLE {
            charge(-1.0);
            return Err("connection_rate");
        }
        let mut allowance = Allowance { muted_until: None, address: Some(slot), user: None };
        allowance.mute(pause);
        Ok(allowance)
    }

    /// Waits until the next request may be read.
    pub async fn unmuted(&mut self) {
        if let Some(moment) = self.muted_until.take() {
            sleep_until(moment).await;
        }
    }

    fn mute(&mut self, pause: Duration) {
        self.muted_until = (!pause.is_zero()).then(|| Instant::now() + pause);
    }
}

impl Call<'_> {
    /// Counts the connection as its user's, from the first request after the login.
    pub fn take_connection_slot(&mut self) -> Result<(), Hangup> {
        let access = &self.broker.access;
        let caller = &self.connection.caller;
        let Allowance { address: Some(_), user: slot, .. } = &mut self.connection.allowance else { return Ok(()) };
        if slot.is_none() && !caller.is_anonymous() && !access.policy().enforcement.super_users.contains(&caller.user) {
            *slot = Some(access.users.take(caller.user.clone()).ok_or(Hangup::TooManyOfUser)?);
        }
        Ok(())
    }

    /// Counts bytes against the client's quota, and gives the response's throttle time.
    pub fn charge(&mut self, kind: QuotaKind, bytes: usize) -> i32 {
        let throttle = self.broker.access.charge(kind, &self.connection.caller.user, &self.client_id, bytes as f64);
        let Some(throttle) = throttle else { return 0 };
        let millis = throttle.pause.as_millis();
        self.broker.metrics.throttled_milliseconds.add(kind.name(), millis as usize);
        self.connection.allowance.mute(throttle.pause);
        millis as i32
    }

    /// How many bytes a fetch may return. `None` if the client is far over its quota, which happens when it skips a
    /// pause by reconnecting.
    pub fn fetch_allowance(&self) -> Option<usize> {
        match self.broker.access.charge(QuotaKind::Fetch, &self.connection.caller.user, &self.client_id, 0.0) {
            None => Some(usize::MAX),
            Some(throttle) if throttle.pause > FETCH_DEBT => None,
            Some(throttle) => Some((throttle.rate * QUOTA_BURST.as_secs_f64()) as usize),
        }
    }
}
