//! Checks passwords against the ledger's users. An unknown user is checked in the same way against a made-up
//! credential, the decoy, so that neither the answers nor their timing show which users exist.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use moka::sync::Cache;
use tokio::time::Instant;

use super::checks::Checks;
use super::credential::{ITERATIONS, usual_salt};
use super::scram::{Challenge, Opening};
use super::{Credential, Hash, LoginError, Proven, users};
use crate::pure::limits::REMEMBERED_LOGINS;
use crate::services::journal::Journal;

/// A decoy copies a real user's hash and iteration count. At most this many users are searched for one to copy.
const DECOY_MODELS: usize = 16;

pub struct Passwords {
    journal: Journal,
    /// Decoys' salts are derived from this. All agents have the same, or comparing two agents' answers would expose a
    /// decoy.
    decoy_key: Vec<u8>,
    checks: Checks,
    /// Keyed digests of passwords that matched a credential. HTTP clients send theirs with every request.
    matched: Cache<Vec<u8>, ()>,
    matched_key: [u8; 32],
}

struct Account {
    user: String,
    credential: Credential,
    exists: bool,
}

/// A SCRAM login that waits for the client's proof.
pub struct Challenged {
    account: Account,
    challenge: Challenge,
}

impl Passwords {
    pub fn new(journal: Journal, cluster_secret: &[u8], checks: Checks) -> Passwords {
        Passwords {
            journal,
            decoy_key: Hash::Sha256.sign(cluster_secret, b"decoy users"),
            checks,
            matched: Cache::new(REMEMBERED_LOGINS),
            matched_key: rand::random(),
        }
    }

    pub async fn check(&self, user: &str, password: &[u8]) -> Result<Proven, LoginError> {
        let account = self.account(user, &Hash::ALL).await;
        let digest = self.digest(&account, password);
        if !self.matched.contains_key(&digest) {
            let password = password.to_vec();
            self.checks
                .run(move || {
                    account.credential.accepts_password(&password).then_some(()).ok_or_else(|| account.failure())
                })
                .await?;
            self.matched.insert(digest, ());
        }
        Ok(Proven::user(user))
    }

    /// Whether the password has matched before, as far as this agent has followed the journal.
    pub fn remembers(&self, user: &str, password: &[u8]) -> bool {
        self.matched.contains_key(&self.digest(&self.known_account(user, &Hash::ALL), password))
    }

    fn digest(&self, account: &Account, password: &[u8]) -> Vec<u8> {
        Hash::Sha256.sign(&self.matched_key, &[account.credential.encode().as_bytes(), password].concat())
    }

    /// Answers SCRAM's first message.
    pub async fn challenge(&self, hash: Hash, message: &[u8]) -> Result<(Challenged, String), LoginError> {
        let opening = Opening::parse(message).ok_or_else(LoginError::malformed)?;
        let account = self.account(&opening.user, &[hash]).await;
        let nonce = BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 24]>());
        let (challenge, reply) = opening.challenge(&account.credential, &nonce);
        Ok((Challenged { account, challenge }, reply))
    }

    async fn account(&self, user: &str, hashes: &[Hash]) -> Account {
        // Catching up brings in a password that was just changed. If the database is away, the known users can still
        // log in.
        _ = self.journal.try_catch_up_to(Instant::now()).await;
        self.known_account(user, hashes)
    }

    /// The user's credential for the first of `hashes` that has one.
    fn known_account(&self, user: &str, hashes: &[Hash]) -> Account {
        let ledger = self.journal.ledger();
        let credential_of = |user| hashes.iter().find_map(|&hash| users::credential(&ledger, user, hash));
        // SCRAM shows anybody the salt and the iteration count. So a decoy's must be the same at each attempt, and look
        // real.
        let model = users::names(&ledger).take(DECOY_MODELS).find_map(credential_of);
        let (hash, iterations) = model.map_or((hashes[0], *ITERATIONS.start()), |model| (model.hash, model.iterations));
        let salt = usual_salt(&hash.sign(&self.decoy_key, user.as_bytes()));
        let decoy = Credential::from_salted(hash, iterations, salt, &rand::random::<[u8; 32]>());
        let real = credential_of(user);
        Account { user: user.into(), exists: real.is_some(), credential: real.unwrap_or(decoy) }
    }
}

impl Challenged {
    pub fn user(&self) -> &str {
        &self.account.user
    }

    /// Answers SCRAM's last message.
    pub fn verify(&self, message: &[u8]) -> Result<(Proven, String), LoginError> {
        let reply = self.challenge.verify(&self.account.credential, message).ok_or_else(|| self.account.failure())?;
        Ok((Proven::user(self.user()), reply))
    }
}

impl Account {
    fn failure(&self) -> LoginError {
        if self.exists {
            LoginError { user: Some(self.user.clone()), why: "the password is wrong".into() }
        } else {
            // An unknown name is often a password that was typed into the wrong field.
            LoginError::because("the user is unknown, or has no password for this mechanism")
        }
    }
}
