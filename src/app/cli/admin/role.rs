//! `virga role`.

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use reqwest::Method;

use super::api::Api;
use super::output::{Output, lines};
use super::rights::Rights;
use crate::pure::acl::role::{Change, Right, Role};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every role, with its permissions and members
    List,
    /// Give a role permissions. The first creates it
    Grant(Grant),
    /// Take back permissions, written as they were granted
    Revoke(Grant),
    /// Give a role to users and groups
    Bind(Members),
    /// Take a role from users and groups
    Unbind(Members),
    /// Remove a role's permissions and members
    Delete { role: String },
}

#[derive(Args)]
pub struct Grant {
    role: String,

    #[command(flatten)]
    rights: Rights,
}

#[derive(Args)]
pub struct Members {
    role: String,

    /// User:NAME, User:* for all users, or Group:NAME for a group that tokens name
    #[arg(required = true)]
    members: Vec<String>,
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    let none = Change::default();
    let (role, change) = match verb {
        Verb::List => return output.show(&api.get(&["roles"], &[]).await?, list),
        Verb::Delete { role } => return api.delete(&["roles", role]).await,
        Verb::Grant(Grant { role, rights }) => (role, Change { grant: rights.each(), ..none }),
        Verb::Revoke(Grant { role, rights }) => (role, Change { revoke: rights.each(), ..none }),
        Verb::Bind(Members { role, members }) => (role, Change { bind: members.clone(), ..none }),
        Verb::Unbind(Members { role, members }) => (role, Change { unbind: members.clone(), ..none }),
    };
    api.change(Method::PATCH, &["roles", role], change).await
}

fn list(roles: BTreeMap<String, Role>) -> Vec<String> {
    let mut shown = Vec::new();
    for (name, role) in roles {
        shown.push(name);
        shown.extend(role.permissions.iter().map(|Right { operation, resource, name, pattern, host, permission }| {
            format!("  {permission:?} {operation:?} on {resource:?} {pattern:?} {name:?} from {host}")
        }));
        shown.extend(role.members.iter().map(|member| format!("  Bound to {member}")));
    }
    vec![lines(shown)]
}
