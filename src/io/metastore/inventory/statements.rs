//! `Inventory` for both stores. The statements read the same in both dialects, but sqlx's types differ, so each store
//! compiles this file as a module of its own. The store supplies the name `Backend`, a method `session` that lends a
//! connection, and a module `bulk` for the statements that take lists.

use std::time::Duration;

use sqlx::{Connection, query, query_as, query_scalar};
use uuid::Uuid;

use super::{Backend, bulk};
use crate::io::metastore::Result;
use crate::io::metastore::inventory::*;
use crate::pure::compaction::Revisit;
use crate::pure::ids::{Incarnation, Offset, PartitionId, Timestamp, TopicId, millis};
use crate::pure::ledger::{IndexChange, IndexRow, Position, Revision, Stage};
use crate::pure::limits::OBJECTS_PER_PAGE;
use crate::pure::object::ObjectId;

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

    async fn rows(&self, of: Selection, after: (PartitionId, Offset), limit: i64) -> Result<Vec<IndexRow>> {
        let (PartitionId { topic, index }, offset) = after;
        let page = |sql: &'static str| query_as(sql).bind(topic.0).bind(index).bind(offset).bind(limit);
        let rows = match of {
            Selection::Partition => page(sql::PARTITION_ROWS),
            Selection::Stage(stage) => page(sql::STAGE_ROWS).bind(stage.due.0).bind(stage.level),
            Selection::Segment(segment) => page(sql::SEGMENT_ROWS).bind(tag(segment)),
        };
        self.session(async |mut db| rows.fetch_all(&mut *db).await).await?.into_iter().map(unpack).collect()
    }

    async fn row_filling(&self, id: PartitionId, bytes: i64) -> Result<Option<(IndexRow, i64)>> {
        let row = query_as(sql::ROW_FILLING).bind(id.topic.0).bind(id.index).bind(bytes);
        let row = self.session(async |mut db| row.fetch_optional(&mut *db).await).await?;
        row.map(|(due, level, packed, total)| Ok((unpack((id.topic.0, id.index, due, level, packed))?, total)))
            .transpose()
    }

    async fn swap(&self, change: &IndexChange, history: Position, deadline: Timestamp) -> Result<Swapped> {
        let allowed = query_scalar(sql::MAY_SWAP).bind(history.number).bind(history.stamp).bind(deadline.0);
        self.session(async |mut db| {
            let mut transaction = Connection::begin(&mut *db).await?;
            query(sql::LOCK).execute(&mut *transaction).await?;
            let is_allowed: bool = allowed.fetch_one(&mut *transaction).await?;
            if !is_allowed {
                return transaction.rollback().await.map(|()| Swapped::Refused);
            }
            let outdated = bulk::remove_rows(&mut transaction, &change.removed).await?;
            if !outdated.is_empty() {
                return transaction.rollback().await.map(|()| Swapped::Outdated(outdated));
            }
            bulk::add_rows(&mut transaction, change).await?;
            bulk::revise(&mut transaction, change).await?;
            transaction.commit().await.map(|()| Swapped::Done)
        })
        .await
    }

    async fn unannounced(&self) -> Result<Vec<(PartitionId, Revision)>> {
        let rows = self.session(async |mut db| query_as(sql::UNANNOUNCED).fetch_all(&mut *db).await).await?;
        let revision = |(topic, index, number, shed)| (partition(topic, index), Revision { number, shed });
        Ok(rows.into_iter().map(revision).collect())
    }

    async fn mark_announced(&self, revisions: &[(PartitionId, Revision)]) -> Result<()> {
        self.session(async |mut db| {
            let mut transaction = Connection::begin(&mut *db).await?;
            query(sql::LOCK).execute(&mut *transaction).await?;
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

    async fn clear_cutoff(&self, id: PartitionId, cutoff: Offset) -> Result<()> {
        let clear = if cutoff == Offset::MAX { sql::FORGET_PARTITION } else { sql::CLEAR_CUTOFF };
        let clear = query(clear).bind(id.topic.0).bind(id.index).bind(cutoff);
        self.session(async |mut db| clear.execute(&mut *db).await.map(drop)).await
    }

    async fn compacted(&self, topic: TopicId) -> Result<Vec<(i32, Compacted)>> {
        let rows = query_as(sql::COMPACTED).bind(topic.0);
        let rows: Vec<(i32, Offset, Option<i64>)> = self.session(async |mut db| rows.fetch_all(&mut *db).await).await?;
        let compacted = |until, revisit| Compacted { until, revisit: Revisit::from_stored(revisit) };
        Ok(rows.into_iter().map(|(index, until, revisit)| (index, compacted(until, revisit))).collect())
    }

    async fn set_compacted(&self, id: PartitionId, compacted: Compacted, history: Position) -> Result<()> {
        let set = query(sql::SET_COMPACTED).bind(id.topic.0).bind(id.index).bind(compacted.until);
        let set = set.bind(compacted.revisit.stored()).bind(history.number).bind(history.stamp);
        self.session(async |mut db| set.execute(&mut *db).await.map(drop)).await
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

    async fn adopt(&self, deadlines: &[(ObjectId, Timestamp)]) -> Result<u64> {
        self.session(async |mut db| {
            let mut transaction = Connection::begin(&mut *db).await?;
            query(sql::LOCK).execute(&mut *transaction).await?;
            let settled: i64 = query_scalar(sql::CHECKPOINT_TIME).fetch_one(&mut *transaction).await?;
            let orphans = deadlines.iter().filter(|(_, deadline)| deadline.0 < settled);
            let orphans: Vec<_> = orphans.map(|(object, _)| (object.key(), 0)).collect();
            let adopted = bulk::open_accounts(&mut transaction, &orphans).await?;
            transaction.commit().await.map(|()| adopted)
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
