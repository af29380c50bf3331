//! Reads the registry's documents.

use std::str::FromStr;

use super::keys::has_namesakes;
use super::{Error, SchemaKey, Settings};
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::ledger::{DocumentKey, Fields, Ledger, RegistryKey as Key};
use crate::pure::schema::subject;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) ledger: &'a Ledger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub number: SchemaVersion,
    pub id: SchemaId,
    /// Whether the version is soft deleted. Its schema can still be found by id.
    pub is_deleted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Latest,
    Numbered(SchemaVersion),
}

impl<'a> View<'a> {
    pub(super) fn of(ledger: &'a Ledger) -> View<'a> {
        View { ledger }
    }

    /// The full name of what is called `subject` inside `context`. Format 1 took `:.:orders` for a plain name, so that
    /// means `orders` only if there is no such subject.
    pub fn subject(self, context: &str, subject: &str) -> String {
        let is_plain = subject.starts_with(subject::DEFAULT_CONTEXT) && !self.history(subject).is_empty();
        if is_plain { subject.into() } else { subject::qualified(context, subject) }
    }

    /// The versions of all subjects that begin with `prefix`, in order.
    pub fn all_versions(self, prefix: &str) -> impl Iterator<Item = (&'a str, Version)> {
        self.scan(Key::Version(prefix.into(), 0)).map_while(move |(key, fields)| match key {
            Key::Version(subject, number) if subject.starts_with(prefix) => {
                Some((subject.as_str(), Version::read(*number, fields)?))
            }
            _ => None,
        })
    }

    /// A subject's versions, oldest first, including soft deleted ones.
    pub(super) fn history(self, subject: &str) -> Vec<Version> {
        self.all_versions(subject).take_while(|(found, _)| *found == subject).map(|(_, version)| version).collect()
    }

    /// A subject's versions. It fails with `NoSubject` rather than return an empty list.
    pub fn versions(self, subject: &str, with_deleted: bool) -> Result<Vec<Version>, Error> {
        let mut versions = self.history(subject);
        versions.retain(|version| with_deleted || !version.is_deleted);
        if versions.is_empty() { Err(Error::NoSubject(subject.into())) } else { Ok(versions) }
    }

    pub fn version(self, subject: &str, which: Which, with_deleted: bool) -> Result<Version, Error> {
        match which {
            Which::Latest => self.versions(subject, with_deleted)?.pop().ok_or(Error::NoSubject(subject.into())),
            Which::Numbered(number) => match self.numbered(subject, number) {
                Some(version) if with_deleted || !version.is_deleted => Ok(version),
                _ => self.versions(subject, with_deleted).and(Err(Error::NoVersion(number))),
            },
        }
    }

    pub(super) fn numbered(self, subject: &str, number: SchemaVersion) -> Option<Version> {
        Version::read(number, self.fields(Key::Version(subject.into(), number)))
    }

    /// The versions that hold a schema, by subject.
    pub fn uses(self, key: &SchemaKey) -> impl Iterator<Item = (&'a str, Version)> {
        let within = self.uses_from(key.id, &key.context).take_while(|(subject, _)| subject.starts_with(&key.context));
        within.filter(move |(subject, _)| self.id_context(subject) == key.context)
    }

    /// The versions with an id, of one subject. If that has no context, those of its namesakes in other contexts follow.
    pub(super) fn holders(self, id: SchemaId, subject: &str) -> impl Iterator<Item = (&'a str, Version)> {
        let own = self.uses_from(id, subject).take_while(move |(found, _)| *found == subject);
        // This is on the path of every validated batch, so the second search starts only if it is needed.
        let others = has_namesakes(subject)
            .then_some(subject::ANY_CONTEXT)
            .into_iter()
            .flat_map(move |any| self.uses_from(id, any).take_while(move |(found, _)| found.starts_with(any)));
        own.chain(others.filter(move |(found, _)| subject::split(found).1 == subject))
    }

    /// The versions of one subject that hold a schema.
    pub(super) fn uses_in(self, id: SchemaId, subject: &str) -> impl Iterator<Item = Version> {
        self.uses_from(id, subject).take_while(move |(found, _)| *found == subject).map(|(_, version)| version)
    }

    fn uses_from(self, id: SchemaId, first: &str) -> impl Iterator<Item = (&'a str, Version)> + use<'a> {
        self.scan(Key::Use(id, first.into(), 0)).map_while(move |(key, _)| match key {
            Key::Use(found, subject, number) if *found == id => {
                Some((subject.as_str(), self.numbered(subject, *number)?))
            }
            _ => None,
        })
    }

    /// What has been set on a subject, on a context, or globally.
    pub fn settings(self, subject: Option<&str>) -> Settings {
        let json = self.fields(Key::Settings(subject.map(str::to_owned))).get("json");
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// The settings that apply to a subject: its own, then those of its context, then the global ones.
    pub fn in_force(self, subject: Option<&str>) -> Settings {
        let context = subject.map(|subject| subject::split(subject).0).filter(|context| !context.is_empty());
        let of_context = context.map(|context| self.settings(Some(context))).unwrap_or_default();
        self.settings(subject).over(of_context.over(self.settings(None)))
    }

    pub(super) fn fields(self, key: Key) -> &'a Fields {
        self.ledger.document(&DocumentKey::Registry(key))
    }

    fn scan(self, first: Key) -> impl Iterator<Item = (&'a Key, &'a Fields)> {
        self.ledger.documents_from(&DocumentKey::Registry(first)).map_while(|(key, fields)| match key {
            DocumentKey::Registry(key) => Some((key, fields)),
            _ => None,
        })
    }
}

impl Version {
    fn read(number: SchemaVersion, fields: &Fields) -> Option<Version> {
        Some(Version { number, id: parsed(fields, "id")?, is_deleted: parsed(fields, "deleted")? })
    }
}

pub(super) fn parsed<T: FromStr>(fields: &Fields, name: &str) -> Option<T> {
    fields.get(name)?.parse().ok()
}
