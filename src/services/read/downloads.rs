//! Downloads extents, each once however many fetches wait for it.
//!
//! The tail, which other agents have just written, goes to the memory tier and on to the hot segments. A replay goes to
//! its own share of memory and of the disk. Each has its own budget, so a replay neither evicts the tail nor holds it up.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use foyer::Cache;
use futures::future::Shared;
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::download::{assemble, check, get};
use super::{ReadError, ZoneCache, spans};
use crate::io::bucket::Bucket;
use crate::io::cache::{self, Caches, ExtentKey, Placed, Ready};
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::{
    MIN_DOWNLOAD_BYTES, OWN_REQUEST_BYTES, PARALLEL_READS, SPAN_GAP_BYTES, TAIL_AGE, ZONE_CACHE_AGE,
};
use crate::pure::object::{ByteRange, ObjectId, Scattered};
use crate::runtime::budget::{Budget, Memory};
use crate::runtime::clock;

type Loaded = Result<Ready<Bytes>, ReadError>;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Fetch,
    /// No fetch has asked for it yet. Whoever started it keeps it for that fetch.
    Ahead,
}

#[derive(Clone)]
pub enum Load {
    Done(Ready<Bytes>),
    Underway(Shared<oneshot::Receiver<Loaded>>, Purpose),
}

impl Load {
    pub async fn finish(self) -> Loaded {
        match self {
            Load::Done(ready) => Ok(ready),
            Load::Underway(loaded, _) => loaded.await.unwrap_or(Err(ReadError::Gone)),
        }
    }

    /// `None` while it is under way.
    pub fn outcome(&self) -> Option<Loaded> {
        tokio::task::coop::unconstrained(self.clone().finish()).now_or_never()
    }

    pub fn is_done(&self) -> bool {
        self.outcome().is_some()
    }

    pub fn is_ahead(&self) -> bool {
        matches!(self, Load::Underway(_, Purpose::Ahead))
    }
}

pub struct Downloads {
    caches: Arc<Caches>,
    pub(super) zone: Arc<ZoneCache>,
    bucket: Arc<Bucket>,
    /// The latest replayed extents, for consumers that are close behind each other.
    replayed: Cache<ExtentKey, Ready<Bytes>>,
    loading: Mutex<HashMap<ExtentKey, Load>>,
    room: Budget,
}

/// An extent that one task has undertaken to download.
struct Claim {
    placed: Placed,
    waiters: oneshot::Sender<Loaded>,
}

/// Extents of one object that are downloaded together.
struct Job {
    object: ObjectId,
    /// Whether the zone shares the object's download. Otherwise the job is one request.
    is_recent: bool,
    span: ByteRange,
    claims: Vec<Claim>,
}

impl Downloads {
    pub fn new(caches: Arc<Caches>, zone: Arc<ZoneCache>, bucket: Arc<Bucket>, shares: &Memory) -> Arc<Downloads> {
        let (replayed, room) = (cache::in_order(shares.replay_cache, Ready::weight), shares.replay_downloads.clone());
        Arc::new(Downloads { caches, zone, bucket, replayed, loading: Mutex::default(), room })
    }

    pub(super) fn replayed_bytes(&self) -> usize {
        self.replayed.usage()
    }

    pub(super) fn note_replayed(&self, key: ExtentKey, ready: Ready<Bytes>) {
        self.replayed.insert(key, ready);
    }

    /// A load for each extent, which must lie in an object. Those that nobody else is loading are downloaded together.
    pub(super) fn start(self: &Arc<Self>, extents: &[Placed], purpose: Purpose) -> Vec<Load> {
        let (mut tail, mut replay) = (Vec::new(), Vec::new());
        let load = |placed: &Placed| {
            let key = ExtentKey::from(&placed.extent);
            // A download fills its cache before it leaves `loading`, so under this lock one of the two has the extent.
            let mut loading = self.loading.lock();
            let replayed = || Some(self.replayed.get(&key)?.value().clone());
            if let Some(ready) = self.caches.memory.get(&placed.extent).or_else(replayed) {
                return Load::Done(ready);
            }
            let claim = || {
                let (waiters, loaded) = oneshot::channel();
                let claims = if is_tail(&placed.extent) { &mut tail } else { &mut replay };
                claims.push(Claim { placed: *placed, waiters });
                Load::Underway(loaded.shared(), purpose)
            };
            loading.entry(key).or_insert_with(claim).clone()
        };
        let loads = extents.iter().map(load).collect();
        for (claims, is_tail) in [(tail, true), (replay, false)] {
            if !claims.is_empty() {
                // They run in their own task, because other readers may wait for them after this one has gone away.
                tokio::spawn(self.clone().run(claims, is_tail, purpose));
            }
        }
        loads
    }

