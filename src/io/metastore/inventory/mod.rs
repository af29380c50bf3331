//! What upkeep asks of the store: rewriting index rows, and accounting for the objects that they refer to.
//!
//! An object's account says how many of its bytes the index refers to. It changes in the same transaction as the index,
//! so an account at zero proves that no index row names the object.
//!
//! Checkpoints, and all that changes rows of the index or many accounts or notes at once, lock the `checkpoint` row. So
//! they happen one at a time, and cannot deadlock.

pub(super) mod sql;

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::{Result, StoreError};
use crate::pure::compaction::Revisit;
use crate::pure::ids::{EntryNumber, Incarnation, Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{Copies, IndexChange, IndexRow, Position, Revision, Stage};
use crate::pure::object::ObjectId;

#[async_trait]
pub trait Inventory: Send + Sync {
    /// Tries to give `agent` the turn at a job. It succeeds if the last turn has ended and began at least `rest` ago,
    /// or if the agent that holds it has sent no heartbeat within `expiry`.
    async fn begin_turn(&self, job: &str, agent: Incarnation, expiry: Duration, rest: Duration) -> Result<bool>;

    async fn end_turn(&self, job: &str, agent: Incarnation) -> Result<()>;

    /// The stages that are ready to be merged, oldest first. Their period ended at least `delay` ago; from level 2 on,
    /// `delay` times their level.
    async fn due_stages(&self, delay: Duration) -> Result<Vec<Stage>>;

    /// The partitions that have rows in the selection, in order.
    async fn selected(&self, selection: Selection) -> Result<Vec<Selected>>;

    /// The selection's rows in these partitions, in order. Any number of other rows may lie between them.
    async fn selected_rows(
        &self,
        selection: Selection,
        partitions: RangeInclusive<PartitionId>,
    ) -> Result<Vec<IndexRow>>;

    /// For each stretch in turn, its first `each` rows: from the first that ends after its start, to the first that
    /// reaches its end.
    async fn rows(&self, stretches: &[Stretch], each: usize) -> Result<Vec<IndexRow>>;

    /// Adds up each partition's rows from the newest back. Gives the row at which the sum reaches the partition's number
    /// of bytes, if it does, and that sum.
    async fn rows_filling(&self, sizes: &[(PartitionId, i64)]) -> Result<Vec<(IndexRow, i64)>>;

    /// Makes all of the change or none. The journal must hold `history`, and the clock must not be past `deadline`.
    async fn swap(&self, change: &IndexChange, history: Position, deadline: Timestamp) -> Result<Swapped>;

    /// Partitions whose latest revision has not been marked as announced.
    async fn unannounced(&self) -> Result<Vec<(PartitionId, Revision)>>;

    async fn mark_announced(&self, revisions: &[(PartitionId, Revision)]) -> Result<()>;

    /// Partitions that may have index rows to expire, each with its log start in the checkpoint. That of a deleted
    /// partition is `Offset::MAX`.
    async fn cutoffs(&self) -> Result<Vec<(PartitionId, Offset)>>;

    /// Removes each cutoff unless it has moved since. For a deleted partition, its whole row in `partitions` goes.
    async fn clear_cutoffs(&self, cutoffs: &[(PartitionId, Offset)]) -> Result<()>;

    /// How far the topics' partitions have been compacted. Those that never were are left out.
    async fn compacted(&self, topics: &[TopicId]) -> Result<Vec<(PartitionId, Compacted)>>;

    /// Does nothing unless the journal holds `history`.
    async fn set_compacted(&self, partitions: &[(PartitionId, Compacted)], history: Position) -> Result<()>;

    /// A page of the notes that checkpoints after entry `after` have left, each with its checkpoint's last entry.
    async fn copies(&self, after: EntryNumber) -> Result<Vec<(EntryNumber, Copies)>>;

    /// Removes notes. The copies in their objects count as waste from now on, and are due for purging at once.
    async fn give_up_copies(&self, notes: &[(EntryNumber, Copies)]) -> Result<()>;

    /// A page of the objects that have been in `state` for `age`, in the order of their keys.
    async fn objects(&self, state: Use, age: Duration, after: Option<ObjectId>) -> Result<Vec<ObjectId>>;

    /// Whether the account of each object shows bytes in use. `None` if there is no account of it.
    async fn are_used(&self, objects: &[ObjectId]) -> Result<Vec<Option<bool>>>;

    /// Those of the objects that are in use, and hold waste too.
    async fn partly_used(&self, objects: &[ObjectId]) -> Result<Vec<ObjectId>>;

    /// Books orphans as unused, and gives how many. An orphan has no account, although the checkpoint's last entry is
    /// newer than its deadline for entering the index.
    async fn book_orphans(&self, deadlines: &[(ObjectId, Timestamp)]) -> Result<u64>;

    /// Closes the accounts of unused objects.
    async fn forget(&self, objects: &[ObjectId]) -> Result<()>;

    /// Raises the cluster's mark by one and gives it, unless it is below `at_least`.
    async fn raise_mark(&self, at_least: i64) -> Result<Option<i64>>;
}

/// Some offsets of one partition.
pub type Stretch = (PartitionId, Range<Offset>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    Stage(Stage),
    /// The rows of a segment, or of the objects that were adopted in one minute. See `ObjectId::tag`. If two segments
    /// ever share a tag, purging either looks at the rows of both, which does no harm.
    Tag(i64),
}

/// One partition's share of a selection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selected {
    /// It overlaps all of its rows. Rows that are not in the selection may lie between them.
    pub stretch: Stretch,
    /// The size of their batches.
    pub bytes: i64,
    /// About what the rows themselves take.
    pub row_bytes: i64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Swapped {
    /// With the new revision of each partition, which is yet to be announced.
    Done(Vec<(PartitionId, Revision)>),
    /// Rows of these partitions are no longer as they were read.
    Outdated(Vec<PartitionId>),
    /// The deadline has passed, or the journal no longer holds the entry that the caller named.
    Refused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compacted {
    /// No key occurs twice before this offset.
    pub until: Offset,
    pub revisit: Revisit,
}

#[derive(Clone, Copy, Debug)]
pub enum Use {
    Unused,
    PartlyUsed,
}

pub(super) const fn partition(topic: Uuid, index: i32) -> PartitionId {
    PartitionId { topic: TopicId(topic), index }
}

pub(super) type StoredRow = (Uuid, i32, Option<i64>, Option<i16>, Vec<u8>);

/// A `StoredRow`, and the bytes of that row and all after it.
pub(super) type FillingRow = (Uuid, i32, Option<i64>, Option<i16>, Vec<u8>, i64);

pub(super) fn unpack((topic, index, due, level, packed): StoredRow) -> Result<IndexRow> {
    let partition = partition(topic, index);
    let extents = IndexRow::unpack(&packed).map_err(|why| StoreError::Unreadable(partition, why))?;
    Ok(IndexRow { partition, extents, stage: due.zip(level).map(|(due, level)| Stage { due: Timestamp(due), level }) })
}

pub(super) fn revision((topic, index, number, shed): (Uuid, i32, i64, i64)) -> (PartitionId, Revision) {
    (partition(topic, index), Revision { number, shed })
}

/// Fails the transaction that would index an object without an account. The sweep goes by accounts alone, so it would
/// take the object for an orphan, and its records would be deleted. Taking bytes away from such an object is allowed,
/// since that is how merging rescues them.
pub(super) fn no_account(key: &str) -> sqlx::Error {
    sqlx::Error::InvalidArgument(format!(
        "the index would refer to the object {key}, which has no account and would be deleted; nothing was stored"
    ))
}
