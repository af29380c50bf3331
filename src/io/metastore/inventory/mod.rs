//! What upkeep asks of the store: rewriting index rows, and accounting for the objects that they refer to.
//!
//! An object's account says how many of its bytes the index refers to. It changes in the same transaction as the index,
//! so an account at zero proves that no index row names the object.
//!
//! Checkpoints, swaps and the adoption of orphans all lock the `checkpoint` row, so they happen one at a time.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::{Result, StoreError};
use crate::pure::compaction::Revisit;
use crate::pure::ids::{Incarnation, Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{IndexChange, IndexRow, Position, Revision, Stage};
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

    /// Rows in the order of partition and offset, from the first that ends after `after`.
    async fn rows(&self, selection: Selection, after: (PartitionId, Offset), limit: i64) -> Result<Vec<IndexRow>>;

    /// Adds up a partition's rows from the newest back. Gives the row at which the sum reaches `bytes`, and that sum.
    async fn row_filling(&self, partition: PartitionId, bytes: i64) -> Result<Option<(IndexRow, i64)>>;

    /// Makes all of the change or none. The journal must hold `history`, and the clock must not be past `deadline`.
    async fn swap(&self, change: &IndexChange, history: Position, deadline: Timestamp) -> Result<Swapped>;

    /// Partitions whose latest revision has not been marked as announced.
    async fn unannounced(&self) -> Result<Vec<(PartitionId, Revision)>>;

    async fn mark_announced(&self, revisions: &[(PartitionId, Revision)]) -> Result<()>;

    /// Partitions that may have index rows to expire, each with its log start in the checkpoint. That of a deleted
    /// partition is `Offset::MAX`.
    async fn cutoffs(&self) -> Result<Vec<(PartitionId, Offset)>>;

    /// Removes a cutoff unless it has moved since. For a deleted partition, its whole row in `partitions` goes.
    async fn clear_cutoff(&self, partition: PartitionId, cutoff: Offset) -> Result<()>;

    /// How far each of a topic's partitions has been compacted, by index. Some may be missing.
    async fn compacted(&self, topic: TopicId) -> Result<Vec<(i32, Compacted)>>;

    /// Does nothing unless the journal holds `history`.
    async fn set_compacted(&self, partition: PartitionId, compacted: Compacted, history: Position) -> Result<()>;

    /// A page of the objects that have been in `state` for `age`, in the order of their keys.
    async fn objects(&self, state: Use, age: Duration, after: Option<ObjectId>) -> Result<Vec<ObjectId>>;

    /// Whether the account of each object shows bytes in use. `None` if there is no account of it.
    async fn are_used(&self, objects: &[ObjectId]) -> Result<Vec<Option<bool>>>;

    /// Books orphans as unused, and gives how many. An orphan has no account, although the checkpoint's last entry is
    /// newer than its deadline for entering the index.
    async fn adopt(&self, deadlines: &[(ObjectId, Timestamp)]) -> Result<u64>;

    /// Closes the accounts of unused objects.
    async fn forget(&self, objects: &[ObjectId]) -> Result<()>;

    /// Raises the cluster's mark by one and gives it, unless it is below `at_least`.
    async fn raise_mark(&self, at_least: i64) -> Result<Option<i64>>;
}

