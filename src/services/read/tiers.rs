//! Gets extents from the nearest tier that has them.
//!
//! What must come from the bucket takes one of two ways. The tail, which other agents have just written and every
//! consumer is about to read, comes in shared chunks and goes to memory. A replay comes in the ranges asked for and
//! goes to disk. Each has its own budget, so a replay neither evicts the tail nor holds it up.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use foyer::Cache;
use futures::future::{self, Either, Shared, join, join_all, try_join_all};
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::download::{check, get};
use super::{InlineReader, ReadError, ZoneCache, spans};
use crate::io::bucket::Bucket;
use crate::io::cache::{self, DiskTier, ExtentKey, MemoryTier, Ready};
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::{PARALLEL_DOWNLOADS, SPAN_GAP_BYTES, TAIL_AGE, ZONE_CACHE_AGE};
use crate::pure::object::{ByteRange, ObjectId, Scattered};
use crate::runtime::budget::{Budget, Memory};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;

type Loaded = Result<Ready<Bytes>, ReadError>;

pub struct Tiers {
    inline: Arc<InlineReader>,
    memory: Arc<MemoryTier>,
    disk: Arc<DiskTier>,
    bucket: Arc<Bucket>,
    zone: Arc<ZoneCache>,
    /// Replayed extents, until the disk has them or if it cannot.
    replayed: Cache<ExtentKey, Ready<Bytes>>,
    loading: Mutex<HashMap<ExtentKey, Shared<oneshot::Receiver<Loaded>>>>,
    replay_downloads: Budget,
    disk_writes: Budget,
    pub metrics: Arc<Metrics>,
}

impl Tiers {
    pub fn new(
        inline: Arc<InlineReader>,
        memory: Arc<MemoryTier>,
        disk: Arc<DiskTier>,
        zone: Arc<ZoneCache>,
        bucket: Arc<Bucket>,
        shares: &Memory,
        metrics: Arc<Metrics>,
    ) -> Tiers {
        Tiers {
            inline,
            memory,
            disk,
            bucket,
            zone,
            replayed: cache::in_order(shares.replay_cache, Ready::weight),
            loading: Mutex::default(),
            replay_downloads: shares.replay_downloads.clone(),
            disk_writes: shares.disk_writes.clone(),
            metrics,
        }
    }

    /// Whether reading the extent is part of a replay.
    pub fn is_replay(&self, extent: &Extent) -> bool {
        extent.object().is_some() && !is_tail(extent) && !self.memory.contains(extent)
    }

    /// How much may be read ahead without pushing itself out of memory.
    pub fn read_ahead_room(&self) -> usize {
        self.replayed.capacity() / 2
    }

    pub fn measure(&self) {
        self.metrics.tail_cache_bytes.set(self.memory.size() as i64);
        self.metrics.replay_cache_bytes.set(self.replayed.usage() as i64);
        self.metrics.zone_cache_bytes.set(self.zone.size() as i64);
    }

    /// Downloads the extents that replays will ask for next. It skips a replay that already has half of them, so that
    /// each is topped up in a few large requests and not in one for each fetch.
    pub async fn read_ahead(self: &Arc<Self>, replays: Vec<Vec<Extent>>) {
        let is_absent = |extent: &Extent| {
            let key = ExtentKey::from(extent);
            let is_coming = self.loading.lock().contains_key(&key);
            self.is_replay(extent) && !is_coming && !self.replayed.contains(&key) && !self.disk.contains(key)
        };
        let is_running_low = |extents: &Vec<Extent>| {
            let at_hand: usize = extents.iter().take_while(|extent| !is_absent(extent)).map(Extent::len).sum();
            at_hand * 2 < extents.iter().map(Extent::len).sum()
        };
        let wanted = replays.into_iter().filter(is_running_low).flatten().filter(is_absent).enumerate().collect();
        self.download(wanted).await;
    }

