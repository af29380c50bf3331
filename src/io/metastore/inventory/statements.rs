//! `Inventory` for both stores. The statements read the same in both dialects, but sqlx's types differ, so each store
//! compiles this file as a module of its own. The store supplies the names `Backend` and `BackendConnection`, a method
//! `session` that lends a connection, and a module `bulk` for the statements that take lists.

use std::ops::RangeInclusive;
use std::time::Duration;

use sqlx::{Connection, Transaction, query, query_as, query_scalar};
use uuid::Uuid;

use super::{Backend, BackendConnection, bulk};
use crate::io::metastore::inventory::*;
use crate::io::metastore::{Result, StoreError};
use crate::pure::compaction::Revisit;
use crate::pure::format;
use crate::pure::ids::{EntryNumber, Incarnation, Offset, PartitionId, Timestamp, TopicId, millis};
use crate::pure::ledger::{Checkpoint, Copies, IndexChange, IndexRow, Position, Revision, Stage};
use crate::pure::limits::{COPIES_PER_QUERY, OBJECTS_PER_PAGE};
use crate::pure::object::ObjectId;

type Dialect = <BackendConnection as Connection>::Database;

/// Begins a transaction that holds the lock which checkpoints and all rewrites of the index take.
pub async fn begin_locked(db: &mut BackendConnection) -> sqlx::Result<Transaction<'_, Dialect>> {
    let mut transaction = Connection::begin(db).await?;
    query(sql::LOCK).execute(&mut *transaction).await?;
    Ok(transaction)
}

/// Opens the accounts of adopted objects with sizes that leave out their copies. It must come before the checkpoint's
/// rows are added, which would open them at their full size.
pub async fn note_copies(db: &mut BackendConnection, checkpoint: &Checkpoint) -> sqlx::Result<()> {
    let Some(copies) = &checkpoint.copies else { return Ok(()) };
    let sizes = Vec::from_iter(copies.objects.iter().map(|it| (it.object.key(), i64::from(it.len - it.copied))));
    bulk::open_accounts(db, &sizes).await?;
    let note = query(sql::NOTE_COPIES).bind(checkpoint.through.number).bind(format::encode_versioned(copies));
    note.execute(db).await.map(drop)
}

#[async_trait::async_trait]
impl Inventory for Backend {
    async fn begin_turn(&self, job: &str, agent: Incarnation, expiry: Duration, rest: Duration) -> Result<bool> {
        let begin = query(sql::BEGIN_TURN).bind(job).bind(agent.0).bind(millis(expiry)).bind(millis(rest));
        Ok(self.session(async |mut db| begin.execute(&mut *db).await).await?.rows_affected() == 1)
    }

    async fn end_turn(&self, job: &str, agent: Incarnation) -> Result<()> {
        let end = query(sql::END_TURN).bind(job).bind(agent.0);
        self.session(async |mut db| end.execute(&mut *db).await.map(drop)).await
    }

    async fn due_stages(&self, delay: Duration) -> Result<Vec<Stage>> {
        let stages = query_as(sql::DUE_STAGES).bind(millis(delay));
        let stages = self.session(async |mut db| stages.fetch_all(&mut *db).await).await?;
        Ok(stages.into_iter().map(|(due, level)| Stage { due: Timestamp(due), level }).collect())
    }

    async fn selected(&self, selection: Selection) -> Result<Vec<Selected>> {
        let sums = match selection {
            Selection::Stage(stage) => query_as(sql::OF_STAGE).bind(stage.due.0).bind(stage.level),
            Selection::Tag(tag) => query_as(sql::OF_TAG).bind(tag),
        };
        let sums: Vec<(Uuid, i32, Offset, Offset, i64, i64)> =
            self.session(async |mut db| sums.fetch_all(&mut *db).await).await?;
        Ok(Vec::from_iter(sums.into_iter().map(|(topic, index, first_end, last_end, bytes, row_bytes)| Selected {
            stretch: (partition(topic, index), first_end - 1..last_end),
            bytes,
            row_bytes,
        })))
    }

