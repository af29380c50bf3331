//! The metadata store on PostgreSQL.

mod backup;
mod bulk;
mod checkpoint;
mod connect;
mod examine;
mod explain;
mod hosts;
mod journal;
mod listener;
mod lookups;
mod migrate;
mod oldest_snapshot;
mod password;
mod pool;
mod presence;
mod rds;
mod restore;
mod snapshot;
mod time;
mod trial;
mod url;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use sqlx::{Connection, PgConnection, query, query_as, query_scalar};
use uuid::Uuid;

use super::{
    AbortedLookup, Appended, Identity, IndexLookup, JournalStore, Metastore, NewEntry, Page, Result, generation, sql,
};
use crate::pure::ids::{EntryNumber, NodeId, Offset, PartitionId, millis};
use crate::pure::ledger::{Aborted, Attached, Checkpoint, Position};
use crate::pure::limits::{
    BACKUP_PATIENCE, CHORE_CONNECTIONS, CONNECTION_PATIENCE, DATABASE_BULK_TIMEOUT as BULK, DATABASE_CONNECTIONS,
    DATABASE_TIMEOUT as QUICK, UPKEEP_CONNECTIONS,
};
use crate::pure::object::Generation;
use crate::runtime::clock::Slew;
use connect::Target;
use journal::JournalLink;
use listener::Listener;
use pool::{Connections, Pool, Session};

pub use backup::BackupStatus;
pub use examine::{Examination, Standby};
pub use oldest_snapshot::OldestSnapshot;
pub use password::Password;
pub use restore::Restoring;
pub use snapshot::TABLES;

const SKIP_NODE_IDS: &str =
    "SELECT setval('nodes_id_seq', greatest(last_value, $1, (SELECT max(id) FROM nodes))) FROM nodes_id_seq";
/// Logical replication copies the rows of `nodes` but not their sequence.
const CATCH_UP_NODE_IDS: &str = "SELECT setval('nodes_id_seq', newest)
    FROM nodes_id_seq, (SELECT max(id) AS newest FROM nodes) AS known WHERE newest > last_value - (NOT is_called)::int";

pub struct Postgres {
    target: Target,
    journal: JournalLink,
    listener: Listener,
    /// It has a connection of its own, so that no other work can make the agent look dead.
    heartbeats: Pool,
    /// Index look-ups, which clients wait for and which come in bursts.
    lookups: Pool,
    /// Reads of the journal while an append has its connection. They must not queue behind such a burst.
    barriers: Pool,
    /// Checkpoints, leases and backups, which must not queue behind such a burst.
    chores: Pool,
    /// Its statements are long and wait for each other.
    upkeep: Pool,
}

impl Postgres {
    /// Connects and migrates. The error is one line that names the cause and the fix, and no password.
    pub async fn open(url: &str, schema: &str, password: Password) -> anyhow::Result<Postgres> {
        let target = Target::parse(url, schema, password)?;
        target.migrate().await?;
        Ok(Postgres::on(target))
    }

    /// Connects to a cluster's tables without creating or upgrading any.
    pub async fn existing(url: &str, schema: &str, password: Password) -> anyhow::Result<Postgres> {
        let target = Target::parse(url, schema, password)?;
        target.find_cluster().await?;
        Ok(Postgres::on(target))
    }

    fn on(target: Target) -> Postgres {
        let shared = Connections::new(&target);
        Postgres {
            journal: JournalLink::new(&target),
            listener: Listener::new(&target),
            heartbeats: Pool::new(&Connections::new(&target), 1, Duration::ZERO),
            lookups: Pool::new(&shared, DATABASE_CONNECTIONS, Duration::ZERO),
            barriers: Pool::new(&shared, 1, Duration::ZERO),
            chores: Pool::new(&shared, CHORE_CONNECTIONS, CONNECTION_PATIENCE),
            upkeep: Pool::new(&shared, UPKEEP_CONNECTIONS, CONNECTION_PATIENCE),
            target,
        }
    }

    async fn session<T, F>(&self, work: impl FnOnce(Session) -> F) -> Result<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        self.upkeep.run(BULK, work).await
    }
}

/// The store that `statements` is compiled for.
type Backend = Postgres;
type BackendConnection = PgConnection;

#[path = "../inventory/statements.rs"]
mod statements;

#[async_trait]
impl Metastore for Postgres {
    async fn identity(&self, proposed: &Identity) -> Result<Identity> {
        let found = query_as(sql::FOUND_CLUSTER).bind(proposed.cluster).bind(&proposed.peer_key);
        let row = self.chores.run(QUICK, async |mut db| found.fetch_one(&mut *db).await).await?;
        Ok(Identity::from_row(row))
    }

    async fn bind_bucket(&self, proposed: Uuid) -> Result<Uuid> {
        self.chores
            .run(QUICK, async |mut db| query_scalar(sql::BIND_BUCKET).bind(proposed).fetch_one(&mut *db).await)
            .await
    }

