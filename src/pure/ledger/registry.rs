//! The schema registry's documents. They refer to each other, so one command changes several at once.

use super::{
    DocumentKey, EditRegistry, EditRegistryV2, Fields, Ledger, RegistryKey, RegistryRefusal, RegistryRevision,
};
use crate::pure::format::Apply;

const HEAD: DocumentKey = DocumentKey::Registry(RegistryKey::Head);

impl Ledger {
    pub fn registry_revision(&self) -> RegistryRevision {
        RegistryRevision { head: self.document_version(&HEAD), jumped: self.header.jumped }
    }
}

impl Apply<Ledger> for EditRegistry {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        if ledger.registry_revision() != self.expected {
            return Err(RegistryRefusal::Changed);
        }
        if self.issues.is_some_and(|id| id > ledger.greatest_schema_id()) {
            return Err(RegistryRefusal::TooSoon);
        }
        self.documents.into_iter().for_each(|(key, fields)| write(ledger, DocumentKey::Registry(key), fields));
        ledger.put_document(HEAD, self.head);
        Ok(())
    }
}

impl Apply<Ledger> for EditRegistryV2 {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        self.edit.apply(ledger)?;
        self.documents.into_iter().for_each(|(key, fields)| write(ledger, DocumentKey::RegistryV2(key), fields));
        Ok(())
    }
}

fn write(ledger: &mut Ledger, key: DocumentKey, fields: Option<Fields>) {
    match fields {
        Some(fields) => ledger.put_document(key, fields),
        None => ledger.remove_document(key),
    }
}
