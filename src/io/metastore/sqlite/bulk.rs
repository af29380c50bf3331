//! The statements on the index and its objects that take lists, mostly run a row at a time. See `postgres/bulk.rs`
//! for what each one does.

use sqlx::query_builder::Separated;
use sqlx::{Connection, QueryBuilder, Result, Sqlite, SqliteConnection, query, query_as, query_scalar};
use uuid::Uuid;

use crate::io::metastore::inventory::{Compacted, FillingRow, StoredRow, Stretch, no_account, revision};
use crate::pure::ids::{EntryNumber, Offset, PartitionId, TopicId};
use crate::pure::ledger::{IndexChange, IndexRow, Revision};
use crate::pure::object::ObjectId;

/// SQLite takes at most 32,766 parameters in a statement, and the widest row has nine.
const ROWS_IN_A_STATEMENT: usize = 1000;

/// Runs a statement with a `VALUES` list of the rows in place of its `{}`. Every statement is handed to another thread and
/// back, so with one for each row a large checkpoint would hold the only connection for many seconds on a busy machine.
pub async fn for_rows<T: Sync>(
    db: &mut SqliteConnection,
    statement: &'static str,
    rows: &[T],
    bind: fn(&mut Separated<'_, Sqlite, &'static str>, &T),
) -> Result<()> {
    let (before, after) = statement.split_once("{}").expect("the statement has a place for its rows");
    for some in rows.chunks(ROWS_IN_A_STATEMENT) {
        let mut builder = QueryBuilder::<Sqlite>::new(before);
        builder.push_values(some, |mut values, row| bind(&mut values, row)).push(after);
        builder.build().persistent(false).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn rows(db: &mut SqliteConnection, stretches: &[Stretch], each: i64) -> Result<Vec<StoredRow>> {
    let mut rows: Vec<StoredRow> = Vec::new();
    for (id, offsets) in stretches {
        let found = query_as::<_, StoredRow>(
            "SELECT topic, partition, due, level, packed FROM extents
            WHERE topic = $1 AND partition = $2 AND end_offset > $3 AND end_offset <= coalesce(
                (SELECT min(end_offset) FROM extents WHERE topic = $1 AND partition = $2 AND end_offset >= $4), $4)
            ORDER BY end_offset LIMIT $5",
        );
        let found = found.bind(id.topic.0).bind(id.index).bind(offsets.start).bind(offsets.end).bind(each);
        rows.extend(found.fetch_all(&mut *db).await?);
    }
    Ok(rows)
}

pub async fn rows_filling(db: &mut SqliteConnection, sizes: &[(PartitionId, i64)]) -> Result<Vec<FillingRow>> {
    let mut rows = Vec::new();
    for (id, size) in sizes {
        let found = query_as::<_, FillingRow>(
            "SELECT topic, partition, due, level, packed, total FROM (
                SELECT *, sum(bytes) OVER (ORDER BY end_offset DESC) AS total FROM extents
                WHERE topic = $1 AND partition = $2
            ) WHERE total >= $3 ORDER BY end_offset DESC LIMIT 1",
        );
        rows.extend(found.bind(id.topic.0).bind(id.index).bind(size).fetch_optional(&mut *db).await?);
    }
    Ok(rows)
}

pub async fn remove_rows(db: &mut SqliteConnection, rows: &[IndexRow]) -> Result<Vec<PartitionId>> {
    let mut missing = Vec::new();
    for row in rows {
        let remove =
            query("DELETE FROM extents WHERE topic = $1 AND partition = $2 AND end_offset = $3 AND packed = $4");
        let remove = remove.bind(row.partition.topic.0).bind(row.partition.index).bind(row.end_offset());
        if remove.bind(row.pack()).execute(&mut *db).await?.rows_affected() == 0 {
            missing.push(row.partition);
        }
    }
    missing.dedup();
    Ok(missing)
}

pub async fn add_rows(db: &mut SqliteConnection, change: &IndexChange) -> Result<()> {
    for_rows(db, "INSERT INTO extents {}", &change.added, |values, row| {
        values
            .push_bind(row.partition.topic.0)
            .push_bind(row.end_offset())
            .push_bind(row.max_timestamp().0)
            .push_bind(row.bytes())
            .push_bind(row.tag())
            .push_bind(row.stage.map(|stage| stage.due.0))
            .push_bind(row.partition.index)
            .push_bind(row.stage.map(|stage| stage.level))
            .push_bind(row.pack());
    })
    .await?;
    for (object, usage) in change.usage() {
        if let Some(size) = usage.size {
            open_accounts(db, &[(object.key(), size.into())]).await?;
        }
        let book = query(
            "UPDATE objects SET used = used + $2,
                since = CASE WHEN used >= size OR used + $2 = 0 THEN (SELECT now FROM clock) ELSE since END
            WHERE key = $1 AND $2 <> 0",
        );
        let booked = book.bind(object.key()).bind(usage.gained).execute(&mut *db).await?;
        if usage.gained > 0 && booked.rows_affected() == 0 {
            return Err(no_account(&object.key()));
        }
    }
    Ok(())
}

pub async fn open_accounts(db: &mut SqliteConnection, objects: &[(String, i64)]) -> Result<u64> {
    let mut opened = 0;
    for (key, size) in objects {
        let open = query("INSERT INTO objects VALUES ($1, $2, 0, (SELECT now FROM clock)) ON CONFLICT DO NOTHING");
        opened += open.bind(key).bind(size).execute(&mut *db).await?.rows_affected();
    }
    Ok(opened)
}

pub async fn revise(db: &mut SqliteConnection, change: &IndexChange) -> Result<Vec<(PartitionId, Revision)>> {
    let mut revisions = Vec::new();
    for (id, shed) in change.shed() {
        let revise = query_as(
            "INSERT INTO partitions (topic, partition, shed, revision) VALUES ($1, $2, $3, (SELECT now FROM clock))
            ON CONFLICT DO UPDATE SET shed = shed + $3, revision = max(revision + 1, excluded.revision)
            RETURNING topic, partition, revision, shed",
        );
        let revised = revise.bind(id.topic.0).bind(id.index).bind(shed).fetch_all(&mut *db).await?;
        revisions.extend(revised.into_iter().map(revision));
    }
    Ok(revisions)
}

pub async fn mark_announced(db: &mut SqliteConnection, revisions: &[(PartitionId, Revision)]) -> Result<()> {
    for (id, revision) in revisions {
        let mark = query("UPDATE partitions SET announced = max(announced, $3) WHERE topic = $1 AND partition = $2");
        mark.bind(id.topic.0).bind(id.index).bind(revision.number).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn set_cutoffs(db: &mut SqliteConnection, cutoffs: &[(PartitionId, Offset)]) -> Result<()> {
    let set = "INSERT INTO partitions (topic, partition, cutoff) {} ON CONFLICT DO UPDATE SET cutoff = excluded.cutoff";
    for_rows(db, set, cutoffs, |values, (id, cutoff)| {
        values.push_bind(id.topic.0).push_bind(id.index).push_bind(*cutoff);
    })
    .await
}

pub async fn clear_cutoffs(db: &mut SqliteConnection, cutoffs: &[(PartitionId, Offset)]) -> Result<()> {
    for (id, cutoff) in cutoffs {
        let clear = match *cutoff {
            Offset::MAX => "DELETE FROM partitions WHERE topic = $1 AND partition = $2 AND cutoff = $3",
            _ => "UPDATE partitions SET cutoff = NULL WHERE topic = $1 AND partition = $2 AND cutoff = $3",
        };
        query(clear).bind(id.topic.0).bind(id.index).bind(cutoff).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn compacted(db: &mut SqliteConnection, topics: &[TopicId]) -> Result<Vec<(Uuid, i32, Offset, Option<i64>)>> {
    let mut rows = Vec::new();
    for topic in topics {
        let found = query_as::<_, (Uuid, i32, Offset, Option<i64>)>(
            "SELECT topic, partition, compacted, revisit FROM partitions
            WHERE topic = $1 AND (compacted > 0 OR revisit IS NOT NULL)",
        );
        rows.extend(found.bind(topic.0).fetch_all(&mut *db).await?);
    }
    Ok(rows)
}

pub async fn set_compacted(db: &mut SqliteConnection, partitions: &[(PartitionId, Compacted)]) -> Result<()> {
    for (id, compacted) in partitions {
        let set = query(
            "INSERT INTO partitions (topic, partition, compacted, revisit) VALUES ($1, $2, $3, $4)
            ON CONFLICT DO UPDATE SET compacted = $3, revisit = $4",
        );
        let set = set.bind(id.topic.0).bind(id.index).bind(compacted.until).bind(compacted.revisit.stored());
        set.execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn give_up_copies(db: &mut SqliteConnection, notes: &[EntryNumber], objects: &[(String, i64)]) -> Result<()> {
    for through in notes {
        query("DELETE FROM copies WHERE through = $1").bind(through).execute(&mut *db).await?;
    }
    for (key, size) in objects {
        let resize = query("UPDATE objects SET size = $2, since = 0 WHERE key = $1 AND used > 0");
        resize.bind(key).bind(size).execute(&mut *db).await?;
    }
    Ok(())
}

pub async fn partly_used(db: &mut SqliteConnection, objects: &[ObjectId]) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for object in objects {
        let key = query_scalar::<_, String>("SELECT key FROM objects WHERE key = $1 AND used > 0 AND used < size");
        keys.extend(key.bind(object.key()).fetch_optional(&mut *db).await?);
    }
    Ok(keys)
}

pub async fn are_used(db: &mut SqliteConnection, objects: &[ObjectId]) -> Result<Vec<Option<bool>>> {
    let mut used = Vec::new();
    for object in objects {
        let account = query_scalar("SELECT used > 0 FROM objects WHERE key = $1").bind(object.key());
        used.push(account.fetch_optional(&mut *db).await?);
    }
    Ok(used)
}

pub async fn forget(db: &mut SqliteConnection, objects: &[ObjectId]) -> Result<()> {
    let mut transaction = db.begin().await?;
    for object in objects {
        query("DELETE FROM objects WHERE key = $1 AND used = 0").bind(object.key()).execute(&mut *transaction).await?;
    }
    transaction.commit().await
}
