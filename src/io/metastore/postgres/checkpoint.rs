//! Writing a checkpoint's rows. The caller opens the transaction.

use sqlx::{PgConnection, query};

use super::bulk::{self, column};
use super::statements;
use crate::pure::ledger::Checkpoint;
use crate::pure::limits::ROWS_PER_INSERT;

pub async fn write_rows(connection: &mut PgConnection, checkpoint: &Checkpoint) -> sqlx::Result<()> {
    write_state(connection, &checkpoint.written, &checkpoint.removed).await?;
    write_aborted(connection, checkpoint).await?;
    statements::note_copies(connection, checkpoint).await?;
    bulk::add_rows(connection, &checkpoint.index).await?;
    bulk::set_cutoffs(connection, &checkpoint.cutoffs).await
}

pub async fn write_state(
    connection: &mut PgConnection,
    written: &[(Vec<u8>, Vec<u8>)],
    removed: &[Vec<u8>],
) -> sqlx::Result<()> {
    for rows in written.chunks(ROWS_PER_INSERT) {
        let (keys, values): (Vec<&[u8]>, Vec<&[u8]>) = rows.iter().map(|(key, value)| (&key[..], &value[..])).unzip();
        query(
            "INSERT INTO state (key, value) SELECT * FROM unnest($1::bytea[], $2::bytea[])
            ON CONFLICT (key_hash) DO UPDATE SET value = excluded.value",
        )
        .bind(keys)
        .bind(values)
        .execute(&mut *connection)
        .await?;
    }

    query("DELETE FROM state WHERE key_hash = ANY (ARRAY(SELECT sha256(unnest($1::bytea[]))))")
        .bind(removed)
        .execute(&mut *connection)
        .await?;
    Ok(())
}

/// Most checkpoints change no aborted transactions, and then this runs no statement.
async fn write_aborted(connection: &mut PgConnection, checkpoint: &Checkpoint) -> sqlx::Result<()> {
    let Checkpoint { aborted: added, aborts_kept_from: starts, deleted_topics, .. } = checkpoint;
    if !added.is_empty() {
        query(
            "INSERT INTO aborted
            SELECT * FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[])",
        )
        .bind(column(added, |(id, _)| id.topic.0))
        .bind(column(added, |(id, _)| id.index))
        .bind(column(added, |(_, aborted)| aborted.marker_offset))
        .bind(column(added, |(_, aborted)| aborted.producer))
        .bind(column(added, |(_, aborted)| aborted.first_offset))
        .bind(column(added, |(_, aborted)| aborted.stable_after))
        .execute(&mut *connection)
        .await?;
    }
    if !starts.is_empty() {
        query(
            "DELETE FROM aborted USING unnest($1::uuid[], $2::integer[], $3::bigint[]) AS log (topic, partition, start)
            WHERE (aborted.topic, aborted.partition) = (log.topic, log.partition) AND marker_offset < log.start",
        )
        .bind(column(starts, |(id, _)| id.topic.0))
        .bind(column(starts, |(id, _)| id.index))
        .bind(column(starts, |(_, start)| *start))
        .execute(&mut *connection)
        .await?;
    }
    if !deleted_topics.is_empty() {
        let topics = column(deleted_topics, |topic| topic.0);
        query("DELETE FROM aborted WHERE topic = ANY ($1)").bind(topics).execute(connection).await?;
    }
    Ok(())
}
