//! What clients did and were told, and whether a view agrees with that. It shares no rule with the ledger.

use std::collections::{BTreeMap, BTreeSet};

use super::clients::{Duty, INPUTS};
use super::view::{Log, View};
use crate::pure::ids::{Offset, PartitionId, ProducerId, Sequenced, TransactionResult};
use crate::pure::ledger::Source;

/// Their places in the model's lists.
pub type BatchId = usize;
pub type TransactionId = usize;
/// How many promises had been made. A view taken behind a barrier must keep all before it.
pub type Moment = usize;

macro_rules! require {
    ($condition:expr, $($complaint:tt)+) => {
        if !$condition {
            return Err(format!($($complaint)+));
        }
    };
}

#[derive(Default)]
pub struct Model {
    pub batches: Vec<Batch>,
    pub transactions: Vec<Transaction>,
    pub tool_commits: Vec<ToolCommit>,
    now: Moment,
    /// All that any view or acknowledgement has put at an offset. A marker is `None`.
    contents: BTreeMap<(PartitionId, Offset), Option<BatchId>>,
    producers: BTreeSet<ProducerId>,
    laggards: BTreeSet<Duty>,
    violation: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub partition: PartitionId,
    pub records: u32,
    pub sequenced: Option<Sequenced>,
    pub transaction: Option<TransactionId>,
    pub offset: Option<Offset>,
    pub acknowledged: Option<Moment>,
    pub has_surely_failed: bool,
}

/// Turns one record of the input into batches, and commits the offset after that record.
#[derive(Debug, Default)]
pub struct Transaction {
    pub input: (i32, Offset),
    pub was_asked_to_commit: bool,
    /// As first told or seen.
    pub result: Option<TransactionResult>,
    pub acknowledged: Option<Moment>,
}

/// One agent's attempt to commit an offset outside any transaction.
pub struct ToolCommit {
    pub offset: Offset,
    pub began: Moment,
    pub acknowledged: Option<Moment>,
}

/// How each batch in a view stands: `None` while its transaction is open.
type Fates = BTreeMap<BatchId, Option<TransactionResult>>;

impl Model {
    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn promise(&mut self) -> Moment {
        self.now += 1;
        self.now - 1
    }

    pub fn fail(&mut self, violation: String) {
        self.violation.get_or_insert(violation);
    }

    pub fn verdict(&self) -> Result<(), String> {
        self.violation.clone().map_or(Ok(()), Err)
    }

    pub fn demand_progress(&mut self, duties: BTreeSet<Duty>) {
        self.laggards = duties;
    }

    pub fn progressed(&mut self, duty: Duty) {
        // The last read comes after all other progress, and so checks it.
        if duty != Duty::Read || self.laggards.len() == 1 {
            self.laggards.remove(&duty);
        }
    }

    pub fn laggards(&self) -> &BTreeSet<Duty> {
        &self.laggards
    }

    pub fn issued(&mut self, producer: ProducerId) {
        if !self.producers.insert(producer) {
            self.fail(format!("producer id {producer} was issued twice"));
        }
    }

    pub fn acknowledge_batch(&mut self, id: BatchId, offset: Offset) {
        let moment = self.promise();
        self.batches[id].acknowledged.get_or_insert(moment);
        self.place(self.batches[id].partition, offset, Some(id)).unwrap_or_else(|violation| self.fail(violation));
    }

    pub fn acknowledge_end(&mut self, id: TransactionId, result: TransactionResult) {
        self.transactions[id].acknowledged = Some(self.promise());
        self.decide(id, result).unwrap_or_else(|violation| self.fail(violation));
    }

    pub fn check(&mut self, view: &View, barrier: Moment) {
        let mut fates = Fates::new();
        let checked = (view.logs.iter().try_for_each(|log| self.check_log(log, &mut fates)))
            .and_then(|()| self.check_batches(&fates, barrier))
            .and_then(|()| self.check_transactions(view, &fates, barrier))
            .and_then(|()| self.check_tool_offset(view.tool_offset, barrier));
        checked.unwrap_or_else(|violation| self.fail(violation));
    }

    fn place(&mut self, partition: PartitionId, offset: Offset, content: Option<BatchId>) -> Result<(), String> {
        if let Some(id) = content {
            let first = *self.batches[id].offset.get_or_insert(offset);
            require!(first == offset, "duplicated: {:?} is at {offset} too", self.batches[id]);
        }
        let first = *self.contents.entry((partition, offset)).or_insert(content);
        require!(first == content, "offset {offset} has two values: {first:?} and {content:?}");
        Ok(())
    }

    fn decide(&mut self, id: TransactionId, result: TransactionResult) -> Result<(), String> {
        let transaction = &mut self.transactions[id];
        require!(
            result == TransactionResult::Abort || transaction.was_asked_to_commit,
            "committed unasked: {transaction:?}"
        );
        require!(*transaction.result.get_or_insert(result) == result, "ended both ways: {transaction:?}");
        Ok(())
    }

