//! Decides when the gathered batches become an object, and starts its upload.
//!
//! An object is sealed when it is full, or as soon as the PUT budget allows another. So a quiet agent writes at once,
//! a busy one gathers for one pace, and an idle one writes nothing. If every producer in an object has a full window,
//! waiting would gather nothing more from them, so it is sealed early as long as PUTs are saved up.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, sleep_until};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Submission;
use super::ready::Event;
use crate::io::bucket::Bucket;
use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::limits::{
    COMMIT_DEADLINE, EARLY_SEAL_GRACE, INGEST_OBJECT_BATCHES, INGEST_OBJECT_BYTES, MAX_UNPACED_UPLOADS, MAX_UPLOADS,
};
use crate::pure::object::{Generation, IngestObject, ObjectId};
use crate::pure::paths::PutBudget;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;

type Permit = Option<OwnedSemaphorePermit>;

#[derive(Default)]
struct Open {
    submissions: Vec<Submission>,
    bytes: usize,
    batches: usize,
}

pub struct Sealed {
    /// Its place in the order of sealing.
    pub number: u64,
    pub object: IngestObject,
    pub submissions: Vec<Submission>,
    /// For each batch of the object, its submission and its place in that.
    pub origins: Vec<(usize, usize)>,
    /// When its oldest batch arrived.
    pub opened: Timestamp,
    _permits: [Permit; 2],
}

impl Open {
    fn push(&mut self, submission: Submission) {
        self.bytes += submission.batches.iter().map(|(_, batch)| batch.len()).sum::<usize>();
        self.batches += submission.batches.len();
        self.submissions.push(submission);
    }

    fn is_full(&self) -> bool {
        self.bytes >= INGEST_OBJECT_BYTES || self.batches >= INGEST_OBJECT_BATCHES
    }

    fn seal(self, number: u64, id: ObjectId, permits: [Permit; 2]) -> Sealed {
        let submissions = self.submissions;
        let places = |(submission, Submission { batches, .. }): (usize, &Submission)| {
            (0..batches.len()).map(move |place| (submission, place))
        };
        let mut origins: Vec<_> = submissions.iter().enumerate().flat_map(places).collect();
        let batch = |&(submission, place): &(usize, usize)| {
            let (partition, batch) = &submissions[submission].batches[place];
            (*partition, batch)
        };
        // The sort is stable, so a partition's batches stay in the order of their arrival.
        origins.sort_by_key(|origin| batch(origin).0);
        let object = IngestObject::lay_out(id, origins.iter().map(batch));
        let opened = submissions.iter().map(|submission| submission.arrived).min().unwrap_or(id.created);
        Sealed { number, object, submissions, origins, opened, _permits: permits }
    }
}

impl Sealed {
    pub fn deadline(&self) -> Timestamp {
        self.opened + COMMIT_DEADLINE
    }
}

pub struct Sealer {
    bucket: Arc<Bucket>,
    generation: Generation,
    /// Its objects' nonces are made from this, which is random, and not drawn anew. So a simulation replays exactly.
    agent: Incarnation,
    puts: PutBudget,
    started: Instant,
    /// One for each uncommitted object.
    places: Arc<Semaphore>,
    /// One for each uncommitted object that was sealed before it was full.
    slots: Arc<Semaphore>,
    metrics: Arc<Metrics>,
}

impl Sealer {
    pub fn new(bucket: Arc<Bucket>, cluster: &Cluster, pace: Option<Duration>, metrics: Arc<Metrics>) -> Sealer {
        let slots = if pace.is_some() { MAX_UPLOADS } else { MAX_UNPACED_UPLOADS };
        let [places, slots] = [MAX_UPLOADS, slots].map(|count| Arc::new(Semaphore::new(count)));
        let puts = PutBudget::new(pace.unwrap_or_default());
        let (generation, agent) = (cluster.identity.generation, cluster.incarnation);
        Sealer { bucket, generation, agent, puts, started: Instant::now(), places, slots, metrics }
    }

    pub async fn run(mut self, mut submissions: UnboundedReceiver<Submission>, committer: UnboundedSender<Event>) {
        for number in 0.. {
            let Some(first) = submissions.recv().await else { return };
            let (open, slot) = self.gather(first, &mut submissions).await;
            let place = self.places.clone().acquire_owned().await.ok();
            self.puts.spend(self.started.elapsed());
            let connections = open.submissions.iter().map(|submission| submission.order.connection()).collect();
            let id =
                ObjectId::ingest(self.generation, clock::now(), xxh3_64_with_seed(self.agent.0.as_bytes(), number));
            let upload = tokio::spawn(upload(self.bucket.clone(), open.seal(number, id, [place, slot])));
            _ = committer.send(Event::Sealed { number, connections, upload });
        }
    }

    /// Gives the object once it is to be sealed, with its slot unless it is full.
    async fn gather(&self, first: Submission, more: &mut UnboundedReceiver<Submission>) -> (Open, Permit) {
        let (mut open, mut slot) = (Open::default(), None);
        let mut may_seal_early = self.may_seal_early(&first);
        open.push(first);
        let mut due = pin!(self.slot_at(self.started + self.puts.next_due()));
        while !open.is_full() && slot.is_none() {
            tokio::select! {
                biased;
                Some(submission) = more.recv() => {
                    may_seal_early = self.may_seal_early(&submission);
                    open.push(submission);
                }
                free = &mut due => slot = free,
                () = async { sleep(EARLY_SEAL_GRACE).await }, if may_seal_early => {
                    may_seal_early = false;
                    if open.submissions.iter().all(|submission| submission.order.is_window_full()) {
                        slot = self.slots.clone().try_acquire_owned().ok();
                        self.metrics.early_seals.inc_by(slot.is_some().into());
                    }
                }
            }
        }
        (open, slot)
    }

    fn may_seal_early(&self, latest: &Submission) -> bool {
        self.puts.has_saved(self.started.elapsed()) && latest.order.is_window_full()
    }

    async fn slot_at(&self, time: Instant) -> Permit {
        // A timer that is already due would still wait for the next tick.
        if Instant::now() < time {
            sleep_until(time).await;
        }
        self.slots.clone().acquire_owned().await.ok()
    }
}

async fn upload(bucket: Arc<Bucket>, sealed: Sealed) -> (Sealed, bool) {
    let id = sealed.object.manifest.object;
    let time_left = sealed.deadline().since(clock::now());
    let result = tokio::time::timeout(time_left, bucket.put(id, &sealed.object.bytes)).await;
    let result = result.unwrap_or(Err(crate::io::bucket::BucketError::TimedOut));
    if let Err(error) = &result {
        tracing::warn!(%error, key = id.key(), "an upload failed; its producers will retry");
    }
    (sealed, result.is_ok())
}
