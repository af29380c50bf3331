//! `virga acl`.

use clap::{Args, Subcommand};
use reqwest::Method;

use super::answer::Answer;
use super::api::{Api, query};
use super::output::{Cell, Output, table};
use super::rights::Rights;
use crate::pure::acl::Acl;
use crate::server::http::api_types::{self, AclChanges};

#[derive(Subcommand)]
pub enum Verb {
    /// Show the ACLs
    List {
        /// Only those of this principal
        principal: Option<String>,
        /// Only those that apply to this topic
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
        /// Only those that apply to this consumer group
        #[arg(long, value_name = "NAME", conflicts_with = "topic")]
        group: Option<String>,
    },
    /// Add an ACL for each operation and resource
    Add(Acls),
    /// Remove ACLs, written as they were added
    Remove(Acls),
}

#[derive(Args)]
pub struct Acls {
    /// User:NAME, User:* for all users, or Group:NAME for a group that tokens name
    principal: String,

    #[command(flatten)]
    rights: Rights,
}

impl Acls {
    fn each(&self) -> Vec<Acl> {
        self.rights.each().into_iter().map(|right| right.of(self.principal.clone())).collect()
    }
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { principal, topic, group } => {
            let (resource, name) =
                topic.clone().map(|name| ("topic", name)).or(group.clone().map(|name| ("group", name))).unzip();
            let wanted = [("principal", principal.clone()), ("resource", resource.map(Into::into)), ("name", name)];
            let answer: api_types::Acls<Answer<Vec<Acl>>> = api.get(&["acls"], &query(wanted)).await?;
            output.show(&answer.acls, list)
        }
        Verb::Add(acls) => api.change(Method::PATCH, &["acls"], AclChanges { add: acls.each(), remove: vec![] }).await,
        Verb::Remove(acls) => {
            api.change(Method::PATCH, &["acls"], AclChanges { add: vec![], remove: acls.each() }).await
        }
    }
}

fn list(acls: Vec<Acl>) -> Vec<String> {
    vec![table(acls, |acl| {
        [
            ("principal", Cell::text(acl.principal)),
            ("permission", Cell::variant(acl.permission)),
            ("operation", Cell::variant(acl.operation)),
            ("resource", Cell::variant(acl.resource)),
            ("pattern", Cell::variant(acl.pattern)),
            ("name", Cell::text(acl.name)),
            ("host", Cell::text(acl.host)),
        ]
    })]
}
