//! `virga acl`.

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::json;

use super::api::{Api, query};
use super::output::Form::Text;
use super::output::{Output, table};
use super::rights::Rights;
use crate::pure::acl::Acl;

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
            let acls = api.get(&["acls"], &query(wanted)).await?["acls"].take();
            let fields = ["principal", "permission", "operation", "resource", "pattern", "name", "host"];
            output.show(&acls, [table(&acls, &fields.map(|field| (field, Text)))])
        }
        Verb::Add(acls) => api.change(Method::PATCH, &["acls"], json!({"add": acls.each()})).await,
        Verb::Remove(acls) => api.change(Method::PATCH, &["acls"], json!({"remove": acls.each()})).await,
    }
}
