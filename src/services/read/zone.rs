//! The zone's cache of recent objects.
//!
//! Each chunk has one owner among the zone's agents. The owner downloads it, and the others ask the owner, so the zone
//! pays for it once. An owner that is slow or gone costs a second download, never an error.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use foyer::Cache;
use futures::future::{Either, select};
use tokio::time::timeout;

use super::ReadError;
use crate::io::bucket::Bucket;
use crate::io::cache::{self, DiskTier};
use crate::io::peer::{PeerCallKind, Peers};
use crate::pure::format;
use crate::pure::format::v1::calls::Chunk;
use crate::pure::limits::{CHUNK_BYTES, PEER_HEDGE_DELAY, TAIL_AGE};
use crate::runtime::budget::{Budget, Memory};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::{Cluster, placement};

pub struct ZoneCache {
    chunks: Cache<Chunk, Bytes>,
    disk: Arc<DiskTier>,
    bucket: Arc<Bucket>,
    cluster: Arc<Cluster>,
    peers: Arc<Peers>,
    /// Calls to peers and downloads have separate budgets. With one, two agents could each use all of theirs on calls
    /// to the other, and neither would have room to download what it was asked for.
    downloads: Budget,
    transfers: Budget,
    disk_writes: Budget,
    metrics: Arc<Metrics>,
}

impl ZoneCache {
    pub fn new(
        disk: Arc<DiskTier>,
        bucket: Arc<Bucket>,
        cluster: Arc<Cluster>,
        peers: Arc<Peers>,
        shares: &Memory,
        metrics: Arc<Metrics>,
    ) -> ZoneCache {
        let chunks = cache::in_order(shares.chunk_cache, |chunk: &Bytes| chunk.len() + cache::ENTRY_OVERHEAD);
        let (downloads, transfers) = (shares.tail_downloads.clone(), shares.peer_transfers.clone());
        ZoneCache {
            chunks,
            disk,
            bucket,
            cluster,
            peers,
            downloads,
            transfers,
            disk_writes: shares.disk_writes.clone(),
            metrics,
        }
    }

    pub fn size(&self) -> usize {
        self.chunks.usage()
    }

    /// Whether other agents read in this zone too.
    pub fn is_shared(&self) -> bool {
        self.cluster.roster().healthy_in(self.cluster.zone()).any(|(agent, _)| agent != self.cluster.incarnation)
    }

    pub async fn get(self: &Arc<Self>, chunk: Chunk) -> Result<Bytes, ReadError> {
        self.load(chunk, self.other_owner(chunk)).await
    }

    /// Answers another agent's request for a chunk. It is never passed on, even if the two disagree about the owner.
    pub async fn serve_peer(self: &Arc<Self>, request: &[u8]) -> Option<Bytes> {
        let chunk = format::decode::<Chunk>(request).ok().filter(|(_, range)| range.len <= CHUNK_BYTES)?;
        self.load(chunk, None).await.ok()
    }

    /// The peer address of the chunk's owner, unless that is this agent.
    fn other_owner(&self, chunk: Chunk) -> Option<String> {
        let roster = self.cluster.roster();
        let owner =
            placement::owner(&format::encode(&chunk), roster.healthy_in(self.cluster.zone()).map(|(agent, _)| agent))?;
        roster.agents[&owner].peer.clone().filter(|_| owner != self.cluster.incarnation)
    }

    async fn load(self: &Arc<Self>, chunk: Chunk, owner: Option<String>) -> Result<Bytes, ReadError> {
        let zone = self.clone();
        let fetch = move || async move {
            match owner {
                Some(owner) => zone.ask_with_hedge(&owner, chunk).await,
                None => zone.load_as_owner(chunk).await,
            }
        };
        match self.chunks.get_or_fetch(&chunk, fetch).await {
            Ok(entry) => Ok(entry.value().clone()),
            Err(error) => Err(error.downcast_ref().cloned().unwrap_or(ReadError::Gone)),
        }
    }

    async fn ask_with_hedge(&self, owner: &str, chunk: Chunk) -> Result<Bytes, ReadError> {
        let _room = self.transfers.reserve(chunk.1.len as usize).await;
        let mut asking = pin!(self.ask(owner, chunk));
        let early = timeout(PEER_HEDGE_DELAY, &mut asking).await;
        if let Ok(Some(bytes)) = early {
            return Ok(bytes);
        }
        self.metrics.peer_hedges.inc();
        let downloading = pin!(self.bucket_get(chunk));
        if early.is_ok() {
            return downloading.await;
        }
        match select(asking, downloading).await {
            Either::Left((Some(bytes), _)) | Either::Right((Ok(bytes), _)) => Ok(bytes),
            Either::Left((None, downloading)) => downloading.await,
            Either::Right((Err(error), asking)) => asking.await.ok_or(error),
        }
    }

    async fn ask(&self, owner: &str, chunk: Chunk) -> Option<Bytes> {
        let bytes = self.peers.call(owner, PeerCallKind::Chunk, format::encode(&chunk).into()).await.ok()?;
        self.metrics.peer_received_bytes.inc_by(bytes.len() as u64);
        Some(bytes).filter(|bytes| bytes.len() == chunk.1.len as usize)
    }

    async fn load_as_owner(&self, chunk: Chunk) -> Result<Bytes, ReadError> {
        let _room = self.downloads.reserve(chunk.1.len as usize).await;
        if let Some(bytes) = self.disk.get_raw(chunk.0, chunk.1).await {
            return Ok(bytes);
        }
        let bytes = self.bucket_get(chunk).await?;
        // Readers at the end of the log ask for a chunk together, while it is in memory. Readers further behind ask at
        // different times, so their chunks are also kept on disk.
        if clock::now().since(chunk.0.created) >= TAIL_AGE
            && let Some(room) = self.disk_writes.try_reserve(bytes.len())
        {
            let (disk, bytes) = (self.disk.clone(), bytes.clone());
            tokio::task::spawn_blocking(move || {
                disk.insert_raw(chunk.0, chunk.1, bytes);
                drop(room);
            });
        }
        Ok(bytes)
    }

    async fn bucket_get(&self, (object, range): Chunk) -> Result<Bytes, ReadError> {
        super::download::get(&self.bucket, object, range).await
    }
}
