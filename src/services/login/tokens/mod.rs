//! Checks OAuth access tokens: JWTs that are signed with one of the issuer's published keys.

mod keys;

use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use serde_json::Value;

use super::{LoginError, Proven};
use crate::pure::limits::{TOKEN_CLOCK_SKEW, USER_NAME_BYTES};
use crate::runtime::clock;

pub use keys::Keys;

pub struct Tokens {
    pub keys: Keys,
    pub issuer: String,
    /// A token must name one of them.
    pub audiences: Vec<String>,
    /// Where it must name one. If this is not `aud` and a token has an `aud` too, both must.
    pub audience_claim: String,
    pub user_claim: String,
    pub groups_claim: String,
}

impl Tokens {
    pub async fn check(&self, token: &str) -> Result<Proven, LoginError> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| LoginError::because("the token is unsigned, or no JWT"))?;
        if header.crit.is_some() {
            return Err(LoginError::because("the token depends on an extension"));
        }
        let mut why = "none of the issuer's keys has the token's id and algorithm";
        for key in self.keys.find(header.kid.as_deref(), header.alg).await {
            match jsonwebtoken::decode::<Value>(token, &key, &self.validation(header.alg)) {
                Ok(token) => return self.check_audience(&token.claims).and_then(|()| self.read(&token.claims)),
                Err(error) => why = explain(error.kind()),
            }
        }
        Err(LoginError::because(why))
    }

    fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&self.audiences);
        validation.set_required_spec_claims(&["exp", "iss"]);
        (validation.validate_nbf, validation.leeway) = (true, TOKEN_CLOCK_SKEW.as_secs());
        validation
    }

    /// The library checks an `aud` that is there. This refuses a token that leaves its audience out.
    fn check_audience(&self, claims: &Value) -> Result<(), LoginError> {
        let is_ours = |name: &Value| self.audiences.iter().any(|audience| name == audience);
        match claim(claims, &self.audience_claim) {
            Value::Null => Err(LoginError::because("the token names no audience in --oauth-audience-claim")),
            Value::Array(names) if names.iter().any(is_ours) => Ok(()),
            name if is_ours(name) => Ok(()),
            _ => Err(LoginError::because(explain(&ErrorKind::InvalidAudience))),
        }
    }

    fn read(&self, claims: &Value) -> Result<Proven, LoginError> {
        // The library also applies its leeway for clocks to `exp`. We do not, since the session ends when the token
        // expires.
        let seconds_left = claims["exp"].as_f64().unwrap_or(0.0) - clock::wall().0 as f64 / 1000.0;
        let lifetime = Duration::try_from_secs_f64(seconds_left.min(u32::MAX.into()))
            .map_err(|_| LoginError::because(explain(&ErrorKind::ExpiredSignature)))?;
        let user = claim(claims, &self.user_claim).as_str().filter(|user| (1..=USER_NAME_BYTES).contains(&user.len()));
        let user = user.ok_or_else(|| LoginError::because("the token names no user in --oauth-user-claim"))?;
        let groups = match claim(claims, &self.groups_claim) {
            Value::Array(groups) => groups.iter().filter_map(Value::as_str).map(String::from).collect(),
            // A scope is a list with spaces, but a lone group's name may hold some.
            Value::String(scopes) if ["scope", "scp"].contains(&self.groups_claim.as_str()) => {
                scopes.split_whitespace().map(String::from).collect()
            }
            Value::String(group) => vec![group.clone()],
            _ => Vec::new(),
        };
        Ok(Proven { user: user.into(), groups, lifetime: Some(lifetime) })
    }
}

/// `name` is a claim, or a path of them with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |inner, step| &inner[step]))
}

/// Why a token was refused. The library's own messages are not used, since they may quote the token.
fn explain(error: &ErrorKind) -> &'static str {
    match error {
        ErrorKind::ExpiredSignature => "the token has expired",
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidIssuer => "the token is of another issuer",
        ErrorKind::InvalidAudience => "the token is for another audience",
        ErrorKind::MissingRequiredClaim(_) => "the token lacks its expiry or issuer",
        ErrorKind::InvalidSignature => "the token's signature is wrong",
        _ => "the token is malformed",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn groups_are_a_list_a_name_or_a_scope() {
        let claims = json!({
            "sub": "ann", "exp": 1e300, "groups": ["a", 1, "b c"], "team": "b c", "scope": "a  b",
            "realm": { "roles": ["nested"] }, "https://example.com/roles": ["dotted"],
        });
        for (name, groups) in [
            ("groups", &["a", "b c"][..]),
            ("team", &["b c"]),
            ("scope", &["a", "b"]),
            ("realm.roles", &["nested"]),
            ("https://example.com/roles", &["dotted"]),
            ("sub.missing", &[]),
        ] {
            let tokens = Tokens {
                keys: Keys::new("keys.json", Duration::MAX).unwrap(),
                issuer: String::new(),
                audiences: Vec::new(),
                audience_claim: "aud".into(),
                user_claim: "sub".into(),
                groups_claim: name.into(),
            };
            let caller = tokens.read(&claims).unwrap().at([127, 0, 0, 1].into());
            assert_eq!(
                (caller.user.as_str(), Vec::from_iter(caller.groups.iter().map(String::as_str))),
                ("ann", groups.into())
            );
        }
    }
}
