//! Users in the ledger: a document for each, with a field for each SCRAM mechanism.

use super::credential::{ITERATIONS, usual_salt};
use super::{Credential, Hash, Mechanism};
use crate::pure::ledger::{DocumentKey, Ledger, SetDocument};
use crate::services::journal::{Journal, Undecided};

pub fn names(ledger: &Ledger) -> impl Iterator<Item = &str> {
    ledger.documents_from(&key("")).map_while(|(key, _)| match key {
        DocumentKey::User(name) => Some(name.as_str()),
        _ => None,
    })
}

pub fn credential(ledger: &Ledger, user: &str, hash: Hash) -> Option<Credential> {
    Credential::decode(hash, ledger.document(&key(user)).get(field(hash))?)
}

/// The command that gives the user this credential, or takes the one for `hash` away.
pub fn change(ledger: &Ledger, user: &str, hash: Hash, credential: Option<&Credential>) -> SetDocument {
    let key = key(user);
    let mut fields = ledger.document(&key).clone();
    fields.remove(field(hash));
    fields.extend(credential.map(|credential| (field(hash).into(), credential.encode())));
    SetDocument { expected: ledger.document_version(&key), key, fields }
}

/// The command that gives the user these credentials, beside any for other mechanisms.
pub fn with_credentials(ledger: &Ledger, user: &str, credentials: &[Credential]) -> SetDocument {
    let key = key(user);
    let mut fields = ledger.document(&key).clone();
    fields.extend(credentials.iter().map(|credential| (field(credential.hash).into(), credential.encode())));
    SetDocument { expected: ledger.document_version(&key), key, fields }
}

/// A password's credential for each mechanism, with a fresh salt.
pub fn salted(password: &[u8]) -> [Credential; 2] {
    let salt = || usual_salt(&rand::random::<[u8; 32]>());
    Hash::ALL.map(|hash| Credential::from_password(hash, *ITERATIONS.start(), salt(), password))
}

/// Creates the user if the cluster has none yet, and says whether it did. So a restart never resets a password.
pub async fn create_first(journal: &Journal, user: &str, password: &[u8]) -> Result<bool, Undecided> {
    if names(&journal.ledger()).next().is_some() {
        return Ok(false);
    }
    let fields = salted(password).map(|credential| (field(credential.hash).into(), credential.encode()));
    journal.propose(SetDocument { key: key(user), expected: None, fields: fields.into() }).await
}

fn key(user: &str) -> DocumentKey {
    DocumentKey::User(user.into())
}

fn field(hash: Hash) -> &'static str {
    Mechanism::Scram(hash).name()
}
