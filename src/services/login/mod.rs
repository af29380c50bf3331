//! Finds out who a client is. What it may then do is for `access` to say.

mod checks;
mod credential;
mod exchange;
#[cfg(test)]
pub mod fuzz;
mod gate;
#[cfg_attr(not(feature = "gssapi"), path = "kerberos/absent.rs")]
mod kerberos;
mod mechanism;
mod passwords;
mod rewrite;
mod scram;
mod subject_rules;
mod tokens;
pub mod users;

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::time::{Instant, sleep_until};

use crate::pure::acl::Caller;
use crate::pure::limits::{REFUSAL_DELAY, REMEMBERED_LOGINS, SUSPICION};
use crate::runtime::metrics::Metrics;
use crate::services::access::audit;
use crate::services::journal::Journal;
use checks::Checks;
use passwords::Passwords;

pub use credential::{Credential, Hash, ITERATIONS, usual_salt};
pub use exchange::{Exchange, Step};
pub use gate::Gate;
pub use kerberos::Kerberos;
pub use mechanism::{Mechanism, Protocol};
pub use subject_rules::SubjectRules;
pub use tokens::{Keys, Tokens};

pub struct Policy {
    pub mechanisms: Vec<Mechanism>,
    pub subject_rules: SubjectRules,
    pub tokens: Option<Tokens>,
    pub kerberos: Option<Arc<Kerberos>>,
    /// How long a new connection has for logging in.
    pub timeout: Duration,
    /// How long a login holds on a connection, at most.
    pub session_lifetime: Option<Duration>,
}

pub struct Logins {
    pub policy: Policy,
    passwords: Passwords,
    checks: Checks,
    /// Hashes of the pairs of host and user name that were refused lately. See `judge_guess`.
    suspects: Cache<u64, ()>,
    hasher: RandomState,
    metrics: Arc<Metrics>,
}

/// Where, how and when one message of a login arrived.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub host: IpAddr,
    pub mechanism: Mechanism,
    pub arrived: Instant,
}

pub struct Proven {
    pub user: String,
    pub groups: Vec<String>,
    /// How much longer the proof holds, if it expires.
    pub lifetime: Option<Duration>,
}

/// Why a login failed. It is for the log alone.
#[derive(Debug, PartialEq)]
pub struct LoginError {
    user: Option<String>,
    why: String,
}

/// The error that a client gets. It is the same for every cause, so that it tells a guesser nothing.
#[derive(Debug, thiserror::Error)]
#[error("Authentication failed: the credentials are not valid")]
pub struct Refused;

/// Counts a login as a wrong guess if the client hangs up before its password has been checked. A right password that
/// is remembered is accepted at once, so a guesser could otherwise take any delay for a "no" and leave unpunished.
struct Unchecked<'a> {
    logins: &'a Logins,
    attempt: Attempt,
    user: &'a str,
}

impl Drop for Unchecked<'_> {
    fn drop(&mut self) {
        self.logins.suspects.insert(self.logins.suspect(self.attempt, self.user), ());
        self.logins.report(self.attempt, LoginError::because("the connection ended before the password was checked"));
    }
}

impl Logins {
    pub fn new(policy: Policy, journal: Journal, cluster_secret: &[u8], metrics: Arc<Metrics>) -> Logins {
        let suspects = Cache::builder().max_capacity(REMEMBERED_LOGINS).eviction_policy(EvictionPolicy::lru());
        let checks = Checks::new();
        Logins {
            policy,
            passwords: Passwords::new(journal, cluster_secret, checks.clone()),
            checks,
            suspects: suspects.time_to_live(SUSPICION).build(),
            hasher: RandomState::new(),
            metrics,
        }
    }

    pub async fn by_password(&self, attempt: Attempt, user: &str, password: &[u8]) -> Result<Proven, Refused> {
        let unchecked = Unchecked { logins: self, attempt, user };
        let outcome = self.passwords.check(user, password).await;
        std::mem::forget(unchecked);
        self.judge_guess(attempt, user, outcome).await
    }

    /// For clients that send their password with every request, which must not cost a query each time.
    pub async fn by_repeated_password(&self, attempt: Attempt, user: &str, password: &[u8]) -> Result<Proven, Refused> {
        if self.passwords.remembers(user, password) {
            return self.judge_guess(attempt, user, Ok(Proven::user(user))).await;
        }
        self.by_password(attempt, user, password).await
    }

