//! Writes the registry's documents, keeping its indexes and counters true.

use std::collections::BTreeMap;

use serde_json::json;

use super::view::parsed;
use super::{Error, Settings, Stored, Version, View};
use crate::pure::ids::SchemaId;
use crate::pure::ledger::{DocumentKey, EditRegistry, Fields, RegistryKey as Key};
use crate::pure::limits::{REGISTRY_BYTES, REGISTRY_SCHEMAS};

/// What a document adds to a counter.
type Measure = fn(&Key, &Fields) -> usize;

pub struct Edit<'a> {
    view: View<'a>,
    documents: BTreeMap<Key, Option<Fields>>,
    next_id: SchemaId,
    issues: Option<SchemaId>,
}

impl<'a> Edit<'a> {
    pub fn on(view: View<'a>) -> Edit<'a> {
        let next_id = parsed(view.fields(Key::Head), "next_id").unwrap_or(0).max(view.ledger.least_schema_id());
        Edit { view, documents: BTreeMap::new(), next_id, issues: None }
    }

    pub fn issue_id(&mut self) -> Result<SchemaId, Error> {
        let free = (self.next_id..SchemaId::MAX).find(|id| self.view.fingerprint(*id).is_none());
        let id = free.ok_or_else(|| Error::NotPermitted("The registry has run out of ids.".into()))?;
        (self.next_id, self.issues) = (id + 1, Some(id));
        Ok(id)
    }

    /// Makes new ids continue after an imported id. The exception is an id above the highest that may be issued now
    /// (`greatest_schema_id`): continuing from there would block all registrations. `issue_id` skips such an id when it
    /// reaches it.
    pub fn import_id(&mut self, id: SchemaId) {
        if id < self.view.ledger.greatest_schema_id() {
            self.next_id = self.next_id.max(id + 1);
        }
    }

    pub fn add_schema(&mut self, id: SchemaId, schema: &Stored) {
        let fields = [
            ("format", json!(schema.format).to_string()),
            ("text", schema.text.clone()),
            ("references", json!(schema.references).to_string()),
            ("fingerprint", schema.fingerprint.clone()),
        ];
        self.put(Key::Schema(id), fields);
        index_keys(id, schema).for_each(|key| self.put(key, []));
    }

    pub fn put_version(&mut self, subject: &str, version: Version) {
        let fields = [("id", version.id.to_string()), ("deleted", version.is_deleted.to_string())];
        self.put(Key::Version(subject.into(), version.number), fields);
        self.put(Key::Use(version.id, subject.into(), version.number), []);
    }

    /// Removes a version, and also its schema if no other version uses that schema.
    pub fn remove_version(&mut self, subject: &str, Version { number, id, .. }: Version) -> Result<(), Error> {
        self.documents.insert(Key::Version(subject.into(), number), None);
        self.documents.insert(Key::Use(id, subject.into(), number), None);
        let is_removed = |(subject, version): (&str, Version)| {
            self.documents.get(&Key::Use(id, subject.into(), version.number)) == Some(&None)
        };
        if self.view.uses(id).all(is_removed) {
            let schema = self.view.schema(id)?;
            self.documents.extend(index_keys(id, &schema).chain([Key::Schema(id)]).map(|key| (key, None)));
        }
        Ok(())
    }

    pub fn put_settings(&mut self, subject: Option<&str>, settings: Settings) {
        let key = Key::Settings(subject.map(str::to_owned));
        if settings == Settings::default() {
            self.documents.insert(key, None);
        } else {
            self.put(key, [("json", json!(settings).to_string())]);
        }
    }

    /// `None` if nothing would change.
    pub fn finish(mut self) -> Result<Option<EditRegistry>, Error> {
        let view = self.view;
        let present = |key: &Key| {
            let exists = view.ledger.document_version(&DocumentKey::Registry(key.clone())).is_some();
            exists.then(|| view.fields(key.clone()))
        };
        self.documents.retain(|key, fields| present(key) != fields.as_ref());
        if self.documents.is_empty() {
            return Ok(None);
        }
        let mut head = Fields::from([("next_id".into(), self.next_id.to_string())]);
        let count = |key: &Key, _: &Fields| usize::from(matches!(key, Key::Schema(_)));
        let counters: [(_, Measure, _); 2] = [("schemas", count, REGISTRY_SCHEMAS), ("bytes", bytes, REGISTRY_BYTES)];
        for (name, measure, limit) in counters {
            let before: usize = parsed(view.fields(Key::Head), name).unwrap_or(0);
            let added: usize = self.documents.iter().filter_map(|(key, it)| Some(measure(key, it.as_ref()?))).sum();
            let removed: usize = self.documents.keys().filter_map(|key| Some(measure(key, present(key)?))).sum();
            let after = (before + added).saturating_sub(removed);
            if after > limit.max(before) {
                return Err(Error::NotPermitted(format!("The registry is full: it holds up to {limit} {name}.")));
            }
            head.insert(name.into(), after.to_string());
        }
        let (expected, documents) = (view.ledger.registry_revision(), self.documents.into_iter().collect());
        Ok(Some(EditRegistry { expected, head, documents, issues: self.issues }))
    }

    fn put<const N: usize>(&mut self, key: Key, fields: [(&str, String); N]) {
        self.documents.insert(key, Some(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()));
    }
}

fn index_keys(id: SchemaId, schema: &Stored) -> impl Iterator<Item = Key> {
    let referrers = schema.references.iter().map(move |it| Key::Referrer(it.subject.clone(), it.version, id));
    referrers.chain([Key::Fingerprint(schema.fingerprint.clone(), id)])
}

/// Roughly the memory that a document takes on every agent.
fn bytes(key: &Key, fields: &Fields) -> usize {
    const PER_KEY: usize = 200;
    const PER_MAP: usize = 700;
    let subject = match key {
        Key::Settings(Some(subject))
        | Key::Version(subject, _)
        | Key::Use(_, subject, _)
        | Key::Referrer(subject, ..) => subject.len(),
        _ => 0,
    };
    PER_KEY + subject + if fields.is_empty() { 0 } else { PER_MAP + fields.values().map(String::len).sum::<usize>() }
}