    pub async fn load(self: &Arc<Self>, extents: &[Extent]) -> Vec<Result<Ready, ReadError>> {
        let (mut found, mut inline, mut missing) = (Vec::with_capacity(extents.len()), Vec::new(), Vec::new());
        for (place, extent) in extents.iter().enumerate() {
            if let Source::Inline { .. } = extent.source {
                self.metrics.extent_reads.inc("memory");
                inline.push((place, *extent));
            } else if let Some(ready) = self.memory.get(extent) {
                self.metrics.extent_reads.inc("memory");
                found.push((place, Ok(ready.into())));
            } else if let Some(ready) = self.disk.get(extent.into()).await {
                self.metrics.extent_reads.inc("disk");
                found.push((place, Ok(ready)));
            } else {
                self.metrics.extent_reads.inc("bucket");
                missing.push((place, *extent));
            }
        }
        let (inline, downloaded) = join(self.inline(inline), self.download(missing)).await;
        found.extend(inline.into_iter().chain(downloaded).map(|(place, loaded)| (place, loaded.map(Ready::from))));
        found.sort_by_key(|(place, _)| *place);
        found.into_iter().map(|(_, ready)| ready).collect()
    }

    async fn inline(&self, wanted: Vec<(usize, Extent)>) -> Vec<(usize, Loaded)> {
        if wanted.is_empty() {
            return Vec::new();
        }
        let batches = self.inline.read(&Vec::from_iter(wanted.iter().map(|(_, extent)| *extent))).await;
        let ready = |batch: Result<Bytes, ReadError>, extent: &Extent| {
            Ready::fill(batch?.to_vec(), extent).ok_or_else(|| ReadError::Damaged { key: "in the journal".into() })
        };
        wanted.iter().zip(batches).map(|((place, extent), batch)| (*place, ready(batch, extent))).collect()
    }

    /// Downloads numbered extents, object by object.
    async fn download(self: &Arc<Self>, mut wanted: Vec<(usize, Extent)>) -> Vec<(usize, Loaded)> {
        wanted.sort_by_key(|(_, extent)| extent.range());
        let mut objects: BTreeMap<ObjectId, (Vec<usize>, Vec<Extent>)> = BTreeMap::new();
        for (place, extent) in wanted {
            if let Some(object) = extent.object() {
                objects.entry(object).or_default().extend([(place, extent)]);
            }
        }
        let from_object = |(object, (places, extents)): (ObjectId, (Vec<usize>, Vec<Extent>))| {
            async move {
                let loaded = match extents[0].source {
                    Source::Ingest { object_len, .. } if is_tail(&extents[0]) => {
                        self.tail(object, object_len, &extents).await
                    }
                    _ => self.replay(object, &extents).await,
                };
                places.into_iter().zip(loaded).collect::<Vec<_>>()
            }
            .boxed()
        };
        let downloads: Vec<_> = objects.into_iter().map(from_object).collect();
        stream::iter(downloads).buffer_unordered(PARALLEL_DOWNLOADS).concat().await
    }

    /// `extents` are of one object and in order, here and below.
    async fn tail(self: &Arc<Self>, object: ObjectId, object_len: u32, extents: &[Extent]) -> Vec<Loaded> {
        let raw = self.through_zone(object, object_len, extents.iter().map(Extent::range)).await;
        let ready = |extent: &Extent| match self.memory.get(extent) {
            Some(filled_meanwhile) => Ok(filled_meanwhile),
            None => prepare(&raw, extent).inspect(|ready| self.memory.insert(extent, ready.clone())),
        };
        let loaded: Vec<_> = extents.iter().map(ready).collect();
        if loaded.iter().any(is_damaged) { self.replay(object, extents).await } else { loaded }
    }

    async fn through_zone(
        &self,
        object: ObjectId,
        object_len: u32,
        wanted: impl Iterator<Item = ByteRange>,
    ) -> Result<Scattered, ReadError> {
        assemble(&spans::chunks(wanted, object_len), |chunk| self.zone.get((object, chunk))).await
    }

