//! The statements on the index and its objects that take lists.

use sqlx::{PgConnection, Result, query, query_as, query_scalar};
use uuid::Uuid;

use crate::io::metastore::inventory::{Compacted, FillingRow, StoredRow, Stretch, no_account, partition, revision};
use crate::pure::ids::{EntryNumber, Offset, PartitionId, TopicId};
use crate::pure::ledger::{IndexChange, IndexRow, Revision};
use crate::pure::limits::ROWS_PER_INSERT;
use crate::pure::object::ObjectId;

pub(super) fn column<R, T>(rows: impl IntoIterator<Item = R>, field: impl Fn(R) -> T) -> Vec<T> {
    rows.into_iter().map(field).collect()
}

pub async fn rows(db: &mut PgConnection, stretches: &[Stretch], each: i64) -> Result<Vec<StoredRow>> {
    query_as(
        "SELECT w.topic, w.partition, due, level, packed
        FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::bigint[]) WITH ORDINALITY
            AS w (topic, partition, low, high, place),
        LATERAL (
            SELECT end_offset, due, level, packed FROM extents e
            WHERE (e.topic, e.partition) = (w.topic, w.partition) AND e.end_offset > w.low
                AND e.end_offset <= coalesce((
                    SELECT min(l.end_offset) FROM extents l
                    WHERE (l.topic, l.partition) = (w.topic, w.partition) AND l.end_offset >= w.high
                ), w.high)
            ORDER BY end_offset LIMIT $5
        ) AS found ORDER BY place, end_offset",
    )
    .bind(column(stretches, |(id, _)| id.topic.0))
    .bind(column(stretches, |(id, _)| id.index))
    .bind(column(stretches, |(_, offsets)| offsets.start))
    .bind(column(stretches, |(_, offsets)| offsets.end))
    .bind(each)
    .fetch_all(db)
    .await
}

pub async fn rows_filling(db: &mut PgConnection, sizes: &[(PartitionId, i64)]) -> Result<Vec<FillingRow>> {
    query_as(
        "SELECT w.topic, w.partition, due, level, packed, total
        FROM unnest($1::uuid[], $2::integer[], $3::bigint[]) AS w (topic, partition, size), LATERAL (
            SELECT * FROM (
                SELECT end_offset, due, level, packed, (sum(bytes) OVER (ORDER BY end_offset DESC))::bigint AS total
                FROM extents e WHERE (e.topic, e.partition) = (w.topic, w.partition)
            ) AS newest_first WHERE total >= w.size ORDER BY end_offset DESC LIMIT 1
        ) AS found",
    )
    .bind(column(sizes, |(id, _)| id.topic.0))
    .bind(column(sizes, |(id, _)| id.index))
    .bind(column(sizes, |(_, size)| *size))
    .fetch_all(db)
    .await
}

/// Gives the partitions of the rows that are not there.
pub async fn remove_rows(db: &mut PgConnection, rows: &[IndexRow]) -> Result<Vec<PartitionId>> {
    let missing = query_as(
        "WITH named (topic, partition, end_offset, packed) AS (
            SELECT * FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::bytea[])
        ), removed AS (
            DELETE FROM extents e USING named n
            WHERE (e.topic, e.partition, e.end_offset, e.packed) = (n.topic, n.partition, n.end_offset, n.packed)
            RETURNING e.topic, e.partition, e.end_offset
        )
        SELECT DISTINCT topic, partition FROM (SELECT topic, partition, end_offset FROM named EXCEPT TABLE removed) AS missing",
    )
    .bind(column(rows, |row| row.partition.topic.0))
    .bind(column(rows, |row| row.partition.index))
    .bind(column(rows, IndexRow::end_offset))
    .bind(column(rows, IndexRow::pack));
    Ok(column(missing.fetch_all(db).await?, |(topic, index)| partition(topic, index)))
}

