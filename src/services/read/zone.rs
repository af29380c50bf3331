//! The zone's cache of ingest objects, in chunks that readers of different partitions share.
//!
//! Each recent chunk has one owner among the zone's agents. The others ask the owner for the parts that they want. So
//! the owner sees the whole zone's demand, and the zone pays for a byte once. An owner that is slow or gone costs a
//! second download, never an error.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use foyer::Cache;
use futures::future::{Either, OptionFuture, select};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::demand::Demand;
use super::download::{assemble, get};
use super::downloads::is_tail_object;
use super::{ReadError, spans};
use crate::io::bucket::Bucket;
use crate::io::cache::{self, Caches};
use crate::io::peer::{PeerCallKind, Peers};
use crate::pure::format::v1::calls::Chunk;
use crate::pure::format::v2::chunks::ChunkPart;
use crate::pure::format::{self, Since};
use crate::pure::limits::{CHUNK_BYTES, MIN_DOWNLOAD_BYTES, PEER_HEDGE_DELAY};
use crate::pure::object::{ByteRange, ObjectId, Scattered};
use crate::runtime::budget::{Budget, Memory};
use crate::runtime::metrics::Metrics;
use crate::services::cluster::{Cluster, placement};
use crate::services::journal::Journal;

pub struct ZoneCache {
    /// Whole chunks, and parts that were loaded alone.
    chunks: Cache<Chunk, Bytes>,
    demand: Mutex<Demand>,
    caches: Arc<Caches>,
    bucket: Arc<Bucket>,
    journal: Journal,
    cluster: Arc<Cluster>,
    peers: Arc<Peers>,
    tail_downloads: Budget,
    replay_downloads: Budget,
    /// Calls to peers and downloads have separate budgets. With one, two agents could each use all of theirs on calls
    /// to the other, and neither would have room to download what it was asked for.
    transfers: Budget,
    /// Readers behind the tail may have only this much of `transfers`.
    late_transfers: Budget,
    metrics: Arc<Metrics>,
}

