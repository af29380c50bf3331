//! What the schema registry needs for contexts, and for GUIDs that another registry issued.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::pure::format::v1::entries::EditRegistry;
use crate::pure::format::v1::ids::{SchemaId, SchemaVersion};
use crate::pure::format::v1::rows::Fields;

/// An `EditRegistry` that also writes the documents of this format. It is also the only edit that may store what agents
/// of format 1 would misread, such as a schema that they cannot parse.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditRegistryV2 {
    pub edit: EditRegistry,
    pub documents: Vec<(RegistryKeyV2, Option<Fields>)>,
}

/// Each context has ids of its own, so these are the kinds of `RegistryKey` in which an id is not beside its subject.
/// A `String` before an id is its context. The last three kinds are indexes, and their documents have no fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RegistryKeyV2 {
    /// A context's next id.
    Context(String),
    Schema(String, SchemaId),
    Fingerprint(String, String, SchemaId),
    Referrer(String, SchemaVersion, String, SchemaId),
    /// A GUID that does not follow from the schema's fingerprint.
    Guid(Uuid, String, SchemaId),
}
