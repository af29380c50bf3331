//! `/users`, `/acls` and `/quotas`. The types of ACLs and roles themselves are in [`crate::pure::acl`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pure::acl::Acl;
use crate::pure::acl::quota::Entity;

#[derive(Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub mechanisms: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewPassword {
    pub password: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewUsers<List> {
    pub users: List,
}

/// A password gives the user both mechanisms. A credential replaces that of its own mechanism.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    pub password: Option<String>,
    #[serde(default)]
    pub credentials: Vec<StoredCredential>,
}

/// What another broker has stored of a password (RFC 5802), with the bytes in Base64.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredCredential {
    pub mechanism: String,
    pub iterations: u32,
    pub salt: String,
    pub stored_key: String,
    pub server_key: String,
}

/// A list of [`Acl`].
#[derive(Serialize, Deserialize)]
pub struct Acls<List> {
    pub acls: List,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AclChanges {
    pub add: Vec<Acl>,
    pub remove: Vec<Acl>,
}

/// A list of [`Quota`].
#[derive(Serialize, Deserialize)]
pub struct Quotas<List> {
    pub quotas: List,
}

#[derive(Serialize, Deserialize)]
pub struct Quota {
    pub entity: Entity,
    /// By their Kafka names.
    pub rates: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuotaChange<Rate> {
    pub entity: Entity,
    /// A rate without a value is removed. The agent reads any number, so that Kafka's handler says what is wrong with it.
    pub rates: BTreeMap<String, Option<Rate>>,
}
