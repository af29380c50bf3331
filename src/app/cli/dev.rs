//! `virga dev`, and what it tells people and scripts once it is ready.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::anyhow;
use futures::TryFutureExt;
use serde_json::json;

use super::throwaway::Throwaway;
use crate::app::agent::{Address, Agent, DevSettings};
use crate::services::login::Protocol;

pub async fn run(settings: &DevSettings) -> anyhow::Result<()> {
    let throwaway = settings.ephemeral.then(Throwaway::new).transpose();
    let throwaway = throwaway.map_err(|error| anyhow!("cannot make a folder for --ephemeral: {error}; see $TMPDIR"))?;
    let folder = throwaway.as_ref().map_or(&*settings.data_dir, Throwaway::path);
    let announce = |agent: &Agent| _ = writeln!(stdout(), "{}", announcement(agent, settings, folder));
    super::serve(Agent::in_folder(&settings.common, folder).inspect_ok(announce)).await
}

fn announcement(agent: &Agent, settings: &DevSettings, folder: &Path) -> String {
    let security = &settings.common.security;
    let kafka = agent.advertised.to_string();
    let folder = folder.to_string_lossy();
    let protocol = security.security_protocol;
    let http = http_url(agent, settings);
    if settings.json {
        return json!({ "kafka": kafka, "security_protocol": protocol.to_string(), "http": http, "data_dir": folder })
            .to_string();
    }
    let fate = if settings.ephemeral { " (deleted at exit)" } else { "" };
    let advice = if protocol == Protocol::Plaintext && !settings.common.authorization.authorization {
        format!("Try it:\n\n  echo hello | kcat -b {kafka} -t greetings -P\n  kcat -b {kafka} -t greetings -C -e")
    } else {
        format!("Clients need security.protocol={protocol}. docs/security.md has their other settings.")
    };
    format!(
        "Virga is ready.

  Kafka clients    {kafka}
  Console          {http}/console
  Schema registry  {http}
  Metrics          {http}/metrics
  Data             {folder}{fate}

{advice}
"
    )
}

/// With the host as it was given, since that is what a certificate names.
fn http_url(agent: &Agent, settings: &DevSettings) -> String {
    let given = &settings.common.http;
    let security = &settings.common.security;
    let host = if given.is_unspecified() { "localhost" } else { &given.host };
    let scheme = if security.http_protocol().has_tls() { "https" } else { "http" };
    format!("{scheme}://{}", Address { host: host.into(), port: agent.http.port() })
}
