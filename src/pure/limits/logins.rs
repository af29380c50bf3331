//! Logins.

use std::time::Duration;

use super::{KIB, MIB};

/// A message of a login. It fits a Kerberos ticket from Active Directory, and a token with many groups.
pub const LOGIN_FRAME: usize = 64 * KIB;
/// Memory for all logins in progress. It is a separate budget, so that clients who have not logged in cannot use up the
/// memory that other requests need.
pub const LOGIN_MEMORY: usize = 4 * MIB;
/// A failed login is answered after this long, whatever its cause, so that the timing does not reveal the cause.
/// Checking a password takes far less.
pub const REFUSAL_DELAY: Duration = Duration::from_secs(1);
/// For this long after a failed login, a correct login of that user from that host is delayed too. Otherwise an
/// attacker could take the lack of a quick answer as a refusal, and skip the delay.
pub const SUSPICION: Duration = Duration::from_secs(30);
/// The size of two caches: that of recently failed logins, and that of recently checked passwords.
pub const REMEMBERED_LOGINS: u64 = 20_000;
/// Passwords and Kerberos tickets that are being checked at once. Each takes a millisecond or two.
pub const LOGIN_CHECKS: usize = 1;
/// Users with passwords. Every agent holds them all in memory.
pub const MAX_USERS: usize = 50_000;
/// How many of one request's changes to users may wait for their commit at once.
pub const USERS_AT_ONCE: usize = 256;
pub const USER_NAME_BYTES: usize = KIB;
/// SCRAM keeps its first message until the last, outside the memory budget. This fits any name, escaped.
pub const SCRAM_OPENING_BYTES: usize = 4 * KIB;
pub const SALT_BYTES: usize = 256;
/// How far an issuer's clock may be ahead. Kafka allows as much.
pub const TOKEN_CLOCK_SKEW: Duration = Duration::from_secs(30);
/// A token that names an unknown key makes the agent read the issuer's keys again. Anybody can send such a token, so
/// these reads are at least this far apart.
pub const JWKS_PAUSE: Duration = Duration::from_secs(2);
/// Reading the issuer's keys must end soon, because a login may be waiting for it.
pub const JWKS_TIMEOUT: Duration = Duration::from_secs(5);
pub const JWKS_BYTES: usize = MIB;
