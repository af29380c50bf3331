//! Admin commands. Each is a client of an agent's HTTP API; `docs/cli.md` describes them.

mod acl;
mod answer;
mod api;
mod client;
mod configs;
mod consume;
mod cost;
mod coverage;
mod group;
mod import;
mod limit;
mod moment;
mod output;
mod produce;
mod quota;
mod record_line;
mod remote;
mod rights;
mod role;
mod schema;
mod schema_file;
mod status;
mod table;
mod top;
mod topic;
mod topic_deletion;
mod transaction;
mod user;
mod user_lines;

use std::io;

use clap::{Args, Subcommand};

use crate::pure::limits::IMPORT_CALL;
pub use api::Refusal;
use output::Output;
use remote::Remote;

#[derive(Subcommand)]
pub enum Admin {
    /// Show the cluster's agents and how much it holds
    Status(Common),
    /// Show the busiest topics, users and clients of the whole cluster, with what they cost
    Top(Flags<top::Top>),
    /// Show what the cluster costs in a month, and for which topics, users and clients
    Cost(Flags<cost::Cost>),
    /// Show the clients that are connected to any agent, with advice
    Client(Verbs<client::Verb>),
    /// List, create, change, delete and undelete topics
    Topic(Verbs<topic::Verb>),
    /// Show the Iceberg tables of topics with virga.table=true, or delete one
    Table(Verbs<table::Verb>),
    /// Show consumer groups and their lag, or move their offsets
    Group(Verbs<group::Verb>),
    /// Show open transactions, or abort one
    Transaction(Verbs<transaction::Verb>),
    /// Write each line of standard input to a topic
    Produce(Flags<produce::Produce>),
    /// Print a topic's records
    Consume(Flags<consume::Consume>),
    /// List, register, compare and delete schemas
    Schema(Verbs<schema::Verb>),
    /// Manage those who log in with a password
    User(Verbs<user::Verb>),
    /// Manage ACLs
    Acl(Verbs<acl::Verb>),
    /// Manage roles: named sets of permissions, for users and groups
    Role(Verbs<role::Verb>),
    /// Manage quotas: how fast a user or a client may write, read or connect
    Quota(Verbs<quota::Verb>),
    /// Show or change how much the cluster may hold, such as how many partitions
    Limit(Verbs<limit::Verb>),
    /// Copy another Kafka cluster into this one, with its offsets, and then take over from it
    Import(Verbs<import::Verb>),
}

#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Args)]
pub struct Verbs<V: Subcommand> {
    #[command(subcommand)]
    verb: V,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Flags<F: Args> {
    #[command(flatten)]
    flags: F,
    #[command(flatten)]
    common: Common,
}

pub async fn run(command: &Admin) -> anyhow::Result<()> {
    let outcome = match command {
        Admin::Status(it) => status::run(&it.remote.api()?, it.output).await,
        Admin::Top(Flags { flags, common }) => flags.run(&common.remote.api()?, common.output).await,
        Admin::Cost(Flags { flags, common }) => flags.run(&common.remote.api()?, common.output).await,
        Admin::Client(Verbs { verb, common }) => client::run(verb, &common.remote.api()?, common.output).await,
        Admin::Topic(Verbs { verb, common }) => topic::run(verb, &common.remote.api()?, common.output).await,
        Admin::Table(Verbs { verb, common }) => table::run(verb, &common.remote.api()?, common.output).await,
        Admin::Group(Verbs { verb, common }) => group::run(verb, &common.remote.api()?, common.output).await,
        Admin::Transaction(Verbs { verb, common }) => {
            transaction::run(verb, &common.remote.api()?, common.output).await
        }
        Admin::Produce(Flags { flags, common }) => flags.run(&common.remote.api()?, common.output).await,
        Admin::Consume(Flags { flags, common }) => flags.run(&common.remote.api()?, common.output).await,
        Admin::Schema(Verbs { verb, common }) => schema::run(verb, &common.remote.registry()?, common.output).await,
        Admin::Quota(Verbs { verb, common }) => quota::run(verb, &common.remote.api()?, common.output).await,
        Admin::User(Verbs { verb, common }) => user::run(verb, &common.remote.api()?, common.output).await,
        Admin::Acl(Verbs { verb, common }) => acl::run(verb, &common.remote.api()?, common.output).await,
        Admin::Limit(Verbs { verb, common }) => limit::run(verb, &common.remote.api()?, common.output).await,
        Admin::Import(Verbs { verb, common }) => {
            import::run(verb, &common.remote.api_waiting(IMPORT_CALL)?, common.output).await
        }
        Admin::Role(Verbs { verb, common }) => role::run(verb, &common.remote.api()?, common.output).await,
    };
    // A closed pipe is no failure: a reader such as `head` has seen enough.
    let is_unread = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    outcome.or_else(|error| if error.downcast_ref().is_some_and(is_unread) { Ok(()) } else { Err(error) })
}

/// Parses `NAME=VALUE`.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}