/// Adds a change's rows, and books the whole change in the objects' accounts.
pub async fn add_rows(db: &mut PgConnection, change: &IndexChange) -> Result<()> {
    for rows in change.added.chunks(ROWS_PER_INSERT) {
        query(
            "INSERT INTO extents SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::bigint[],
                $5::bigint[], $6::bigint[], $7::integer[], $8::smallint[], $9::bytea[])",
        )
        .bind(column(rows, |row| row.partition.topic.0))
        .bind(column(rows, IndexRow::end_offset))
        .bind(column(rows, |row| row.max_timestamp().0))
        .bind(column(rows, IndexRow::bytes))
        .bind(column(rows, IndexRow::tag))
        .bind(column(rows, |row| row.stage.map(|stage| stage.due.0)))
        .bind(column(rows, |row| row.partition.index))
        .bind(column(rows, |row| row.stage.map(|stage| stage.level)))
        .bind(column(rows, IndexRow::pack))
        .execute(&mut *db)
        .await?;
    }

    let usage = change.usage();
    let new: Vec<_> = usage.iter().filter_map(|(object, usage)| Some((object.key(), usage.size?.into()))).collect();
    open_accounts(db, &new).await?;
    let unbooked: Option<String> = query_scalar(
        "WITH change (key, gained) AS (SELECT * FROM unnest($1::text[], $2::bigint[])), booked AS (
            UPDATE objects SET used = used + gained,
                since = CASE WHEN used >= size OR used + gained = 0 THEN now_ms() ELSE since END
            FROM change WHERE objects.key = change.key AND gained <> 0 RETURNING objects.key
        )
        SELECT key FROM change WHERE gained > 0 EXCEPT TABLE booked LIMIT 1",
    )
    .bind(column(usage.keys(), |object| object.key()))
    .bind(column(usage.values(), |usage| usage.gained))
    .fetch_optional(db)
    .await?;
    unbooked.map_or(Ok(()), |key| Err(no_account(&key)))
}

/// Takes keys with their sizes, and gives how many were new.
pub async fn open_accounts(db: &mut PgConnection, objects: &[(String, i64)]) -> Result<u64> {
    let open =
        query("INSERT INTO objects SELECT *, 0, now_ms() FROM unnest($1::text[], $2::bigint[]) ON CONFLICT DO NOTHING");
    let open = open.bind(column(objects, |(key, _)| key.as_str())).bind(column(objects, |(_, size)| *size));
    Ok(open.execute(db).await?.rows_affected())
}

pub async fn revise(db: &mut PgConnection, change: &IndexChange) -> Result<Vec<(PartitionId, Revision)>> {
    let shed = change.shed();
    let revised = query_as(
        "INSERT INTO partitions AS p (topic, partition, shed, revision)
        SELECT *, now_ms() FROM unnest($1::uuid[], $2::integer[], $3::bigint[]) ON CONFLICT (topic, partition)
        DO UPDATE SET shed = p.shed + excluded.shed, revision = greatest(p.revision + 1, excluded.revision)
        RETURNING topic, partition, revision, shed",
    )
    .bind(column(shed.keys(), |id| id.topic.0))
    .bind(column(shed.keys(), |id| id.index))
    .bind(column(shed.values(), |bytes| *bytes));
    Ok(column(revised.fetch_all(db).await?, revision))
}

pub async fn mark_announced(db: &mut PgConnection, revisions: &[(PartitionId, Revision)]) -> Result<()> {
    query(
        "UPDATE partitions p SET announced = greatest(announced, number)
        FROM unnest($1::uuid[], $2::integer[], $3::bigint[]) AS told (topic, partition, number)
        WHERE (p.topic, p.partition) = (told.topic, told.partition)",
    )
    .bind(column(revisions, |(id, _)| id.topic.0))
    .bind(column(revisions, |(id, _)| id.index))
    .bind(column(revisions, |(_, revision)| revision.number))
    .execute(db)
    .await
    .map(drop)
}

pub async fn set_cutoffs(db: &mut PgConnection, cutoffs: &[(PartitionId, Offset)]) -> Result<()> {
    query(
        "INSERT INTO partitions (topic, partition, cutoff) SELECT * FROM unnest($1::uuid[], $2::integer[], $3::bigint[])
        ON CONFLICT (topic, partition) DO UPDATE SET cutoff = excluded.cutoff",
    )
    .bind(column(cutoffs, |(id, _)| id.topic.0))
    .bind(column(cutoffs, |(id, _)| id.index))
    .bind(column(cutoffs, |(_, cutoff)| *cutoff))
    .execute(db)
    .await
    .map(drop)
}