    async fn selected_rows(
        &self,
        selection: Selection,
        partitions: RangeInclusive<PartitionId>,
    ) -> Result<Vec<IndexRow>> {
        let rows = match selection {
            Selection::Stage(stage) => query_as(sql::ROWS_OF_STAGE).bind(stage.due.0).bind(stage.level),
            Selection::Tag(tag) => query_as(sql::ROWS_OF_TAG).bind(tag),
        };
        let (first, last) = partitions.into_inner();
        let rows = rows.bind(first.topic.0).bind(first.index).bind(last.topic.0).bind(last.index);
        let rows: Vec<StoredRow> = self.session(async |mut db| rows.fetch_all(&mut *db).await).await?;
        rows.into_iter().map(unpack).collect()
    }

    async fn rows(&self, stretches: &[Stretch], each: usize) -> Result<Vec<IndexRow>> {
        let each = i64::try_from(each).unwrap_or(i64::MAX);
        self.session(async |mut db| bulk::rows(&mut db, stretches, each).await).await?.into_iter().map(unpack).collect()
    }

    async fn rows_filling(&self, sizes: &[(PartitionId, i64)]) -> Result<Vec<(IndexRow, i64)>> {
        let rows = self.session(async |mut db| bulk::rows_filling(&mut db, sizes).await).await?;
        rows.into_iter()
            .map(|(topic, index, due, level, packed, total)| Ok((unpack((topic, index, due, level, packed))?, total)))
            .collect()
    }

    async fn swap(&self, change: &IndexChange, history: Position, deadline: Timestamp) -> Result<Swapped> {
        let allowed = query_scalar(sql::MAY_SWAP).bind(history.number).bind(history.stamp).bind(deadline.0);
        self.session(async |mut db| {
            let mut transaction = begin_locked(&mut db).await?;
            let is_allowed: bool = allowed.fetch_one(&mut *transaction).await?;
            if !is_allowed {
                return transaction.rollback().await.map(|()| Swapped::Refused);
            }
            let outdated = bulk::remove_rows(&mut transaction, &change.removed).await?;
            if !outdated.is_empty() {
                return transaction.rollback().await.map(|()| Swapped::Outdated(outdated));
            }
            bulk::add_rows(&mut transaction, change).await?;
            let revisions = bulk::revise(&mut transaction, change).await?;
            transaction.commit().await.map(|()| Swapped::Done(revisions))
        })
        .await
    }

    async fn unannounced(&self) -> Result<Vec<(PartitionId, Revision)>> {
        let rows = self.session(async |mut db| query_as(sql::UNANNOUNCED).fetch_all(&mut *db).await).await?;
        Ok(rows.into_iter().map(revision).collect())
    }

    async fn mark_announced(&self, revisions: &[(PartitionId, Revision)]) -> Result<()> {
        self.session(async |mut db| {
            let mut transaction = begin_locked(&mut db).await?;
            bulk::mark_announced(&mut transaction, revisions).await?;
            transaction.commit().await
        })
        .await
    }

    async fn cutoffs(&self) -> Result<Vec<(PartitionId, Offset)>> {
        let rows: Vec<(Uuid, i32, Offset)> =
            self.session(async |mut db| query_as(sql::CUTOFFS).fetch_all(&mut *db).await).await?;
        Ok(rows.into_iter().map(|(topic, index, cutoff)| (partition(topic, index), cutoff)).collect())
    }

    async fn clear_cutoffs(&self, cutoffs: &[(PartitionId, Offset)]) -> Result<()> {
        self.session(async |mut db| {
            let mut transaction = begin_locked(&mut db).await?;
            bulk::clear_cutoffs(&mut transaction, cutoffs).await?;
            transaction.commit().await
        })
        .await
    }

    async fn compacted(&self, topics: &[TopicId]) -> Result<Vec<(PartitionId, Compacted)>> {
        let rows = self.session(async |mut db| bulk::compacted(&mut db, topics).await).await?;
        let compacted = |until, revisit| Compacted { until, revisit: Revisit::from_stored(revisit) };
        Ok(rows
            .into_iter()
            .map(|(topic, index, until, revisit)| (partition(topic, index), compacted(until, revisit)))
            .collect())
    }

