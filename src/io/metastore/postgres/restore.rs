//! Filling an empty database from a backup. It is one transaction, so a restore that dies leaves the database empty.

use anyhow::ensure;
use sqlx::{PgConnection, query, query_scalar, raw_sql};

use super::checkpoint::write_rows;
use super::snapshot::{TABLES, quoted};
use super::{Postgres, SKIP_NODE_IDS};
use crate::io::metastore::{Identity, Result, Rows, StoreError, StoredEntry};
use crate::pure::ids::NodeId;
use crate::pure::ledger::Checkpoint;

/// The signature of COPY's binary format, with no flags and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_NULL: i32 = -1;
const COPY_TRAILER: i16 = -1;

pub struct Restoring(PgConnection);

impl Postgres {
    /// Fails if a cluster has used the database. An agent that created the tables and was then refused by the bucket
    /// does not count.
    pub async fn check_empty(&self) -> anyhow::Result<()> {
        check_empty(&mut self.target.connect().await?.1).await
    }

    /// Begins the restore's transaction. Its locks keep agents and other restores from writing until it ends.
    pub async fn begin_restore(&self) -> anyhow::Result<Restoring> {
        let (_, mut connection) = self.target.connect().await?;
        let begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL lock_timeout = '1min';
            LOCK cluster, journal IN EXCLUSIVE MODE";
        raw_sql(begin).execute(&mut connection).await.map_err(StoreError::from)?;
        check_empty(&mut connection).await?;
        raw_sql("DELETE FROM cluster; DELETE FROM journal; DELETE FROM nodes")
            .execute(&mut connection)
            .await
            .map_err(StoreError::from)?;
        Ok(Restoring(connection))
    }
}

async fn check_empty(connection: &mut PgConnection) -> anyhow::Result<()> {
    let is_used = "SELECT number > 0 OR EXISTS (SELECT FROM cluster WHERE bucket IS NOT NULL) FROM head";
    let is_used: bool = query_scalar(is_used).fetch_one(connection).await.map_err(StoreError::from)?;
    ensure!(!is_used, "the database is not empty; restore into a new one, or a new --metadata-schema");
    Ok(())
}

impl Restoring {
    pub async fn insert(&mut self, Rows { table, columns, rows }: &Rows) -> anyhow::Result<()> {
        ensure!(
            TABLES.contains(&table.as_str()),
            "the backup has a table {table:?} that this release lacks: upgrade Virga"
        );
        let mut data = COPY_HEADER.to_vec();
        for row in rows {
            data.extend(i16::try_from(row.len())?.to_be_bytes());
            for value in row {
                data.extend(value.as_ref().map_or(Ok(COPY_NULL), |value| value.len().try_into())?.to_be_bytes());
                data.extend_from_slice(value.as_deref().unwrap_or_default());
            }
        }
        data.extend(COPY_TRAILER.to_be_bytes());
        Ok(self.copy(&format!("COPY {table} ({}) FROM STDIN (FORMAT binary)", quoted(columns)), data).await?)
    }

    async fn copy(&mut self, statement: &str, data: Vec<u8>) -> Result<()> {
        let mut copy = self.0.copy_in_raw(statement).await?;
        copy.send(data).await?;
        copy.finish().await?;
        Ok(())
    }

    pub async fn write_checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        query("UPDATE checkpoint SET through = $1").bind(checkpoint.through.number).execute(&mut self.0).await?;
        Ok(write_rows(&mut self.0, checkpoint).await?)
    }

    /// `last` is the entry that the checkpoint ends with.
    pub async fn finish(mut self, identity: &Identity, last: &StoredEntry, node_floor: NodeId) -> anyhow::Result<()> {
        let Identity { cluster, peer_key, bucket, generation } = identity;
        let statements = [
            query("INSERT INTO cluster (id, peer_key, bucket, generation) VALUES ($1, $2, $3, $4)")
                .bind(cluster)
                .bind(peer_key)
                .bind(bucket)
                .bind(i64::from(*generation)),
            query("INSERT INTO journal SELECT through, $1, $2, $3 FROM checkpoint")
                .bind(last.stamp)
                .bind(last.time.0)
                .bind(&last.body),
            query(SKIP_NODE_IDS).bind(node_floor),
            // The replayed entries may have told the ledger of index rewrites that came after the snapshot, and so are
            // not in the restored tables. Raising every revision makes upkeep announce the tables' real state again.
            query("UPDATE partitions SET revision = greatest(revision + 1, now_ms())"),
        ];
        for statement in statements {
            statement.execute(&mut self.0).await.map_err(StoreError::from)?;
        }
        raw_sql("COMMIT").execute(&mut self.0).await.map_err(StoreError::from)?;
        Ok(())
    }
}
