//! Writing backups. Any agent that finds one due takes a lease for as long as it writes.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures::future::join;
use tokio::time::{sleep, timeout};

use super::file::FileWriter;
use super::{Backup, BackupFrame, BackupKind, Name};
use crate::io::metastore::{BackupStatus, Inventory, Page, TABLES};
use crate::pure::ids::{EntryNumber, Timestamp};
use crate::pure::ledger::Position;
use crate::pure::limits::{
    AGENT_EXPIRY, BACKUP_CHECK, BACKUP_RETRY, DATABASE_RETRY, DATABASE_TIMEOUT, SNAPSHOT_DEADLINE,
};
use crate::runtime::duties::Duty;
use crate::services::cluster::generation;

impl Backup {
    /// Runs until a restore has superseded this cluster.
    pub async fn run(&self) -> anyhow::Error {
        tokio::select! {
            error = generation::superseded(&self.bucket, self.cluster.identity.generation) => error,
            never = self.keep_saving() => match never {},
        }
    }

    async fn keep_saving(&self) -> Infallible {
        if !self.schedule.is_on {
            while self.database.drop_backup_cursor().await.is_err() {
                sleep(BACKUP_RETRY).await;
            }
            return std::future::pending().await;
        }
        // The two loops run side by side, so that a long snapshot does not delay saving the journal.
        let journal = self.repeat(Duty::BACKUP, || self.save_journal_if_due());
        join(journal, self.repeat(Duty::SNAPSHOT, || self.save_snapshot_if_due())).await.0
    }

    /// Saves what is not yet backed up. An agent calls this as it stops, since there may be no other agent left to do
    /// so.
    pub async fn flush(&self) {
        let flush = async {
            let status = self.database.backup_status().await?;
            if status.has_unsaved_entries() {
                self.save_journal(&status).await?;
            }
            let status = self.database.backup_status().await?;
            if status.lacks_snapshot() { self.save_snapshot().await } else { Ok(()) }
        };
        if self.schedule.is_on && self.is_able() && !matches!(timeout(DATABASE_TIMEOUT, flush).await, Ok(Ok(()))) {
            tracing::warn!("could not back up the last entries; the next agent will");
        }
    }

    fn is_able(&self) -> bool {
        self.journal.is_connected() && !self.cluster.is_fenced()
    }

    async fn repeat<F>(&self, duty: Duty, step: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        loop {
            sleep(BACKUP_CHECK.min(self.schedule.journal_interval)).await;
            if self.journal.is_connected()
                && let Err(error) = step().await
            {
                self.metrics.upkeep_errors.inc("backup");
                self.metrics.duties.failed(duty, &error);
                tracing::warn!(job = duty.name, %error, "a backup failed; it will be tried again");
                sleep(BACKUP_RETRY).await;
            }
        }
    }

    async fn save_journal_if_due(&self) -> anyhow::Result<()> {
        let is_due = |status: &BackupStatus| {
            status.has_unsaved_entries() && status.now.since(status.saved) >= self.schedule.journal_interval
        };
        let status = self.database.backup_status().await?;
        let lag = status.oldest_unsaved.map_or(Duration::ZERO, |time| status.now.since(time));
        self.metrics.backup_lag_seconds.set(lag.as_secs() as i64);
        let save = async {
            let status = self.database.backup_status().await?;
            if is_due(&status) { self.save_journal(&status).await } else { Ok(()) }
        };
        self.under_lease(Duty::BACKUP, is_due(&status), save).await
    }

    async fn save_snapshot_if_due(&self) -> anyhow::Result<()> {
        let save = async { if self.is_snapshot_due().await? { self.save_snapshot().await } else { Ok(()) } };
        self.under_lease(Duty::SNAPSHOT, self.is_snapshot_due().await?, save).await
    }

    /// A cluster with no new entries gets another snapshot only if the last one pins unused objects, since those cannot
    /// be deleted until it is replaced.
    async fn is_snapshot_due(&self) -> anyhow::Result<bool> {
        let status = self.database.backup_status().await?;
        let age = status.now.since(status.snapshot_time);
        self.metrics.backup_snapshot_timestamp_seconds.set(status.snapshot_time.0 / 1000);
        if status.lacks_snapshot() || status.cursor.is_none() || age < self.schedule.snapshot_interval {
            return Ok(status.lacks_snapshot());
        }
        Ok(status.snapshot_head != status.head || self.database.has_unused_since(status.snapshot_time).await?)
    }

    async fn under_lease(
        &self,
        duty: Duty,
        is_due: bool,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        if !is_due {
            self.metrics.duties.succeeded(duty);
            return Ok(());
        }
        let (name, agent, is_able) = (duty.name, self.cluster.incarnation, self.is_able() && self.cluster.is_alive());
        if !is_able || !self.database.begin_turn(name, agent, AGENT_EXPIRY, Duration::ZERO).await? {
            return Ok(());
        }
        let outcome = self.metrics.duties.watch(duty, work).await;
        while self.database.end_turn(name, agent).await.is_err() {
            sleep(DATABASE_RETRY).await;
        }
        outcome
    }

    async fn save_journal(&self, status: &BackupStatus) -> anyhow::Result<()> {
        let Some(cursor) = status.cursor else {
            return Ok(self.database.restart_backup_cursor().await?);
        };
        let mut file = self.create(BackupKind::Journal, status.now, cursor.number, status.head).await?;
        let mut position = cursor;
        while position.number < status.head {
            let page = self.database.backup_page(position).await?;
            position = write_page(&mut file, position, page, status.head).await?;
        }
        file.finish().await?;
        Ok(self.database.advance_backup_cursor(cursor, position).await?)
    }

    async fn save_snapshot(&self) -> anyhow::Result<()> {
        let copy = async {
            let pinned = self.database.pin_objects().await?;
            let mut snapshot = self.database.snapshot().await?;
            let (mut position, head) = (snapshot.checkpoint, snapshot.head);
            let mut file = self.create(BackupKind::Snapshot, pinned, position.number, head).await?;
            for table in TABLES {
                let mut copy = snapshot.table(table).await?;
                while let Some(rows) = copy.next().await? {
                    file.write(&BackupFrame::Rows(rows)).await?;
                }
            }
            while position.number < head {
                position = write_page(&mut file, position, snapshot.page(position).await?, head).await?;
            }
            drop(snapshot);
            file.finish().await?;
            tracing::debug!(through = head, "wrote a snapshot");
            Ok(self.database.note_snapshot(pinned, head).await?)
        };
        timeout(SNAPSHOT_DEADLINE, copy).await.context("the snapshot took too long")?
    }

    async fn create(
        &self,
        kind: BackupKind,
        time: Timestamp,
        after: EntryNumber,
        through: EntryNumber,
    ) -> anyhow::Result<FileWriter<'_>> {
        let generation = self.cluster.identity.generation;
        generation::check(&self.bucket, generation).await?;
        FileWriter::create(&self.bucket, Name { generation, time, after, through, kind }).await
    }
}

/// Writes the entries that follow `after`, up to `head`, and gives the last one's position.
async fn write_page(
    file: &mut FileWriter<'_>,
    after: Position,
    page: Page,
    head: EntryNumber,
) -> anyhow::Result<Position> {
    ensure!(page.anchor == Some(after.stamp), "the journal no longer holds entry {}", after.number);
    let mut entries = page.entries;
    entries.truncate((head - after.number) as usize);
    let stamp = entries.last().context("the database went back in time")?.stamp;
    let number = after.number + entries.len() as i64;
    file.write(&BackupFrame::Entries { after, entries }).await?;
    Ok(Position { number, stamp })
}
