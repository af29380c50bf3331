//! Why the registry refuses. Clients match on the opening words of Confluent's messages, so ours begin alike.

use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::schema::Invalid;
use crate::services::journal::{Stale, Undecided};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("Subject '{0}' not found.")]
    NoSubject(String),
    #[error("Version {0} not found.")]
    NoVersion(SchemaVersion),
    #[error("Schema not found")]
    NoSchema,
    #[error("Subject '{0}' was soft deleted. Set permanent=true to delete it permanently.")]
    SubjectDeleted(String),
    #[error("Subject '{0}' was not deleted first before being permanently deleted.")]
    SubjectNotDeleted(String),
    #[error("Subject '{0}' Version {1} was soft deleted. Set permanent=true to delete it permanently.")]
    VersionDeleted(String, SchemaVersion),
    #[error("Subject '{0}' Version {1} was not deleted first before being permanently deleted.")]
    VersionNotDeleted(String, SchemaVersion),
    #[error("Invalid schema: {0}")]
    Invalid(#[from] Invalid),
    #[error("Schema being registered is incompatible with an earlier schema: {}", .0.join("; "))]
    Incompatible(Vec<String>),
    #[error("One or more references exist to the schema: the one with id {by} refers to version {version}.")]
    Referenced { version: SchemaVersion, by: SchemaId },
    #[error("{0}")]
    NotPermitted(String),
    #[error("{0}")]
    Stale(#[from] Stale),
    #[error("{0}")]
    Undecided(#[from] Undecided),
}
