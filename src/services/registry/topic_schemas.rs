//! Finds the schemas with which a topic's values become the rows of its table.

use std::sync::Arc;

use super::parsed::Parser;
use super::{Registry, SchemaKey, View, Which};
use crate::pure::config::TableSchema;
use crate::pure::ids::SchemaId;
use crate::pure::limits::SCHEMA_STEPS;
use crate::pure::schema::{Effort, Invalid, Schema, SchemaName};
use crate::services::journal::Journal;

pub struct TopicSchemas {
    journal: Journal,
    parser: Arc<Parser>,
    subject: String,
    source: TableSchema,
}

impl Registry {
    pub fn schemas_of(&self, topic: &str, source: TableSchema) -> TopicSchemas {
        let (journal, parser) = (self.journal.clone(), self.parser.clone());
        TopicSchemas { journal, parser, subject: format!("{topic}-value"), source }
    }

    /// Shows `judge` the latest schema of a topic's values, on a thread with room for it. `None` if there is none.
    pub async fn judge_latest<T: Send + 'static>(
        &self,
        topic: &str,
        judge: impl FnOnce(Arc<Schema>) -> T + Send + 'static,
    ) -> Option<T> {
        let schemas = self.schemas_of(topic, TableSchema::Latest);
        self.schema_workers.run(SCHEMA_STEPS, move |_| Some(judge(schemas.find(None).ok()??.1))).await.ok()?
    }
}

impl TopicSchemas {
    /// The schema of a value that names this one, or that names none. `None` if the value is to stay bytes. It may parse
    /// the schema, so it must run on one of the threads that have the stack for that.
    pub fn find(&self, name: Option<SchemaName>) -> Result<Option<(SchemaId, Arc<Schema>)>, Invalid> {
        let Some(key) = self.key(name)? else { return Ok(None) };
        let (schema, _) = self.parser.stored(&key, &mut Effort::of(SCHEMA_STEPS)).map_err(Invalid::new)?;
        Ok(Some((key.id, schema)))
    }

    fn key(&self, name: Option<SchemaName>) -> Result<Option<SchemaKey>, Invalid> {
        let (ledger, subject) = (self.journal.ledger(), &self.subject);
        let view = View::of(&ledger);
        let latest = view.version(subject, Which::Latest, false).ok().map(|version| view.key(subject, version.id));
        let named = name.and_then(|name| view.named(name, subject).into_iter().find(|key| self.may_use(view, key)));
        let refuse = |reason: String| Err(Invalid::new(reason));
        match (self.source, name) {
            (TableSchema::None, _) => Ok(None),
            (TableSchema::Latest, _) if latest.is_none() => refuse(format!("the subject {subject} has no version")),
            (TableSchema::Latest, _) => Ok(latest),
            // Without a subject, nothing says that the topic's values have schemas at all.
            (TableSchema::Id, _) if named.is_some() || latest.is_none() => Ok(named),
            (TableSchema::Id, Some(name)) => refuse(format!("schema {name} is not a version of subject {subject}")),
            (TableSchema::Id, None) => refuse("it names no schema; for such values, set virga.table.schema".into()),
        }
    }

    /// A writer can put any id into a record, and the table would show that schema's fields to the topic's readers. ACLs
    /// guard each subject by its whole name, so no other is used, not even a namesake in another context.
    fn may_use(&self, view: View<'_>, key: &SchemaKey) -> bool {
        view.uses(key).any(|(name, _)| name == self.subject)
    }
}
