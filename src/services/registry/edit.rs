//! Writes the registry's documents, keeping its indexes and counters true.

use std::collections::BTreeMap;

use serde_json::json;

use super::keys::plain_guid;
use super::stored::ContractHash;
use super::view::parsed;
use super::{Error, SchemaKey, Settings, Stored, Version, View};
use crate::pure::format::Version as FormatVersion;
use crate::pure::ids::SchemaId;
use crate::pure::ledger::DocumentKey::{self, Registry as V1, RegistryV2 as V2};
use crate::pure::ledger::{EditRegistry, EditRegistryV2, Fields, RegistryKey as Key, RegistryKeyV2 as KeyV2};
use crate::pure::limits::{REGISTRY_BYTES, REGISTRY_SCHEMAS, SUBJECT_VERSIONS};

/// What a document adds to a counter.
type Measure = fn(&DocumentKey, &Fields) -> usize;

pub struct Edit<'a> {
    view: View<'a>,
    documents: BTreeMap<DocumentKey, Option<Fields>>,
    /// Of the default context, and of each other one that gets a schema.
    next_ids: BTreeMap<String, SchemaId>,
    issues: Option<SchemaId>,
    format: FormatVersion,
}

/// An edit, in the earliest format that can hold it.
#[derive(Debug)]
pub enum Planned {
    V1(EditRegistry),
    V2(EditRegistryV2),
}

impl<'a> Edit<'a> {
    pub fn on(view: View<'a>) -> Edit<'a> {
        Edit { view, documents: BTreeMap::new(), next_ids: BTreeMap::new(), issues: None, format: FormatVersion::V1 }
    }

    /// Says that agents of an earlier format would misread what this edit stores.
    pub fn needs(&mut self, format: FormatVersion) {
        self.format = self.format.max(format);
    }

    pub fn issue_id(&mut self, context: &str) -> Result<SchemaKey, Error> {
        let mut keys = (*self.next_id(context)..SchemaId::MAX).map(|id| SchemaKey::new(context, id));
        let free = keys.find(|key| self.view.fingerprint(key).is_none());
        let key = free.ok_or_else(|| Error::NotPermitted("The registry has run out of ids.".into()))?;
        (*self.next_id(context), self.issues) = (key.id + 1, Some(key.id));
        Ok(key)
    }

    fn next_id(&mut self, context: &str) -> &mut SchemaId {
        let counter = if context.is_empty() { V1(Key::Head) } else { V2(KeyV2::Context(context.into())) };
        let ledger = self.view.ledger;
        let stored = || parsed(ledger.document(&counter), "next_id").unwrap_or(0).max(ledger.least_schema_id());
        self.next_ids.entry(context.into()).or_insert_with(stored)
    }

    /// Adds a version, and its schema if that is new. It is refused if the id or the version has another meaning.
    pub fn add_version(&mut self, subject: &str, version: Version, key: &SchemaKey, new: &Stored) -> Result<(), Error> {
        self.view.admits(subject, version, key, new)?;
        if self.view.fingerprint(key).is_none() {
            // New ids continue after an imported one, unless that is above the highest that may be issued now:
            // continuing from there would block all registrations. `issue_id` skips such an id when it reaches it.
            let next = if key.id < self.view.ledger.greatest_schema_id() { key.id + 1 } else { 0 };
            *self.next_id(&key.context) = next.max(*self.next_id(&key.context));
            self.put_schema(key, new);
        } else if new.imported_guid.is_some() {
            self.put_schema(key, &Stored { imported_guid: new.imported_guid, ..self.view.schema(key)? });
        }
        self.put_version(subject, version);
        Ok(())
    }

    fn put_schema(&mut self, key: &SchemaKey, schema: &Stored) {
        if !schema.contract.is_empty() {
            self.needs(FormatVersion::V2);
        }
        self.documents.insert(key.document(), Some(schema.fields()));
        self.documents.extend(index_keys(self.view, key, schema).into_iter().map(|key| (key, Some(Fields::new()))));
    }

    pub fn put_version(&mut self, subject: &str, version: Version) {
        let fields = [("id", version.id.to_string()), ("deleted", version.is_deleted.to_string())];
        self.put(V1(Key::Version(subject.into(), version.number)), fields);
        self.put(V1(Key::Use(version.id, subject.into(), version.number)), []);
    }

    /// Removes a version, and also its schema if no other version uses that schema.
    pub fn remove_version(&mut self, subject: &str, Version { number, id, .. }: Version) -> Result<(), Error> {
        self.documents.insert(V1(Key::Version(subject.into(), number)), None);
        self.documents.insert(V1(Key::Use(id, subject.into(), number)), None);
        let is_removed = |(subject, version): (&str, Version)| {
            self.documents.get(&V1(Key::Use(id, subject.into(), version.number))) == Some(&None)
        };
        let key = self.view.key(subject, id);
        if self.view.uses(&key).all(is_removed) {
            let indexes = index_keys(self.view, &key, &self.view.schema(&key)?);
            self.documents.extend(indexes.into_iter().chain([key.document()]).map(|key| (key, None)));
        }
        Ok(())
    }

    pub fn put_settings(&mut self, subject: Option<&str>, settings: Settings) {
        let key = V1(Key::Settings(subject.map(str::to_owned)));
        if settings == Settings::default() {
            self.documents.insert(key, None);
        } else if settings != self.view.settings(subject) {
            self.needs(settings.config.since());
            self.put(key, [("json", json!(settings).to_string())]);
        }
    }

    /// `None` if nothing would change.
    pub fn finish(mut self) -> Result<Option<Planned>, Error> {
        let ledger = self.view.ledger;
        let mut head = Fields::from([("next_id".into(), self.next_id("").to_string())]);
        for (context, next_id) in std::mem::take(&mut self.next_ids).into_iter().filter(|it| !it.0.is_empty()) {
            self.put(V2(KeyV2::Context(context)), [("next_id", next_id.to_string())]);
        }
        let present = |key: &DocumentKey| ledger.document_version(key).map(|_| ledger.document(key));
        self.documents.retain(|key, fields| present(key) != fields.as_ref());
        if self.documents.is_empty() {
            return Ok(None);
        }
        let count =
            |key: &DocumentKey, _: &Fields| usize::from(matches!(key, V1(Key::Schema(_)) | V2(KeyV2::Schema(..))));
        let counters: [(_, Measure, _); 2] = [("schemas", count, REGISTRY_SCHEMAS), ("bytes", bytes, REGISTRY_BYTES)];
        for (name, measure, limit) in counters {
            let before: usize = parsed(self.view.fields(Key::Head), name).unwrap_or(0);
            let added: usize = self.documents.iter().filter_map(|(key, it)| Some(measure(key, it.as_ref()?))).sum();
            let removed: usize = self.documents.keys().filter_map(|key| Some(measure(key, present(key)?))).sum();
            let after = (before + added).saturating_sub(removed);
            if after > limit.max(before) {
                return Err(Error::NotPermitted(format!("The registry is full: it holds up to {limit} {name}.")));
            }
            head.insert(name.into(), after.to_string());
        }
        let mut edit =
            EditRegistry { expected: ledger.registry_revision(), head, documents: Vec::new(), issues: self.issues };
        let mut documents = Vec::new();
        for (key, fields) in self.documents {
            match key {
                V1(key) => edit.documents.push((key, fields)),
                V2(key) => documents.push((key, fields)),
                _ => unreachable!("an edit writes only the registry's documents"),
            }
        }
        let fits_format_1 = documents.is_empty() && self.format == FormatVersion::V1;
        Ok(Some(if fits_format_1 { Planned::V1(edit) } else { Planned::V2(EditRegistryV2 { edit, documents }) }))
    }

    fn put<const N: usize>(&mut self, key: DocumentKey, fields: [(&str, String); N]) {
        self.documents.insert(key, Some(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()));
    }
}

impl View<'_> {
    /// Whether a version can be added without giving its number or its id a second meaning.
    pub(super) fn admits(self, subject: &str, version: Version, key: &SchemaKey, new: &Stored) -> Result<(), Error> {
        let (id, number) = (key.id, version.number);
        let is_other =
            |taken: &str| taken != new.fingerprint || self.contract_hash(key) != ContractHash::of(&new.contract);
        let guids = self.imported_guid(key).zip(new.imported_guid);
        let reason = match self.numbered(subject, number) {
            _ if self.fingerprint(key).is_some_and(is_other) => {
                format!("Overwrite new schema with id {id} is not permitted: the id belongs to another schema.")
            }
            _ if guids.is_some_and(|(old, new)| old != new) => format!("The schema with id {id} has another GUID."),
            Some(taken) if taken.id != id => format!("Version {number} holds another schema, with id {}.", taken.id),
            None if self.history(subject).len() >= SUBJECT_VERSIONS => return Err(full(subject)),
            _ => return Ok(()),
        };
        Err(Error::NotPermitted(reason))
    }
}

