//! Commits inline batches and uploaded objects, and answers their senders.
//!
//! One round is in flight at a time, holding all that is ready. So when it fails, nothing behind it has been sent yet,
//! and its senders' later batches can still be held back.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Instant;

use futures::future::{OptionFuture, join};

use super::allowance::Allowance;
use super::gaps::Gaps;
use super::ready::{Ready, Round};
use super::sealer::Sealed;
use super::{Submission, WriteError, WriteResults, Written};
use crate::io::cache::{self, Caches, LogId, Placed};
use crate::pure::ids::{PartitionId, Timestamp};
use crate::pure::ledger::{BatchOutcome, Commit, CommitInline, Extent, InlineBatch, Operation, TransactionRefusal};
use crate::pure::limits::{COMMIT_DEADLINE, COMMIT_DEADLINE_MARGIN};
use crate::pure::object::Manifest;
use crate::pure::paths::Path;
use crate::pure::record::ValidBatch;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::journal::{Journal, Undecided};

pub struct Committer {
    journal: Journal,
    caches: Arc<Caches>,
    allowance: Arc<Allowance>,
    ready: Ready,
    gaps: Gaps,
    metrics: Arc<Metrics>,
}

impl Committer {
    pub fn new(
        journal: Journal,
        caches: Arc<Caches>,
        allowance: Arc<Allowance>,
        ready: Ready,
        metrics: Arc<Metrics>,
    ) -> Committer {
        Committer { journal, caches, allowance, ready, gaps: Gaps::default(), metrics }
    }

    pub async fn run(mut self) {
        while let Some(Round { inline, uploaded, failed }) = self.ready.next().await {
            self.fail(failed.into_iter().flat_map(|sealed| sealed.submissions), WriteError::Unavailable);
            let inline = self.sift(inline);
            self.commit(inline, uploaded).await;
        }
    }

    /// Fails the inline submissions that can no longer be committed, and gives the rest.
    fn sift(&mut self, submissions: Vec<Submission>) -> Vec<Submission> {
        let (now, mut live) = (clock::now(), Vec::new());
        for submission in submissions {
            if submission.order.is_behind_failure() {
                self.fail([submission], WriteError::BehindFailure);
            } else if submission.arrived + COMMIT_DEADLINE < now + COMMIT_DEADLINE_MARGIN {
                self.fail([submission], WriteError::Unavailable);
            } else {
                live.push(submission);
            }
        }
        live
    }

    async fn commit(&mut self, inline: Vec<Submission>, mut uploaded: Vec<Sealed>) {
        let arrived = inline.iter().map(|submission| submission.arrived).min();
        let batches = inline.iter().flat_map(|it| &it.batches).map(|(to, batch)| InlineBatch::of(*to, batch)).collect();
        let deadline = uploaded.iter().map(Sealed::deadline).min();
        let (mut objects, mut staged) = (Vec::new(), Vec::new());
        for sealed in &mut uploaded {
            let live = Vec::from_iter(sealed.submissions.iter().map(|it| self.is_live(it)));
            let mut manifest = sealed.object.manifest.clone();
            let mut origins = sealed.origins.iter();
            manifest.retain(|| origins.next().is_some_and(|(submission, _)| live[*submission]));
            sealed.origins.retain(|(submission, _)| live[*submission]);
            staged.push(self.caches.memory.stage(manifest.object, std::mem::take(&mut sealed.object.bytes)));
            self.metrics.write_stage_seconds.observe("gather", manifest.object.created.since(sealed.opened));
            self.metrics.write_stage_seconds.observe("upload", clock::now().since(manifest.object.created));
            objects.push(manifest);
        }

        // Both commands are queued before either is waited for, so they go into one entry.
        let (began, journal, reloads) = (Instant::now(), &self.journal, self.journal.reloads());
        let inlining = arrived.map(|arrived| decide(journal, CommitInline { batches }, arrived + COMMIT_DEADLINE));
        let committing = deadline.map(|deadline| decide(journal, Commit { objects }, deadline));
        let (inlined, committed) = join(OptionFuture::from(inlining), OptionFuture::from(committing)).await;

        if let Some((outcomes, arrived)) = inlined.zip(arrived) {
            if let Ok(outcomes) = &outcomes {
                self.keep_inline(&inline, outcomes, reloads);
            }
            self.answer_inline(inline, outcomes, arrived);
        }
        match committed {
            None => {}
            Some(Ok(Some(committed))) => {
                self.metrics.write_stage_seconds.observe("commit", began.elapsed());
                for ((sealed, staged), committed) in uploaded.into_iter().zip(staged).zip(committed) {
                    staged.committed(&committed.extents);
                    self.caches.keep_hot(placed(&sealed.object.manifest, &committed.extents, reloads));
                    self.answer_object(sealed, &committed.batches);
                }
            }
            Some(failure) => {
                let error = failure.err().map_or(WriteError::Unavailable, WriteError::from);
                self.fail(uploaded.into_iter().flat_map(|sealed| sealed.submissions), error);
            }
        }
    }

