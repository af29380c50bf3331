//! Applies pages of the journal to the ledger, and reloads it when the journal does not continue it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use tokio::time::Instant;
use uuid::Uuid;

use super::Shared;
use super::agreement::Agreement;
use super::applying::Decoded;
use super::backlog::{Backlog, Pressure};
use super::loss::Loss;
use crate::io::metastore::{JournalStore, Page, StoreError, StoredEntry};
use crate::pure::format::Unreadable;
use crate::pure::ids::{EntryNumber, Incarnation};
use crate::pure::ledger::{Ledger, Outcome, Position};
use crate::pure::limits::DELAYED_INLINE_BYTES;
use crate::pure::object::Generation;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;

#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The agent must stop. If it skipped what it cannot read, its ledger would differ from the others'.
    #[error("cannot read {0}: {1}")]
    Unreadable(String, Unreadable),
    #[error("the database was emptied or restored under this agent; start it again once `virga restore` is done")]
    Replaced,
}

#[derive(Default)]
pub struct Followed {
    pub caught_up: bool,
    /// The database lost entries that had been applied.
    pub rewound: bool,
    /// The outcomes of the awaited entry, if this page applied it.
    pub outcomes: Option<Vec<Option<Outcome>>>,
}

pub(super) struct Follower {
    pub shared: Arc<Shared>,
    pub store: Arc<dyn JournalStore>,
    metrics: Arc<Metrics>,
    /// The writer and counter of the entry whose outcomes are wanted.
    pub awaited: Option<(Incarnation, u64)>,
    /// What the database has lost, until a jump has made up for it.
    pub loss: Option<Loss>,
    /// The database's cluster and generation, as the first load found them.
    origin: OnceLock<Option<(Uuid, Generation)>>,
    pub agreement: Agreement,
    backlog: Backlog,
    /// Extents of entries up to this one have been dropped from memory, and are read from the checkpoint.
    released: EntryNumber,
}

impl Follower {
    pub fn new(shared: Arc<Shared>, store: Arc<dyn JournalStore>, metrics: Arc<Metrics>) -> Follower {
        Follower {
            shared,
            store,
            metrics,
            awaited: None,
            loss: None,
            origin: OnceLock::new(),
            agreement: Agreement::default(),
            backlog: Backlog::default(),
            released: 0,
        }
    }

    pub fn position(&self) -> Position {
        self.shared.ledger.read().position()
    }

    /// Replaces the ledger with one loaded from the checkpoint. That first catches up with the old one, so that clients
    /// never see an earlier state than they have seen before.
    pub async fn load(&mut self) -> Result<(), FollowError> {
        let rows = self.store.load_checkpoint().await?;
        let origin = self.store.origin().await?;
        if *self.origin.get_or_init(|| origin) != origin {
            return Err(FollowError::Replaced);
        }
        let mut ledger =
            Ledger::from_rows(rows).map_err(|why| FollowError::Unreadable("the checkpoint".into(), why))?;
        let checkpointed = ledger.position().number;
        let (target, mut backlog) = (self.position().number, Backlog::default());
        while ledger.position().number < target {
            let page = self.store.read(ledger.position()).await?;
            if page.entries.is_empty() || page.anchor != Some(ledger.position().stamp) {
                break;
            }
            for stored in page.entries {
                let applied = Decoded::after(&ledger, &stored)?.apply(&mut ledger);
                backlog.add(ledger.position().number, ledger.time(), stored.body.len(), &applied);
            }
        }
        self.released = checkpointed;
        self.agreement.start_from(ledger.digest());
        self.backlog = backlog;
        // Under the lock, so that whoever sees the new ledger also finds the reload counted.
        let mut current = self.shared.ledger.write();
        *current = ledger;
        self.shared.progress.send_modify(|progress| {
            progress.checkpointed = checkpointed;
            progress.reloads += 1;
        });
        drop(current);
        self.shared.watches.wake_if(|_| true);
        Ok(())
    }

    pub async fn read(&mut self) -> Result<Followed, FollowError> {
        let asked = Instant::now();
        let page = self.store.read(self.position()).await?;
        self.follow(page, asked).await
    }

    /// Whether a page is of the history that the ledger has followed so far.
    pub fn is_continued_by(&self, page: &Page) -> bool {
        page.anchor == Some(self.position().stamp) && page.checkpointed >= self.released
    }