#[derive(Clone, Copy, Debug)]
pub enum Selection {
    /// Those of the partition that the search starts in.
    Partition,
    Stage(Stage),
    Segment(ObjectId),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Swapped {
    Done,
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

/// Sorts before every row.
pub const FIRST_ROW: (PartitionId, Offset) = (partition(Uuid::nil(), -1), 0);

pub(super) const fn partition(topic: Uuid, index: i32) -> PartitionId {
    PartitionId { topic: TopicId(topic), index }
}

pub(super) type StoredRow = (Uuid, i32, Option<i64>, Option<i16>, Vec<u8>);

pub(super) fn unpack((topic, index, due, level, packed): StoredRow) -> Result<IndexRow> {
    let partition = partition(topic, index);
    let extents = IndexRow::unpack(&packed).map_err(|why| StoreError::Unreadable(partition, why))?;
    Ok(IndexRow { partition, extents, stage: due.zip(level).map(|(due, level)| Stage { due: Timestamp(due), level }) })
}

/// What the `segment` column holds: only the segment's nonce. If two segments ever share one, purging either rewrites
/// the rows of both, which does no harm.
pub(super) fn tag(segment: ObjectId) -> i64 {
    segment.nonce.cast_signed()
}

/// Fails the transaction that would index an object without an account. The sweep goes by accounts alone, so it would
/// take the object for an orphan, and its records would be deleted. Taking bytes away from such an object is allowed,
/// since that is how merging rescues them.
pub(super) fn no_account(key: &str) -> sqlx::Error {
    sqlx::Error::InvalidArgument(format!(
        "the index would refer to the object {key}, which has no account and would be deleted; nothing was stored"
    ))
}

pub(super) mod sql {
    pub const BEGIN_TURN: &str = "INSERT INTO turns VALUES ($1, $2, (SELECT now FROM clock))
        ON CONFLICT (job) DO UPDATE SET holder = $2, began = excluded.began WHERE CASE
            WHEN turns.holder IS NULL THEN turns.began <= excluded.began - $4
            ELSE turns.holder = $2
                OR NOT EXISTS (SELECT 1 FROM agents WHERE incarnation = turns.holder AND seen > excluded.began - $3)
        END";
    pub const END_TURN: &str = "UPDATE turns SET holder = NULL WHERE job = $1 AND holder = $2";
    pub const LOCK: &str = "UPDATE checkpoint SET through = through";
    pub const CHECKPOINT_TIME: &str = "SELECT time FROM journal WHERE number = (SELECT through FROM checkpoint)";
    /// The deadline is compared with the journal's time as well as the clock. Orphans are judged by the journal's time,
    /// so if the clock stepped back, it alone could let in a segment that the sweep has already adopted.
    pub const MAY_SWAP: &str = "SELECT EXISTS (SELECT 1 FROM journal WHERE number = $1 AND stamp = $2)
        AND (SELECT now FROM clock) <= $3 AND (SELECT time FROM journal ORDER BY number DESC LIMIT 1) <= $3";
    pub const DUE_STAGES: &str = "SELECT DISTINCT due, level FROM extents
        WHERE due <= (SELECT now FROM clock) - $1 AND due + $1 * level <= (SELECT now FROM clock) ORDER BY due, level";
    pub const PARTITION_ROWS: &str = "SELECT topic, partition, due, level, packed FROM extents
        WHERE topic = $1 AND partition = $2 AND end_offset > $3 ORDER BY end_offset LIMIT $4";
    pub const STAGE_ROWS: &str = "SELECT topic, partition, due, level, packed FROM extents
        WHERE (topic, partition, end_offset) > ($1, $2, $3) AND due = $5 AND level = $6
        ORDER BY topic, partition, end_offset LIMIT $4";
    pub const SEGMENT_ROWS: &str = "SELECT topic, partition, due, level, packed FROM extents
        WHERE (topic, partition, end_offset) > ($1, $2, $3) AND segment = $5
        ORDER BY topic, partition, end_offset LIMIT $4";
    pub const ROW_FILLING: &str = "SELECT due, level, packed, total FROM (
            SELECT *, CAST(sum(bytes) OVER (ORDER BY end_offset DESC) AS bigint) AS total FROM extents
            WHERE topic = $1 AND partition = $2
        ) AS newest_first WHERE total >= $3 ORDER BY end_offset DESC LIMIT 1";
    pub const UNANNOUNCED: &str = "SELECT topic, partition, revision, shed FROM partitions WHERE announced < revision";
    pub const CUTOFFS: &str = "SELECT topic, partition, cutoff FROM partitions WHERE cutoff IS NOT NULL";
    pub const CLEAR_CUTOFF: &str =
        "UPDATE partitions SET cutoff = NULL WHERE topic = $1 AND partition = $2 AND cutoff = $3";
    pub const FORGET_PARTITION: &str = "DELETE FROM partitions WHERE topic = $1 AND partition = $2 AND cutoff = $3";
    pub const COMPACTED: &str = "SELECT partition, compacted, revisit FROM partitions WHERE topic = $1";
    pub const SET_COMPACTED: &str = "INSERT INTO partitions (topic, partition, compacted, revisit)
        SELECT $1, $2, $3, $4 WHERE EXISTS (SELECT 1 FROM journal WHERE number = $5 AND stamp = $6)
        ON CONFLICT (topic, partition) DO UPDATE SET compacted = $3, revisit = $4";
    pub const OBJECTS: &str = "SELECT key FROM objects WHERE (used < size OR used = 0) AND (used = 0) = $1
        AND since <= (SELECT now FROM clock) - $2 AND key > $3 ORDER BY key LIMIT $4";
    pub const RAISE_MARK: &str = "UPDATE cluster SET mark = mark + 1 WHERE mark >= $1 RETURNING mark";
}
