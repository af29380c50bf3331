//! Drives a ledger in tests, as a journal and a checkpoint table would.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::*;
use crate::pure::ids::{EntryNumber, Incarnation, Sequenced};
use crate::pure::object::{BatchSummary, ByteRange, Manifest, ObjectId, Run};

/// Every batch of `manifest` has this size.
pub const BATCH_LEN: u32 = 100;

#[derive(Default)]
pub struct Harness {
    pub ledger: Ledger,
    pub now: Timestamp,
    /// The checkpoint's tables.
    pub rows: BTreeMap<Vec<u8>, Vec<u8>>,
    pub index: Vec<IndexRow>,
    checkpointed: EntryNumber,
}

impl Ledger {
    pub fn decode_entry(&self, body: &[u8], time: Timestamp) -> Result<Entry, crate::pure::format::Unreadable> {
        self.decode_with_attachment(body, time).map(|(entry, _)| entry)
    }

    /// All the state that outcomes can depend on, derived values included, as text for comparing two ledgers.
    pub fn into_image(mut self) -> String {
        self.release_through(EntryNumber::MAX);
        self.reindexed.clear();
        self.tables.all_mut().for_each(|table| table.begin(0));
        format!("{self:?}")
    }
}

impl Harness {
    /// A ledger at the newest format. `Harness::default` is at format 1.
    pub fn newest() -> Harness {
        let mut harness = Harness::default();
        harness.run(RaiseFormat { to: Version::NEWEST });
        harness
    }

    /// With limits that a few commands reach.
    pub fn cramped(now: Timestamp) -> Harness {
        let mut harness = Harness { now, ..Harness::default() };
        let limits = &mut harness.ledger.header.parameters;
        (limits.max_partitions, limits.max_producer_states) = (12, 12);
        (limits.max_group_bytes, limits.max_transaction_bytes) = (2000, 2000);
        harness
    }

    /// An entry that a writer has not sent before.
    pub fn entry(&self, command: impl Into<Command>) -> Entry {
        let commands = vec![Dated { deadline: self.now, command: command.into() }];
        let counter = self.ledger.position().number.unsigned_abs() + 1;
        Entry { writer: Incarnation(Uuid::nil()), counter, digest: self.ledger.digest(), commands }
    }

    pub fn apply(&mut self, entry: Entry) -> Option<Vec<Option<Outcome>>> {
        let position = Position { number: self.ledger.position().number + 1, stamp: 0 };
        self.ledger.apply(position, self.now, Some(entry)).outcomes
    }

    pub fn run<C: Operation>(&mut self, command: C) -> C::Outcome {
        let outcome = self.apply(self.entry(command)).unwrap().pop().unwrap().unwrap();
        C::outcome(outcome).unwrap()
    }

    /// Creates a topic and gives its first partition.
    pub fn create_topic(&mut self, name: &str, partitions: u32) -> PartitionId {
        let id = TopicId(Uuid::from_u128(self.ledger.position().number as u128));
        self.run(CreateTopic { id, name: name.into(), partitions, configs: Fields::new() }).unwrap();
        PartitionId { topic: id, index: 0 }
    }

    /// Commits offset 1 for a group, and gives the claim under which that was done.
    pub fn commit_offsets(&mut self, group: &str, partitions: impl IntoIterator<Item = PartitionId>) -> Claim {
        let owner = Incarnation(Uuid::nil());
        self.run(ClaimGroup { group: group.into(), owner, from: None, may_create: true }).unwrap();
        let claim = Claim { group: group.into(), owner, revision: self.ledger.position().number };
        let offset = OffsetAndMetadata { offset: 1, leader_epoch: None, metadata: String::new() };
        let offsets = partitions.into_iter().map(|partition| (partition, offset.clone())).collect();
        self.run(CommitOffsets { claim: claim.clone(), offsets, retention: None }).unwrap();
        claim
    }

    /// Creates a copy for the import `old`, and gives its first partition.
    pub fn create_copy(&mut self, name: &str, partitions: u32) -> PartitionId {
        let id = TopicId(Uuid::from_u128(self.ledger.position().number as u128));
        let topic = CreateTopic { id, name: name.into(), partitions, configs: Fields::new() };
        self.run(CreateCopy { topic, import: "old".into(), source_id: None }).unwrap();
        PartitionId { topic: id, index: 0 }
    }

    /// The commit of one run with these offsets, or of none if they are empty, for a copy that ends at `from`.
    pub fn copied(&self, partition: PartitionId, from: i64, offsets: std::ops::Range<i64>) -> CommitCopied {
        let (range, count) = (ByteRange { start: 0, len: BATCH_LEN }, (offsets.end - offsets.start) as u32);
        let runs = Vec::from_iter((count > 0).then_some(CopiedRun { range, offsets: count, max_timestamp: self.now }));
        let (start, source_end) = (offsets.start, offsets.end);
        CommitCopied {
            object: ObjectId::ingest(0, self.now, self.ledger.position().number.unsigned_abs()),
            object_len: BATCH_LEN,
            parts: vec![CopiedPart { partition, from, start, runs, log_start: 0, source_end, leader_epoch: Some(1) }],
        }
    }

    /// A commit that builds on a table as it is. With an empty `key`, the table has no metadata.
    pub fn iceberg_commit(&self, topic: TopicId, key: &str, covered: Vec<(i32, i64)>) -> CommitIceberg {
        let accepted = (!key.is_empty()).then(|| IcebergHead { key: key.into(), rows: 1, files: 2, bytes: 3 });
        CommitIceberg {
            topic,
            expected: self.ledger.iceberg(topic).map(|table| table.stamp),
            stamp: 1000 * self.ledger.position().number.unsigned_abs(),
            jumped: self.ledger.last_jump(),
            state: IcebergState { accepted, ..IcebergState::default() },
            covered,
        }
    }

    /// An object of one run, whose batches are given by their record counts and labels.
    pub fn manifest(&self, partition: PartitionId, batches: &[(u32, Option<Sequenced>)]) -> Manifest {
        let summary = |&(records, sequenced)| BatchSummary {
            len: BATCH_LEN,
            records,
            max_timestamp: self.now,
            sequenced,
            transactional: None,
        };
        Manifest {
            object: ObjectId::ingest(0, self.now, self.ledger.position().number.unsigned_abs()),
            len: BATCH_LEN * batches.len() as u32,
            runs: vec![Run { partition, start: 0, batches: batches.iter().map(summary).collect() }],
        }
    }

    pub fn commit(&mut self, partition: PartitionId, batches: &[(u32, Option<Sequenced>)]) -> Committed {
        self.run(Commit { objects: vec![self.manifest(partition, batches)] }).unwrap().remove(0)
    }

    pub fn checkpoint(&mut self) {
        let Some(checkpoint) = self.ledger.checkpoint_after(self.checkpointed, Default::default()).unwrap() else {
            return;
        };
        self.rows.extend(checkpoint.written);
        checkpoint.removed.iter().for_each(|key| _ = self.rows.remove(key));
        self.index.extend(checkpoint.index.added);
        let cutoffs = BTreeSet::from_iter(checkpoint.cutoffs);
        self.index.retain(|row| !cutoffs.contains(&(row.partition, i64::MAX)));
        self.checkpointed = checkpoint.through.number;
        self.ledger.release_through(checkpoint.through.number);
    }

    /// Writes a checkpoint and goes on with a ledger loaded from it, as a new agent would.
    pub fn restart(&mut self) {
        self.checkpoint();
        self.ledger = Ledger::from_rows(self.rows.clone().into_iter().collect()).unwrap();
    }
}
