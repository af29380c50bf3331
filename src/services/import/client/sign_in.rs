//! The client's side of PLAIN (RFC 4616) and SCRAM (RFC 5802).

use anyhow::{Context, bail, ensure};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};

use super::Connection;
use crate::services::import::source::Login;
use crate::services::login::{Hash, ITERATIONS, Mechanism};

/// The server's first message.
pub struct Challenge<'a> {
    nonce: &'a str,
    salt: Vec<u8>,
    iterations: u32,
}

impl<'a> Challenge<'a> {
    pub fn parse(message: &'a str, own_nonce: &str) -> Option<Challenge<'a>> {
        let mut attributes = message.split(',');
        let mut next = |name| attributes.next()?.strip_prefix(name);
        let nonce = next("r=").filter(|nonce| nonce.starts_with(own_nonce))?;
        let salt = BASE64_STANDARD.decode(next("s=")?).ok()?;
        Some(Challenge { nonce, salt, iterations: next("i=")?.parse().ok().filter(|it| ITERATIONS.contains(it))? })
    }
}

impl Connection {
    pub(super) async fn sign_in(&mut self, login: &Login) -> anyhow::Result<()> {
        let (name, version) = (login.mechanism.name(), self.version::<SaslHandshakeRequest>(1..=1)?);
        let answer = self.call(version, &SaslHandshakeRequest::default().with_mechanism(name.into())).await?;
        if answer.error_code != 0 {
            let offered = Vec::from_iter(answer.mechanisms.iter().map(|it| it.as_str())).join(", ");
            match offered.as_str() {
                "" => bail!("{} takes no login by SASL; check security.protocol", self.address),
                _ => bail!("{} does not offer {name}, but {offered}; check sasl.mechanism", self.address),
            }
        }
        match login.mechanism {
            Mechanism::Scram(hash) => self.scram(hash, login).await,
            _ => self.authenticate(format!("\0{}\0{}", login.user, login.password)).await.map(drop),
        }
    }

    async fn scram(&mut self, hash: Hash, login: &Login) -> anyhow::Result<()> {
        let own_nonce = format!("{:032x}", rand::random::<u128>());
        let opening = format!("n={},r={own_nonce}", login.user.replace('=', "=3D").replace(',', "=2C"));
        let first = self.authenticate(format!("n,,{opening}")).await?;
        let first = String::from_utf8_lossy(&first);
        let Challenge { nonce, salt, iterations } = Challenge::parse(&first, &own_nonce)
            .with_context(|| format!("{} sent a SCRAM challenge that cannot be used", self.address))?;

        let salted = hash.salt(login.password.as_bytes(), &salt, iterations);
        let (signed, key) = (format!("c=biws,r={nonce}"), hash.sign(&salted, b"Client Key"));
        let conversation = format!("{opening},{first},{signed}");
        let mask = hash.sign(&hash.digest(&key), conversation.as_bytes());
        let proof = BASE64_STANDARD.encode(Vec::from_iter(key.iter().zip(mask).map(|(key, mask)| key ^ mask)));
        let last = self.authenticate(format!("{signed},p={proof}")).await?;

        let signature = hash.sign(&hash.sign(&salted, b"Server Key"), conversation.as_bytes());
        let is_genuine = verify_slices_are_equal(&last, format!("v={}", BASE64_STANDARD.encode(signature)).as_bytes());
        ensure!(is_genuine.is_ok(), "{} could not prove that it knows the password", self.address);
        Ok(())
    }

    /// The broker's own message is left out of the error, because some brokers repeat what they were sent.
    async fn authenticate(&mut self, message: String) -> anyhow::Result<Bytes> {
        let version = self.version::<SaslAuthenticateRequest>(0..=2)?;
        let answer = self.call(version, &SaslAuthenticateRequest::default().with_auth_bytes(message.into())).await?;
        ensure!(answer.error_code == 0, "{} refused the login; check the user and the password", self.address);
        Ok(answer.auth_bytes)
    }
}
