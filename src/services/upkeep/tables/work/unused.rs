//! Finds the files that tables no longer use: those of expired snapshots, of commits that failed or were overtaken, and
//! of tables that are gone.
//!
//! Each table has a baseline in the ledger, which is the table as it was at some moment. A commit uses only files of
//! the commit before it and files that it wrote itself, and a file's name says which commit it was written for. So a
//! file that was written for the baseline or before, and that the baseline does not use, is never used again. It is
//! deleted once no reader and no backup can be older than the baseline. Then the table gets a new baseline.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use iceberg::spec::{FormatVersion, ManifestList};

use super::metadata::Table;
use crate::pure::columnar::{FileName, tidy};
use crate::pure::ledger::{Baseline, IcebergHead, SetIcebergBaselines};
use crate::pure::limits::{OBJECTS_PER_PAGE, TABLE_REQUESTS};
use crate::services::upkeep::delete::{Deletion, TABLE_FILES};
use crate::services::upkeep::history::History;
use crate::services::upkeep::tables::TableKeeper;

const INTERVAL: Duration = Duration::from_secs(900);

impl TableKeeper<'_> {
    pub async fn delete_unused_files(&self, deletion: &Deletion<'_>) -> Infallible {
        self.scheduler.in_turns(INTERVAL, TABLE_FILES, || self.sweep_all(deletion).boxed()).await
    }

    async fn sweep_all(&self, deletion: &Deletion<'_>) -> anyhow::Result<()> {
        if self.journal.ledger().iceberg_tables().next().is_none() {
            return Ok(());
        }
        let horizon = deletion.horizon(self.cluster.journal_time()?).await?;
        self.journal.barrier().await?;
        let history = History::of(self.journal);
        let due = {
            let ledger = self.journal.ledger();
            let due =
                ledger.iceberg_tables().filter(|(_, row)| row.baseline.as_ref().is_none_or(|it| it.time <= horizon));
            Vec::from_iter(due.map(|(topic, row)| (topic, row.folder.clone(), row.baseline.clone())))
        };
        let mut tables = Vec::new();
        for (topic, folder, baseline) in due {
            let mut swept = None;
            if let Some(baseline) = baseline {
                // What a failure leaves behind is unused under the next baseline too.
                match self.sweep(&folder, &baseline, deletion, history).boxed().await {
                    Ok(is_clean) => swept = is_clean.then_some(baseline.version),
                    Err(error) => self.scheduler.failed(TABLE_FILES, error.context(folder)),
                }
            }
            tables.push((topic, swept));
        }
        if !tables.is_empty() {
            self.journal.propose(SetIcebergBaselines { generation: self.generation, tables }).await?;
        }
        Ok(())
    }

    /// Says whether all that it found unused is gone.
    async fn sweep(
        &self,
        folder: &str,
        baseline: &Baseline,
        deletion: &Deletion<'_>,
        history: History<'_>,
    ) -> anyhow::Result<bool> {
        let mut used = HashSet::new();
        for key in &baseline.heads {
            self.note_used(key, &mut used).await?;
        }
        let is_unused = |name: FileName| {
            (name.generation, name.version) <= (baseline.generation, baseline.version) && !used.contains(&name.nonce)
        };
        let (mut pages, mut is_clean) = (pin!(self.bucket.list_keys(folder).try_chunks(OBJECTS_PER_PAGE)), true);
        while let Some(mut keys) = pages.try_next().await.map_err(|failed| failed.1)? {
            keys.retain(|key| FileName::of(key).is_some_and(is_unused));
            is_clean &= keys.is_empty() || deletion.delete_table_files(&keys, history).await?;
        }
        Ok(is_clean)
    }

    /// Adds the nonces of all files that any snapshot of a metadata file leads to.
    async fn note_used(&self, key: &str, used: &mut HashSet<u64>) -> anyhow::Result<()> {
        let nonce = |path: &str| {
            FileName::of(path).map(|name| name.nonce).with_context(|| format!("{path} is no table's file"))
        };
        used.insert(nonce(key)?);
        let folder = key.rsplitn(3, '/').last().unwrap_or_default().to_owned();
        let (head, json) =
            (IcebergHead { key: key.into(), ..IcebergHead::default() }, self.bucket.get_table_file(key).await?);
        let table = self.compute(move || Table::read(folder, String::new(), head, &json)).await?;

        let (mut lists, mut manifests) = (Vec::new(), Vec::new());
        for snapshot in table.snapshots() {
            used.insert(nonce(snapshot.manifest_list())?);
            let key = table.key_of(snapshot.manifest_list())?;
            let read = async move {
                let avro = self.bucket.get_table_file(&key).await?;
                self.compute(move || Ok(ManifestList::parse_with_version(&avro, FormatVersion::V2)?)).await
            };
            lists.push(read.boxed());
        }
        let mut lists = stream::iter(lists).buffer_unordered(TABLE_REQUESTS);
        while let Some(list) = lists.try_next().await? {
            for manifest in list.entries() {
                if used.insert(nonce(&manifest.manifest_path)?) && tidy::live_files(manifest) > 0 {
                    manifests.push(table.key_of(&manifest.manifest_path)?);
                }
            }
        }
        for some in manifests.chunks(TABLE_REQUESTS) {
            let reads = Vec::from_iter(some.iter().cloned().map(|key| self.read_manifest(key)));
            used.extend(futures::future::try_join_all(reads).await?.into_iter().flatten().map(|file| file.name.nonce));
        }
        Ok(())
    }
}
