//! `virga status`.

use serde_json::{Value, json};

use super::api::{Api, Exit, Refusal};
use super::output::Form::{Bytes, Count, Text};
use super::output::{Output, facts, table};
use crate::runtime::text;

pub async fn run(api: &Api, output: Output) -> anyhow::Result<()> {
    let status = api.get(&["status"], &[]).await?;
    let about = [("cluster_id", Text), ("version", Text), ("user", Text), ("metadata_store_up", Text)];
    let held = [("topics", Count), ("partitions", Count), ("groups", Count), ("bytes", Bytes)];
    let agents = table(&agents(&status), &[("zone", Text), ("agent", Text), ("fit", Text), ("listeners", Text)]);
    output.show(&status, [facts(&status, &[about, held].concat()), agents])?;
    if status["metadata_store_up"] == false {
        let message = "the agent is cut off from the metadata store, so this is what it last knew".into();
        return Err(Refusal { exit: Exit::Unavailable, message, body: status }.into());
    }
    Ok(())
}

fn agents(status: &Value) -> Value {
    let each = |items: &Value| items.as_array().cloned().unwrap_or_default();
    let address = |it: Value| text::address(it["host"].as_str().unwrap_or_default(), &it["port"]);
    let mut rows = Vec::new();
    for zone in each(&status["zones"]) {
        for agent in each(&zone["agents"]) {
            let listeners = Vec::from_iter(each(&agent["listeners"]).into_iter().map(address));
            rows.push(json!({"zone": zone["zone"], "agent": agent["id"], "fit": agent["fit"], "listeners": listeners}));
        }
    }
    rows.into()
}
