//! Reads the registry's documents.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Settings};
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::ledger::{DocumentKey, Fields, Ledger, RegistryKey as Key};
use crate::pure::schema::Format;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) ledger: &'a Ledger,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    pub version: SchemaVersion,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub format: Format,
    pub text: String,
    pub references: Vec<Reference>,
    /// A hash of the schema's normal form and of all that it refers to. Two spellings of one schema have the same hash.
    pub fingerprint: String,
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

    pub fn schema(self, id: SchemaId) -> Result<Stored, Error> {
        let fields = self.fields(Key::Schema(id));
        let json = |name| fields.get(name).ok_or(Error::NoSchema);
        Ok(Stored {
            format: serde_json::from_str(json("format")?).or(Err(Error::NoSchema))?,
            text: json("text")?.clone(),
            references: serde_json::from_str(json("references")?).or(Err(Error::NoSchema))?,
            fingerprint: json("fingerprint")?.clone(),
        })
    }

    pub(super) fn fingerprint(self, id: SchemaId) -> Option<&'a str> {
        self.fields(Key::Schema(id)).get("fingerprint").map(String::as_str)
    }

    /// The ids of the schema with this fingerprint. There are several only if an import brought the schema in again.
    pub(super) fn ids_of(self, fingerprint: &str) -> impl Iterator<Item = SchemaId> {
        self.scan(Key::Fingerprint(fingerprint.into(), 0)).map_while(move |(key, _)| match key {
            Key::Fingerprint(found, id) if found == fingerprint => Some(*id),
            _ => None,
        })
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
    pub fn uses(self, id: SchemaId) -> impl Iterator<Item = (&'a str, Version)> {
        self.uses_from(id, "")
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

    /// The schemas that refer to a version. Without `with_deleted`, a schema counts only if some version that is not
    /// soft deleted uses it.
    pub fn referrers(self, subject: &str, number: SchemaVersion, with_deleted: bool) -> impl Iterator<Item = SchemaId> {
        let all = self.scan(Key::Referrer(subject.into(), number, 0)).map_while(move |(key, _)| match key {
            Key::Referrer(found, version, id) if found == subject && *version == number => Some(*id),
            _ => None,
        });
        all.filter(move |id| self.uses(*id).any(|(_, version)| with_deleted || !version.is_deleted))
    }

    /// What has been set on a subject, or globally.
    pub fn settings(self, subject: Option<&str>) -> Settings {
        let json = self.fields(Key::Settings(subject.map(str::to_owned))).get("json");
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// The settings that apply to a subject: its own, and the global ones where it has none.
    pub fn in_force(self, subject: Option<&str>) -> Settings {
        self.settings(subject).over(self.settings(None))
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
