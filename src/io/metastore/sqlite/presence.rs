//! Heartbeats and leases.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{query, query_as};
use uuid::Uuid;

use super::{Sqlite, time};
use crate::io::metastore::{Presence, Result};
use crate::pure::ids::{Incarnation, Timestamp};
use crate::runtime::clock;

#[async_trait]
impl Presence for Sqlite {
    async fn clock(&self) -> Result<(Timestamp, Timestamp)> {
        Ok(time::read(&mut *self.0.lock().await).await?)
    }

    async fn heartbeat(&self, agent: Incarnation, registration: &str) -> Result<()> {
        let beat =
            query("REPLACE INTO agents VALUES ($1, $2, $3)").bind(agent.0).bind(clock::now().0).bind(registration);
        beat.execute(&mut *self.0.lock().await).await?;
        Ok(())
    }

    async fn agents(&self, expiry: Duration) -> Result<Vec<(Incarnation, String)>> {
        let alive = query_as("SELECT incarnation, card FROM agents WHERE seen > $1").bind((clock::now() - expiry).0);
        let alive: Vec<(Uuid, String)> = alive.fetch_all(&mut *self.0.lock().await).await?;
        Ok(alive.into_iter().map(|(id, registration)| (Incarnation(id), registration)).collect())
    }

    async fn leave(&self, agent: Incarnation) -> Result<()> {
        query("DELETE FROM agents WHERE incarnation = $1").bind(agent.0).execute(&mut *self.0.lock().await).await?;
        Ok(())
    }

    async fn lease(&self, name: &str, agent: Incarnation, expiry: Duration) -> Result<bool> {
        let take = query(
            "INSERT INTO leases VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET holder = $2
            WHERE holder = $2 OR NOT EXISTS (SELECT 1 FROM agents WHERE incarnation = holder AND seen > $3)",
        );
        let take = take.bind(name).bind(agent.0).bind((clock::now() - expiry).0);
        Ok(take.execute(&mut *self.0.lock().await).await?.rows_affected() == 1)
    }
}