    /// `reloads` is the ledger's count from before the commit. If it has changed since, the copies are never served.
    fn keep_inline(&self, inline: &[Submission], outcomes: &[BatchOutcome], reloads: u64) {
        let mut appended = Vec::new();
        for ((partition, batch), outcome) in inline.iter().flat_map(|it| &it.batches).zip(outcomes) {
            if let (BatchOutcome::Appended { base_offset }, true) = (outcome, self.caches.has_disk()) {
                let bytes = Vec::from_iter(batch.pieces().map(|piece| &piece[..])).concat();
                let log = LogId { partition: *partition, reloads };
                appended.extend(cache::Ready::numbered(bytes, *base_offset).map(|ready| (log, ready)));
            }
        }
        self.caches.keep_batches(appended);
    }

    fn answer_inline(
        &mut self,
        inline: Vec<Submission>,
        outcomes: Result<Vec<BatchOutcome>, Undecided>,
        arrived: Timestamp,
    ) {
        let mut outcomes = match outcomes {
            Ok(outcomes) => outcomes.into_iter(),
            Err(undecided) => return self.fail(inline, undecided.into()),
        };
        self.metrics.inline_seconds.observe(clock::now().since(arrived).as_secs_f64());
        for submission in inline {
            let decided = submission.batches.iter().zip(&mut outcomes);
            let results =
                decided.map(|((to, batch), outcome)| self.result(Path::Inline, *to, batch, outcome)).collect();
            self.reply(submission, results);
        }
    }

    fn answer_object(&mut self, sealed: Sealed, outcomes: &[BatchOutcome]) {
        let mut results: Vec<_> =
            sealed.submissions.iter().map(|it| vec![Err(WriteError::BehindFailure); it.batches.len()]).collect();
        for (&(submission, place), outcome) in sealed.origins.iter().zip(outcomes) {
            let (partition, batch) = &sealed.submissions[submission].batches[place];
            results[submission][place] = self.result(Path::Object, *partition, batch, *outcome);
        }
        let held_back = results.iter().map(Vec::len).sum::<usize>() - sealed.origins.len();
        self.metrics.batches.add("failed", held_back);
        let time = clock::now().since(sealed.opened);
        self.metrics.produce_seconds.observe(time.as_secs_f64());
        self.allowance.note_object(time);
        for (submission, results) in sealed.submissions.into_iter().zip(results) {
            self.reply(submission, results);
        }
    }

    fn reply(&mut self, submission: Submission, results: WriteResults) {
        self.prevent_overtaking(&submission, results.iter().map(|result| result.err()));
        self.ready.note_answer(&submission);
        _ = submission.reply.send(results);
    }

