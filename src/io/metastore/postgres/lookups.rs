//! Readers' look-ups, many partitions to a query.

use sqlx::{PgConnection, query_as};

use super::bulk::column;
use crate::io::metastore::{AbortedLookup, IndexLookup, aborted as to_aborted};
use crate::pure::ledger::Aborted;

const INDEX_ROWS: &str = "SELECT asked.place, found.packed
    FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::bigint[])
        WITH ORDINALITY AS asked (topic, partition, start, reached, place),
    LATERAL (SELECT end_offset, packed FROM extents
        WHERE topic = asked.topic AND partition = asked.partition
            AND end_offset > asked.start AND max_timestamp >= asked.reached
        ORDER BY end_offset LIMIT $5) AS found
    ORDER BY asked.place, found.end_offset";

const ABORTED: &str = "SELECT asked.place, found.*
    FROM unnest($1::uuid[], $2::integer[], $3::bigint[], $4::bigint[])
        WITH ORDINALITY AS asked (topic, partition, start, stop, place),
    LATERAL (SELECT marker_offset, producer, first_offset, stable_after FROM aborted
        WHERE topic = asked.topic AND partition = asked.partition
            AND marker_offset >= asked.start AND marker_offset < asked.stop
        ORDER BY marker_offset LIMIT $5) AS found
    ORDER BY asked.place, found.marker_offset";

pub async fn index_rows(db: &mut PgConnection, set: &[IndexLookup], limit: i64) -> sqlx::Result<Vec<Vec<Vec<u8>>>> {
    let rows = query_as(INDEX_ROWS)
        .bind(column(set, |lookup| lookup.partition.topic.0))
        .bind(column(set, |lookup| lookup.partition.index))
        .bind(column(set, |lookup| lookup.offset))
        .bind(column(set, |lookup| lookup.time.0));
    Ok(by_place(set.len(), rows.bind(limit).fetch_all(db).await?))
}

pub async fn aborted(db: &mut PgConnection, set: &[AbortedLookup], limit: i64) -> sqlx::Result<Vec<Vec<Aborted>>> {
    let rows = query_as(ABORTED)
        .bind(column(set, |(partition, _)| partition.topic.0))
        .bind(column(set, |(partition, _)| partition.index))
        .bind(column(set, |(_, markers)| markers.start))
        .bind(column(set, |(_, markers)| markers.end));
    let rows: Vec<(i64, i64, i64, i64, i64)> = rows.bind(limit).fetch_all(db).await?;
    let found = |(place, marker, producer, first, stable)| (place, to_aborted((marker, producer, first, stable)));
    Ok(by_place(set.len(), rows.into_iter().map(found).collect()))
}

/// Gives each look-up its rows. Places count from 1.
fn by_place<T>(lookups: usize, rows: Vec<(i64, T)>) -> Vec<Vec<T>> {
    let mut answers = Vec::from_iter((0..lookups).map(|_| Vec::new()));
    rows.into_iter().for_each(|(place, row)| answers[place as usize - 1].push(row));
    answers
}
