//! The journal's own connection, and the queries that read entries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{PgConnection, Row};
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::connect::{Target, within};
use super::hosts::Host;
use crate::io::metastore::{Appended, NewEntry, Page, Result, StoreError, StoredEntry};
use crate::pure::ids::Timestamp;
use crate::pure::ledger::{Attached, Position};
use crate::pure::limits::{DATABASE_TIMEOUT, PAGE_BYTES, PAGE_ENTRIES};

const UNDEFINED_FUNCTION: &str = "42883";

pub struct JournalLink {
    target: Target,
    /// Taken out while in use, so that a call that fails or is abandoned drops it.
    connection: Mutex<Option<(Host, PgConnection)>>,
    warned: Arc<AtomicBool>,
    warnings: Dispatch,
}

/// A commit whose wait for the standby was cancelled succeeds with a warning, and sqlx reports warnings only as log
/// events. So appends run under a subscriber that notes them.
struct NoteWarnings(Arc<AtomicBool>);

impl<S: Subscriber> Layer<S> for NoteWarnings {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl JournalLink {
    pub fn new(target: &Target) -> JournalLink {
        let warned = Arc::<AtomicBool>::default();
        let notices = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
        let warnings = Dispatch::new(tracing_subscriber::registry().with(NoteWarnings(warned.clone())).with(notices));
        JournalLink { target: target.clone(), connection: Mutex::new(None), warned, warnings }
    }

    pub async fn read(&self, known: Position) -> Result<Page> {
        let (host, mut connection) = self.take().await?;
        let fetch = async {
            match entries(known).fetch_one(&mut connection).await {
                // `virga format` and `virga verify` do not migrate, so they may find the tables of the first release.
                // Its entries have no attachments, and its own function gives the same page.
                Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(UNDEFINED_FUNCTION) => {
                    read(known).fetch_one(&mut connection).await
                }
                row => row,
            }
        };
        let row = within(DATABASE_TIMEOUT, fetch).await?;
        *self.connection.lock() = Some((host, connection));
        page(&row)
    }

    pub async fn append(&self, known: Position, entry: NewEntry<'_>) -> Result<(Appended, Page)> {
        let (host, mut connection) = self.take().await?;
        let call = sqlx::query(
            "CALL append_entry_v2($1, $2, $3, $4, $5, $6, $7, $8, $9, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
        )
        .bind(known.number)
        .bind(known.stamp)
        .bind(entry.clock.start().0)
        .bind(entry.clock.end().0)
        .bind(entry.stamp)
        .bind(entry.body)
        .bind(Some(entry.attachment).filter(|attachment| !attachment.is_empty()))
        .bind(PAGE_ENTRIES)
        .bind(PAGE_BYTES);
        self.warned.store(false, Ordering::Relaxed);
        let row =
            within(DATABASE_TIMEOUT, call.fetch_one(&mut connection).with_subscriber(self.warnings.clone())).await?;
        *self.connection.lock() = Some((host, connection));
        if self.warned.load(Ordering::Relaxed) {
            return Err(StoreError::Unconfirmed);
        }
        Ok((Appended { number: row.try_get("appended")?, clock: Timestamp(row.try_get("clock")?) }, page(&row)?))
    }

    async fn take(&self) -> Result<(Host, PgConnection)> {
        let idle = self.connection.lock().take().filter(|(host, _)| self.target.hosts.is_primary(*host));
        match idle {
            Some(connection) => Ok(connection),
            None => self.target.connect().await,
        }
    }
}

pub type Query = sqlx::query::Query<'static, sqlx::Postgres, PgArguments>;

/// A page as agents follow it, without attachments.
pub fn entries(known: Position) -> Query {
    let read = sqlx::query("SELECT * FROM read_entries($1, $2, $3, false)");
    read.bind(known.number).bind(PAGE_ENTRIES).bind(PAGE_BYTES)
}

pub fn attached(batches: &[Attached]) -> Query {
    sqlx::query("SELECT read_attached($1, $2, $3, $4)")
        .bind(Vec::from_iter(batches.iter().map(|batch| batch.entry.number)))
        .bind(Vec::from_iter(batches.iter().map(|batch| batch.entry.stamp)))
        .bind(Vec::from_iter(batches.iter().map(|batch| batch.range.start.cast_signed())))
        .bind(Vec::from_iter(batches.iter().map(|batch| batch.range.len.cast_signed())))
}

pub fn attached_bytes(row: &PgRow) -> Result<Option<Bytes>> {
    Ok(row.try_get::<Option<Vec<u8>>, _>(0)?.map(Bytes::from))
}

/// A page for a backup, in which each entry is followed by its attachment.
pub fn read(known: Position) -> Query {
    sqlx::query("SELECT * FROM read_journal($1, $2, $3)").bind(known.number).bind(PAGE_ENTRIES).bind(PAGE_BYTES)
}

pub fn page(row: &PgRow) -> Result<Page> {
    let (stamps, times): (Vec<i64>, Vec<i64>) = (row.try_get("stamps")?, row.try_get("times")?);
    let bodies: Vec<Vec<u8>> = row.try_get("bodies")?;
    let entry = |((stamp, time), body)| StoredEntry { stamp, time: Timestamp(time), body };
    Ok(Page {
        head: row.try_get("newest")?,
        checkpointed: row.try_get("checkpointed")?,
        anchor: row.try_get("anchor")?,
        entries: stamps.into_iter().zip(times).zip(bodies).map(entry).collect(),
    })
}
