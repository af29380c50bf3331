//! `virga topic delete` and `virga topic undelete`.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::time::Duration;

use anyhow::ensure;
use bytesize::ByteSize;
use clap::Args;
use reqwest::Method;
use uuid::Uuid;

use super::answer::Answer;
use super::api::{Api, Exit, Refusal};
use super::output::{Cell, table};
use super::pair;
use crate::pure::config::TopicConfig;
use crate::runtime::text::printable;
use crate::server::http::api_types::{DeletedTopic, TopicDetails, Undeletion};

const DELETED: &str = "deleted-topics";

#[derive(Args)]
pub struct Delete {
    topic: String,
    /// Leave no way back. If the topic is deleted already, purge what is kept of it
    #[arg(long)]
    purge: bool,
    /// Which topic to purge, if the name has had several
    #[arg(long, requires = "purge")]
    id: Option<Uuid>,
    /// Do not ask. The command asks only on a terminal
    #[arg(long, short)]
    yes: bool,
}

#[derive(Args)]
pub struct Undelete {
    topic: String,
    /// Give it this name, such as when its own has been used again
    #[arg(long = "as", value_name = "NEW")]
    new_name: Option<String>,
    /// Which of the deleted topics of this name, as `virga topic list --deleted` shows them [default: the newest]
    #[arg(long)]
    id: Option<Uuid>,
    /// A config that it comes back with, such as retention.ms=-1 to keep records that have grown too old meanwhile
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
}

impl Delete {
    pub async fn run(&self, api: &Api) -> anyhow::Result<()> {
        if self.purge {
            return self.run_purge(api).await;
        }
        let path = ["topics", &self.topic];
        if self.must_ask() {
            let topic: TopicDetails = api.get(&path, &[]).await?;
            confirm(&format!("Delete {}?{}", contents(&topic), way_back(&topic)))?;
        }
        api.delete(&path).await
    }

    /// Purges either the live topic or the deleted ones. Clients often create a deleted topic again at once, and whoever
    /// means to erase the old one must not lose the new one by that, nor believe the old one erased.
    async fn run_purge(&self, api: &Api) -> anyhow::Result<()> {
        let (name, path) = (printable(&self.topic), ["topics", &self.topic]);
        let deleted = deleted_topics(api, &self.topic, self.id).await?;
        let live = match api.get::<TopicDetails>(&path, &[]).await {
            Ok(topic) => Some(topic).filter(|topic| self.id.is_none_or(|id| id == topic.id.0)),
            Err(error) if error.downcast_ref::<Refusal>().is_some_and(|it| it.exit == Exit::Missing) => None,
            Err(error) => return Err(error),
        };
        match (live, deleted.is_empty()) {
            (None, true) if self.id.is_some() => {
                Err(refusal(Exit::Missing, format!("no topic named {name} has that id")))
            }
            (None, true) => Err(refusal(Exit::Missing, format!("no topic is named {name}, live or deleted"))),
            (Some(live), false) => {
                let ids = Vec::from_iter(deleted.iter().map(|it| it.id.0.to_string())).join(", ");
                let both = format!("{name} is both a live topic ({}) and a deleted one ({ids})", live.id.0);
                Err(refusal(Exit::Conflict, format!("{both}; choose one with --id")))
            }
            (Some(live), true) => {
                if self.must_ask() {
                    confirm(&format!("Purge {}? There is no way back.", contents(&live)))?;
                }
                let query = [("purge", "true".into()), ("id", live.id.0.to_string())];
                api.send_with(Method::DELETE, &path, &query, None::<()>).await
            }
            (None, false) => {
                let ids = Vec::from_iter(deleted.iter().map(|it| it.id.0.to_string()));
                if self.must_ask() {
                    confirm(&format!("{}Purge what is kept of {name}? There is no way back.", show(deleted).concat()))?;
                }
                for id in &ids {
                    api.delete(&[DELETED, id]).await?;
                }
                Ok(())
            }
        }
    }

    fn must_ask(&self) -> bool {
        !self.yes && stdin().is_terminal() && stderr().is_terminal()
    }
}

impl Undelete {
    pub async fn run(&self, api: &Api) -> anyhow::Result<()> {
        let deleted = deleted_topics(api, &self.topic, self.id).await?;
        let Some(newest) = deleted.first() else {
            let (name, id) = (printable(&self.topic), if self.id.is_some() { " with that id" } else { "" });
            let why = "A deleted topic is kept for its virga.undelete.ms, unless it is purged. In an upgraded cluster \
                       that is 0, and to set it you must first run `virga format --raise`";
            return Err(refusal(Exit::Missing, format!("there is no deleted topic {name}{id}. {why}")));
        };
        let id = newest.id.0.to_string();
        let body = Undeletion { name: self.new_name.clone(), configs: self.set.iter().cloned().collect() };
        api.change(Method::POST, &[DELETED, &id, "undelete"], body).await
    }
}

pub async fn list(api: &Api, search: Option<&str>) -> anyhow::Result<Answer<Vec<DeletedTopic>>> {
    api.list(DELETED, search).await
}

pub fn show(topics: Vec<DeletedTopic>) -> Vec<String> {
    vec![table(topics, |topic| {
        [
            ("name", Cell::text(topic.name)),
            ("id", Cell::text(topic.id.0)),
            ("partitions", Cell::count(topic.partitions)),
            ("bytes", Cell::bytes(topic.bytes)),
            ("deleted", Cell::text(topic.deleted_at)),
            ("expires", Cell::text(topic.expires_at)),
        ]
    })]
}

/// The newest comes first.
async fn deleted_topics(api: &Api, name: &str, id: Option<Uuid>) -> anyhow::Result<Vec<DeletedTopic>> {
    let mut topics = list(api, Some(name)).await?.read()?;
    topics.retain(|topic| topic.name == name && id.is_none_or(|id| id == topic.id.0));
    Ok(topics)
}

fn contents(TopicDetails { size, .. }: &TopicDetails) -> String {
    format!("the topic {}, which holds {} records ({})", printable(&size.name), size.records, ByteSize(size.bytes))
}

/// Says nothing if the caller may not see the topic's configs.
fn way_back(topic: &TopicDetails) -> String {
    let Some(configs) = &topic.configs else { return String::new() };
    let time = configs.iter().find(|config| config.name == TopicConfig::UNDELETE_TIME);
    match time.and_then(|config| config.value.as_ref()?.parse::<u64>().ok()) {
        None | Some(0) => " There is no way back.".into(),
        Some(ms) => format!(" It can be undeleted for {}.", humantime::format_duration(Duration::from_millis(ms))),
    }
}

fn confirm(question: &str) -> anyhow::Result<()> {
    write!(stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].iter().any(|yes| answer.trim().eq_ignore_ascii_case(yes)), "nothing was deleted");
    Ok(())
}

fn refusal(exit: Exit, message: String) -> anyhow::Error {
    Refusal::new(exit, message).into()
}
