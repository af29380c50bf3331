//! Commits uploaded objects in the order of their sealing, and inline batches as they come, and answers their senders.
//!
//! One command is in flight at a time, holding all that is ready. So when it fails, nothing behind it has been sent
//! yet, and its senders' later batches can still be held back.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::JoinError;

use super::gaps::Gaps;
use super::sealer::{Sealed, Upload};
use super::{Submission, WriteError, WriteResults, Written};
use crate::io::cache::MemoryTier;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{BatchOutcome, Commit, CommitInline, InlineBatch};
use crate::pure::limits::{COMMIT_DEADLINE, MAX_UPLOADS};
use crate::pure::record::ValidBatch;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;

pub struct Committer {
    journal: Journal,
    memory: Arc<MemoryTier>,
    gaps: Gaps,
    /// Inline submissions whose turn has come.
    inline: Vec<Submission>,
    metrics: Arc<Metrics>,
}

/// An object in the command, and for each of its submissions whether its batches are.
struct Included {
    sealed: Sealed,
    live: Vec<bool>,
}

impl Committer {
    pub fn new(journal: Journal, memory: Arc<MemoryTier>, metrics: Arc<Metrics>) -> Committer {
        Committer { journal, memory, gaps: Gaps::default(), inline: Vec::new(), metrics }
    }

    pub async fn run(mut self, mut uploads: mpsc::Receiver<Upload>, mut inline: mpsc::UnboundedReceiver<Submission>) {
        let finished = stream::poll_fn(|context| uploads.poll_recv(context)).then(|upload| upload);
        let mut ready = pin!(finished.ready_chunks(MAX_UPLOADS));
        loop {
            let uploaded = tokio::select! {
                biased;
                Some(uploaded) = ready.next() => uploaded,
                () = async {}, if !self.inline.is_empty() => Vec::new(),
                Some(submission) = inline.recv() => {
                    self.inline.push(submission);
                    Vec::new()
                }
                else => return,
            };
            // Whatever a connection sent inline before it sent to these objects is in the queue by now.
            self.inline.extend(std::iter::from_fn(|| inline.try_recv().ok()));
            self.commit_inline().await;
            self.commit_uploaded(uploaded).await;
        }
    }

    async fn commit_inline(&mut self) {
        let (now, mut live) = (clock::now(), Vec::new());
        for submission in std::mem::take(&mut self.inline) {
            if submission.order.is_behind_failure() {
                self.fail([submission], WriteError::BehindFailure);
            } else if submission.arrived + COMMIT_DEADLINE < now {
                self.fail([submission], WriteError::Unavailable);
            } else {
                live.push(submission);
            }
        }
        let Some(arrived) = live.iter().map(|submission| submission.arrived).min() else { return };
        let batches = live.iter().flat_map(|it| &it.batches).map(|(to, batch)| InlineBatch::of(*to, batch)).collect();
        let mut outcomes = match self.journal.submit(CommitInline { batches }, arrived + COMMIT_DEADLINE).await.await {
            Ok(outcomes) => outcomes.into_iter(),
            Err(undecided) => return self.fail(live, undecided.into()),
        };
        self.metrics.inline_seconds.observe(clock::now().since(arrived).as_secs_f64());
        for submission in live {
            let decided = submission.batches.iter().zip(&mut outcomes);
            let results = decided.map(|((to, batch), outcome)| self.result("inline", *to, batch, outcome)).collect();
            self.reply(submission, results);
        }
    }

    async fn commit_uploaded(&mut self, uploads: Vec<Result<(Sealed, bool), JoinError>>) {
        let mut included = Vec::new();
        for upload in uploads {
            let (sealed, uploaded) = upload.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            if uploaded && clock::now() <= sealed.deadline() {
                let live = sealed.submissions.iter().map(|it| !it.order.is_behind_failure()).collect();
                included.push(Included { sealed, live });
            } else {
                // Senders hear of the failure only after the objects before it, so it must not count sooner.
                self.commit(std::mem::take(&mut included)).await;
                self.fail(sealed.submissions, WriteError::Unavailable);
            }
        }
        self.commit(included).await;
    }

    async fn commit(&mut self, mut included: Vec<Included>) {
        let Some(deadline) = included.iter().map(|object| object.sealed.deadline()).min() else { return };
        let (mut objects, mut staged) = (Vec::new(), Vec::new());
        for Included { sealed, live } in &mut included {
            let mut manifest = sealed.object.manifest.clone();
            let mut origins = sealed.origins.iter();
            manifest.retain(|| origins.next().is_some_and(|(submission, _)| live[*submission]));
            sealed.origins.retain(|(submission, _)| live[*submission]);
            staged.push(self.memory.stage(manifest.object, std::mem::take(&mut sealed.object.bytes)));
            self.metrics.write_stage_seconds.observe("gather", manifest.object.created.since(sealed.opened));
            self.metrics.write_stage_seconds.observe("upload", clock::now().since(manifest.object.created));
            objects.push(manifest);
        }
        let began = Instant::now();
        let committed = match self.journal.submit(Commit { objects }, deadline).await.await {
            Ok(Some(committed)) => committed,
            failure => {
                let error = failure.err().map_or(WriteError::Unavailable, WriteError::from);
                return self.fail(included.into_iter().flat_map(|object| object.sealed.submissions), error);
            }
        };
        self.metrics.write_stage_seconds.observe("commit", began.elapsed());
        for ((object, staged), committed) in included.into_iter().zip(staged).zip(committed) {
            staged.committed(&committed.extents);
            self.answer(object.sealed, &committed.batches);
        }
    }

    fn answer(&mut self, sealed: Sealed, outcomes: &[BatchOutcome]) {
        let mut results: Vec<_> =
            sealed.submissions.iter().map(|it| vec![Err(WriteError::BehindFailure); it.batches.len()]).collect();
        for (&(submission, place), outcome) in sealed.origins.iter().zip(outcomes) {
            let (partition, batch) = &sealed.submissions[submission].batches[place];
            results[submission][place] = self.result("object", *partition, batch, *outcome);
        }
        let held_back = results.iter().map(Vec::len).sum::<usize>() - sealed.origins.len();
        self.metrics.batches.add("failed", held_back);
        self.metrics.produce_seconds.observe(clock::now().since(sealed.opened).as_secs_f64());
        for (submission, results) in sealed.submissions.into_iter().zip(results) {
            self.reply(submission, results);
        }
    }

    fn reply(&mut self, submission: Submission, results: WriteResults) {
        // The ledger has no state for this producer, so it could not tell that a later batch had overtaken.
        if results.iter().any(|result| matches!(result, Err(WriteError::Crowded))) {
            submission.order.close();
        }
        if submission.inline.is_none() {
            self.inline.extend(submission.order.leave_object());
        }
        _ = submission.reply.send(results);
    }

    fn result(
        &self,
        path: &'static str,
        partition: PartitionId,
        batch: &ValidBatch,
        outcome: BatchOutcome,
    ) -> Result<Written, WriteError> {
        let error = match outcome {
            BatchOutcome::Appended { base_offset } => {
                self.metrics.batches.inc("appended");
                self.metrics.produced_bytes.inc_by(batch.len() as u64);
                self.metrics.path_bytes.add(path, batch.len());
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
            // Counting only first failures lets the connection recover: what arrives from now on is not behind this
            // one.
            if !submission.order.is_behind_failure() {
                submission.order.abandon();
            }
            let results = vec![Err(error); submission.batches.len()];
            self.metrics.batches.add("failed", results.len());
            self.reply(submission, results);
        }
    }
}
