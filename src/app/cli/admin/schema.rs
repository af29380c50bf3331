//! `virga schema`. It calls the registry's routes, which lie at the root of the HTTP port.

use clap::Subcommand;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::Answer;
use super::api::{Api, Exit, Refusal, query};
use super::output::{Cell, Output, facts, lines, table};
use super::schema_file::SchemaFile;
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::limits::API_ITEMS;
use crate::pure::schema::Format;
use crate::runtime::text::printable;
use crate::services::registry::Reference;

/// The registry's codes for a subject, and for a version, that is soft deleted already.
const ALREADY_DELETED: [u16; 2] = [40404, 40406];

#[derive(Subcommand)]
pub enum Verb {
    /// Show every subject, with its latest version
    List {
        /// Only subjects with this in their name, in either case
        search: Option<String>,
    },
    /// Show a version of a subject
    Describe {
        subject: String,
        #[arg(default_value = "latest")]
        version: String,
    },
    /// Add a schema to a subject, and print its id. One that the subject has already keeps its id
    Register {
        subject: String,
        #[command(flatten)]
        file: SchemaFile,
    },
    /// Test whether a schema is compatible with a subject, without adding it. The exit code is 5 if it is not
    Check {
        subject: String,
        #[command(flatten)]
        file: SchemaFile,
    },
    /// Show what changed between two versions
    Diff {
        subject: String,
        /// The older version [default: the one before --to]
        #[arg(long, value_name = "VERSION")]
        from: Option<String>,
        /// The newer version
        #[arg(long, value_name = "VERSION", default_value = "latest")]
        to: String,
    },
    /// Delete a subject, or one version. Records that use its ids can still be decoded
    Delete {
        subject: String,
        /// Only this version
        version: Option<SchemaVersion>,
        /// Remove it for good. Records that use its ids can then no longer be decoded
        #[arg(long)]
        permanent: bool,
    },
    /// Show or change the compatibility level of a subject, or without one the registry's
    Compatibility {
        subject: Option<String>,
        /// backward, forward, full, one of those with _transitive, or none
        #[arg(long, value_name = "LEVEL")]
        set: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    subject: String,
    version: SchemaVersion,
    id: SchemaId,
    #[serde(default)]
    schema_type: Format,
    #[serde(default)]
    schema: String,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Deserialize)]
struct Registered {
    id: SchemaId,
}

#[derive(Deserialize)]
struct Verdict {
    is_compatible: bool,
    messages: Vec<String>,
}

#[derive(Deserialize)]
struct Diff {
    from: Option<SchemaVersion>,
    to: SchemaVersion,
    diff: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    compatibility_level: String,
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search } => output.show(&latest(api, search.as_deref().unwrap_or_default()).await?, list),
        Verb::Describe { subject, version } => {
            let schema = api.get(&["subjects", subject, "versions", version], &[]).await?;
            let versions: Vec<SchemaVersion> = api.get(&["subjects", subject, "versions"], &[]).await?;
            output.show(&schema, |schema| describe(schema, &versions))
        }
        Verb::Register { subject, file } => {
            let answer = submit(api, &["subjects", subject, "versions"], file).await?;
            output.show(&answer, |Registered { id }| vec![facts([("id", Cell::count(id))])])
        }
        Verb::Check { subject, file } => {
            let answer = submit::<Verdict>(api, &["compatibility", "subjects", subject, "versions"], file).await?;
            let Verdict { is_compatible, messages } = answer.read()?;
            output.show(&answer, |_| Vec::from_iter(is_compatible.then(|| "compatible\n".to_owned())))?;
            let why = format!("it is not compatible: {}", printable(&messages.join("; ")));
            if is_compatible { Ok(()) } else { Err(Refusal::new(Exit::Conflict, why).into()) }
        }
        Verb::Diff { subject, from, to } => {
            let path = ["subjects", subject, "versions", to, "diff"];
            output.show(&api.get(&path, &query([("from", from.clone())])).await?, |Diff { from, to, diff }| {
                let from = from.map_or_else(|| "nothing".to_owned(), |from| format!("version {from}"));
                vec![format!("--- {from}\n+++ version {to}\n{}", in_lines(&diff))]
            })
        }
        Verb::Delete { subject, version, permanent } => delete(api, subject, *version, *permanent).await,
        Verb::Compatibility { subject, set } => {
            let path = Vec::from_iter(["config"].into_iter().chain(subject.as_deref()));
            if let Some(level) = set {
                return api.change(Method::PUT, &path, json!({"compatibility": level})).await;
            }
            let config = api.get(&path, &[("defaultToGlobal", "true".into())]).await?;
            output.show(&config, |config: Config| vec![in_lines(&config.compatibility_level)])
        }
    }
}

