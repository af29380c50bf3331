//! The metadata store in one SQLite file, for a single process that has locked its folder.

mod bulk;
mod journal;
mod presence;
mod time;

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection, query, query_as, query_scalar};
use tokio::sync::{Mutex, MutexGuard};
use uuid::Uuid;

use super::{AbortedLookup, Identity, IndexLookup, Metastore, Result, migrator, sql};
use crate::pure::ids::{NodeId, Offset, PartitionId};
use crate::pure::ledger::{Aborted, Checkpoint, Position};
use crate::runtime::clock::{self, Slew};

const MIGRATIONS: &[(&str, &str)] = &[
    ("initial", include_str!("../../../../migrations/sqlite/0001_initial.sql")),
    ("copies", include_str!("../../../../migrations/sqlite/0002_copies.sql")),
];

/// The database is in this process, so a query for each look-up costs no round trip.
const INDEX_ROWS: &str = "SELECT packed FROM extents
    WHERE topic = $1 AND partition = $2 AND end_offset > $3 AND max_timestamp >= $4 ORDER BY end_offset LIMIT $5";
const ABORTED: &str = "SELECT marker_offset, producer, first_offset, stable_after FROM aborted
    WHERE topic = $1 AND partition = $2 AND marker_offset >= $3 AND marker_offset < $4 ORDER BY marker_offset LIMIT $5";

/// There is one connection, so nothing changes between the statements of a caller that holds it.
pub struct Sqlite(Mutex<SqliteConnection>);

impl Sqlite {
    pub async fn open(file: &Path) -> Result<Sqlite> {
        let mut connection = SqliteConnectOptions::new()
            .filename(file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "true")
            .disable_statement_logging()
            .connect()
            .await?;
        migrator(MIGRATIONS).run(&mut connection).await.map_err(sqlx::Error::from)?;
        // Only one process uses the folder at a time, so any agent that is listed has ended. Removing it frees its
        // leases at once.
        query("DELETE FROM agents").execute(&mut connection).await?;
        Ok(Sqlite(Mutex::new(connection)))
    }

    async fn session<'a, T, F>(&'a self, work: impl FnOnce(MutexGuard<'a, SqliteConnection>) -> F) -> Result<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        Ok(work(self.0.lock().await).await?)
    }
}

/// The store that `statements` is compiled for.
type Backend = Sqlite;
type BackendConnection = SqliteConnection;

#[path = "../inventory/statements.rs"]
#[allow(clippy::duplicate_mod)]
mod statements;

#[async_trait]
impl Metastore for Sqlite {
    async fn identity(&self, proposed: &Identity) -> Result<Identity> {
        let found = query_as(sql::FOUND_CLUSTER).bind(proposed.cluster).bind(&proposed.peer_key);
        only(found.fetch_all(&mut *self.0.lock().await).await?).map(Identity::from_row)
    }

    async fn bind_bucket(&self, proposed: Uuid) -> Result<Uuid> {
        only(query_scalar(sql::BIND_BUCKET).bind(proposed).fetch_all(&mut *self.0.lock().await).await?)
    }

    async fn write_checkpoint(&self, checkpoint: &Checkpoint) -> Result<bool> {
        let mut connection = self.0.lock().await;
        let mut transaction = connection.begin().await?;
        let Position { number, stamp } = checkpoint.through;
        let advance = query(sql::ADVANCE_CHECKPOINT).bind(checkpoint.previous).bind(number).bind(stamp);
        if advance.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        bulk::for_rows(&mut transaction, "REPLACE INTO state {}", &checkpoint.written, |values, (key, value)| {
            values.push_bind(key.as_slice()).push_bind(value.as_slice());
        })
        .await?;
        bulk::for_rows(&mut transaction, "DELETE FROM state WHERE key IN ({})", &checkpoint.removed, |values, key| {
            values.push_bind(key.as_slice());
        })
        .await?;
        statements::note_copies(&mut transaction, checkpoint).await?;
        bulk::add_rows(&mut transaction, &checkpoint.index).await?;
        bulk::set_cutoffs(&mut transaction, &checkpoint.cutoffs).await?;
        write_aborted(&mut transaction, checkpoint).await?;
        transaction.commit().await?;
        Ok(true)
    }

