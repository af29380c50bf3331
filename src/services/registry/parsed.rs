//! Parses schemas together with what they refer to, and caches the stored ones.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde_json::json;

use super::stored::hash;
use super::{Error, Reference, Registry, SchemaKey, Stored, View};
use crate::pure::ids::SchemaVersion;
use crate::pure::limits::{
    KIB, SCHEMA_CACHE_BYTES, SCHEMA_IMPORT_BYTES, SCHEMA_IMPORTS, SCHEMA_NAME_BYTES, SCHEMA_REFERENCE_DEPTH,
    SCHEMA_STEPS,
};
use crate::pure::schema::{Effort, Format, Import, Invalid, Schema, SchemaName};
use crate::services::journal::Journal;

pub struct Parser {
    journal: Journal,
    /// Keyed by fingerprint and not by id, because an import can give the id of a deleted schema to another schema.
    cache: Cache<String, Arc<Schema>>,
}

impl Parser {
    pub fn new(journal: Journal) -> Parser {
        // The weight is capped so that even the largest schema fits. Otherwise it would be parsed for every batch.
        let weigh = |_: &String, schema: &Arc<Schema>| schema.weight.clamp(KIB, SCHEMA_CACHE_BYTES / 2) as u32;
        let cache = Cache::builder().max_capacity(SCHEMA_CACHE_BYTES as u64).eviction_policy(EvictionPolicy::lru());
        Parser { journal, cache: cache.weigher(weigh).build() }
    }

    /// The schema of that name, if a version of `subject` that is not deleted has it.
    pub fn live(&self, name: SchemaName, subject: &str) -> Result<SchemaKey, Invalid> {
        let key = View::of(&self.journal.ledger()).live(name, subject);
        key.ok_or_else(|| Invalid::new(format!("schema {name} is not a version of subject {subject}")))
    }

    /// A stored schema, and its fingerprint.
    pub fn stored(&self, key: &SchemaKey, effort: &mut Effort) -> Result<(Arc<Schema>, String), Error> {
        let (stored, imports) = {
            let ledger = self.journal.ledger();
            let view = View::of(&ledger);
            let fingerprint = view.fingerprint(key).ok_or(Error::NoSchema)?;
            if let Some(schema) = self.cache.get(fingerprint) {
                return Ok((schema, fingerprint.to_owned()));
            }
            let stored = view.schema(key)?;
            let resolver = Resolver { view, pending: &Pending::default() };
            let imports = resolver.imports(&key.context, stored.format, &stored.references)?;
            (stored, imports)
        };
        effort.spend(stored.text.len() + imports.iter().map(|import| import.text.len()).sum::<usize>());
        let parse = || Schema::parse(stored.format, &stored.text, &imports).map(Arc::new);
        let schema = self.cache.try_get_with_by_ref(&stored.fingerprint, parse).map_err(Arc::unwrap_or_clone)?;
        Ok((schema, stored.fingerprint))
    }
}

impl Registry {
    /// A Protobuf schema's descriptor, in Base64.
    pub async fn serialized(&self, key: SchemaKey) -> Result<Option<String>, Error> {
        let parser = self.parser.clone();
        self.schema_workers.run(SCHEMA_STEPS, move |effort| Ok(parser.stored(&key, effort)?.0.serialized())).await?
    }
}

pub fn fingerprint(format: Format, schema: &Schema, references: &[Reference], targets: &[String]) -> String {
    let mut references = Vec::from_iter(references.iter().zip(targets));
    references.sort_unstable();
    hash(&json!([format, schema.identity, references]).to_string())
}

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