    pub async fn by_token(&self, attempt: Attempt, token: &str) -> Result<Proven, Refused> {
        match self.policy.tokens.as_ref().ok_or(Refused)?.check(token).await {
            Ok(proven) => Ok(proven),
            Err(failure) => Err(self.refuse(attempt, failure).await),
        }
    }

    /// For a certificate that the TLS handshake has verified.
    pub fn by_certificate(&self, subject: &str, host: IpAddr) -> Result<Caller, Refused> {
        let Some(user) = self.policy.subject_rules.user(subject) else {
            let why = "no rule of --tls-principal-rules names a user";
            tracing::warn!(target: audit::TARGET, audit = "login", subject, %host, why, "refused a certificate");
            return Err(Refused);
        };
        Ok(Caller::user(user, host))
    }

    /// Keeps reading the token issuer's keys, so that new and withdrawn ones take effect.
    pub async fn keep_fresh(&self) -> Infallible {
        match &self.policy.tokens {
            Some(tokens) => tokens.keys.keep_fresh().await,
            None => std::future::pending().await,
        }
    }

    /// Logs the failure at once, but returns only `REFUSAL_DELAY` after the message arrived, to slow guessing down.
    pub async fn refuse(&self, attempt: Attempt, failure: LoginError) -> Refused {
        self.report(attempt, failure);
        sleep_until(attempt.arrived + REFUSAL_DELAY).await;
        Refused
    }

    fn report(&self, attempt: Attempt, LoginError { user, why }: LoginError) {
        let mechanism = attempt.mechanism.name();
        tracing::warn!(target: audit::TARGET, audit = "login", user, host = %attempt.host, mechanism, why, "refused a login");
        self.metrics.refused_logins.inc(mechanism);
    }

    fn suspect(&self, attempt: Attempt, user: &str) -> u64 {
        self.hasher.hash_one((attempt.host, user))
    }

    /// Delaying refusals is not enough: if success were always quick, a guesser could hang up as soon as an answer was
    /// late. So for a while after a wrong guess, a right password for that user from that host is delayed as much.
    async fn judge_guess<T>(&self, attempt: Attempt, user: &str, outcome: Result<T, LoginError>) -> Result<T, Refused> {
        let suspect = self.suspect(attempt, user);
        match outcome {
            Ok(proven) => {
                if self.suspects.contains_key(&suspect) {
                    sleep_until(attempt.arrived + REFUSAL_DELAY).await;
                }
                Ok(proven)
            }
            Err(failure) => {
                self.suspects.insert(suspect, ());
                Err(self.refuse(attempt, failure).await)
            }
        }
    }
}

impl Proven {
    fn user(user: impl Into<String>) -> Proven {
        Proven { user: user.into(), groups: Vec::new(), lifetime: None }
    }

    pub fn at(self, host: IpAddr) -> Caller {
        Caller { groups: self.groups, ..Caller::user(self.user, host) }
    }
}

impl LoginError {
    pub fn because(why: impl ToString) -> LoginError {
        LoginError { user: None, why: why.to_string() }
    }

    pub fn malformed() -> LoginError {
        LoginError::because("the message is malformed, or asks to act as another user")
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::services::journal::testing::{journal, store};

    #[tokio::test]
    async fn a_guess_that_is_given_up_counts_as_wrong() {
        let (store, _folder) = store().await;
        let journal = journal(&store).await;
        assert!(users::create_first(&journal, "ann", b"hers").await.unwrap());
        let policy = Policy {
            mechanisms: vec![Mechanism::Plain],
            subject_rules: "DEFAULT".parse().unwrap(),
            tokens: None,
            kerberos: None,
            timeout: Duration::MAX,
            session_lifetime: None,
        };
        let logins = Logins::new(policy, journal, b"the cluster's secret", Arc::default());
        let attempt = || Attempt { host: [10, 0, 0, 1].into(), mechanism: Mechanism::Plain, arrived: Instant::now() };
        let has_refused = || logins.metrics.render().unwrap().contains(r#"refused_logins_total{mechanism="PLAIN"} 1"#);

        assert!(logins.by_password(attempt(), "ann", b"hers").await.is_ok());
        let repeated = logins.by_repeated_password(attempt(), "ann", b"hers").now_or_never();
        assert!(repeated.is_some_and(|outcome| outcome.is_ok()), "a known password waits for no query");
        assert!(!has_refused());
        assert!(logins.by_password(attempt(), "ann", b"a guess").now_or_never().is_none());
        assert!(has_refused());
        let next = attempt();
        assert!(logins.by_password(next, "ann", b"hers").await.is_ok());
        assert!(next.arrived.elapsed() >= REFUSAL_DELAY);
    }
}
