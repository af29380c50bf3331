//! Parses schemas together with what they refer to, and caches the stored ones.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde_json::json;

use super::references::{Pending, Resolver};
use super::stored::hash;
use super::{Error, Reference, Registry, SchemaKey, View};
use crate::pure::limits::{KIB, SCHEMA_CACHE_BYTES, SCHEMA_STEPS};
use crate::pure::schema::{Effort, Format, Invalid, Schema, SchemaName};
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
