//! Which documents hold a schema, and which point to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use super::View;
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::ledger::DocumentKey::{self, Registry as V1, RegistryV2 as V2};
use crate::pure::ledger::{RegistryKey as Key, RegistryKeyV2 as KeyV2};
use crate::pure::schema::{SchemaName, subject};

/// Identifies a schema. Its id alone does not, because each context has ids of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SchemaKey {
    /// Empty for the default context.
    pub context: String,
    pub id: SchemaId,
}

impl SchemaKey {
    pub fn new(context: &str, id: SchemaId) -> SchemaKey {
        SchemaKey { context: context.into(), id }
    }

    pub(super) fn document(&self) -> DocumentKey {
        match self.context.as_str() {
            "" => V1(Key::Schema(self.id)),
            context => V2(KeyV2::Schema(context.into(), self.id)),
        }
    }

    pub(super) fn by_fingerprint(&self, fingerprint: &str) -> DocumentKey {
        match self.context.as_str() {
            "" => V1(Key::Fingerprint(fingerprint.into(), self.id)),
            context => V2(KeyV2::Fingerprint(fingerprint.into(), context.into(), self.id)),
        }
    }

    pub(super) fn as_referrer(&self, subject: String, version: SchemaVersion) -> DocumentKey {
        match self.context.as_str() {
            "" => V1(Key::Referrer(subject, version, self.id)),
            context => V2(KeyV2::Referrer(subject, version, context.into(), self.id)),
        }
    }

    pub(super) fn by_guid(&self, guid: Uuid) -> DocumentKey {
        V2(KeyV2::Guid(guid, self.context.clone(), self.id))
    }

    /// The schema that the key of an index points to.
    fn pointed_to(index: &DocumentKey) -> Option<SchemaKey> {
        match index {
            V1(Key::Fingerprint(_, id) | Key::Referrer(.., id)) => Some(SchemaKey::new("", *id)),
            V2(KeyV2::Fingerprint(_, context, id) | KeyV2::Referrer(.., context, id) | KeyV2::Guid(_, context, id)) => {
                Some(SchemaKey::new(context, *id))
            }
            _ => None,
        }
    }
}

/// The GUID of a schema that has no contract, and that no other registry gave one: the start of its fingerprint. So the
/// schemas of format 1 have GUIDs too, and the index of fingerprints finds them.
pub fn plain_guid(fingerprint: &str) -> Uuid {
    let hash = BASE64_STANDARD.decode(fingerprint).unwrap_or_default();
    Uuid::from_bytes(hash.first_chunk().copied().unwrap_or_default())
}

/// Whether a name stands for a subject in any context, as one without a context does.
pub fn has_namesakes(subject: &str) -> bool {
    !subject.is_empty() && subject::split(subject).0.is_empty()
}