async fn latest(api: &Api, search: &str) -> anyhow::Result<Answer<Vec<Version>>> {
    let mut all = Vec::<Value>::new();
    loop {
        let [offset, limit] = [all.len(), API_ITEMS].map(|number| number.to_string());
        let wanted = [("latestOnly", "true".into()), ("brief", "true".into()), ("offset", offset), ("limit", limit)];
        let page: Vec<Value> = api.get(&["schemas"], &wanted).await?;
        let is_last = page.len() < API_ITEMS;
        all.extend(page);
        if is_last {
            let search = search.to_lowercase();
            all.retain(|it| it["subject"].as_str().is_some_and(|subject| subject.to_lowercase().contains(&search)));
            return Ok(Value::Array(all).into());
        }
    }
}

async fn submit<T>(api: &Api, path: &[&str], file: &SchemaFile) -> anyhow::Result<Answer<T>> {
    let flags = [("verbose", "true".into()), ("normalize", file.normalize.to_string())];
    api.send_with(Method::POST, path, &flags, Some(file.submission()?)).await
}

/// The registry removes for good only what is soft deleted, so that takes two steps.
async fn delete(api: &Api, subject: &str, version: Option<SchemaVersion>, permanent: bool) -> anyhow::Result<()> {
    let version = version.map(|version| version.to_string());
    let mut path = vec!["subjects", subject];
    path.extend(version.iter().flat_map(|version| ["versions", version.as_str()]));
    let is_done_already = |error: &anyhow::Error| {
        let body = error.downcast_ref::<Refusal>().and_then(|refusal| refusal.body.as_ref());
        body.is_some_and(|body| ALREADY_DELETED.contains(&body.error_code))
    };
    let step = async |permanent: bool| {
        let flags = [("permanent", permanent.to_string())];
        api.send_with::<Value>(Method::DELETE, &path, &flags, None::<()>).await.map(drop)
    };
    match step(false).await {
        Err(error) if !(permanent && is_done_already(&error)) => Err(error),
        _ if permanent => step(true).await,
        _ => Ok(()),
    }
}

fn list(versions: Vec<Version>) -> Vec<String> {
    vec![table(versions, |it| {
        [
            ("subject", Cell::text(it.subject)),
            ("format", Cell::variant(it.schema_type)),
            ("version", Cell::count(it.version)),
            ("id", Cell::count(it.id)),
        ]
    })]
}

fn describe(it: Version, versions: &[SchemaVersion]) -> Vec<String> {
    let summary = facts([
        ("subject", Cell::text(it.subject)),
        ("version", Cell::count(it.version)),
        ("id", Cell::count(it.id)),
        ("format", Cell::variant(it.schema_type)),
        ("all versions", Cell::text(Vec::from_iter(versions.iter().map(ToString::to_string)).join(", "))),
    ]);
    let references = table(it.references, |it| {
        [("reference", Cell::text(it.name)), ("subject", Cell::text(it.subject)), ("version", Cell::count(it.version))]
    });
    // The registry keeps JSON on one line.
    let text = serde_json::from_str::<Value>(&it.schema).map_or(it.schema, |json| format!("{json:#}"));
    vec![summary, references, in_lines(&text)]
}

/// Text of several lines, made safe for a terminal.
fn in_lines(text: &str) -> String {
    lines(text.lines().map(|line| line.replace('\t', "    ")))
}