    /// Reads a partition through. A transactional batch shares the fate of its producer's next marker.
    fn check_log(&mut self, log: &Log, fates: &mut Fates) -> Result<(), String> {
        let (mut next, mut sequences) = (0, BTreeMap::new());
        let mut open: Vec<(ProducerId, BatchId, Offset)> = Vec::new();
        for extent in &log.extents {
            require!(extent.base_offset == next, "a gap in the log at {next}");
            next = extent.end_offset;
            if let Source::Marker(marker) = extent.source {
                self.place(log.id, extent.base_offset, None)?;
                for (producer, id, offset) in open.extract_if(.., |(producer, ..)| *producer == marker.producer.id) {
                    let mut ranges = log.aborted.iter().filter(|aborted| aborted.producer == producer);
                    let is_hidden =
                        ranges.any(|aborted| (aborted.first_offset..aborted.marker_offset).contains(&offset));
                    require!(
                        is_hidden == (marker.result == TransactionResult::Abort),
                        "the list of aborts is wrong at {offset}"
                    );
                    fates.insert(id, Some(marker.result));
                }
                continue;
            }
            let id = extent.object().unwrap().nonce as BatchId;
            self.place(log.id, extent.base_offset, Some(id))?;
            let batch = &self.batches[id];
            require!(
                batch.partition == log.id && next - extent.base_offset == Offset::from(batch.records),
                "garbled: {batch:?}"
            );
            fates.insert(id, batch.transaction.is_none().then_some(TransactionResult::Commit));
            if let Some(Sequenced { producer, epoch, first_sequence }) = batch.sequenced {
                let expected = sequences.insert((producer, epoch), first_sequence + batch.records as i32);
                require!(first_sequence == expected.unwrap_or(0), "reordered: {batch:?}");
                open.extend(batch.transaction.map(|_| (producer, id, extent.base_offset)));
            }
        }
        require!(next == log.high_watermark, "a gap in the log at {next}");
        let last_stable_offset = open.first().map_or(next, |(.., offset)| *offset);
        require!(
            log.last_stable_offset == last_stable_offset,
            "the last stable offset is {}, not {last_stable_offset}",
            log.last_stable_offset
        );
        Ok(())
    }

    fn check_batches(&mut self, fates: &Fates, barrier: Moment) -> Result<(), String> {
        for (id, batch) in self.batches.iter().enumerate() {
            let is_shown = fates.contains_key(&id);
            require!(is_shown || !is_before(batch.acknowledged, barrier), "acknowledged, yet not shown: {batch:?}");
            require!(!(is_shown && batch.has_surely_failed), "said to have failed, yet written: {batch:?}");
        }
        Ok(())
    }

    fn check_transactions(&mut self, view: &View, fates: &Fates, barrier: Moment) -> Result<(), String> {
        let mut shown: BTreeMap<TransactionId, Option<TransactionResult>> = BTreeMap::new();
        for (id, fate) in fates {
            if let Some(transaction) = self.batches[*id].transaction {
                let first = *shown.entry(transaction).or_insert(*fate);
                require!(first == *fate, "half applied: {:?}", self.transactions[transaction]);
            }
        }
        let mut processed: BTreeMap<i32, Vec<Offset>> = (0..INPUTS).map(|input| (input, Vec::new())).collect();
        for (&id, fate) in &shown {
            let Transaction { input: (input, offset), acknowledged, .. } = self.transactions[id];
            require!(
                fate.is_some() || !is_before(acknowledged, barrier),
                "its end is not shown: {:?}",
                self.transactions[id]
            );
            fate.map(|result| self.decide(id, result)).transpose()?;
            processed
                .entry(input)
                .or_default()
                .extend(fate.filter(|fate| *fate == TransactionResult::Commit).map(|_| offset));
        }
        for (id, batch) in self.batches.iter().enumerate() {
            let is_committed =
                batch.transaction.is_some_and(|of| shown.get(&of) == Some(&Some(TransactionResult::Commit)));
            require!(!is_committed || fates.contains_key(&id), "half applied: it lacks {batch:?}");
        }
        for (input, mut offsets) in processed {
            offsets.sort_unstable();
            let committed = view.group_offsets.get(&input).copied().unwrap_or(0);
            let is_exact = offsets.iter().copied().eq(0..committed);
            require!(is_exact, "not exactly once: input {input} is at {committed} after {offsets:?}");
        }
        Ok(())
    }

    /// A commit is gone for good once one that began after its acknowledgement has been acknowledged.
    fn check_tool_offset(&self, shown: Option<Offset>, barrier: Moment) -> Result<(), String> {
        let promised = self.tool_commits.iter().filter(|commit| is_before(commit.acknowledged, barrier));
        let last_began = promised.map(|commit| commit.began).max();
        let mut possible = self.tool_commits.iter().filter(|it| !is_before(it.acknowledged, last_began.unwrap_or(0)));
        let is_right = shown.map_or(last_began.is_none(), |shown| possible.any(|commit| commit.offset == shown));
        require!(is_right, "an acknowledged offset is not shown, but {shown:?} is");
        Ok(())
    }
}

fn is_before(promise: Option<Moment>, moment: Moment) -> bool {
    promise.is_some_and(|promise| promise < moment)
}
