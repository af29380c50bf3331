//! The audit log: lines of the ordinary log with the field `audit`. What a client wrote is only ever a quoted field.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use tokio::time::Instant;

use crate::pure::acl::{Caller, Edit, Operation, Resource, ResourceType, Rule};
use crate::pure::limits::{AUDIT_TEXT_BYTES, DENIAL_PERIOD, DENIALS_PER_PERIOD, DENIALS_PER_USER};
use crate::services::journal::Undecided;

pub use crate::runtime::log_limit::AUDIT as TARGET;

/// `action` is such as "created a topic", and `subject` is its name. Neither may hold a secret.
pub fn changed(caller: &Caller, action: &'static str, subject: &str) {
    let user = clipped(&caller.user);
    let subject = clipped(subject);
    tracing::info!(target: TARGET, audit = "change", user, host = %caller.host, subject, "{action}");
}

/// Logs a change whose outcome is unknown.
pub fn unconfirmed(caller: &Caller, action: &str, subject: &str) {
    changed(caller, "asked for a change that was not confirmed", &format!("{action}: {subject}"));
}

/// Logs a proposed change if `was_made` says that it took effect, or if its outcome is unknown. Returns `outcome`.
pub fn proposed<T>(
    caller: &Caller,
    action: &'static str,
    subject: &str,
    outcome: Result<T, Undecided>,
    was_made: impl FnOnce(&T) -> bool,
) -> Result<T, Undecided> {
    match &outcome {
        Ok(outcome) if was_made(outcome) => changed(caller, action, subject),
        Err(Undecided::Unknown) => unconfirmed(caller, action, subject),
        _ => {}
    }
    outcome
}

pub(super) fn edited(caller: &Caller, Edit { rule, value }: &Edit, is_confirmed: bool) {
    let (action, subject) = match (rule, value) {
        (Rule::Acl(_), Some(_)) => ("created an ACL", rule.to_string()),
        (Rule::Acl(_), None) => ("deleted an ACL", rule.to_string()),
        (Rule::Binding(_), Some(_)) => ("bound a role", rule.to_string()),
        (Rule::Binding(_), None) => ("unbound a role", rule.to_string()),
        (Rule::Quota(..), Some(rate)) => ("set a quota", format!("{rule}={rate}")),
        (Rule::Quota(..), None) => ("removed a quota", rule.to_string()),
    };
    if is_confirmed {
        changed(caller, action, &subject);
    } else {
        unconfirmed(caller, action, &subject);
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(AUDIT_TEXT_BYTES)]
}

/// The denials of one period. A repeated denial is logged only once. Each user has a limit of their own, so that one
/// user's flood cannot keep other users' denials out of the log.
#[derive(Default)]
pub(super) struct Denials {
    began: Option<Instant>,
    by_user: HashMap<String, BTreeSet<(IpAddr, Operation, ResourceType, String)>>,
    logged: usize,
    left_out: u64,
}

impl Denials {
    pub fn record(&mut self, caller: &Caller, operation: Operation, resource: Resource<'_>) {
        let user = clipped(&caller.user);
        let kind = resource.kind();
        let subject = clipped(resource.name());
        if self.admit(user, caller.host, operation, kind, subject) {
            let host = caller.host;
            tracing::info!(target: TARGET, audit = "denial", user, %host, ?operation, resource = ?kind, subject, "denied");
        }
    }

    fn admit(&mut self, user: &str, host: IpAddr, operation: Operation, kind: ResourceType, name: &str) -> bool {
        let has_room = self.logged < DENIALS_PER_PERIOD
            && self.by_user.get(user).is_none_or(|logged| logged.len() < DENIALS_PER_USER);
        let is_news =
            has_room && self.by_user.entry(user.into()).or_default().insert((host, operation, kind, name.into()));
        self.logged += usize::from(is_news);
        self.left_out += u64::from(!is_news);
        is_news
    }

    /// Begins a new period if it is time.
    pub fn advance(&mut self, now: Instant) {
        if now - *self.began.get_or_insert(now) >= DENIAL_PERIOD {
            if self.left_out > 0 {
                tracing::info!(target: TARGET, audit = "denial", count = self.left_out, "left out further denials");
            }
            *self = Denials { began: Some(now), ..Denials::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_denials_is_bounded_and_hides_nobody_else() {
        let (mut denials, start) = (Denials::default(), Instant::now());
        denials.advance(start);
        let admit = |denials: &mut Denials, user: &str, topic: usize| {
            denials.admit(user, IpAddr::from([10, 0, 0, 1]), Operation::Read, ResourceType::Topic, &topic.to_string())
        };
        assert_eq!((0..10_000).filter(|topic| admit(&mut denials, "noisy", *topic)).count(), DENIALS_PER_USER);
        assert_eq!([0, 0, 1].map(|topic| admit(&mut denials, "quiet", topic)), [true, false, true]);
        let crowd = (0..10_000).filter(|user| admit(&mut denials, &user.to_string(), 0)).count();
        assert_eq!(crowd + DENIALS_PER_USER + 2, DENIALS_PER_PERIOD);
        assert!(denials.by_user.len() <= DENIALS_PER_PERIOD);
        denials.advance(start + DENIAL_PERIOD);
        assert!(admit(&mut denials, "noisy", 0));
    }
}
