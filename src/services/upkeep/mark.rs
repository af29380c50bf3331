//! Notices a database that is older than its bucket, as after a restore from an old dump.
//!
//! Such a database has no accounts of newer objects, so the sweep would take them for orphans, and acknowledged records
//! would be deleted. To detect this, agents keep a counter, the mark, in both places. They raise it in the database
//! first, and then copy it to the bucket. So the database's mark is never the lower one, unless the database has gone
//! back in time.
//!
//! A database whose mark is the lower one refuses to raise it, so it cannot catch up and hide the loss. Sweeping and
//! deleting each raise the mark first, and stop if that is refused.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::bail;

use super::scheduler::Scheduler;
use crate::io::bucket::Bucket;
use crate::io::metastore::Store;
use crate::pure::object::Generation;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::generation;
use crate::services::cluster::mark::{MARK_FILE, MarkFile};
use crate::services::journal::Journal;

/// A database that has lost less than this much history may go unnoticed. Each mark costs a PUT, so
/// `--upkeep-interval` does not shorten it.
const INTERVAL: Duration = Duration::from_secs(10);

pub struct Marks<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub bucket: &'a Bucket,
    pub metrics: &'a Metrics,
    pub generation: Generation,
}

impl Marks<'_> {
    /// Raises the mark whenever the journal has grown, so an idle cluster makes no requests.
    pub async fn keep_marking(&self) -> Infallible {
        let mut marked = 0;
        loop {
            tokio::time::sleep(self.scheduler.interval(INTERVAL).max(INTERVAL)).await;
            let position = self.journal.ledger().position().number;
            if position != marked {
                self.scheduler
                    .take_turn(("mark", 0), INTERVAL / 2, async { self.leave().await.map(|()| marked = position) })
                    .await;
            }
        }
    }

    /// Raises the mark. Fails if the database is older than the bucket, or a restore has given the bucket to another
    /// database.
    pub async fn leave(&self) -> anyhow::Result<()> {
        self.journal.check_agreement()?;
        let generation = self.generation;
        generation::check(self.bucket, generation).await?;
        let seen = MarkFile::read(self.bucket).await?;
        let raised = self.store.raise_mark(if seen.generation < generation { 0 } else { seen.mark }).await?;
        self.metrics.database_behind_bucket.set(raised.is_none().into());
        let Some(mark) = raised else {
            bail!(
                "the database is older than the bucket, so nothing is deleted; restore a newer one, or remove {MARK_FILE} from the bucket to give up what it lacks"
            );
        };
        let next = seen.next(generation, mark, self.journal.ledger().position().number);
        Ok(self.bucket.write_file(MARK_FILE, serde_json::to_vec(&next)?).await?)
    }
}
