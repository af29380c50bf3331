//! Keeps a table's files and metadata few: removes files past its retention, joins small ones, and expires snapshots.

use anyhow::{Context, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use iceberg::spec::Operation;
use tokio::time::Instant;

use super::Turn;
use super::commit::{Base, folders};
use super::metadata::{Change, Table, totals};
use super::uploads::Uploads;
use crate::pure::columnar::{DataFile, Rewrite, manifest, tidy};
use crate::pure::ids::TopicId;
use crate::pure::ledger::{IcebergHead, IcebergTable};
use crate::pure::limits::{SETTLED_FILE_BYTES, TABLE_REQUESTS, TIDY_FAN_IN, TIDY_TIME};
use crate::runtime::clock;
use crate::services::upkeep::pace::Pace;
use crate::services::upkeep::tables::{JOB, TableKeeper};

/// One turn at tidying a topic's two tables.
struct Tidying<'a> {
    keeper: &'a TableKeeper<'a>,
    base: &'a Base<'a>,
    row: &'a IcebergTable,
    memory: usize,
    pace: &'a Pace,
    began: Instant,
    has_more: bool,
}

impl TableKeeper<'_> {
    pub(super) async fn tidy(&self, topic: TopicId, memory: usize, pace: &Pace) -> anyhow::Result<Turn> {
        let Some(base) = self.begin(topic).await? else { return Ok(Turn::Done) };
        let Some(row) = base.row.as_ref().filter(|_| self.is_due_to_tidy(topic)) else { return Ok(Turn::Done) };
        let mut state = row.state.clone();
        // Only commits tell the ledger that a table is not behind, and one that gets no records makes no others.
        if !base.config().is_on() || !self.journal.table_lag(topic).exists {
            state.caught_up_at = base.began;
        }
        let mut tidying =
            Tidying { keeper: self, base: &base, row, memory, pace, began: Instant::now(), has_more: false };
        for (folder, head) in folders(row).iter().zip([&mut state.accepted, &mut state.rejected]) {
            if let Some(head) = head {
                *head = tidying.table(folder, head).boxed().await?;
            }
        }
        let has_more = tidying.has_more;
        (state.tidied_at, state.untidiness) = (base.began, if has_more { TIDY_FAN_IN as u32 } else { 0 });
        if !self.commit(&base, state, Vec::new()).await? {
            return Ok(Turn::Done);
        }
        self.metrics.table_commits.inc("tidied");
        Ok(if has_more { Turn::HasMore } else { Turn::Done })
    }
}

