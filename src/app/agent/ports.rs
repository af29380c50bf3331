//! The ports that an agent listens on, and the files that its settings name.

use tokio::net::TcpListener;

use super::listeners::{self, OpenListener};
use super::peers::PeerPort;
use super::security::Security;
use super::{Settings, sources};
use crate::services::import::Source;
use crate::services::login::Gate;

/// Opened first, so that a busy port is reported before anything is created.
pub struct Ports {
    /// The main one first.
    pub kafka: Vec<OpenListener>,
    pub http: TcpListener,
    pub http_gate: Gate,
    /// `dev` has no peers.
    pub peer: Option<PeerPort>,
    pub security: Security,
    pub sources: Vec<Source>,
}

impl Ports {
    pub async fn open(settings: &Settings) -> anyhow::Result<Ports> {
        let security = settings.security.load().await?;
        let http_gate = security.gate(settings.security.http_protocol())?;
        let (kafka, http) = (listeners::open(settings, &security).await?, settings.http.bind("--http").await?);
        Ok(Ports { kafka, http, http_gate, peer: None, security, sources: sources::read(&settings.source)? })
    }
}
