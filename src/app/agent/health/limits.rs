//! Measures how near the cluster is to each of its limits, and warns before new things are refused.

use std::collections::BTreeMap;
use std::convert::Infallible;

use tokio::time::{Instant, sleep};

use crate::pure::ledger::Limit;
use crate::pure::limits::{LIMIT_CHECK, LIMIT_REMINDER, MAX_RULES, MAX_USERS, REGISTRY_BYTES, REGISTRY_SCHEMAS};
use crate::runtime::metrics::FIXED_LIMITS;
use crate::server::kafka::Broker;
use crate::services::login::users;

pub async fn watch(broker: &Broker) -> Infallible {
    let mut warnings = BTreeMap::<_, Warnings>::new();
    loop {
        for (limit, (used, allowed)) in measure(broker) {
            broker.metrics.limit_used.set(limit, used as u64);
            broker.metrics.limit_allowed.set(limit, allowed as u64);
            match warnings.entry(limit).or_default().next(used, allowed, Instant::now()) {
                Some(Level::Near) => {
                    tracing::warn!(limit, used, allowed, "the cluster is near a limit; see docs/limits.md")
                }
                Some(Level::Reached) => {
                    tracing::error!(
                        limit,
                        used,
                        allowed,
                        "the cluster has reached a limit, and refuses what would add to it"
                    );
                }
                None => {}
            }
        }
        sleep(LIMIT_CHECK).await;
    }
}

/// Each limit's name and use, and the use at which it first refuses.
fn measure(Broker { journal, registry, metrics, .. }: &Broker) -> Vec<(&'static str, (usize, usize))> {
    let adjustable = Limit::ALL.map(|limit| {
        let allowed = journal.ledger().first_refusal(limit);
        (limit.name(), (journal.usage(limit), allowed))
    });
    let users = users::names(&journal.ledger()).count();
    let fixed = [
        (users, MAX_USERS),
        (metrics.access_rules.get() as usize, MAX_RULES),
        (registry.usage("schemas"), REGISTRY_SCHEMAS),
        (registry.usage("bytes"), REGISTRY_BYTES),
    ];
    adjustable.into_iter().chain(FIXED_LIMITS.into_iter().zip(fixed)).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    /// From four fifths, as the alert has it.
    Near,
    Reached,
}

/// The last warning about one limit.
#[derive(Default)]
struct Warnings(Option<(Level, Instant)>);

impl Warnings {
    /// Warns at once if things are worse than it last said, and otherwise only now and then.
    fn next(&mut self, used: usize, allowed: usize, now: Instant) -> Option<Level> {
        let level =
            if used >= allowed { Level::Reached } else { (used >= allowed - allowed / 5).then_some(Level::Near)? };
        if self.0.is_some_and(|(said, when)| level <= said && now < when + LIMIT_REMINDER) {
            return None;
        }
        self.0 = Some((level, now));
        Some(level)
    }
}

#[cfg(test)]
mod tests {
    use super::Level::*;
    use super::*;

    #[test]
    fn use_that_hovers_at_a_limit_is_told_once_an_hour() {
        let (mut warnings, start) = (Warnings::default(), Instant::now());
        let at_first = [79, 80, 79, 80, 100, 99, 100].map(|used| warnings.next(used, 100, start));
        assert_eq!(at_first, [None, Some(Near), None, None, Some(Reached), None, None]);
        let later = [0, 99, 99].map(|used| warnings.next(used, 100, start + LIMIT_REMINDER));
        assert_eq!(later, [None, Some(Near), None]);
    }
}
