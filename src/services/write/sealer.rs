//! Decides when the gathered batches become an object, and starts its upload.
//!
//! An object is sealed when it is full, or as soon as the PUT budget allows another. So a quiet agent writes at once,
//! a busy one gathers for one pace, and an idle one writes nothing.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use super::Submission;
use crate::io::bucket::Bucket;
use crate::pure::ids::Timestamp;
use crate::pure::limits::{
    COMMIT_DEADLINE, INGEST_OBJECT_BATCHES, INGEST_OBJECT_BYTES, MAX_UNPACED_UPLOADS, MAX_UPLOADS,
};
use crate::pure::object::{Generation, IngestObject, ObjectId};
use crate::runtime::clock;

#[derive(Default)]
struct Open {
    submissions: Vec<Submission>,
    bytes: usize,
    batches: usize,
}

pub struct Sealed {
    pub object: IngestObject,
    pub submissions: Vec<Submission>,
    /// For each batch of the object, its submission and its place in that.
    pub origins: Vec<(usize, usize)>,
    /// When its oldest batch arrived.
    pub opened: Timestamp,
    _slot: Option<OwnedSemaphorePermit>,
}

/// A sealed object, and whether it reached the bucket.
pub type Upload = JoinHandle<(Sealed, bool)>;

impl Open {
    fn push(&mut self, submission: Submission) {
        self.bytes += submission.batches.iter().map(|(_, batch)| batch.len()).sum::<usize>();
        self.batches += submission.batches.len();
        self.submissions.push(submission);
    }

    fn is_full(&self) -> bool {
        self.bytes >= INGEST_OBJECT_BYTES || self.batches >= INGEST_OBJECT_BATCHES
    }

    fn seal(self, generation: Generation, slot: Option<OwnedSemaphorePermit>) -> Sealed {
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
        let id = ObjectId::ingest(generation, clock::now(), rand::random());
        let object = IngestObject::lay_out(id, origins.iter().map(batch));
        let opened = submissions.iter().map(|submission| submission.arrived).min().unwrap_or(id.created);
        Sealed { object, submissions, origins, opened, _slot: slot }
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
    pace: Duration,
    /// One for each uncommitted object that was sealed before it was full.
    slots: Arc<Semaphore>,
}

impl Sealer {
    pub fn new(bucket: Arc<Bucket>, generation: Generation, pace: Option<Duration>) -> Sealer {
        let slots = if pace.is_some() { MAX_UPLOADS } else { MAX_UNPACED_UPLOADS };
        Sealer { bucket, generation, pace: pace.unwrap_or_default(), slots: Arc::new(Semaphore::new(slots)) }
    }

    pub async fn run(self, mut submissions: mpsc::UnboundedReceiver<Submission>, uploads: mpsc::Sender<Upload>) {
        let mut next_put = Instant::now();
        while let Some(first) = submissions.recv().await {
            let mut open = Open::default();
            open.push(first);
            let mut due = pin!(self.slot_at(next_put));
            let mut slot = None;
            while !open.is_full() && slot.is_none() {
                tokio::select! {
                    biased;
                    Some(submission) = submissions.recv() => open.push(submission),
                    free = &mut due => slot = free,
                }
            }
            let Ok(place) = uploads.reserve().await else { return };
            next_put = Instant::now() + self.pace;
            place.send(tokio::spawn(upload(self.bucket.clone(), open.seal(self.generation, slot))));
        }
    }

    async fn slot_at(&self, time: Instant) -> Option<OwnedSemaphorePermit> {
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