    /// Takes in a page that was asked for at the given moment, from the ledger's present position.
    pub async fn follow(&mut self, page: Page, asked: Instant) -> Result<Followed, FollowError> {
        let known = self.position();
        if page.anchor.is_none() && known.number < page.checkpointed {
            tracing::warn!(entry = known.number, "fell behind the trimmed journal; reloading from the checkpoint");
            return self.reload("trimmed").await;
        }
        if !self.is_continued_by(&page) {
            tracing::error!(
                applied = known.number,
                head = page.head,
                "the database went back in time and acknowledged writes may be lost; reloading. Fail over only to synchronous standbys"
            );
            self.loss = Some(Loss::of(&self.shared.ledger.read(), self.loss.take()));
            // Barriers fail until the jump. A consumer may be past the end of the shortened log, and would reset its
            // position if it were told that its offset is out of range.
            self.shared.progress.send_modify(|progress| progress.caught_up = None);
            return Ok(Followed { rewound: true, ..self.reload("rewound").await? });
        }

        let mut followed = Followed::default();
        for stored in page.entries {
            self.apply(&stored, &mut followed)?;
        }
        self.note_agreement();
        if self.agreement.needs_reload() {
            self.reload("diverged").await?;
            self.agreement.reloaded();
            return Ok(followed);
        }
        self.note_backlog(page.checkpointed);
        self.note_checkpoint(page.checkpointed);
        self.metrics.journal_position.set(self.position().number);
        followed.caught_up = self.position().number >= page.head;
        self.loss.take_if(|loss| self.shared.ledger.read().has_jumped_after(loss.until));
        if followed.caught_up && self.loss.is_none() {
            self.shared.progress.send_modify(|progress| progress.caught_up = progress.caught_up.max(Some(asked)));
        }
        Ok(followed)
    }

    async fn reload(&mut self, reason: &'static str) -> Result<Followed, FollowError> {
        self.load().await?;
        self.metrics.ledger_reloads.inc(reason);
        Ok(Followed::default())
    }

    fn apply(&mut self, stored: &StoredEntry, followed: &mut Followed) -> Result<(), FollowError> {
        let mut decoded = Decoded::after(&self.shared.ledger.read(), stored)?;
        decoded.pretend_to_diverge();
        let entry = decoded.entry.as_ref();
        let awaited = entry.is_some_and(|entry| Some((entry.writer, entry.counter)) == self.awaited);
        if let Some(entry) = entry.filter(|entry| self.agreement.differs(entry)) {
            self.metrics.ledger_disagreements.inc();
            tracing::error!(writer = %entry.writer.0, entry = entry.digest.number, "two agents reached different ledgers from one journal");
        }

        let mut ledger = self.shared.ledger.write();
        let applied = decoded.apply(&mut ledger);
        self.agreement.reached(ledger.digest());
        self.backlog.add(ledger.position().number, ledger.time(), stored.body.len(), &applied);
        // Under the lock, so that whoever sees the new ledger also finds the partitions marked.
        self.shared.watches.wake(applied.moved);
        if !applied.deleted.is_empty() {
            self.shared.watches.wake_if(|partition| applied.deleted.contains(&partition.topic));
        }
        if awaited && applied.outcomes.is_some() {
            followed.outcomes = applied.outcomes;
        }
        Ok(())
    }

    pub fn note_agreement(&self) {
        let is_diverged = self.agreement.is_diverged();
        self.metrics.ledger_diverged.set(is_diverged.into());
        self.shared.progress.send_if_modified(|it| std::mem::replace(&mut it.is_diverged, is_diverged) != is_diverged);
    }

    fn note_backlog(&mut self, checkpointed: EntryNumber) {
        self.backlog.release_through(checkpointed);
        let (limit, changed, inline_bytes) = {
            let ledger = self.shared.ledger.read();
            (ledger.parameters().max_backlog_bytes, ledger.changed_partitions(), ledger.inlined().weight())
        };
        let delay = self.backlog.delay(changed);
        let put_off = self.backlog.put_off_until(delay, limit).filter(|_| inline_bytes <= DELAYED_INLINE_BYTES);
        *self.shared.checkpoint_put_off.lock() = put_off;
        let pressure = Pressure { bytes: self.backlog.overdue_bytes(clock::now() - delay), limit };
        self.metrics.checkpoint_backlog_bytes.set(pressure.bytes as i64);
        self.shared.pressure.send_if_modified(|known| std::mem::replace(known, pressure) != pressure);
    }

    /// Drops from memory the extents and inline batches that a checkpoint holds. It normally stays one checkpoint
    /// behind, so that consumers near the end of the log need no look-up in the database.
    fn note_checkpoint(&mut self, checkpointed: EntryNumber) {
        let previous = self.shared.progress.borrow().checkpointed;
        if checkpointed != previous {
            self.shared.progress.send_modify(|progress| progress.checkpointed = checkpointed);
        }
        let trimmed = self.shared.trimmed.load(Ordering::Relaxed).min(checkpointed);
        let (applied, has_reindexed, refers_to_trimmed) = {
            let ledger = self.shared.ledger.read();
            (ledger.position().number, ledger.has_reindexed(), ledger.inlined().has_any_through(trimmed))
        };
        if has_reindexed {
            self.released = self.released.max(checkpointed);
            self.shared.ledger.write().release_reindexed(checkpointed);
        }
        let older = previous.min(checkpointed);
        let release = if refers_to_trimmed {
            // On a quiet cluster the journal is trimmed before another checkpoint comes. Readers must then find the
            // attached batches where they were spilled.
            Some(checkpointed)
        } else if checkpointed != previous {
            Some(older)
        } else {
            // An agent that is far behind would otherwise hold every inline batch that it replays.
            (applied < older).then_some(applied)
        };
        if let Some(through) = release {
            self.released = self.released.max(through);
            self.shared.ledger.write().release_through(through);
        }
        self.metrics.checkpoint_position.set(checkpointed);
        self.metrics.inline_held_bytes.set(self.shared.ledger.read().inlined().weight() as i64);
    }
}