impl ZoneCache {
    pub fn new(
        caches: Arc<Caches>,
        bucket: Arc<Bucket>,
        journal: Journal,
        cluster: Arc<Cluster>,
        peers: Arc<Peers>,
        shares: &Memory,
        metrics: Arc<Metrics>,
    ) -> ZoneCache {
        ZoneCache {
            chunks: cache::in_order(shares.chunk_cache, |chunk: &Bytes| chunk.len() + cache::ENTRY_OVERHEAD),
            demand: Mutex::default(),
            caches,
            bucket,
            journal,
            cluster,
            peers,
            tail_downloads: shares.tail_downloads.clone(),
            replay_downloads: shares.replay_downloads.clone(),
            transfers: shares.peer_transfers.clone(),
            late_transfers: Budget::new(shares.peer_transfers.capacity() / 3 * 2),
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

    /// The `wanted` ranges of an object, which are in order. Only for a recent one are other agents asked.
    pub async fn get(
        self: &Arc<Self>,
        object: ObjectId,
        object_len: u32,
        wanted: &[ByteRange],
        is_recent: bool,
    ) -> Result<Scattered, ReadError> {
        let mut loads = Vec::new();
        for (chunk, range) in spans::parts(wanted, object_len) {
            loads.push((range.start, self.load(ChunkPart { chunk: (object, chunk), range }, is_recent)));
        }
        assemble(loads).await
    }

    /// Answers another agent's call. It is never passed on, even if the two disagree about the owner.
    pub async fn serve_peer(self: &Arc<Self>, kind: PeerCallKind, request: &[u8]) -> Option<Bytes> {
        let part = match kind {
            PeerCallKind::ChunkPart => format::decode::<ChunkPart>(request).ok()?,
            _ => format::decode(request).map(|chunk: Chunk| ChunkPart { chunk, range: chunk.1 }).ok()?,
        };
        let (chunk, range) = (part.chunk.1, part.range);
        if chunk.len > CHUNK_BYTES || range.start < chunk.start || range.end() > chunk.end() {
            return None;
        }
        self.load_as_owner(part, true).await.ok()
    }

    /// The peer address of the chunk's owner, unless that is this agent.
    fn other_owner(&self, chunk: Chunk) -> Option<String> {
        let roster = self.cluster.roster();
        let owner =
            placement::owner(&format::encode(&chunk), roster.healthy_in(self.cluster.zone()).map(|(agent, _)| agent))?;
        roster.agents[&owner].peer.clone().filter(|_| owner != self.cluster.incarnation)
    }

    async fn load(self: &Arc<Self>, part: ChunkPart, is_recent: bool) -> Result<Bytes, ReadError> {
        let Some(owner) = is_recent.then(|| self.other_owner(part.chunk)).flatten() else {
            return self.load_as_owner(part, is_recent).await;
        };
        let is_whole = self.chunks.contains(&part.chunk) || !self.journal.has_format(PeerCallKind::ChunkPart.since());
        let (zone, asked) = (self.clone(), if is_whole { whole(part) } else { part });
        self.through_cache(part, asked.range, async move { zone.ask_with_hedge(&owner, asked).await }).await
    }

    async fn load_as_owner(self: &Arc<Self>, part: ChunkPart, is_recent: bool) -> Result<Bytes, ReadError> {
        let (object, chunk) = part.chunk;
        let is_worth_whole = self.demand.lock().note(part.chunk, part.range.len, is_recent, Instant::now());
        let is_cached = self.chunks.contains(&part.chunk);
        if !is_cached && let Some(bytes) = self.caches.disk.get_raw(object, chunk, part.range).await {
            return Ok(bytes);
        }
        let (zone, range) = (self.clone(), if is_worth_whole || is_cached { chunk } else { part.range });
        // Readers at the end of the log ask for a chunk together, while it is in memory. Readers further behind ask at
        // different times, so their chunks are also kept on disk.
        let is_kept = range == chunk && !is_tail_object(object) && (is_recent || part.range != chunk);
        let download = async move {
            let budget = if is_tail_object(object) { &zone.tail_downloads } else { &zone.replay_downloads };
            let _room = budget.reserve(MIN_DOWNLOAD_BYTES.max(range.len as usize)).await;
            let bytes = get(&zone.bucket, object, range).await?;
            if is_kept {
                zone.caches.keep_raw(object, chunk, bytes.clone());
            }
            Ok(bytes)
        };
        let loaded = self.through_cache(part, range, download).await;
        if is_worth_whole {
            self.demand.lock().note_loaded(part.chunk);
        }
        loaded
    }

    /// Cuts `part` out of `range`, which `fetch` gives unless it is cached or on its way.
    async fn through_cache(
        &self,
        part: ChunkPart,
        range: ByteRange,
        fetch: impl Future<Output = Result<Bytes, ReadError>> + Send + 'static,
    ) -> Result<Bytes, ReadError> {
        let object = part.chunk.0;
        let bytes = match self.chunks.get_or_fetch(&(object, range), move || fetch).await {
            Ok(entry) => entry.value().clone(),
            Err(error) => return Err(error.downcast_ref().cloned().unwrap_or(ReadError::Gone)),
        };
        let start = (part.range.start - range.start) as usize;
        let end = Some(start + part.range.len as usize).filter(|end| *end <= bytes.len());
        Ok(bytes.slice(start..end.ok_or_else(|| ReadError::Damaged { key: object.key() })?))
    }

    async fn ask_with_hedge(&self, owner: &str, part: ChunkPart) -> Result<Bytes, ReadError> {
        let (object, bytes) = (part.chunk.0, MIN_DOWNLOAD_BYTES.max(part.range.len as usize));
        let _late = OptionFuture::from((!is_tail_object(object)).then(|| self.late_transfers.reserve(bytes))).await;
        let _room = self.transfers.reserve(bytes).await;
        let mut asking = pin!(self.ask(owner, part));
        let early = timeout(PEER_HEDGE_DELAY, &mut asking).await;
        if let Ok(Some(bytes)) = early {
            return Ok(bytes);
        }
        self.metrics.peer_hedges.inc();
        let downloading = pin!(get(&self.bucket, object, part.range));
        if early.is_ok() {
            return downloading.await;
        }
        match select(asking, downloading).await {
            Either::Left((Some(bytes), _)) | Either::Right((Ok(bytes), _)) => Ok(bytes),
            Either::Left((None, downloading)) => downloading.await,
            Either::Right((Err(error), asking)) => asking.await.ok_or(error),
        }
    }

    async fn ask(&self, owner: &str, part: ChunkPart) -> Option<Bytes> {
        let (kind, payload) = if part == whole(part) {
            (PeerCallKind::Chunk, format::encode(&part.chunk))
        } else {
            (PeerCallKind::ChunkPart, format::encode(&part))
        };
        let bytes = self.peers.call(owner, kind, payload.into()).await.ok()?;
        self.metrics.peer_received_bytes.inc_by(bytes.len() as u64);
        Some(bytes).filter(|bytes| bytes.len() == part.range.len as usize)
    }
}

fn whole(part: ChunkPart) -> ChunkPart {
    ChunkPart { range: part.chunk.1, ..part }
}
