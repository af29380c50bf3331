//! The metadata store in one SQLite file, for a single process that has locked its folder.

mod bulk;
mod time;

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection, query, query_as, query_scalar};
use tokio::sync::{Mutex, MutexGuard};
use uuid::Uuid;

use super::{
    AbortedLookup, Appended, Identity, IndexLookup, JournalStore, Metastore, NewEntry, Page, Presence, Result,
    StoredEntry, generation, migrator, sql,
};
use crate::pure::ids::{EntryNumber, Incarnation, NodeId, Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Aborted, Attached, Checkpoint, Position};
use crate::pure::limits::{PAGE_BYTES, PAGE_ENTRIES};
use crate::pure::object::Generation;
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
        let (cluster, peer_key, bucket, stored) = only(found.fetch_all(&mut *self.0.lock().await).await?)?;
        Ok(Identity { cluster, peer_key, bucket, generation: generation(stored) })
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
        for (key, value) in &checkpoint.written {
            query("REPLACE INTO state VALUES ($1, $2)").bind(key).bind(value).execute(&mut *transaction).await?;
        }
        for key in &checkpoint.removed {
            query("DELETE FROM state WHERE key = $1").bind(key).execute(&mut *transaction).await?;
        }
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

#[async_trait]
impl JournalStore for Sqlite {
    async fn origin(&self) -> Result<Option<(Uuid, Generation)>> {
        let origin = query_as(sql::ORIGIN).fetch_optional(&mut *self.0.lock().await).await?;
        Ok(origin.map(|(cluster, stored)| (cluster, generation(stored))))
    }

    async fn read(&self, known: Position) -> Result<Page> {
        read_page(&mut *self.0.lock().await, known).await
    }

    async fn read_aside(&self, known: Position) -> Result<Page> {
        self.read(known).await
    }

    fn takes_attachments(&self) -> bool {
        false
    }

    async fn attached(&self, batches: &[Attached]) -> Result<Vec<Option<Bytes>>> {
        Ok(vec![None; batches.len()])
    }

    async fn append(&self, known: Position, entry: NewEntry<'_>) -> Result<(Appended, Page)> {
        let connection = &mut *self.0.lock().await;
        let clock = clock::now();
        let insert = query_scalar(
            "INSERT INTO journal
            SELECT number + 1, $1, max(time, $2), $3 FROM journal
            WHERE number = (SELECT max(number) FROM journal) AND $4
                AND EXISTS (SELECT 1 FROM journal WHERE number = $5 AND stamp = $6)
            RETURNING number",
        );
        let insert = insert.bind(entry.stamp).bind(clock.0).bind(entry.body).bind(entry.clock.contains(&clock));
        let number = insert.bind(known.number).bind(known.stamp).fetch_all(&mut *connection).await?.pop();
        Ok((Appended { number, clock }, read_page(connection, known).await?))
    }

    async fn hint(&self) -> Option<EntryNumber> {
        std::future::pending().await
    }

    async fn load_checkpoint(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        Ok(query_as(sql::LOAD_CHECKPOINT).fetch_all(&mut *self.0.lock().await).await?)
    }

    async fn skip_node_ids(&self, floor: NodeId) -> Result<()> {
        let skip = query("UPDATE sqlite_sequence SET seq = max(seq, $1) WHERE name = 'nodes'").bind(floor);
        skip.execute(&mut *self.0.lock().await).await?;
        Ok(())
    }
}

#[async_trait]
impl Presence for Sqlite {
    async fn clock(&self) -> Result<(Timestamp, Timestamp)> {
        Ok(time::read(&mut *self.0.lock().await).await?)
    }

    async fn heartbeat(&self, agent: Incarnation, registration: &str) -> Result<()> {
        let beat =
            query("REPLACE INTO agents VALUES ($1, $2, $3)").bind(agent.0).bind(clock::now().0).bind(registration);
        beat.execute(&mut *self.0.lock().await).await?;
        Ok(())
    }

    async fn agents(&self, expiry: Duration) -> Result<Vec<(Incarnation, String)>> {
        let alive = query_as("SELECT incarnation, card FROM agents WHERE seen > $1").bind((clock::now() - expiry).0);
        let alive: Vec<(Uuid, String)> = alive.fetch_all(&mut *self.0.lock().await).await?;
        Ok(alive.into_iter().map(|(id, registration)| (Incarnation(id), registration)).collect())
    }

    async fn leave(&self, agent: Incarnation) -> Result<()> {
        query("DELETE FROM agents WHERE incarnation = $1").bind(agent.0).execute(&mut *self.0.lock().await).await?;
        Ok(())
    }

    async fn lease(&self, name: &str, agent: Incarnation, expiry: Duration) -> Result<bool> {
        let take = query(
            "INSERT INTO leases VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET holder = $2
            WHERE holder = $2 OR NOT EXISTS (SELECT 1 FROM agents WHERE incarnation = holder AND seen > $3)",
        );
        let take = take.bind(name).bind(agent.0).bind((clock::now() - expiry).0);
        Ok(take.execute(&mut *self.0.lock().await).await?.rows_affected() == 1)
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

async fn read_page(connection: &mut SqliteConnection, known: Position) -> Result<Page> {
    let bounds = "SELECT (SELECT max(number) FROM journal), through, (SELECT stamp FROM journal WHERE number = $1) FROM checkpoint";
    let (head, checkpointed, anchor) = query_as(bounds).bind(known.number).fetch_one(&mut *connection).await?;
    let mut page = Page { head, checkpointed, anchor, entries: Vec::new() };
    if page.anchor.is_some() && head > known.number {
        let entries = query_as("SELECT stamp, time, body FROM journal WHERE number > $1 ORDER BY number LIMIT $2");
        let mut rows = entries.bind(known.number).bind(PAGE_ENTRIES).fetch(connection);
        let mut bytes = 0;
        while bytes < PAGE_BYTES
            && let Some((stamp, time, body)) = rows.try_next().await?
        {
            bytes += Vec::len(&body) as i64;
            page.entries.push(StoredEntry { stamp, time: Timestamp(time), body });
        }
    }
    Ok(page)
}
