//! Reading the journal, and appending to it. No other process appends, so there are no hints and no attachments.

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use sqlx::{SqliteConnection, query, query_as, query_scalar};
use uuid::Uuid;

use super::Sqlite;
use crate::io::metastore::{Appended, JournalStore, NewEntry, Page, Result, StoredEntry, generation, sql};
use crate::pure::ids::{EntryNumber, NodeId, Timestamp};
use crate::pure::ledger::{Attached, Position};
use crate::pure::limits::{PAGE_BYTES, PAGE_ENTRIES};
use crate::pure::object::Generation;
use crate::runtime::clock;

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