    async fn set_compacted(&self, partitions: &[(PartitionId, Compacted)], history: Position) -> Result<()> {
        let is_known = query_scalar(sql::HAS_ENTRY).bind(history.number).bind(history.stamp);
        self.session(async |mut db| {
            let mut transaction = begin_locked(&mut db).await?;
            let is_known: bool = is_known.fetch_one(&mut *transaction).await?;
            if is_known {
                bulk::set_compacted(&mut transaction, partitions).await?;
            }
            transaction.commit().await
        })
        .await
    }

    async fn copies(&self, after: EntryNumber) -> Result<Vec<(EntryNumber, Copies)>> {
        let rows = query_as(sql::COPIES).bind(after).bind(COPIES_PER_QUERY);
        let rows: Vec<(EntryNumber, Vec<u8>)> = self.session(async |mut db| rows.fetch_all(&mut *db).await).await?;
        let unpack = |(through, packed): (EntryNumber, Vec<u8>)| match format::decode_versioned(&packed) {
            Ok(copies) => Ok((through, copies)),
            Err(why) => Err(StoreError::UnreadableCopies(through, why)),
        };
        rows.into_iter().map(unpack).collect()
    }

    async fn give_up_copies(&self, notes: &[(EntryNumber, Copies)]) -> Result<()> {
        let numbers = Vec::from_iter(notes.iter().map(|(through, _)| *through));
        let holders = notes.iter().flat_map(|(_, copies)| &copies.objects);
        let sizes = Vec::from_iter(holders.map(|it| (it.object.key(), i64::from(it.len))));
        self.session(async |mut db| {
            let mut transaction = begin_locked(&mut db).await?;
            bulk::give_up_copies(&mut transaction, &numbers, &sizes).await?;
            transaction.commit().await
        })
        .await
    }

    async fn objects(&self, state: Use, age: Duration, after: Option<ObjectId>) -> Result<Vec<ObjectId>> {
        let keys = query_scalar(sql::OBJECTS).bind(matches!(state, Use::Unused)).bind(millis(age));
        let keys = keys.bind(after.map(ObjectId::key).unwrap_or_default()).bind(OBJECTS_PER_PAGE as i64);
        let keys: Vec<String> = self.session(async |mut db| keys.fetch_all(&mut *db).await).await?;
        Ok(keys.iter().filter_map(|key| ObjectId::parse(key)).collect())
    }

    async fn are_used(&self, objects: &[ObjectId]) -> Result<Vec<Option<bool>>> {
        self.session(async |mut db| bulk::are_used(&mut db, objects).await).await
    }

    async fn partly_used(&self, objects: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let keys = self.session(async |mut db| bulk::partly_used(&mut db, objects).await).await?;
        Ok(keys.iter().filter_map(|key| ObjectId::parse(key)).collect())
    }

    async fn book_orphans(&self, deadlines: &[(ObjectId, Timestamp)]) -> Result<u64> {
        self.session(async |mut db| {
            let mut transaction = begin_locked(&mut db).await?;
            let settled: i64 = query_scalar(sql::CHECKPOINT_TIME).fetch_one(&mut *transaction).await?;
            let orphans = deadlines.iter().filter(|(_, deadline)| deadline.0 < settled);
            let orphans: Vec<_> = orphans.map(|(object, _)| (object.key(), 0)).collect();
            let booked = bulk::open_accounts(&mut transaction, &orphans).await?;
            transaction.commit().await.map(|()| booked)
        })
        .await
    }

    async fn forget(&self, objects: &[ObjectId]) -> Result<()> {
        self.session(async |mut db| bulk::forget(&mut db, objects).await).await
    }

    async fn raise_mark(&self, at_least: i64) -> Result<Option<i64>> {
        let raise = query_scalar(sql::RAISE_MARK).bind(at_least);
        Ok(self.session(async |mut db| raise.fetch_all(&mut *db).await).await?.pop())
    }
}
