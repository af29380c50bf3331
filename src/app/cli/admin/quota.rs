//! `virga quota`.

use std::collections::BTreeMap;

use anyhow::ensure;
use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use reqwest::Method;

use super::answer::Answer;
use super::api::{Api, Exit, Refusal};
use super::output::{Cell, Output, or_dash, table};
use crate::pure::acl::quota::{CLIENT_ID, Entity, IP, QuotaKind, USER};
use crate::server::http::api_types::{Quota, QuotaChange, Quotas};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every quota
    List,
    /// Set rates, each of which holds per agent. Those that are not given stay as they are
    #[command(group = ArgGroup::new("rates").required(true).multiple(true))]
    Set {
        #[command(flatten)]
        whose: Whose,
        /// Bytes a second that may be written, such as 10MiB
        #[arg(long, group = "rates", value_name = "SIZE")]
        producer_byte_rate: Option<ByteSize>,
        /// Bytes a second that may be read
        #[arg(long, group = "rates", value_name = "SIZE")]
        consumer_byte_rate: Option<ByteSize>,
        /// New connections a second, for an ip
        #[arg(long, group = "rates", value_name = "COUNT")]
        connection_creation_rate: Option<u64>,
    },
    /// Remove rates
    Delete {
        #[command(flatten)]
        whose: Whose,
        /// Remove this one, and keep the others
        #[arg(long, value_name = "RATE", value_parser = QuotaKind::ALL.map(QuotaKind::name))]
        only: Option<String>,
    },
}

#[derive(Args)]
pub struct Whose {
    /// user=NAME, client-id=NAME, both, or ip=ADDRESS. For all that have no quota of their own: default-user,
    /// default-client-id or default-ip
    #[arg(required = true, value_name = "WHOSE", value_parser = part)]
    parts: Vec<(String, Option<String>)>,
}

impl Whose {
    fn entity(&self) -> anyhow::Result<Entity> {
        let entity = Entity(self.parts.iter().cloned().collect());
        ensure!(entity.0.len() == self.parts.len(), "a quota is for one user, one client id or one ip; set each apart");
        Ok(entity)
    }
}

fn part(text: &str) -> Result<(String, Option<String>), &'static str> {
    let named = text.split_once('=').map(|(kind, name)| (kind, Some(name.to_owned())));
    let part = named.or_else(|| Some((text.strip_prefix("default-")?, None)));
    let known = part.filter(|(kind, _)| [USER, CLIENT_ID, IP].contains(kind));
    let advice = "write user=NAME, client-id=NAME, ip=ADDRESS, default-user, default-client-id or default-ip";
    known.map(|(kind, name)| (kind.to_owned(), name)).ok_or(advice)
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    let (entity, rates): (_, BTreeMap<String, Option<u64>>) = match verb {
        Verb::List => return output.show(&all(api).await?, list),
        Verb::Set { whose, producer_byte_rate, consumer_byte_rate, connection_creation_rate } => {
            let rates = [
                (QuotaKind::Produce, producer_byte_rate.map(|size| size.as_u64())),
                (QuotaKind::Fetch, consumer_byte_rate.map(|size| size.as_u64())),
                (QuotaKind::Connect, *connection_creation_rate),
            ];
            let given = rates.into_iter().filter(|(_, rate)| rate.is_some());
            (whose.entity()?, given.map(|(kind, rate)| (kind.name().to_owned(), rate)).collect())
        }
        Verb::Delete { whose, only } => {
            let entity = whose.entity()?;
            let found = all(api).await?.read()?.into_iter().filter(|quota| quota.entity == entity);
            let names = found.flat_map(|quota| quota.rates.into_keys());
            let names = names.filter(|name| only.as_ref().is_none_or(|only| only == name));
            let removed = BTreeMap::from_iter(names.map(|name| (name, None)));
            // Whoever misspelt a name would otherwise believe that the quota is gone.
            if removed.is_empty() {
                return Err(Refusal::new(Exit::Missing, "there is no such quota; see virga quota list").into());
            }
            (entity, removed)
        }
    };
    api.change(Method::PATCH, &["quotas"], QuotaChange { entity, rates }).await
}

async fn all(api: &Api) -> anyhow::Result<Answer<Vec<Quota>>> {
    Ok(api.get::<Quotas<_>>(&["quotas"], &[]).await?.quotas)
}

fn list(quotas: Vec<Quota>) -> Vec<String> {
    vec![table(quotas, |Quota { entity, rates }| {
        let parts = entity.0.iter().rev().map(|(kind, name)| match name {
            Some(name) => format!("{kind}={name}"),
            None => format!("default-{kind}"),
        });
        let rate = |kind: QuotaKind| rates.get(kind.name()).copied();
        [
            ("whose", Cell::text(Vec::from_iter(parts).join(" "))),
            ("producer byte rate", Cell::count(or_dash(rate(QuotaKind::Produce).map(ByteSize)))),
            ("consumer byte rate", Cell::count(or_dash(rate(QuotaKind::Fetch).map(ByteSize)))),
            ("connection creation rate", Cell::count(or_dash(rate(QuotaKind::Connect)))),
        ]
    })]
}
