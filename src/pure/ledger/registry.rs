//! The schema registry's documents. They refer to each other, so one command changes several at once.

use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::documents::DocumentVersion;
use super::{DocumentKey, Fields, Ledger};
use crate::pure::ids::{SchemaId, SchemaVersion, Timestamp};

const HEAD: DocumentKey = DocumentKey::Registry(RegistryKey::Head);

/// The last three kinds are indexes, and have no fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RegistryKey {
    /// Counters. Every edit writes it.
    Head,
    /// Those of a subject, or the global ones.
    Settings(Option<String>),
    Schema(SchemaId),
    Version(String, SchemaVersion),
    Fingerprint(String, SchemaId),
    /// A version that holds a schema.
    Use(SchemaId, String, SchemaVersion),
    /// A schema that refers to a version.
    Referrer(String, SchemaVersion, SchemaId),
}

/// Differs after every edit, and after a jump: an edit that was planned in a lost history must not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryRevision {
    head: Option<DocumentVersion>,
    jumped: Option<Timestamp>,
}

impl Ledger {
    pub fn registry_revision(&self) -> RegistryRevision {
        RegistryRevision { head: self.document_version(&HEAD), jumped: self.header.jumped }
    }
}

/// Writes and removes documents, if the registry is still as the proposer read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditRegistry {
    pub expected: RegistryRevision,
    pub head: Fields,
    pub documents: Vec<(RegistryKey, Option<Fields>)>,
    /// The schema id that the edit issues.
    pub issues: Option<SchemaId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RegistryRefusal {
    Changed,
    /// A jump at this time would not clear the id.
    TooSoon,
}

impl Apply for EditRegistry {
    type Outcome = Result<(), RegistryRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        if ledger.registry_revision() != self.expected {
            return Err(RegistryRefusal::Changed);
        }
        if self.issues.is_some_and(|id| id > ledger.greatest_schema_id()) {
            return Err(RegistryRefusal::TooSoon);
        }
        for (key, fields) in self.documents {
            match fields {
                Some(fields) => ledger.put_document(DocumentKey::Registry(key), fields),
                None => ledger.remove_document(DocumentKey::Registry(key)),
            }
        }
        ledger.put_document(HEAD, self.head);
        Ok(())
    }
}