    /// Where the ledger has kept no sequence for a producer, it might accept the next batch in place of one that failed.
    /// Closing the connection makes the client start again from the failed batch.
    fn prevent_overtaking(&self, submission: &Submission, errors: impl Iterator<Item = Option<WriteError>>) {
        let ledger = LazyCell::new(|| self.journal.ledger());
        let may_be_overtaken = |((partition, batch), error): (&(PartitionId, ValidBatch), Option<WriteError>)| {
            error.zip(batch.sequenced()).is_some_and(|(error, label)| match error {
                WriteError::Crowded | WriteError::NoSuchPartition => true,
                WriteError::Unavailable
                | WriteError::Unknown
                | WriteError::BehindFailure
                | WriteError::Transaction(TransactionRefusal::Overtaken) => {
                    ledger.accepts_gap(*partition, label.producer)
                }
                _ => false,
            })
        };
        if submission.batches.iter().zip(errors).any(may_be_overtaken) {
            submission.order.close();
        }
    }

    /// A submission that is held back is answered only after the commit, which later ones of its connection may be in.
    fn is_live(&self, submission: &Submission) -> bool {
        let is_held_back = submission.order.is_behind_failure();
        if is_held_back {
            self.prevent_overtaking(submission, std::iter::repeat(Some(WriteError::BehindFailure)));
        }
        !is_held_back
    }

    fn result(
        &self,
        path: Path,
        partition: PartitionId,
        batch: &ValidBatch,
        outcome: BatchOutcome,
    ) -> Result<Written, WriteError> {
        let error = match outcome {
            BatchOutcome::Appended { base_offset } => {
                self.metrics.batches.inc("appended");
                self.metrics.produced_bytes.inc_by(batch.len() as u64);
                self.metrics.path_bytes.add(path.name(), batch.len());
                self.metrics.produced_records.inc_by(batch.record_count().into());
                return Ok(Written { base_offset, log_append_time: batch.log_append_time() });
            }
            BatchOutcome::Duplicate { base_offset, max_timestamp } => {
                self.metrics.batches.inc("duplicate");
                return Ok(Written { base_offset, log_append_time: batch.log_append_time().map(|_| max_timestamp) });
            }
            BatchOutcome::Gap { expected }
                if self.gaps.may_yet_close(partition, batch.sequenced(), expected, clock::now()) =>
            {
                WriteError::Early { expected }
            }
            BatchOutcome::Gap { expected } | BatchOutcome::Behind { expected } => WriteError::OutOfOrder { expected },
            BatchOutcome::NoSuchPartition => WriteError::NoSuchPartition,
            BatchOutcome::Fenced => WriteError::Fenced,
            BatchOutcome::TooManyProducers => WriteError::TooManyProducers,
            BatchOutcome::Crowded => WriteError::Crowded,
            BatchOutcome::Transaction(refusal) => WriteError::Transaction(refusal),
        };
        self.metrics.batches.inc("refused");
        Err(error)
    }

    fn fail(&mut self, submissions: impl IntoIterator<Item = Submission>, error: WriteError) {
        for submission in submissions {
            // A submission that fails only because an earlier one did is not counted again. Otherwise the client's
            // retries, which arrive meanwhile, would be behind a failure too, and the connection would never recover.
            if !submission.order.is_behind_failure() {
                submission.order.abandon();
            }
            let results = vec![Err(error); submission.batches.len()];
            self.metrics.batches.add("failed", results.len());
            self.reply(submission, results);
        }
    }
}

/// The extents that an object's commit made, each with the partition of the run that it lies in.
fn placed(manifest: &Manifest, extents: &[Extent], reloads: u64) -> Vec<Placed> {
    let place = |extent: &Extent| {
        let run = manifest.runs[..manifest.runs.partition_point(|run| run.start <= extent.range().start)].last()?;
        Some(Placed { log: LogId { partition: run.partition, reloads }, extent: *extent })
    };
    extents.iter().filter_map(place).collect()
}

async fn decide<C: Operation>(journal: &Journal, command: C, deadline: Timestamp) -> Result<C::Outcome, Undecided> {
    let outcome = journal.submit(command, deadline).await;
    outcome.await
}
