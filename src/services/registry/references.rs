//! Follows a schema's references to the schemas that they name, within the limits on their number, size and depth.

use std::collections::{HashMap, HashSet};

use super::{Error, Reference, SchemaKey, Stored, View};
use crate::pure::ids::SchemaVersion;
use crate::pure::limits::{SCHEMA_IMPORT_BYTES, SCHEMA_IMPORTS, SCHEMA_NAME_BYTES, SCHEMA_REFERENCE_DEPTH};
use crate::pure::schema::{Format, Import, Invalid};

/// Versions that a copy has admitted and not yet stored. Others of the same copy may refer to them.
#[derive(Default)]
pub struct Pending {
    pub versions: HashMap<(String, SchemaVersion), SchemaKey>,
    pub schemas: HashMap<SchemaKey, Stored>,
}

/// Follows references. Each method takes the context of the schema that has them.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub view: View<'a>,
    pub pending: &'a Pending,
}

impl Resolver<'_> {
    /// The fingerprints of the schemas that `references` name.
    pub fn targets(self, context: &str, references: &[Reference]) -> Result<Vec<String>, Error> {
        let fingerprint = |reference| {
            let key = self.target(context, reference)?;
            let pending = self.pending.schemas.get(&key).map(|schema| schema.fingerprint.as_str());
            pending.or_else(|| self.view.fingerprint(&key)).map(str::to_owned).ok_or(Error::NoSchema)
        };
        references.iter().map(fingerprint).collect()
    }

    /// Checks that `references` still name the schemas that `targets` gave.
    pub fn check(self, context: &str, references: &[Reference], targets: &[String]) -> Result<(), Error> {
        let now = self.targets(context, references)?;
        let changed = references.iter().zip(now.iter().zip(targets)).find(|(_, (now, then))| now != then);
        changed.map_or(Ok(()), |(reference, _)| Err(unresolved(reference)))
    }

    /// All schemas that `references` lead to, directly or indirectly, with each schema after its own dependencies. There
    /// are no cycles, because a schema can refer only to schemas that existed before it.
    pub fn imports(self, context: &str, format: Format, references: &[Reference]) -> Result<Vec<Import>, Error> {
        let mut gatherer = Gatherer { resolver: self, format, imports: Vec::new(), seen: HashSet::new(), bytes: 0 };
        gatherer.gather(context, references, 1)?;
        Ok(gatherer.imports)
    }

    pub fn schema(self, key: &SchemaKey) -> Result<Stored, Error> {
        self.pending.schemas.get(key).cloned().map_or_else(|| self.view.schema(key), Ok)
    }

    fn target(self, context: &str, reference: &Reference) -> Result<SchemaKey, Error> {
        let version = (self.view.subject(context, &reference.subject), reference.version);
        let stored = || Some(self.view.key(&version.0, self.view.numbered(&version.0, version.1)?.id));
        self.pending.versions.get(&version).cloned().or_else(stored).ok_or_else(|| unresolved(reference))
    }
}

struct Gatherer<'a> {
    resolver: Resolver<'a>,
    format: Format,
    imports: Vec<Import>,
    seen: HashSet<(String, SchemaKey)>,
    bytes: usize,
}

impl Gatherer<'_> {
    fn gather(&mut self, context: &str, references: &[Reference], depth: usize) -> Result<(), Error> {
        let refuse = |reason: String| Err(Invalid::new(reason).into());
        for reference in references {
            let key = self.resolver.target(context, reference)?;
            if reference.name.len() > SCHEMA_NAME_BYTES {
                return refuse(format!("the name of a reference is longer than {SCHEMA_NAME_BYTES} bytes"));
            }
            if !self.seen.insert((reference.name.clone(), key.clone())) {
                continue;
            }
            let stored = self.resolver.schema(&key)?;
            self.bytes += stored.text.len();
            if stored.format != self.format {
                return refuse(format!("reference {:?} is to a schema of another type", reference.name));
            }
            if depth > SCHEMA_REFERENCE_DEPTH {
                return refuse(format!("its references form a chain of more than {SCHEMA_REFERENCE_DEPTH}"));
            }
            if self.seen.len() > SCHEMA_IMPORTS || self.bytes > SCHEMA_IMPORT_BYTES {
                return refuse(format!(
                    "it may refer to {SCHEMA_IMPORTS} schemas, of {SCHEMA_IMPORT_BYTES} bytes in all"
                ));
            }
            self.gather(&key.context, &stored.references, depth + 1)?;
            self.imports.push(Import { name: reference.name.clone(), text: stored.text });
        }
        Ok(())
    }
}

pub fn unresolved(Reference { name, subject, version }: &Reference) -> Error {
    Invalid::new(format!("reference {name:?} is to version {version} of subject {subject:?}, which does not exist"))
        .into()
}