    async fn run(self: Arc<Self>, claims: Vec<Claim>, is_tail: bool, purpose: Purpose) {
        let jobs: Vec<_> =
            self.jobs(claims, is_tail).into_iter().map(|job| self.download(job, is_tail, purpose)).collect();
        stream::iter(jobs).buffer_unordered(PARALLEL_READS).collect::<()>().await;
    }

    /// Oldest object first, which is about the order in which they will be read.
    fn jobs(&self, mut claims: Vec<Claim>, is_tail: bool) -> Vec<Job> {
        claims.sort_by_key(|claim| (claim.placed.extent.object(), claim.placed.extent.range()));
        let (is_zone_shared, now, mut jobs) = (self.zone.is_shared(), clock::now(), Vec::<Job>::new());
        for claim in claims {
            let (extent, range) = (claim.placed.extent, claim.placed.extent.range());
            let Some(object) = extent.object() else { continue };
            let adjoins = |job: &Job| spans::joined([job.span, range].into_iter(), SPAN_GAP_BYTES).len() == 1;
            match jobs.last_mut().filter(|job| job.object == object && (job.is_recent || adjoins(job))) {
                Some(job) => {
                    job.span = ByteRange::between(job.span.start, job.span.end().max(range.end()));
                    job.claims.push(claim);
                }
                None => {
                    let is_in_zone = is_tail || (is_zone_shared && now.since(object.created) < ZONE_CACHE_AGE);
                    let is_recent = is_in_zone && matches!(extent.source, Source::Ingest { .. });
                    jobs.push(Job { object, is_recent, span: range, claims: vec![claim] });
                }
            }
        }
        jobs
    }

    async fn download(&self, job: Job, is_tail: bool, purpose: Purpose) {
        let loaded = self.get(&job).await;
        let (mut hot, mut replayed) = (Vec::new(), Vec::new());
        for (Claim { placed, waiters }, loaded) in job.claims.into_iter().zip(loaded) {
            let key = ExtentKey::from(&placed.extent);
            match &loaded {
                Ok(ready) if is_tail => {
                    self.caches.memory.insert(&placed.extent, ready.clone());
                    hot.push(placed);
                }
                Ok(ready) => {
                    if purpose == Purpose::Fetch {
                        self.note_replayed(key, ready.clone());
                    }
                    replayed.push((key, ready.clone()));
                }
                Err(_) => {}
            }
            self.loading.lock().remove(&key);
            _ = waiters.send(loaded);
        }
        self.caches.keep_hot(hot);
        self.caches.keep_replayed(replayed);
    }

    /// Recent and small extents come out of chunks that many readers share, and others straight from the bucket.
    async fn get(&self, job: &Job) -> Vec<Loaded> {
        let spans = spans::joined(job.claims.iter().map(|claim| claim.placed.extent.range()), SPAN_GAP_BYTES);
        if let Source::Ingest { object_len, .. } = job.claims[0].placed.extent.source
            && (job.is_recent || job.span.len < OWN_REQUEST_BYTES)
        {
            let loaded = check_all(self.zone.get(job.object, object_len, &spans, job.is_recent).await, &job.claims);
            // Damage may have come from a cache on the way, so it is worth asking the bucket itself.
            if !loaded.iter().any(|loaded| matches!(loaded, Err(ReadError::Damaged { .. }))) {
                return loaded;
            }
        }
        let bytes: usize = spans.iter().map(|span| span.len as usize).sum();
        let _room = self.room.reserve(bytes.max(MIN_DOWNLOAD_BYTES)).await;
        let downloads: Vec<_> = spans.iter().map(|span| (span.start, get(&self.bucket, job.object, *span))).collect();
        check_all(assemble(downloads).await, &job.claims)
    }
}

pub fn is_tail(extent: &Extent) -> bool {
    matches!(extent.source, Source::Ingest { object, .. } if is_tail_object(object))
}

pub fn is_tail_object(object: ObjectId) -> bool {
    clock::now().since(object.created) < TAIL_AGE
}

fn check_all(raw: Result<Scattered, ReadError>, claims: &[Claim]) -> Vec<Loaded> {
    claims.iter().map(|claim| check(raw.as_ref().map_err(Clone::clone)?, &claim.placed.extent)).collect()
}