    /// The zone's copy of a recent object if it has a sound one, and otherwise the bucket's.
    async fn download_spans(&self, object: ObjectId, spans: &[ByteRange], extents: &[Extent]) -> Vec<Loaded> {
        let prepare_all = |raw| extents.iter().map(|extent| prepare(&raw, extent)).collect::<Vec<_>>();
        if let Source::Ingest { object_len, .. } = extents[0].source
            && clock::now().since(object.created) < ZONE_CACHE_AGE
            && self.zone.is_shared()
        {
            let loaded = prepare_all(self.through_zone(object, object_len, spans.iter().copied()).await);
            if !loaded.iter().any(is_damaged) {
                return loaded;
            }
        }
        prepare_all(assemble(spans, |span| get(&self.bucket, object, span)).await)
    }

    async fn replay(self: &Arc<Self>, object: ObjectId, extents: &[Extent]) -> Vec<Loaded> {
        // Extents that nobody else is loading are claimed, and downloaded together.
        let mut ours = Vec::new();
        let mut wait_for = |extent: &Extent| {
            let key = ExtentKey::from(extent);
            let mut loading = self.loading.lock();
            if let Some(cached) = self.replayed.get(&key) {
                return Either::Left(future::ready(Ok(cached.value().clone())));
            }
            let load = loading.entry(key).or_insert_with(|| {
                let (sender, loaded) = oneshot::channel();
                ours.push((*extent, sender));
                loaded.shared()
            });
            Either::Right(load.clone().map(|loaded| loaded.unwrap_or(Err(ReadError::Gone))))
        };
        let loads: Vec<_> = extents.iter().map(&mut wait_for).collect();
        if !ours.is_empty() {
            // The download runs in its own task, because other readers may wait for it after this one has gone away.
            tokio::spawn(self.clone().download_replay(object, ours));
        }
        join_all(loads).await
    }

    async fn download_replay(self: Arc<Self>, object: ObjectId, claims: Vec<(Extent, oneshot::Sender<Loaded>)>) {
        let spans = spans::joined(claims.iter().map(|(extent, _)| extent.range()), SPAN_GAP_BYTES);
        let _room = self.replay_downloads.reserve(spans.iter().map(|span| span.len as usize).sum()).await;
        let extents: Vec<_> = claims.iter().map(|(extent, _)| *extent).collect();
        let loaded = self.download_spans(object, &spans, &extents).await;
        let mut keep = Vec::new();
        for ((extent, waiters), loaded) in claims.into_iter().zip(loaded) {
            let key = ExtentKey::from(&extent);
            if let Ok(ready) = &loaded {
                self.replayed.insert(key, ready.clone());
                keep.push((key, ready.clone()));
            }
            self.loading.lock().remove(&key);
            _ = waiters.send(loaded);
        }
        // A disk that cannot keep up is skipped, not waited for.
        if let Some(room) = self.disk_writes.try_reserve(keep.iter().map(|(_, ready)| ready.bytes.len()).sum()) {
            let disk = self.disk.clone();
            tokio::task::spawn_blocking(move || {
                keep.iter().for_each(|(key, ready)| disk.insert(*key, ready));
                drop(room);
            });
        }
    }
}

fn is_tail(extent: &Extent) -> bool {
    matches!(extent.source, Source::Ingest { object, .. } if clock::now().since(object.created) < TAIL_AGE)
}

/// Damage may have come from a cache on the way, so it is worth asking the bucket itself.
fn is_damaged(loaded: &Loaded) -> bool {
    matches!(loaded, Err(ReadError::Damaged { .. }))
}

async fn assemble<F>(spans: &[ByteRange], download: impl Fn(ByteRange) -> F) -> Result<Scattered, ReadError>
where
    F: Future<Output = Result<Bytes, ReadError>>,
{
    let downloads: Vec<F> = spans.iter().copied().map(download).collect();
    let mut raw = Scattered::default();
    spans.iter().zip(try_join_all(downloads).await?).for_each(|(span, bytes)| raw.push(span.start, bytes));
    Ok(raw)
}

fn prepare(raw: &Result<Scattered, ReadError>, extent: &Extent) -> Loaded {
    check(raw.as_ref().map_err(Clone::clone)?, extent)
}
