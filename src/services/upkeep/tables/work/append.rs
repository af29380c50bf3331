//! Adds a topic's new committed records to its table.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use futures::FutureExt;
use tokio::time::Instant;

use super::Turn;
use super::commit::{Base, folders};
use super::metadata::{Change, by_spec, totals};
use super::uploads::Uploads;
use crate::pure::columnar::{Converter, Fetched};
use crate::pure::config::TableSchema;
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::{IcebergState, IcebergTable};
use crate::pure::limits::{APPEND_PARTITIONS, APPEND_SET, APPEND_TIME, GROUP_FILES, MIB};
use crate::services::read::Want;
use crate::services::upkeep::pace::Pace;
use crate::services::upkeep::tables::{JOB, TableKeeper};

/// How far one append has got.
#[derive(Default)]
struct Progress {
    /// What is left to read, by partition. They take turns, so that rows come roughly in the order of their times.
    unread: VecDeque<(i32, Range<Offset>)>,
    covered: BTreeMap<i32, Offset>,
    /// Offsets that left the topic before the table had them.
    missed: u64,
    /// Whether some partitions are left for the next append, because there are too many.
    is_partial: bool,
    /// Why a partition could not be read. The others go on.
    failure: Option<anyhow::Error>,
}

impl TableKeeper<'_> {
    pub(super) async fn append(&self, topic: TopicId, memory: usize, pace: &Pace) -> anyhow::Result<Turn> {
        let Some(base) = self.begin(topic).await? else { return Ok(Turn::Done) };
        let Some(row) = base.row.as_ref().filter(|row| !row.covered.is_empty()) else {
            // The row comes before any file, so that there is none which the ledger does not know where to find. It
            // says where the table begins, so what leaves the topic from now on counts as missed.
            let state = IcebergState { caught_up_at: base.began, tidied_at: base.began, ..IcebergState::default() };
            let starts = self.log_starts(topic);
            return Ok(if self.commit(&base, state, starts).await? { Turn::HasMore } else { Turn::Done });
        };
        // Another agent may have done it while this one waited.
        if !self.is_due_to_append(topic, self.journal.table_lag(topic)) {
            return Ok(Turn::Done);
        }
        let mut progress = self.plan(topic, row);
        let mut state = self.write(&base, row, &mut progress, memory, pace).boxed().await?;
        state.is_behind = progress.is_partial || !progress.unread.is_empty();
        let is_new = row.state.accepted.is_none();
        // The first records of a new topic do not have to wait for the interval.
        if !is_new || !progress.covered.is_empty() {
            state.appended_at = base.began;
        }
        if is_new || (!state.is_behind && progress.failure.is_none()) {
            state.caught_up_at = base.began;
        }
        state.missed = state.missed.saturating_add(progress.missed);
        if !self.commit(&base, state.clone(), progress.covered.into_iter().collect()).await? {
            return Ok(Turn::Done);
        }
        self.report(&base.topic_name, &row.state, &state);
        match progress.failure {
            Some(failure) => self.scheduler.failed(JOB, failure.context(self.describe(topic))),
            None if state.is_behind => return Ok(Turn::HasMore),
            None => {}
        }
        Ok(Turn::Done)
    }

    /// The first partition is always among them, so that a row which has them differs from an emptied one.
    fn log_starts(&self, topic: TopicId) -> Vec<(i32, Offset)> {
        let mut starts = BTreeMap::from([(0, 0)]);
        self.journal.visit_partitions(topic, |_, id, partition| {
            if partition.log_start_offset > 0 {
                starts.insert(id.index, partition.log_start_offset);
            }
        });
        starts.into_iter().collect()
    }

    fn plan(&self, topic: TopicId, row: &IcebergTable) -> Progress {
        let mut progress = Progress::default();
        self.journal.visit_partitions(topic, |ledger, id, partition| {
            let (covered, start, end) =
                (row.covered(id.index), partition.log_start_offset, partition.last_stable_offset());
            if covered < start {
                progress.missed += ledger.count_records(id, covered..start);
                progress.covered.insert(id.index, start);
            }
            if covered.max(start) < end {
                progress.unread.push_back((id.index, covered.max(start)..end));
            }
        });
        // If appends keep ending early, every partition must get its chance to come first.
        progress.unread.rotate_left(rand::random_range(0..progress.unread.len().max(1)));
        progress.is_partial = progress.unread.len() > APPEND_PARTITIONS;
        progress.unread.truncate(APPEND_PARTITIONS);
        progress
    }

    /// Writes data files and the metadata that names them, and gives the state with its new heads.
    async fn write(
        &self,
        base: &Base<'_>,
        row: &IcebergTable,
        progress: &mut Progress,
        memory: usize,
        pace: &Pace,
    ) -> anyhow::Result<IcebergState> {
        let (config, [folder, of_rejected], mut state) = (base.config(), folders(row), row.state.clone());
        let mut table = self.load(&folder, state.accepted.as_ref()).await?;
        let schemas = self.registry.schemas_of(&base.topic_name, config.schema());
        let (columns, terms, reads_names) =
            (table.columns.clone(), config.partitioning(), config.schema() == TableSchema::Id);
        let namers = [(); 2].map(|()| self.namer(row, base.began));
        let start = move || {
            Converter::new(columns, terms, (Box::new(move |name| schemas.find(name)), reads_names), namers, memory / 2)
        };
        let mut converter = self.compute(start).await?;

        let (mut uploads, began) = ([&folder, &of_rejected].map(|it| Uploads::new(self.bucket, it)), Instant::now());
        let goes_on = |converter: &Converter| !converter.is_full() && began.elapsed() < APPEND_TIME;
        let mut is_over = false;
        while !progress.unread.is_empty() && !is_over {
            let (mut fetched, ranges) =
                self.read(base.topic, progress, (memory / 8).min(4 * MIB), pace).boxed().await?;
            while fetched.iter().any(|it| !it.runs.is_empty()) && !is_over {
                let convert = move || converter.take(&mut fetched).map(|()| (converter, fetched));
                (converter, fetched) = self.compute(convert).await?;
                for (uploads, pieces) in uploads.iter_mut().zip(converter.pieces()) {
                    uploads.send(pieces).await?;
                }
                is_over = !goes_on(&converter);
            }
            progress.note(&fetched, ranges);
        }
        let finish = move || converter.finish().map(|written| (written, converter.pieces(), converter.last_rejection));
        let ([accepted, rejected], pieces, last_rejection) = self.compute(finish).await?;
        for (uploads, pieces) in uploads.iter_mut().zip(pieces) {
            uploads.send(pieces).await?;
        }

        let [files, ..] = totals(accepted.files.iter().chain(&rejected.files));
        state.untidiness = state.untidiness.saturating_add(files.div_ceil(GROUP_FILES as u64) as u32);
        let change = |by, files| Change {
            by: Some(by),
            manifests: by_spec(files),
            history: config.history(),
            ..Change::default()
        };
        if !accepted.files.is_empty() || state.accepted.is_none() {
            (table.columns, state.notices) = (accepted.columns, accepted.notices);
            state.accepted =
                Some(self.save(table, change(accepted.by, accepted.files), self.namer(row, base.began)).await?);
        }
        if !rejected.files.is_empty() {
            let mut table = self.load(&of_rejected, state.rejected.as_ref()).await?;
            (table.columns, state.last_rejection) = (rejected.columns, last_rejection);
            state.rejected =
                Some(self.save(table, change(rejected.by, rejected.files), self.namer(row, base.began)).await?);
        }
        Ok(state)
    }

    /// Reads for the partitions whose turn it is. Each comes with the offsets that it had left.
    async fn read(
        &self,
        topic: TopicId,
        progress: &mut Progress,
        bytes: usize,
        pace: &Pace,
    ) -> anyhow::Result<(Vec<Fetched>, Vec<Range<Offset>>)> {
        let count = progress.unread.len().min(APPEND_SET);
        let want = |(index, offsets)| Want {
            partition: PartitionId { topic, index },
            offsets,
            max_bytes: MIB.max(bytes / count),
            with_aborted: true,
        };
        let wants = Vec::from_iter(progress.unread.drain(..count).map(want));
        // The append has memory of its own, so the share of the consumers is given back at once.
        let (results, _) = self.reader.read(&wants, bytes).await;
        let (mut fetched, mut ranges, mut passed_over) = (Vec::new(), Vec::new(), Vec::new());
        for (Want { partition, offsets, .. }, result) in wants.into_iter().zip(results) {
            match result {
                Err(error) => {
                    progress.failure =
                        Some(anyhow::Error::from(error).context(format!("partition {}", partition.index)))
                }
                Ok(records) if records.pieces.is_empty() => passed_over.push((partition.index, offsets)),
                Ok(records) => {
                    let mut runs = VecDeque::new();
                    for piece in records.pieces {
                        runs.push_back(piece.into_bytes().await?);
                    }
                    fetched.push(Fetched {
                        partition: partition.index,
                        next: offsets.start,
                        runs,
                        aborted: records.aborted,
                    });
                    ranges.push(offsets);
                }
            }
        }
        // A read gives at least one batch if there is any. If it gave none, compaction has emptied what is stable so far.
        if !fetched.is_empty() {
            passed_over.into_iter().rev().for_each(|unread| progress.unread.push_front(unread));
        }
        let size = fetched.iter().flat_map(|it| &it.runs).map(|run| run.len()).sum();
        self.metrics.table_read_bytes.inc_by(size as u64);
        pace.admit(size, self.tuning.bytes_per_second).await;
        Ok((fetched, ranges))
    }

    fn report(&self, topic: &str, old: &IcebergState, new: &IcebergState) {
        let rows =
            |state: &IcebergState| [&state.accepted, &state.rejected].map(|head| head.as_ref().map_or(0, |it| it.rows));
        let [accepted, rejected] = [0, 1].map(|place| rows(new)[place] - rows(old)[place]);
        self.metrics.table_commits.inc("appended");
        self.metrics.table_rows.add("accepted", accepted as usize);
        self.metrics.table_rows.add("rejected", rejected as usize);
        if rejected > 0 {
            tracing::warn!(
                topic,
                rejected,
                reason = new.last_rejection,
                "records went to the table of rejected records"
            );
        }
        if new.missed > old.missed {
            tracing::error!(
                topic,
                missed = new.missed - old.missed,
                "records left the topic before its table had them"
            );
        }
        if accepted > 0 && !new.notices.is_empty() {
            tracing::warn!(
                topic,
                why = new.notices.join("; "),
                "a table is not partitioned as virga.table.partition says"
            );
        }
    }
}

impl Progress {
    fn note(&mut self, fetched: &[Fetched], ranges: Vec<Range<Offset>>) {
        for (&Fetched { partition, next, ref runs, .. }, offsets) in fetched.iter().zip(ranges) {
            if next > offsets.start {
                self.covered.insert(partition, next);
            }
            // If all that was read lay before the offsets, reading again would give the same.
            if next < offsets.end && (next > offsets.start || !runs.is_empty()) {
                self.unread.push_back((partition, next..offsets.end));
            }
        }
    }
}
