//! One SASL conversation, a message at a time.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::kerberos::Negotiation;
use super::passwords::Challenged;
use super::{Attempt, Hash, Kerberos, LoginError, Logins, Mechanism, Proven, Refused, scram};

/// What the client's next message must be.
pub enum Exchange {
    Plain,
    ScramOpening(Hash),
    ScramProof(Box<Challenged>),
    Token,
    Kerberos(Arc<Kerberos>, Negotiation),
}

/// Each holds the bytes to send.
pub enum Step {
    Continue(Exchange, Vec<u8>),
    Done(Proven, Vec<u8>),
}

impl Exchange {
    /// Gives `None` if the mechanism is not on offer.
    pub fn begin(logins: &Logins, name: &str) -> Option<(Mechanism, Exchange)> {
        let mechanism = *logins.policy.mechanisms.iter().find(|mechanism| mechanism.name() == name)?;
        let exchange = match mechanism {
            Mechanism::Plain => Exchange::Plain,
            Mechanism::Scram(hash) => Exchange::ScramOpening(hash),
            Mechanism::OAuthBearer => Exchange::Token,
            Mechanism::Gssapi => {
                let kerberos = logins.policy.kerberos.as_ref()?;
                Exchange::Kerberos(kerberos.clone(), kerberos.begin())
            }
        };
        Some((mechanism, exchange))
    }

    pub async fn step(self, logins: &Logins, attempt: Attempt, message: &[u8]) -> Result<Step, Refused> {
        let outcome = match self {
            Exchange::Plain => match parse_plain(message) {
                Some((user, password)) => {
                    Ok(Step::Done(logins.by_password(attempt, user, password).await?, Vec::new()))
                }
                None => Err(LoginError::malformed()),
            },
            Exchange::ScramOpening(hash) => (logins.passwords.challenge(hash, message).await)
                .map(|(challenged, reply)| Step::Continue(Exchange::ScramProof(challenged.into()), reply.into())),
            Exchange::ScramProof(challenged) => {
                let (proven, reply) =
                    logins.judge_guess(attempt, challenged.user(), challenged.verify(message)).await?;
                Ok(Step::Done(proven, reply.into()))
            }
            Exchange::Token => match parse_bearer(message) {
                Some((acting_as, token)) => match logins.by_token(attempt, token).await? {
                    proven if acting_as.is_none_or(|user| user == proven.user) => Ok(Step::Done(proven, Vec::new())),
                    _ => Err(LoginError::malformed()),
                },
                None => Err(LoginError::malformed()),
            },
            Exchange::Kerberos(kerberos, mut negotiation) => {
                let message = message.to_vec();
                let step = move || match kerberos.step(&mut negotiation, &message)? {
                    ControlFlow::Continue(reply) => {
                        Ok(Step::Continue(Exchange::Kerberos(kerberos, negotiation), reply))
                    }
                    ControlFlow::Break(proven) => Ok(Step::Done(proven, Vec::new())),
                };
                logins.checks.run(step).await
            }
        };
        match outcome {
            Ok(step) => Ok(step),
            Err(failure) => Err(logins.refuse(attempt, failure).await),
        }
    }
}

/// The user and the password (RFC 4616). Nobody may act as another.
fn parse_plain(message: &[u8]) -> Option<(&str, &[u8])> {
    match Vec::from_iter(message.splitn(4, |&byte| byte == 0))[..] {
        [acting_as, user, password] if !password.is_empty() && (acting_as.is_empty() || acting_as == user) => {
            Some((str::from_utf8(user).ok()?, password))
        }
        _ => None,
    }
}

/// Gives the user that the client wants to act as, and its token (RFC 7628). The message's other pairs are not signed
/// by the issuer, so they are ignored.
fn parse_bearer(message: &[u8]) -> Option<(Option<String>, &str)> {
    let mut parts = str::from_utf8(message).ok()?.strip_suffix("\x01\x01")?.split('\x01');
    let acting_as = match parts.next()?.strip_prefix(['n', 'y'])?.strip_prefix(',')?.strip_suffix(',')? {
        "" => None,
        named => Some(scram::unescape(named.strip_prefix("a=")?)?),
    };
    let (scheme, token) = parts.find_map(|pair| pair.strip_prefix("auth="))?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| (acting_as, token.trim()))
}
