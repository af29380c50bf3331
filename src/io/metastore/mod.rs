//! The metadata store, and all SQL. It orders and stores; it knows none of the ledger's rules.
//!
//! PostgreSQL is the product. SQLite implements the same operations for `virga dev`, and one test suite runs on both.

mod error;
mod inventory;
mod postgres;
mod sqlite;
#[cfg(test)]
mod tests;
mod time;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use uuid::Uuid;

use crate::pure::ids::{EntryNumber, Incarnation, NodeId, Offset, PartitionId, ProducerId, Timestamp};
use crate::pure::ledger::{Aborted, Attached, Checkpoint, Position};
use crate::pure::object::Generation;
use crate::runtime::clock::Slew;

pub use crate::pure::format::v1::backups::{Rows, StoredEntry};
pub use error::{Refusal, StoreError};
pub use inventory::{Compacted, Inventory, Selected, Selection, Stretch, Swapped, Use};
pub use postgres::{BackupStatus, Examination, OldestSnapshot, Password, Postgres, Restoring, Standby, TABLES};
pub use sqlite::Sqlite;

pub type Store = Arc<dyn Metastore>;
pub type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
pub trait Metastore: JournalStore + Presence + Inventory {
    /// The cluster's identity. If the database has none yet, `proposed` is stored and becomes it.
    async fn identity(&self, proposed: &Identity) -> Result<Identity>;

    /// The id of the cluster's bucket. If the database has none yet, `proposed` is stored and becomes it.
    async fn bind_bucket(&self, proposed: Uuid) -> Result<Uuid>;

    /// Writes the checkpoint in one transaction. A checkpoint holds only what changed since the previous one, so this
    /// writes nothing and gives `false` unless the stored one is that one and the journal holds the new one's last
    /// entry.
    async fn write_checkpoint(&self, checkpoint: &Checkpoint) -> Result<bool>;

    /// Deletes entries that are both before the checkpoint's last and older than `age`. Those that a backup
    /// still needs stay for longer.
    async fn trim(&self, age: Duration) -> Result<()>;

    /// For each look-up, the packed extents of the first `limit` index rows that it finds.
    async fn index_rows(&self, set: &[IndexLookup], limit: i64) -> Result<Vec<Vec<Vec<u8>>>>;

    /// The packed extents of the index row with the largest timestamp, among those that end after `offset`.
    async fn latest_index_row(&self, partition: PartitionId, offset: Offset) -> Result<Option<Vec<u8>>>;

    /// For each look-up, the first `limit` aborted transactions that it finds, ordered by their markers' offsets.
    async fn aborted(&self, set: &[AbortedLookup], limit: i64) -> Result<Vec<Vec<Aborted>>>;

    /// The node id of an advertised address, given out on first use.
    async fn node_id(&self, address: &str) -> Result<NodeId>;

    /// Whether any agent has ever got far enough to have a node id, and so to serve clients.
    async fn has_nodes(&self) -> Result<bool>;

    /// Makes up for a clock that was set back, and gives the slew if it began one. Otherwise it changes nothing.
    async fn mend_time(&self, may_slew: bool) -> Result<Option<Slew>>;

    /// Opens a new connection, and closes it again.
    async fn try_login(&self) -> Result<()>;
}

/// The operations for reading the journal and appending to it.
#[async_trait]
pub trait JournalStore: Send + Sync {
    /// The cluster's id and generation, if it has been founded. They change only when the database is replaced.
    async fn origin(&self) -> Result<Option<(Uuid, Generation)>>;

    /// A page of the entries after `known`. Only one caller at a time reads or appends.
    async fn read(&self, known: Position) -> Result<Page>;

    /// The same, while an append is under way.
    async fn read_aside(&self, known: Position) -> Result<Page>;

    /// Whether entries may have attachments. They save nothing where a single agent reads the journal.
    fn takes_attachments(&self) -> bool;

    /// The bytes of each batch, if the journal still holds its entry.
    async fn attached(&self, batches: &[Attached]) -> Result<Vec<Option<Bytes>>>;

