//! The schemas with which one caller's records are decoded.

use std::sync::Arc;

use crate::pure::acl::Caller;
use crate::pure::record::Part;
use crate::pure::schema::{Effort, Schema, SchemaName};
use crate::server::http::api::ApiCall;
use crate::server::http::registry::sees_schema;
use crate::server::kafka::Broker;
use crate::services::registry::{Error, SchemaKey};

#[derive(Clone)]
pub struct Schemas {
    broker: Arc<Broker>,
    caller: Arc<Caller>,
    topic: String,
}

impl Schemas {
    pub fn of(call: &ApiCall) -> Schemas {
        Schemas { broker: call.broker.clone(), caller: call.caller.clone(), topic: call.name.clone() }
    }

    /// A decoded record reveals its schema's field names, and so does a search that matches them. A writer can put any
    /// schema's id into a record. So only schemas that the caller may read are used.
    pub fn key(&self, part: Part, name: SchemaName) -> Option<SchemaKey> {
        let keys = self.broker.registry.read(|view| view.named(name, &format!("{}-{part}", self.topic)));
        keys.into_iter().find(|key| sees_schema(&self.broker, &self.caller, key))
    }

    /// `None` if there is no such schema, or the caller may not read it. Call it only on a thread for searches.
    pub fn parsed(&self, part: Part, name: SchemaName, effort: &mut Effort) -> Option<Result<Arc<Schema>, Error>> {
        let parsed = self.broker.registry.parsed(&self.key(part, name)?, effort);
        Some(parsed).filter(|parsed| !matches!(parsed, Err(Error::NoSchema)))
    }
}