    async fn trim(&self, age: Duration) -> Result<()> {
        let trim = query("DELETE FROM journal WHERE number < (SELECT through FROM checkpoint) AND time <= $1");
        trim.bind((clock::now() - age).0).execute(&mut *self.0.lock().await).await?;
        Ok(())
    }

    async fn index_rows(&self, set: &[IndexLookup], limit: i64) -> Result<Vec<Vec<Vec<u8>>>> {
        let mut answers = Vec::with_capacity(set.len());
        for IndexLookup { partition, offset, time } in set {
            let rows = query_scalar(INDEX_ROWS).bind(partition.topic.0).bind(partition.index).bind(offset);
            answers.push(rows.bind(time.0).bind(limit).fetch_all(&mut *self.0.lock().await).await?);
        }
        Ok(answers)
    }

    async fn latest_index_row(&self, partition: PartitionId, offset: Offset) -> Result<Option<Vec<u8>>> {
        let row = query_scalar(sql::LATEST_INDEX_ROW).bind(partition.topic.0).bind(partition.index).bind(offset);
        Ok(row.fetch_optional(&mut *self.0.lock().await).await?)
    }

    async fn aborted(&self, set: &[AbortedLookup], limit: i64) -> Result<Vec<Vec<Aborted>>> {
        let mut answers = Vec::with_capacity(set.len());
        for (partition, markers) in set {
            let rows = query_as(ABORTED).bind(partition.topic.0).bind(partition.index);
            let rows = rows.bind(markers.start).bind(markers.end).bind(limit);
            answers.push(rows.fetch_all(&mut *self.0.lock().await).await?.into_iter().map(super::aborted).collect());
        }
        Ok(answers)
    }

    async fn mend_time(&self, may_slew: bool) -> Result<Option<Slew>> {
        Ok(time::mend(&mut *self.0.lock().await, may_slew).await?)
    }

    async fn try_login(&self) -> Result<()> {
        Ok(())
    }

    async fn has_nodes(&self) -> Result<bool> {
        Ok(query_scalar(sql::HAS_NODES).fetch_one(&mut *self.0.lock().await).await?)
    }

    async fn node_id(&self, address: &str) -> Result<NodeId> {
        let connection = &mut *self.0.lock().await;
        match query_scalar(sql::FIND_NODE).bind(address).fetch_optional(&mut *connection).await? {
            Some(id) => Ok(id),
            None => only(query_scalar(sql::ADD_NODE).bind(address).fetch_all(connection).await?),
        }
    }
}

/// SQLite yields a write's returned row before it commits, so such statements are read to their end.
fn only<T>(mut rows: Vec<T>) -> Result<T> {
    Ok(rows.pop().ok_or(sqlx::Error::RowNotFound)?)
}

async fn write_aborted(connection: &mut SqliteConnection, checkpoint: &Checkpoint) -> Result<()> {
    for (id, aborted) in &checkpoint.aborted {
        let insert = query("INSERT INTO aborted VALUES ($1, $2, $3, $4, $5, $6)").bind(id.topic.0).bind(id.index);
        let insert = insert.bind(aborted.marker_offset).bind(aborted.producer).bind(aborted.first_offset);
        insert.bind(aborted.stable_after).execute(&mut *connection).await?;
    }
    for (id, start) in &checkpoint.aborts_kept_from {
        let delete = query("DELETE FROM aborted WHERE topic = $1 AND partition = $2 AND marker_offset < $3");
        delete.bind(id.topic.0).bind(id.index).bind(start).execute(&mut *connection).await?;
    }
    for topic in &checkpoint.deleted_topics {
        query("DELETE FROM aborted WHERE topic = $1").bind(topic.0).execute(&mut *connection).await?;
    }
    Ok(())
}