pub async fn clear_cutoffs(db: &mut PgConnection, cutoffs: &[(PartitionId, Offset)]) -> Result<()> {
    query(
        "WITH done (topic, partition, cutoff) AS (SELECT * FROM unnest($1::uuid[], $2::integer[], $3::bigint[])),
        deleted AS (
            DELETE FROM partitions p USING done
            WHERE (p.topic, p.partition, p.cutoff) = (done.topic, done.partition, done.cutoff) AND done.cutoff = $4
        )
        UPDATE partitions p SET cutoff = NULL FROM done
        WHERE (p.topic, p.partition, p.cutoff) = (done.topic, done.partition, done.cutoff) AND done.cutoff < $4",
    )
    .bind(column(cutoffs, |(id, _)| id.topic.0))
    .bind(column(cutoffs, |(id, _)| id.index))
    .bind(column(cutoffs, |(_, cutoff)| *cutoff))
    .bind(Offset::MAX)
    .execute(db)
    .await
    .map(drop)
}

pub async fn compacted(db: &mut PgConnection, topics: &[TopicId]) -> Result<Vec<(Uuid, i32, Offset, Option<i64>)>> {
    let compacted = "SELECT topic, partition, compacted, revisit FROM partitions
        WHERE topic = ANY ($1) AND (compacted > 0 OR revisit IS NOT NULL)";
    query_as(compacted).bind(column(topics, |topic| topic.0)).fetch_all(db).await
}

pub async fn set_compacted(db: &mut PgConnection, partitions: &[(PartitionId, Compacted)]) -> Result<()> {
    query(
        "INSERT INTO partitions (topic, partition, compacted, revisit)
        SELECT * FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::bigint[])
        ON CONFLICT (topic, partition) DO UPDATE SET compacted = excluded.compacted, revisit = excluded.revisit",
    )
    .bind(column(partitions, |(id, _)| id.topic.0))
    .bind(column(partitions, |(id, _)| id.index))
    .bind(column(partitions, |(_, compacted)| compacted.until))
    .bind(column(partitions, |(_, compacted)| compacted.revisit.stored()))
    .execute(db)
    .await
    .map(drop)
}

/// Takes the notes, and the keys of their objects with their full sizes.
pub async fn give_up_copies(db: &mut PgConnection, notes: &[EntryNumber], objects: &[(String, i64)]) -> Result<()> {
    query(
        "WITH gone AS (DELETE FROM copies WHERE through = ANY ($1))
        UPDATE objects SET size = whole.size, since = 0 FROM unnest($2::text[], $3::bigint[]) AS whole (key, size)
        WHERE objects.key = whole.key AND used > 0",
    )
    .bind(notes)
    .bind(column(objects, |(key, _)| key.as_str()))
    .bind(column(objects, |(_, size)| *size))
    .execute(db)
    .await
    .map(drop)
}

pub async fn partly_used(db: &mut PgConnection, objects: &[ObjectId]) -> Result<Vec<String>> {
    let keys = query_scalar("SELECT key FROM objects WHERE key = ANY ($1) AND used > 0 AND used < size");
    keys.bind(column(objects, |object| object.key())).fetch_all(db).await
}

pub async fn are_used(db: &mut PgConnection, objects: &[ObjectId]) -> Result<Vec<Option<bool>>> {
    let used = "SELECT used > 0 FROM unnest($1::text[]) WITH ORDINALITY AS asked (key, place)
        LEFT JOIN objects USING (key) ORDER BY place";
    query_scalar(used).bind(column(objects, |object| object.key())).fetch_all(db).await
}

pub async fn forget(db: &mut PgConnection, objects: &[ObjectId]) -> Result<()> {
    let forget = query("DELETE FROM objects WHERE key = ANY ($1) AND used = 0");
    forget.bind(column(objects, |object| object.key())).execute(db).await.map(drop)
}