    async fn write_checkpoint(&self, checkpoint: &Checkpoint) -> Result<bool> {
        let write = async |mut db: Session| {
            let mut transaction = db.begin().await?;
            let Position { number, stamp } = checkpoint.through;
            let advance = query(sql::ADVANCE_CHECKPOINT).bind(checkpoint.previous).bind(number).bind(stamp);
            if advance.execute(&mut *transaction).await?.rows_affected() == 0 {
                return transaction.rollback().await.map(|()| false);
            }
            checkpoint::write_rows(&mut transaction, checkpoint).await?;
            transaction.commit().await.map(|()| true)
        };
        self.chores.run(BULK, write).await
    }

    async fn trim(&self, age: Duration) -> Result<()> {
        let trim = query(
            "DELETE FROM journal WHERE number >= (SELECT oldest_entry()) AND number < (SELECT through FROM checkpoint)
                AND time <= (SELECT now_ms() - $1)
                AND (number < (SELECT coalesce(through, number) FROM backup, head) OR time <= (SELECT now_ms() - $2))",
        );
        self.chores
            .run(BULK, async |mut db| {
                trim.bind(millis(age)).bind(millis(BACKUP_PATIENCE)).execute(&mut *db).await.map(drop)
            })
            .await
    }

    async fn index_rows(&self, set: &[IndexLookup], limit: i64) -> Result<Vec<Vec<Vec<u8>>>> {
        self.lookups.run(QUICK, async |mut db| lookups::index_rows(&mut db, set, limit).await).await
    }

    async fn latest_index_row(&self, partition: PartitionId, offset: Offset) -> Result<Option<Vec<u8>>> {
        let row = query_scalar(sql::LATEST_INDEX_ROW).bind(partition.topic.0).bind(partition.index).bind(offset);
        self.lookups.run(QUICK, async |mut db| row.fetch_optional(&mut *db).await).await
    }

    async fn aborted(&self, set: &[AbortedLookup], limit: i64) -> Result<Vec<Vec<Aborted>>> {
        self.lookups.run(QUICK, async |mut db| lookups::aborted(&mut db, set, limit).await).await
    }

    async fn mend_time(&self, may_slew: bool) -> Result<Option<Slew>> {
        self.chores.run(QUICK, async |mut db| time::mend(&mut db, may_slew).await).await
    }

    async fn try_login(&self) -> Result<()> {
        connect::within(QUICK, self.target.connect().await?.1.close()).await
    }

    async fn has_nodes(&self) -> Result<bool> {
        self.chores.run(QUICK, async |mut db| query_scalar(sql::HAS_NODES).fetch_one(&mut *db).await).await
    }

    async fn node_id(&self, address: &str) -> Result<NodeId> {
        let find_or_add = async |mut db: Session| {
            // Looking first keeps restarts from using up ids.
            if let Some(id) = query_scalar(sql::FIND_NODE).bind(address).fetch_optional(&mut *db).await? {
                return Ok(id);
            }
            query(CATCH_UP_NODE_IDS).execute(&mut *db).await?;
            query_scalar(sql::ADD_NODE).bind(address).fetch_one(&mut *db).await
        };
        self.chores.run(QUICK, find_or_add).await
    }
}

#[async_trait]
impl JournalStore for Postgres {
    async fn origin(&self) -> Result<Option<(Uuid, Generation)>> {
        let origin =
            self.chores.run(QUICK, async |mut db| query_as(sql::ORIGIN).fetch_optional(&mut *db).await).await?;
        Ok(origin.map(|(cluster, stored)| (cluster, generation(stored))))
    }

    async fn read(&self, known: Position) -> Result<Page> {
        self.journal.read(known).await
    }

    async fn read_aside(&self, known: Position) -> Result<Page> {
        journal::page(
            &self.barriers.run(QUICK, async |mut db| journal::entries(known).fetch_one(&mut *db).await).await?,
        )
    }

    fn takes_attachments(&self) -> bool {
        true
    }

    async fn attached(&self, batches: &[Attached]) -> Result<Vec<Option<Bytes>>> {
        let rows = self.lookups.run(QUICK, async |mut db| journal::attached(batches).fetch_all(&mut *db).await).await?;
        rows.iter().map(journal::attached_bytes).collect()
    }

    async fn append(&self, known: Position, entry: NewEntry<'_>) -> Result<(Appended, Page)> {
        self.journal.append(known, entry).await
    }

    async fn hint(&self) -> Option<EntryNumber> {
        self.listener.next().await
    }

    async fn load_checkpoint(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.chores.run(BULK, async |mut db| query_as(sql::LOAD_CHECKPOINT).fetch_all(&mut *db).await).await
    }

    async fn skip_node_ids(&self, floor: NodeId) -> Result<()> {
        self.chores.run(QUICK, async |mut db| query(SKIP_NODE_IDS).bind(floor).execute(&mut *db).await.map(drop)).await
    }
}
