//! An agent's calls to the database, which are delayed, lost and repeated.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use uuid::Uuid;

use super::{Append, Database};
use crate::io::metastore::{Appended, JournalStore, NewEntry, Page, Presence, Result, StoreError};
use crate::pure::ids::{EntryNumber, Incarnation, NodeId, Timestamp};
use crate::pure::ledger::{Attached, Position};
use crate::pure::object::Generation;
use crate::runtime::clock;
use crate::testing::simulation::{Plant, TICK};

/// One agent's way to the database.
pub struct Link {
    database: Arc<Database>,
    pub cut_until: Mutex<Timestamp>,
}

impl Link {
    pub fn to(database: Arc<Database>) -> Link {
        Link { database, cut_until: Mutex::default() }
    }

    /// After an error, the work may or may not have been done.
    pub async fn call<T>(&self, work: impl FnOnce(&Database) -> T) -> Result<T> {
        self.travel("queries lost").await?;
        let reply = work(&self.database);
        self.travel("database replies lost").await.map(|()| reply)
    }

    async fn travel(&self, loss: &'static str) -> Result<()> {
        let dice = &self.database.dice;
        if clock::now() < *self.cut_until.lock() {
            dice.sleep(1..30).await;
            return Err(StoreError::TimedOut);
        }
        if dice.mishap("database delays") {
            dice.sleep(1..5).await;
            if dice.chance(40) {
                dice.count(loss);
                return Err(StoreError::TimedOut);
            }
        }
        Ok(())
    }
}

#[async_trait]
impl JournalStore for Link {
    async fn origin(&self) -> Result<Option<(Uuid, Generation)>> {
        self.call(|_| None).await
    }

    async fn read(&self, known: Position) -> Result<Page> {
        self.call(|database| database.page(known, Plant::ReadsAreStale)).await
    }

    async fn read_aside(&self, known: Position) -> Result<Page> {
        self.database.dice.count("reads beside appends");
        self.call(|database| database.page(known, Plant::ReadsBesideAppendsAreStale)).await
    }

    fn takes_attachments(&self) -> bool {
        true
    }

    async fn attached(&self, batches: &[Attached]) -> Result<Vec<Option<Bytes>>> {
        self.call(|database| batches.iter().map(|batch| database.attached(batch)).collect()).await
    }

    async fn append(&self, known: Position, entry: NewEntry<'_>) -> Result<(Appended, Page)> {
        let attachment = Bytes::copy_from_slice(entry.attachment);
        let append = Append { known, stamp: entry.stamp, body: entry.body.to_vec(), attachment, clock: entry.clock };
        let dice = &self.database.dice;
        if dice.mishap("late appends") {
            self.database.stragglers.lock().push((clock::now() + TICK * dice.within(1..50), append));
            return Err(StoreError::TimedOut);
        }
        self.travel("queries lost").await?;
        let appended = Appended { number: self.database.add(append), clock: clock::now() };
        if dice.mishap_times(2, "slow standbys") {
            dice.sleep(1..8).await;
            if dice.chance(20) {
                dice.count("entries left pending");
                return Err(StoreError::TimedOut);
            }
        }
        self.database.confirm(appended.number);
        let page = self.database.page(known, Plant::ReadsAreStale);
        self.travel("database replies lost").await.map(|()| (appended, page))
    }

    async fn hint(&self) -> Option<EntryNumber> {
        self.database.appended.notified().await;
        while self.database.dice.chance(80) {
            self.database.appended.notified().await;
        }
        None
    }

    async fn load_checkpoint(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.call(|database| database.tables().rows.clone().into_iter().collect()).await
    }

    async fn skip_node_ids(&self, _: NodeId) -> Result<()> {
        panic!("an agent believes that the database went back in time")
    }
}

#[async_trait]
impl Presence for Link {
    async fn clock(&self) -> Result<(Timestamp, Timestamp)> {
        self.call(|_| (clock::wall(), clock::now())).await
    }

    async fn heartbeat(&self, agent: Incarnation, registration: &str) -> Result<()> {
        self.call(|database| _ = database.tables().agents.insert(agent, (clock::now(), registration.into()))).await
    }

    async fn agents(&self, expiry: Duration) -> Result<Vec<(Incarnation, String)>> {
        self.call(|database| {
            let tables = database.tables();
            let alive = tables.agents.iter().filter(|(_, (seen, _))| *seen > clock::now() - expiry);
            alive.map(|(agent, (_, registration))| (*agent, registration.clone())).collect()
        })
        .await
    }

    async fn leave(&self, agent: Incarnation) -> Result<()> {
        self.call(|database| _ = database.tables().agents.remove(&agent)).await
    }

    /// Every agent may do every job at once. Leases only save effort.
    async fn lease(&self, _: &str, _: Incarnation, _: Duration) -> Result<bool> {
        self.call(|_| true).await
    }
}
