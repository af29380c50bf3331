//! A checkpoint's changes to the aborted transactions. Most have none.

use sqlx::{PgConnection, query};

use super::bulk::column;
use crate::pure::ledger::Checkpoint;

pub async fn write(connection: &mut PgConnection, checkpoint: &Checkpoint) -> sqlx::Result<()> {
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