pub fn full(subject: &str) -> Error {
    Error::NotPermitted(format!(
        "Subject '{subject}' is full: it holds up to {SUBJECT_VERSIONS} versions, deleted ones too."
    ))
}

fn index_keys(view: View<'_>, key: &SchemaKey, schema: &Stored) -> Vec<DocumentKey> {
    let referrers =
        schema.references.iter().map(|it| key.as_referrer(view.subject(&key.context, &it.subject), it.version));
    // A schema that gets a GUID from an import stays known by its own, which records may have by then.
    let own = Some(schema.own_guid()).filter(|guid| *guid != plain_guid(&schema.fingerprint));
    let guids = own.into_iter().chain(schema.imported_guid).map(|guid| key.by_guid(guid));
    referrers.chain(guids).chain([key.by_fingerprint(&schema.fingerprint)]).collect()
}

/// Roughly the memory that a document takes on every agent.
fn bytes(key: &DocumentKey, fields: &Fields) -> usize {
    const PER_KEY: usize = 200;
    const PER_MAP: usize = 700;
    let names = match key {
        V1(Key::Settings(Some(name)) | Key::Version(name, _) | Key::Use(_, name, _) | Key::Referrer(name, ..))
        | V2(
            KeyV2::Context(name) | KeyV2::Schema(name, _) | KeyV2::Fingerprint(_, name, _) | KeyV2::Guid(_, name, _),
        ) => name.len(),
        V2(KeyV2::Referrer(subject, _, context, _)) => subject.len() + context.len(),
        _ => 0,
    };
    PER_KEY + names + if fields.is_empty() { 0 } else { PER_MAP + fields.values().map(String::len).sum::<usize>() }
}
