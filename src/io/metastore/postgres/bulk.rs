//! The statements on the index and its objects that take lists.

use sqlx::{PgConnection, Result, query, query_as, query_scalar};

use crate::io::metastore::inventory::{no_account, partition, tag};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{IndexChange, IndexRow, Revision};
use crate::pure::limits::ROWS_PER_INSERT;
use crate::pure::object::ObjectId;

pub(super) fn column<R, T>(rows: impl IntoIterator<Item = R>, field: impl Fn(R) -> T) -> Vec<T> {
    rows.into_iter().map(field).collect()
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
        .bind(column(rows, |row| row.segment().map(tag)))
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
                since = CASE WHEN used = size OR used + gained = 0 THEN now_ms() ELSE since END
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

pub async fn revise(db: &mut PgConnection, change: &IndexChange) -> Result<()> {
    let shed = change.shed();
    query(
        "INSERT INTO partitions AS p (topic, partition, shed, revision)
        SELECT *, now_ms() FROM unnest($1::uuid[], $2::integer[], $3::bigint[]) ON CONFLICT (topic, partition)
        DO UPDATE SET shed = p.shed + excluded.shed, revision = greatest(p.revision + 1, excluded.revision)",
    )
    .bind(column(shed.keys(), |id| id.topic.0))
    .bind(column(shed.keys(), |id| id.index))
    .bind(column(shed.values(), |bytes| *bytes))
    .execute(db)
    .await
    .map(drop)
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

pub async fn are_used(db: &mut PgConnection, objects: &[ObjectId]) -> Result<Vec<Option<bool>>> {
    let used = "SELECT used > 0 FROM unnest($1::text[]) WITH ORDINALITY AS asked (key, place)
        LEFT JOIN objects USING (key) ORDER BY place";
    query_scalar(used).bind(column(objects, |object| object.key())).fetch_all(db).await
}

pub async fn forget(db: &mut PgConnection, objects: &[ObjectId]) -> Result<()> {
    let forget = query("DELETE FROM objects WHERE key = ANY ($1) AND used = 0");
    forget.bind(column(objects, |object| object.key())).execute(db).await.map(drop)
}