impl View<'_> {
    /// The context whose ids a subject's versions have. That is the subject's own, with one exception. Format 1 took
    /// `:.staging:orders` for a plain name, so a context that got subjects then shares the ids of the default context.
    pub(super) fn id_context(self, subject: &str) -> &str {
        let (context, _) = subject::split(subject);
        let counts = || self.ledger.document_version(&V2(KeyV2::Context(context.into()))).is_some();
        if context.is_empty() || counts() || self.all_versions(context).next().is_none() { context } else { "" }
    }

    /// The schema that `id` stands for in a version of `subject`.
    pub fn key(self, subject: &str, id: SchemaId) -> SchemaKey {
        SchemaKey::new(self.id_context(subject), id)
    }

    /// The schemas that a record or a request can mean, the likeliest first. `subject` is the one that it is about, if
    /// any. As in Confluent's registry, one without a context stands for that subject in any context that has the id.
    pub fn named(self, name: SchemaName, subject: &str) -> Vec<SchemaKey> {
        match name {
            SchemaName::Guid(guid) => self.with_guid(guid),
            SchemaName::Id(id) => {
                let holder = self.holders(id, subject).next().map_or(subject, |(holder, _)| holder);
                Vec::from_iter(Some(self.key(holder, id)).filter(|key| self.fingerprint(key).is_some()))
            }
        }
    }

    /// Whether an id is not known in `subject`, while some context has ids of its own. Then `named` gives the default
    /// context's schema, which is wrong if this agent has yet to hear of the version.
    pub fn may_be_in_another_context(self, name: SchemaName, subject: &str) -> bool {
        let first = self.ledger.documents_from(&V2(KeyV2::Context(String::new()))).next();
        matches!(name, SchemaName::Id(id) if has_namesakes(subject) && self.holders(id, subject).next().is_none())
            && matches!(first, Some((V2(KeyV2::Context(_)), _)))
    }

    /// The schema of that name, if it is in a version of `subject` that is not deleted, in any context.
    pub(super) fn live(self, name: SchemaName, subject: &str) -> Option<SchemaKey> {
        let live = |id| self.holders(id, subject).filter(|(_, it)| !it.is_deleted).map(move |it| self.key(it.0, id));
        match name {
            SchemaName::Id(id) => live(id).next(),
            SchemaName::Guid(guid) => self.with_guid(guid).into_iter().find(|key| live(key.id).any(|it| it == *key)),
        }
    }

    fn with_guid(self, guid: Uuid) -> Vec<SchemaKey> {
        let is_it = |key: &DocumentKey| matches!(key, V2(KeyV2::Guid(found, ..)) if *found == guid);
        let stored = self.pointed_to(SchemaKey::new("", 0).by_guid(guid), is_it);
        // Fingerprints are in Base64, which encodes three bytes at a time. So the GUID's first 15 bytes give a prefix
        // of the fingerprint, while the digit for its last byte depends on the byte that follows.
        let start = BASE64_STANDARD.encode(&guid.as_bytes()[..15]);
        let is_near = |key: &DocumentKey| matches!(key, V1(Key::Fingerprint(found, _)) | V2(KeyV2::Fingerprint(found, ..)) if found.starts_with(&start));
        let firsts = [V1(Key::Fingerprint(start.clone(), 0)), V2(KeyV2::Fingerprint(start.clone(), String::new(), 0))];
        let plain = firsts.into_iter().flat_map(|first| self.pointed_to(first, is_near)).filter(|key| {
            self.contract_hash(key).is_empty() && self.fingerprint(key).is_some_and(|it| plain_guid(it) == guid)
        });
        stored.chain(plain).collect()
    }

    /// A context's schemas with this fingerprint. There are several if their contracts differ, or if an import brought
    /// the schema in again.
    pub(super) fn with_fingerprint(self, context: &str, fingerprint: &str) -> impl Iterator<Item = SchemaKey> {
        self.pointed_to(SchemaKey::new(context, 0).by_fingerprint(fingerprint), move |key| match key {
            V1(Key::Fingerprint(found, _)) => context.is_empty() && found == fingerprint,
            V2(KeyV2::Fingerprint(found, within, _)) => found == fingerprint && within == context,
            _ => false,
        })
    }

    /// The schemas that refer to a version. Without `with_deleted`, a schema counts only if some version that is not
    /// soft deleted uses it.
    pub fn referrers(
        self,
        subject: &str,
        number: SchemaVersion,
        with_deleted: bool,
    ) -> impl Iterator<Item = SchemaKey> {
        let is_it = move |key: &DocumentKey| {
            matches!(key, V1(Key::Referrer(found, version, _)) | V2(KeyV2::Referrer(found, version, ..))
                if found == subject && *version == number)
        };
        let firsts = [
            V1(Key::Referrer(subject.into(), number, 0)),
            V2(KeyV2::Referrer(subject.into(), number, String::new(), 0)),
        ];
        let all = firsts.into_iter().flat_map(move |first| self.pointed_to(first, is_it));
        all.filter(move |key| self.uses(key).any(|(_, version)| with_deleted || !version.is_deleted))
    }

    fn pointed_to(self, first: DocumentKey, goes_on: impl Fn(&DocumentKey) -> bool) -> impl Iterator<Item = SchemaKey> {
        self.ledger
            .documents_from(&first)
            .map_while(move |(key, _)| SchemaKey::pointed_to(key).filter(|_| goes_on(key)))
    }
}
