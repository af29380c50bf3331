//! `virga doctor`: its flags, and its findings for people or for scripts.

use std::io::{Write, stdout};

use anyhow::ensure;
use clap::Args;
use serde_json::json;

use crate::app::agent::AgentSettings;
use crate::runtime::text::printable;
use crate::services::doctor::{self, Deployment, Finding, Status};

#[derive(Args)]
pub struct DoctorSettings {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    agent: AgentSettings,
}

pub async fn run(DoctorSettings { json, agent }: &DoctorSettings) -> anyhow::Result<()> {
    let (metadata, schema, location) = (&agent.metadata, &agent.metadata_schema, &agent.bucket);
    let password = agent.database_login.password(&agent.credentials).await?;
    let findings = doctor::examine(Deployment {
        metadata,
        schema,
        password,
        location,
        opening: agent.opening()?,
        put_budget: agent.put_budget,
    })
    .await;
    let count = |status| findings.iter().filter(|finding| finding.status == status).count();
    let is_healthy = count(Status::Failed) == 0;
    let report = if *json {
        json!({ "healthy": is_healthy, "findings": findings }).to_string()
    } else {
        let totals = [Status::Ok, Status::Warning, Status::Failed, Status::Unchecked];
        let totals = totals.map(|status| format!("{}: {}", status.name(), count(status)));
        format!("{}\n{}", String::from_iter(findings.iter().map(lines)), totals.join(", "))
    };
    _ = writeln!(stdout(), "{report}");
    ensure!(is_healthy, "some checks failed");
    Ok(())
}

fn lines(Finding { check, status, message, fix }: &Finding) -> String {
    // Messages quote what servers said, so they are escaped before they reach a terminal.
    let line = |status: &str, check: &str, text: &str| format!("{status:<10} {check:<17} {}\n", printable(text));
    let fix = fix.as_ref().map(|fix| line("", "", &format!("Fix: {fix}")));
    line(status.name(), check.name(), message) + &fix.unwrap_or_default()
}
