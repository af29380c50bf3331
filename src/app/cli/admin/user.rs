//! `virga user`.

use std::io::{IsTerminal, stdin};

use anyhow::ensure;
use clap::Subcommand;
use reqwest::Method;

use super::api::Api;
use super::output::{Cell, Output, table};
use crate::pure::limits::USERS_AT_ONCE;
use crate::runtime::text;
use crate::server::http::api_types::{NewPassword, NewUsers, User};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every user who has a password
    List,
    /// Create a user or change a password, which is read from standard input
    Set { name: String },
    /// Set many users from standard input: lines of JSON with passwords, or the SCRAM credentials that Kafka has stored
    Import,
    /// Delete a user's password. The user's ACLs stay
    Delete { name: String },
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List => {
            let users = api.list("users", None).await?;
            let row = |it: User| [("name", Cell::text(it.name)), ("mechanisms", Cell::text(it.mechanisms.join(", ")))];
            output.show(&users, |users| vec![table(users, row)])
        }
        Verb::Set { name } => {
            ensure!(!stdin().is_terminal(), "typing would show the password; pipe it in, or add < FILE");
            let password = text::secret(text::read_from(stdin(), "the password")?);
            api.change(Method::PUT, &["users", name], NewPassword { password }).await
        }
        Verb::Import => {
            ensure!(!stdin().is_terminal(), "typing would show the passwords; pipe them in, or add < FILE");
            for users in super::user_lines::parse(&text::read_from(stdin(), "the users")?)?.chunks(USERS_AT_ONCE) {
                api.change(Method::POST, &["users"], NewUsers { users }).await?;
            }
            Ok(())
        }
        Verb::Delete { name } => api.delete(&["users", name]).await,
    }
}
