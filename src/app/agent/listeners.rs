//! The ports for Kafka clients, and the address that each is advertised as.

use std::str::FromStr;

use anyhow::ensure;
use tokio::net::TcpListener;

use super::Settings;
use super::address::Address;
use super::security::Security;
use crate::io::metastore::Store;
use crate::server::kafka::Listener;
use crate::services::cluster::{Endpoint, MAIN_LISTENER};
use crate::services::login::{Gate, Protocol};

/// `NAME=BIND=ADVERTISED`: a further listener. `BIND` may begin with `PROTOCOL://`.
#[derive(Clone, Debug)]
pub struct ListenerSetting {
    name: String,
    protocol: Option<Protocol>,
    bind: Address,
    advertise: Option<Address>,
}

impl FromStr for ListenerSetting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ListenerSetting, Self::Err> {
        let parse = || {
            let mut parts = text.trim().splitn(3, '=');
            let name = parts.next().filter(|name| !name.is_empty())?.to_ascii_lowercase();
            let bind = parts.next()?;
            let (protocol, bind) = match bind.split_once("://") {
                Some((protocol, bind)) => (Some(protocol.parse().ok()?), bind),
                None => (None, bind),
            };
            let advertise = parts.next().map(str::parse).transpose().ok()?;
            Some(ListenerSetting { name, protocol, bind: bind.parse().ok()?, advertise })
        };
        parse().ok_or(
            "write it as NAME=[PROTOCOL://]BIND_HOST:PORT=ADVERTISED_HOST:PORT, such as outside=SASL_SSL://0.0.0.0:19092=localhost:19092",
        )
    }
}

pub struct OpenListener {
    pub name: String,
    pub socket: TcpListener,
    pub advertised: Address,
    pub gate: Gate,
}

/// Opens every listener, the main one first.
pub async fn open(settings: &Settings, security: &Security) -> anyhow::Result<Vec<OpenListener>> {
    let gate =
        |listener: &ListenerSetting| security.gate(listener.protocol.unwrap_or(settings.security.security_protocol));
    let main = ListenerSetting {
        name: MAIN_LISTENER.into(),
        protocol: None,
        bind: settings.listen.clone(),
        advertise: settings.advertise.clone(),
    };
    let mut open = vec![main.open(gate(&main)?, "--listen", "--advertise").await?];
    for setting in &settings.listener {
        let listener = setting.open(gate(setting)?, "--listener", "the last part of --listener").await?;
        ensure!(
            open.iter().all(|other| other.name != listener.name && other.advertised != listener.advertised),
            "the listener {:?} has the name or the advertised address of another; give each --listener its own",
            listener.name
        );
        open.push(listener);
    }
    Ok(open)
}

/// Gives each listener the node id of its advertised address.
pub async fn number(open: Vec<OpenListener>, store: &Store) -> anyhow::Result<Vec<(TcpListener, Listener)>> {
    let mut numbered = Vec::new();
    for OpenListener { name, socket, advertised, gate } in open {
        let node = store.node_id(&advertised.to_string()).await?;
        let endpoint = Endpoint { node, host: advertised.host, port: advertised.port };
        let bound = socket.local_addr()?;
        tracing::debug!(listener = name, %bound, node, protocol = %gate.protocol, "listening");
        numbered.push((socket, Listener { name, endpoint, bound, gate }));
    }
    Ok(numbered)
}

impl ListenerSetting {
    /// The flags are those to name in an error.
    async fn open(&self, gate: Gate, bind_flag: &str, advertise_flag: &str) -> anyhow::Result<OpenListener> {
        let socket = self.bind.bind(bind_flag).await?;
        let bound = Address { host: self.bind.host.clone(), port: socket.local_addr()?.port() };
        let advertised = self.advertise.clone().unwrap_or(bound).with_own_host(advertise_flag).await?;
        ensure!(
            advertised.port != 0 && !advertised.is_unspecified(),
            "clients cannot connect to {advertised}; set {advertise_flag} to the HOST:PORT at which they reach this agent, or to auto:PORT"
        );
        Ok(OpenListener { name: self.name.clone(), socket, advertised, gate })
    }
}