    /// Appends an entry durably, then reads as `read` does.
    async fn append(&self, known: Position, entry: NewEntry<'_>) -> Result<(Appended, Page)>;

    /// Waits until another process may have appended, and gives the entry's number if it is known.
    async fn hint(&self) -> Option<EntryNumber>;

    /// All rows of the checkpoint, from one snapshot.
    async fn load_checkpoint(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>>;

    /// Makes sure that every node id given out from now on is above `floor`.
    async fn skip_node_ids(&self, floor: NodeId) -> Result<()>;
}

/// Which agents are alive, and their leases.
#[async_trait]
pub trait Presence: Send + Sync {
    /// The database's clock, and the journal's time by it. They differ only during a [`Slew`].
    async fn clock(&self) -> Result<(Timestamp, Timestamp)>;

    /// Records that `agent` is alive.
    async fn heartbeat(&self, agent: Incarnation, registration: &str) -> Result<()>;

    /// The registrations of the agents that were alive within `expiry`.
    async fn agents(&self, expiry: Duration) -> Result<Vec<(Incarnation, String)>>;

    /// Removes `agent`, which ends its leases. It also removes the rows of agents that died long ago.
    async fn leave(&self, agent: Incarnation) -> Result<()>;

    /// Takes or keeps a lease, and says whether `agent` holds it now. It takes the lease from a holder that has sent no
    /// heartbeat within `expiry`.
    async fn lease(&self, name: &str, agent: Incarnation, expiry: Duration) -> Result<bool>;
}

#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub cluster: Uuid,
    /// The secret by which agents know each other.
    pub peer_key: Vec<u8>,
    pub bucket: Option<Uuid>,
    pub generation: Generation,
}

impl Identity {
    fn from_row((cluster, peer_key, bucket, stored): (Uuid, Vec<u8>, Option<Uuid>, i64)) -> Identity {
        Identity { cluster, peer_key, bucket, generation: generation(stored) }
    }

    /// The cluster id in Kafka's spelling.
    pub fn name(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.cluster)
    }
}

/// Finds the index rows of a partition that end after `offset` and reach `time`.
#[derive(Clone, Copy)]
pub struct IndexLookup {
    pub partition: PartitionId,
    pub offset: Offset,
    pub time: Timestamp,
}

/// Finds the aborted transactions of a partition whose abort markers lie in a range of offsets.
pub type AbortedLookup = (PartitionId, Range<Offset>);

pub struct NewEntry<'a> {
    pub stamp: i64,
    pub body: &'a [u8],
    /// Stored beside the entry, and left out of the pages that agents read. It may be empty.
    pub attachment: &'a [u8],
    /// The append is refused unless the database's clock is in this range.
    pub clock: RangeInclusive<Timestamp>,
}

#[derive(Debug)]
pub struct Appended {
    /// `None` if the clock was out of range, or the journal does not hold the entry that the caller named.
    pub number: Option<EntryNumber>,
    pub clock: Timestamp,
}

#[derive(Debug)]
pub struct Page {
    pub head: EntryNumber,
    pub checkpointed: EntryNumber,
    /// The stamp of the entry that the caller named as its last, by which it can check that both have the same history.
    /// `None`, with no entries, if the journal has no entry with that number.
    pub anchor: Option<i64>,
    /// Consecutive, from the one after the caller's.
    pub entries: Vec<StoredEntry>,
}

fn aborted((marker_offset, producer, first_offset, stable_after): (Offset, ProducerId, Offset, Offset)) -> Aborted {
    Aborted { producer, first_offset, marker_offset, stable_after }
}

/// Neither database has an unsigned type.
fn generation(stored: i64) -> Generation {
    stored as Generation
}

/// Runs `scripts`, which are numbered from 1 by their order.
fn migrator(scripts: &[(&'static str, &'static str)]) -> Migrator {
    let migration = |(version, &(name, sql)): (i64, &(&'static str, &'static str))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    let mut migrator = Migrator::with_migrations((1..).zip(scripts).map(migration).collect());
    // During a rolling upgrade, old agents start on a database that new ones have migrated.
    migrator.set_ignore_missing(true);
    migrator
}

/// Queries that read the same in both dialects.
mod sql {
    pub const FOUND_CLUSTER: &str = "INSERT INTO cluster (only_row, id, peer_key) VALUES (true, $1, $2)
        ON CONFLICT (only_row) DO UPDATE SET only_row = true RETURNING id, peer_key, bucket, generation";
    pub const ORIGIN: &str = "SELECT id, generation FROM cluster";
    pub const BIND_BUCKET: &str = "UPDATE cluster SET bucket = coalesce(bucket, $1) RETURNING bucket";
    pub const LOAD_CHECKPOINT: &str = "SELECT key, value FROM state";
    pub const ADVANCE_CHECKPOINT: &str = "UPDATE checkpoint SET through = $2
        WHERE through = $1 AND EXISTS (SELECT 1 FROM journal WHERE number = $2 AND stamp = $3)";
    pub const LATEST_INDEX_ROW: &str = "SELECT packed FROM extents
        WHERE topic = $1 AND partition = $2 AND end_offset > $3 ORDER BY max_timestamp DESC, end_offset LIMIT 1";
    pub const HAS_NODES: &str = "SELECT EXISTS (SELECT 1 FROM nodes)";
    pub const FIND_NODE: &str = "SELECT id FROM nodes WHERE address = $1";
    pub const ADD_NODE: &str = "INSERT INTO nodes (address) VALUES ($1)
        ON CONFLICT (address) DO UPDATE SET address = excluded.address RETURNING id";
}
