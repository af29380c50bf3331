//! Parses schemas together with what they refer to, and caches the stored ones.

use std::collections::HashSet;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde_json::json;

use super::{Error, Reference, Registry, View};
use crate::pure::ids::SchemaId;
use crate::pure::limits::{
    KIB, SCHEMA_CACHE_BYTES, SCHEMA_IMPORT_BYTES, SCHEMA_IMPORTS, SCHEMA_NAME_BYTES, SCHEMA_REFERENCE_DEPTH,
    SCHEMA_STEPS,
};
use crate::pure::schema::{Effort, Format, Import, Invalid, Schema};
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

    /// A stored schema, and its fingerprint.
    pub fn stored(&self, id: SchemaId, effort: &mut Effort) -> Result<(Arc<Schema>, String), Error> {
        let (stored, imports) = {
            let ledger = self.journal.ledger();
            let view = View::of(&ledger);
            let fingerprint = view.fingerprint(id).ok_or(Error::NoSchema)?;
            if let Some(schema) = self.cache.get(fingerprint) {
                return Ok((schema, fingerprint.to_owned()));
            }
            let stored = view.schema(id)?;
            let imports = imports(view, stored.format, &stored.references)?;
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
    pub async fn serialized(&self, id: SchemaId) -> Result<Option<String>, Error> {
        let parser = self.parser.clone();
        self.schema_workers.run(SCHEMA_STEPS, move |effort| Ok(parser.stored(id, effort)?.0.serialized())).await?
    }
}

/// The fingerprints of the schemas that `references` name.
pub fn targets(view: View<'_>, references: &[Reference]) -> Result<Vec<String>, Error> {
    let fingerprint = |it| view.fingerprint(target(view, it)?).map(str::to_owned).ok_or(Error::NoSchema);
    references.iter().map(fingerprint).collect()
}

pub fn fingerprint(format: Format, schema: &Schema, references: &[Reference], targets: &[String]) -> String {
    let mut references = Vec::from_iter(references.iter().zip(targets));
    references.sort_unstable();
    BASE64_STANDARD.encode(digest(&SHA256, json!([format, schema.normal, references]).to_string().as_bytes()))
}

/// All schemas that `references` lead to, directly or indirectly, with each schema after its own dependencies. There
/// are no cycles, because a schema can refer only to schemas that existed before it.
pub fn imports(view: View<'_>, format: Format, references: &[Reference]) -> Result<Vec<Import>, Error> {
    let mut gatherer = Gatherer { view, format, imports: Vec::new(), seen: HashSet::new(), bytes: 0 };
    gatherer.gather(references, 1)?;
    Ok(gatherer.imports)
}

struct Gatherer<'a> {
    view: View<'a>,
    format: Format,
    imports: Vec<Import>,
    seen: HashSet<(String, SchemaId)>,
    bytes: usize,
}

impl Gatherer<'_> {
    fn gather(&mut self, references: &[Reference], depth: usize) -> Result<(), Error> {
        let refuse = |reason: String| Err(Invalid::new(reason).into());
        for reference in references {
            let id = target(self.view, reference)?;
            if reference.name.len() > SCHEMA_NAME_BYTES {
                return refuse(format!("the name of a reference is longer than {SCHEMA_NAME_BYTES} bytes"));
            }
            if !self.seen.insert((reference.name.clone(), id)) {
                continue;
            }
            let stored = self.view.schema(id)?;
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
            self.gather(&stored.references, depth + 1)?;
            self.imports.push(Import { name: reference.name.clone(), text: stored.text });
        }
        Ok(())
    }
}

fn target(view: View<'_>, reference: &Reference) -> Result<SchemaId, Error> {
    view.numbered(&reference.subject, reference.version).map(|version| version.id).ok_or_else(|| unresolved(reference))
}

pub fn unresolved(Reference { name, subject, version }: &Reference) -> Error {
    Invalid::new(format!("reference {name:?} is to version {version} of subject {subject:?}, which does not exist"))
        .into()
}
