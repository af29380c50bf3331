//! Authorization and quotas.

use std::time::Duration;

use super::KIB;

/// ACLs, role bindings and quotas together. Every agent holds them all, and indexes them anew at every change.
pub const MAX_RULES: usize = 50_000;
/// One stored ACL, role binding or quota. This fits the longest topic name beside a certificate's long subject.
pub const RULE_BYTES: usize = KIB;
pub const ROLE_NAME_BYTES: usize = 128;
/// Each filter of a DeleteAcls request is compared with every ACL.
pub const MAX_ACL_FILTERS: usize = 10_000;
/// How often an agent checks its ledger for changed rules. Together with `JOURNAL_POLL`, a change reaches every agent
/// in well under a second.
pub const RULE_REFRESH: Duration = Duration::from_millis(100);
/// In each such period, the audit log records at most `DENIALS_PER_USER` denials of one user, and `DENIALS_PER_PERIOD`
/// in all.
pub const DENIAL_PERIOD: Duration = Duration::from_secs(10);
pub const DENIALS_PER_USER: usize = 50;
pub const DENIALS_PER_PERIOD: usize = 1000;
/// The audit log cuts a name off here. A whole rule fits.
pub const AUDIT_TEXT_BYTES: usize = RULE_BYTES;
/// A client may be this far ahead of its quota without pausing, which makes up for the time that its answers take.
pub const QUOTA_BURST: Duration = Duration::from_secs(1);
/// The longest that a client is throttled. Use beyond that is forgiven, because a paused connection does not notice
/// that its client has gone.
pub const MAX_THROTTLE: Duration = Duration::from_secs(300);
/// A consumer that has used more than this much time's worth of its quota in advance gets no records. Kafka's quota
/// window is about as long.
pub const FETCH_DEBT: Duration = Duration::from_secs(10);
/// As in Kafka, a connection that its address's quota would hold back for longer is closed.
pub const CONNECT_THROTTLE: Duration = Duration::from_secs(1);
/// How many clients have their own count of quota use, at 50 bytes each. Further clients share the `SHARED_QUOTA_DEBTS`
/// counts.
pub const QUOTA_DEBTS: usize = 100_000;
pub const SHARED_QUOTA_DEBTS: u64 = 1024;
