//! The peer port: where it listens, what it is announced as, and which service answers which call.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use bytes::Bytes;
use tokio::net::TcpListener;

use super::address::Address;
use super::{AgentSettings, own_address};
use crate::io::peer::{Handler, PeerCallKind};
use crate::services::coordinator::Coordinator;
use crate::services::read::{InlineReader, ZoneCache};
use crate::services::usage::Usage;

pub struct PeerPort {
    pub listener: TcpListener,
    pub announced: Address,
    /// `None` if --peer-tls was not given.
    pub wants_tls: Option<bool>,
}

impl PeerPort {
    /// `advertised` is the address for clients.
    pub async fn open(settings: &AgentSettings, advertised: &Address) -> anyhow::Result<PeerPort> {
        let any_port = Address { host: settings.common.listen.host.clone(), port: 0 };
        let listener = settings.peer_listen.as_ref().unwrap_or(&any_port).bind("--peer-listen").await?;
        let bound = listener.local_addr()?;
        let mut announced = match &settings.peer_advertise {
            Some(given) => given.clone().with_own_host("--peer-advertise").await?,
            // The address for clients may be a balancer's, so it is the last resort.
            None if bound.ip().is_unspecified() => {
                let own = own_address::of_name().await;
                Address { host: own.map_or_else(|| advertised.host.clone(), |own| own.to_string()), port: 0 }
            }
            None => Address { host: bound.ip().to_string(), port: 0 },
        };
        if announced.port == 0 {
            announced.port = bound.port();
        }
        ensure!(
            !announced.is_unspecified(),
            "other agents cannot connect to {announced}; set --peer-advertise to the HOST:PORT at which they reach this one"
        );
        Ok(PeerPort { listener, announced, wants_tls: settings.peer_tls })
    }
}

pub struct Services {
    pub coordinator: Arc<Coordinator>,
    pub zone: Arc<ZoneCache>,
    pub inline: Arc<InlineReader>,
    pub usage: Arc<Usage>,
}

#[async_trait]
impl Handler for Services {
    async fn handle(&self, kind: PeerCallKind, request: Bytes) -> Option<Bytes> {
        match kind {
            PeerCallKind::Ping => None,
            PeerCallKind::Group => self.coordinator.serve_peer(&request).await,
            PeerCallKind::Share => self.coordinator.serve_share_peer(&request).await,
            PeerCallKind::Chunk | PeerCallKind::ChunkPart => self.zone.serve_peer(kind, &request).await,
            PeerCallKind::Attached => self.inline.serve_peer(&request).await,
            PeerCallKind::Usage => self.usage.serve_peer(&request),
            PeerCallKind::Reach => Some(self.coordinator.serve_reach().await),
        }
    }
}
