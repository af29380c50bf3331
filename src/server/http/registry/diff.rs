//! What changed between two versions of a subject. Confluent's registry has no such route; the console and
//! `virga schema diff` use it.

use std::io::Cursor;

use serde_json::{Value, json};
use similar::TextDiff;

use super::Answer;
use super::call::{RegistryCall, parse_version};
use super::refusal::Refusal;
use crate::pure::acl::Operation::Describe;
use crate::pure::limits::{SCHEMA_DIFF_BYTES, SCHEMA_DIFF_TIME};
use crate::services::registry::{Error, Stored, Version, Which};

/// Unchanged lines around a change. An indented field takes several, and the reader needs to see its name.
const CONTEXT_LINES: usize = 5;

pub async fn show(call: RegistryCall) -> Answer {
    let subject = call.subject(Describe)?.to_owned();
    let to = call.version()?.unwrap_or(Which::Latest);
    let from = call.texts("from").last().map(parse_version).transpose()?;
    call.list(move |call| compare(call, &subject, from, to)).await
}

fn compare(call: &RegistryCall, subject: &str, from: Option<Which>, to: Which) -> Result<Value, Refusal> {
    let (from, to) = call.registry().read(|view| {
        let to = view.version(subject, to, false)?;
        let from = match from {
            Some(from) => Some(view.version(subject, from, false)?),
            None => view.versions(subject, false)?.into_iter().rfind(|it| it.number < to.number),
        };
        Ok::<_, Error>((from, to))
    })?;
    let text_of = |version: Version| {
        call.registry().read(|view| view.schema(&view.key(subject, version.id))).map(|schema| lay_out(&schema))
    };
    let (old, new) = (from.map(text_of).transpose()?.unwrap_or_default(), text_of(to)?);
    let lines = TextDiff::configure().timeout(SCHEMA_DIFF_TIME).diff_lines(old.as_str(), new.as_str());
    let diff = lines.unified_diff().context_radius(CONTEXT_LINES).to_string();
    Ok(json!({"from": from.map(|it| it.number), "to": to.number, "diff": diff}))
}

/// All that a version consists of, in lines that do not depend on how its JSON or its line ends were written.
fn lay_out(schema: &Stored) -> String {
    let text = indented(&schema.text).unwrap_or_else(|| schema.text.clone());
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    for it in &schema.references {
        lines.push(format!("reference {}: {}, version {}", it.name, it.subject, it.version));
    }
    if !schema.contract.is_empty() {
        let contract = json!(schema.contract).to_string();
        lines.push(indented(&contract).unwrap_or(contract));
    }
    lines.join("\n") + "\n"
}

/// With sorted keys. `None` if it is not JSON, or is nested so deeply that the indentation would make it huge.
fn indented(text: &str) -> Option<String> {
    let value: Value = serde_json::from_str(text).ok()?;
    let mut bounded = Cursor::new(vec![0; SCHEMA_DIFF_BYTES].into_boxed_slice());
    serde_json::to_writer_pretty(&mut bounded, &value).ok()?;
    String::from_utf8(bounded.get_ref()[..bounded.position() as usize].to_vec()).ok()
}
