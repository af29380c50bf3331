//! Plain documents, such as configs. The ledger stores them without looking inside, and one command changes them all.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::{Ledger, RegistryKey, RowKey};
use crate::pure::ids::{EntryNumber, TopicId};

pub type Fields = BTreeMap<String, String>;

static NO_FIELDS: Fields = Fields::new();

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DocumentKey {
    /// Lives exactly as long as its topic.
    TopicConfig(TopicId),
    /// Defaults for every topic, under their broker names.
    ClusterConfig,
    /// A user's salted passwords.
    User(String),
    /// One share of the ACLs, role bindings and quotas.
    Rules(u8),
    Registry(RegistryKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Document {
    version: DocumentVersion,
    fields: Fields,
}

/// Differs after every write, also between two in one entry, and after a removal and a new write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentVersion {
    entry: EntryNumber,
    writes: u64,
}

impl Ledger {
    /// A document's fields. A missing document has none.
    pub fn document(&self, key: &DocumentKey) -> &Fields {
        self.documents.get(key).map_or(&NO_FIELDS, |document| &document.fields)
    }

    /// The documents in the order of their keys, from `first` on.
    pub fn documents_from(&self, first: &DocumentKey) -> impl Iterator<Item = (&DocumentKey, &Fields)> + use<'_> {
        self.documents.range(first..).map(|(key, document)| (key, &document.fields))
    }

    pub fn document_version(&self, key: &DocumentKey) -> Option<DocumentVersion> {
        self.documents.get(key).map(|document| document.version)
    }

    pub(super) fn put_document(&mut self, key: DocumentKey, fields: Fields) {
        let writes = self.document_version(&key).map_or(0, |version| version.writes.wrapping_add(1));
        let version = DocumentVersion { entry: self.header.position.number, writes };
        self.documents.insert(key.clone(), Document { version, fields });
        self.touch(RowKey::Document(key));
    }

    pub(super) fn remove_document(&mut self, key: DocumentKey) {
        self.documents.remove(&key);
        self.touch(RowKey::Document(key));
    }
}

/// Replaces a document, if it is still the one that the proposer read. The outcome says whether it was.
/// Configs aside, a document without fields is removed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetDocument {
    pub key: DocumentKey,
    pub expected: Option<DocumentVersion>,
    pub fields: Fields,
}

impl Apply for SetDocument {
    type Outcome = bool;

    fn apply(self, ledger: &mut Ledger) -> bool {
        let ownerless = matches!(self.key, DocumentKey::TopicConfig(topic) if ledger.topic(topic).is_none());
        if ownerless || ledger.document_version(&self.key) != self.expected {
            return false;
        }
        if self.fields.is_empty() && !matches!(self.key, DocumentKey::TopicConfig(_) | DocumentKey::ClusterConfig) {
            ledger.remove_document(self.key);
        } else {
            ledger.put_document(self.key, self.fields);
        }
        true
    }
}
