//! What each client has used beyond its quota. Time pays a debt off at the quota's rate.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;

use crate::pure::acl::quota::Quota;
use crate::pure::limits::{MAX_THROTTLE, QUOTA_BURST, QUOTA_DEBTS, SHARED_QUOTA_DEBTS};

#[derive(Default)]
pub struct Debts {
    /// By a keyed hash, so that a long client id takes no more room than a short one.
    debts: HashMap<u64, Debt>,
    hasher: RandomState,
    swept: Option<Instant>,
}

struct Debt {
    amount: f64,
    rate: f64,
    as_of: Instant,
}

impl Debt {
    fn at(&self, now: Instant) -> f64 {
        (self.amount - self.rate * (now - self.as_of).as_secs_f64()).max(0.0)
    }
}

impl Debts {
    /// Gives how long the client must now pause. A negative amount is a refund.
    pub fn charge(&mut self, quota: Quota<'_>, amount: f64, now: Instant) -> Duration {
        let key = self.key(quota, now);
        let rate = quota.rate;
        let before = self.debts.get(&key).map_or(0.0, |debt| debt.at(now));
        let amount = (before + amount).min(rate * (MAX_THROTTLE + QUOTA_BURST).as_secs_f64());
        self.debts.insert(key, Debt { amount, rate, as_of: now });
        Duration::try_from_secs_f64(amount / rate).unwrap_or_default().saturating_sub(QUOTA_BURST)
    }

    /// The key of a client's debt. When the table is full, all new clients of one user share a debt. Evicting an entry
    /// instead would let a client clear its debt by flooding the table with new client ids.
    fn key(&mut self, Quota { kind, user, client, .. }: Quota<'_>, now: Instant) -> u64 {
        if self.debts.len() >= QUOTA_DEBTS && self.swept.is_none_or(|swept| now - swept >= QUOTA_BURST) {
            self.debts.retain(|_, debt| debt.at(now) > 0.0);
            self.swept = Some(now);
        }
        let own = self.hasher.hash_one((kind, user, client));
        if self.debts.len() < QUOTA_DEBTS || self.debts.contains_key(&own) {
            own
        } else {
            self.hasher.hash_one((kind, self.hasher.hash_one(user) % SHARED_QUOTA_DEBTS))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::acl::quota::QuotaKind;

    fn quota(client: &str) -> Quota<'_> {
        Quota { kind: QuotaKind::Produce, rate: 1000.0, user: Some("ann"), client: Some(client) }
    }

    #[test]
    fn clients_that_pause_as_told_share_the_rate() {
        let (mut debts, start) = (Debts::default(), Instant::now());
        let (mut ready, mut sent) = ([start; 3], [0; 3]);
        while let Some(next) = (0..3).min_by_key(|&it| ready[it]).filter(|&it| (ready[it] - start).as_secs() < 300) {
            ready[next] += debts.charge(quota("app"), 500.0, ready[next]);
            sent[next] += 500;
        }
        assert!(sent.iter().all(|bytes| (99_000..=102_000).contains(bytes)), "{sent:?}");
    }

    #[test]
    fn resting_earns_one_burst_and_a_raised_quota_pays_old_debts_faster() {
        let (mut debts, start) = (Debts::default(), Instant::now());
        assert_eq!(debts.charge(quota("app"), 1000.0, start), Duration::ZERO);
        let later = start + Duration::from_secs(100);
        assert_eq!(debts.charge(quota("app"), 8000.0, later), Duration::from_secs(7));
        assert_eq!(debts.charge(Quota { rate: 4000.0, ..quota("app") }, 0.0, later), Duration::from_secs(1));
        assert_eq!(debts.charge(quota("app"), 1e12, later), MAX_THROTTLE);
    }

    #[test]
    fn a_flood_of_client_ids_is_bounded_and_forgives_nothing() {
        let (mut debts, start) = (Debts::default(), Instant::now());
        debts.charge(quota("app"), 11_000.0, start);
        let pauses = (0..2 * QUOTA_DEBTS).map(|id| debts.charge(quota(&id.to_string()), 100.0, start));
        assert_eq!(pauses.max(), Some(MAX_THROTTLE));
        assert_eq!(debts.debts.len(), QUOTA_DEBTS + 1);
        let later = start + Duration::from_secs(2);
        assert_eq!(debts.charge(quota("app"), 0.0, later), Duration::from_secs(8));
        assert_eq!(debts.debts.len(), 2);
    }
}
