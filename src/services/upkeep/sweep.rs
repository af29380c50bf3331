//! Finds orphans: objects that the index never referred to, because their writer died, their batches were all
//! refused, or their topic was deleted before a checkpoint. They are booked as unused, and deleted like any other.
//!
//! An object without an account is not yet an orphan, since it may be on its way into the index. What settles it is a
//! deadline, counted from the creation time in the object's key:
//!
//! - The ledger refuses to commit an ingest object after its deadline. So a checkpoint that reaches past the deadline
//!   holds every entry that could have committed it, and would have opened its account.
//! - The store refuses to swap in a segment after its deadline, and a swap opens the account in the same transaction.
//!
//! `Inventory::book_orphans` therefore books an object only if the stored checkpoint is newer than its deadline and
//! there is still no account. It looks under the lock that checkpoints and swaps take, so neither can slip in between.
//! This agent's clock only picks the candidates: if it is wrong, the sweep is late or asks in vain.

use std::pin::pin;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};

use super::checkpoint::Checkpoints;
use super::mark::Marks;
use super::patience::patiently;
use crate::io::bucket::Bucket;
use crate::io::metastore::Store;
use crate::pure::ids::Timestamp;
use crate::pure::ledger::Reindex;
use crate::pure::limits::{OBJECTS_PER_PAGE, SEGMENT_DEADLINE};
use crate::pure::object::{Generation, ObjectId, ObjectKind};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;

pub const INTERVAL: Duration = Duration::from_secs(1800);

pub struct Sweep<'a> {
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub bucket: &'a Bucket,
    pub checkpoints: &'a Checkpoints<'a>,
    pub marks: &'a Marks<'a>,
    pub metrics: &'a Metrics,
    pub generation: Generation,
}

impl Sweep<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let listing = self.bucket.list(ObjectKind::Ingest).chain(self.bucket.list(ObjectKind::Segment));
        let mut pages = pin!(listing.try_chunks(OBJECTS_PER_PAGE));
        while let Some(mut objects) = pages.try_next().await.map_err(|failed| failed.1)? {
            let now = clock::now();
            objects.retain(|object| object.generation <= self.generation && self.deadline(*object) < now);
            let accounts = self.store.are_used(&objects).await?;
            let unknown = objects.into_iter().zip(accounts).filter(|(_, account)| account.is_none());
            let unknown: Vec<_> = unknown.map(|(object, _)| (object, self.deadline(object))).collect();
            if !unknown.is_empty() {
                self.book(&unknown).await?;
            }
        }
        Ok(())
    }

    async fn book(&self, unknown: &[(ObjectId, Timestamp)]) -> anyhow::Result<()> {
        // To a database that is older than the bucket, every newer object would look like an orphan.
        self.marks.leave().await?;
        // Booking needs a checkpoint from after the deadlines, and an idle cluster writes none. So this appends an
        // entry that changes nothing, and checkpoints it.
        self.journal.propose(Reindex::default()).await?;
        self.checkpoints.write().await?;
        let booked = patiently(|| async { Ok(self.store.book_orphans(unknown).await?) }).await?;
        self.metrics.orphans.inc_by(booked);
        Ok(())
    }

    /// After this time, the object cannot enter the index.
    fn deadline(&self, object: ObjectId) -> Timestamp {
        match object.kind {
            ObjectKind::Ingest => object.created + self.journal.ledger().parameters().max_object_age,
            ObjectKind::Segment => object.created + SEGMENT_DEADLINE,
        }
    }
}
