//! Why the registry refuses.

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
    #[error("Subject '{0}' must be soft deleted before it is deleted permanently.")]
    SubjectNotDeleted(String),
    #[error("Version {0} was soft deleted. Set permanent=true to delete it permanently.")]
    VersionDeleted(SchemaVersion),
    #[error("Version {0} must be soft deleted before it is deleted permanently.")]
    VersionNotDeleted(SchemaVersion),
    #[error("Invalid schema: {0}")]
    Invalid(#[from] Invalid),
    #[error("The schema is incompatible with an earlier version: {}", .0.join("; "))]
    Incompatible(Vec<String>),
    #[error("Version {version} is referred to by the schema with id {by}.")]
    Referenced { version: SchemaVersion, by: SchemaId },
    #[error("{0}")]
    NotPermitted(String),
    #[error("{0}")]
    Stale(#[from] Stale),
    #[error("{0}")]
    Undecided(#[from] Undecided),
}
