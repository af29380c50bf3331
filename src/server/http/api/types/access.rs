//! `/users` and `/acls`. The types of ACLs and roles themselves are in [`crate::pure::acl`].

use serde::{Deserialize, Serialize};

use crate::pure::acl::Acl;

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