impl Tidying<'_> {
    /// A snapshot either removes rows or only moves them, so that readers who follow the table can skip the latter.
    async fn table(&mut self, folder: &str, head: &IcebergHead) -> anyhow::Result<IcebergHead> {
        let (keeper, config, now) = (self.keeper, self.base.config(), self.base.began);
        let mut table = keeper.load(folder, Some(head)).await?;
        let wall = keeper.cluster.now()?;
        let horizon = config.retention().map(|age| wall - age);
        let opened = tidy::open(table.manifests.clone(), horizon);
        let mut files = self.files(&table, &opened).await?;

        let mut change = Change { operation: Operation::Delete, history: config.history(), ..Change::default() };
        change.removed.extend(files.extract_if(.., |file| Some(file.newest()) < horizon));
        let mut is_compacted = false;
        if change.removed.is_empty() {
            change.operation = Operation::Replace;
            is_compacted = self.compact(&table, &mut files, &mut change.removed).await;
        }
        let manifests = tidy::manifests(files, self.settled(), now, is_compacted);
        if !change.removed.is_empty() || tidy::is_tidier(&manifests, opened.read.len(), opened.is_partial) {
            self.has_more |= opened.is_partial || !is_compacted;
            (table.manifests, change.manifests) = (opened.carried, manifests);
        } else if !table.can_expire(config.history(), now, clock::wall()) {
            return Ok(head.clone());
        }
        keeper.save(table, change, keeper.namer(self.row, now)).await
    }

    /// A file that is compacted is held in memory whole.
    fn settled(&self) -> u64 {
        SETTLED_FILE_BYTES.min(self.memory / 2) as u64
    }

    async fn files(&self, table: &Table, opened: &tidy::Opened) -> anyhow::Result<Vec<DataFile>> {
        let keys = opened.read.iter().map(|manifest| table.key_of(&manifest.manifest_path));
        let reads = keys.map(|key| Ok(self.keeper.read_manifest(key?).boxed())).collect::<anyhow::Result<Vec<_>>>()?;
        stream::iter(reads).buffered(TABLE_REQUESTS).try_concat().await
    }

    /// Replaces groups of `files`, which go to `removed`. It says whether it had time for all of them.
    async fn compact(&self, table: &Table, files: &mut Vec<DataFile>, removed: &mut Vec<DataFile>) -> bool {
        let (groups, rest) = tidy::groups(std::mem::take(files), self.settled(), self.base.began);
        let mut is_done = true;
        *files = rest;
        for group in groups {
            is_done &= removed.is_empty() || self.began.elapsed() < TIDY_TIME;
            let joined = if is_done { Some(self.join(table, &group).boxed().await) } else { None };
            match joined {
                Some(Ok(joined)) => {
                    files.extend(joined);
                    removed.extend(group);
                }
                // A file that cannot be read must not keep the table's other files from being tidied.
                Some(Err(error)) => {
                    self.keeper.scheduler.failed(JOB, error.context(self.keeper.describe(self.base.topic)));
                    files.extend(group);
                }
                None => files.extend(group),
            }
        }
        is_done
    }

    async fn join(&self, table: &Table, group: &[DataFile]) -> anyhow::Result<Vec<DataFile>> {
        let (keeper, like, columns, room) = (self.keeper, group[0].clone(), table.columns.clone(), self.memory / 3);
        let namer = keeper.namer(self.row, group.iter().map(|file| file.name.time).max().unwrap_or_default());
        let mut rewrite = keeper.compute(move || Rewrite::new(columns, &like, namer, room)).await?;
        let largest = group.iter().map(|file| file.bytes).max().unwrap_or(1).max(1);
        let at_once = (self.settled() / largest).clamp(1, TABLE_REQUESTS as u64) as usize;
        let mut uploads = Uploads::new(keeper.bucket, &table.folder);
        for some in group.chunks(at_once) {
            self.pace.admit(totals(some.iter())[2] as usize, keeper.tuning.bytes_per_second).await;
            let download = |file: &DataFile| {
                let key = file.name.data_key(&table.folder);
                async move { keeper.bucket.get_table_file(&key).await.with_context(|| format!("cannot read {key}")) }
            };
            for file in futures::future::try_join_all(Vec::from_iter(some.iter().map(download))).await? {
                let (mut unopened, mut has_more) = (Some(file), true);
                while has_more {
                    let file = unopened.take();
                    let copy = move || {
                        file.map_or(Ok(()), |file| rewrite.open(file))?;
                        rewrite.copy().map(|has_more| (rewrite, has_more))
                    };
                    (rewrite, has_more) = keeper.compute(copy).await?;
                    uploads.send(rewrite.pieces()).await?;
                }
            }
        }
        let (joined, pieces) = keeper.compute(move || Ok((rewrite.finish()?, rewrite.pieces()))).await?;
        uploads.send(pieces).await?;
        ensure!(
            totals(joined.iter())[1] == totals(group.iter())[1],
            "its files have other rows than their manifests say"
        );
        Ok(joined)
    }
}

impl TableKeeper<'_> {
    pub(super) async fn read_manifest(&self, key: String) -> anyhow::Result<Vec<DataFile>> {
        let avro = self.bucket.get_table_file(&key).await.with_context(|| format!("cannot read {key}"))?;
        self.compute(move || manifest::read(&avro).with_context(|| format!("{key} is damaged"))).await
    }
}
