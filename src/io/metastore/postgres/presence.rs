//! Heartbeats and leases.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{query, query_as};
use uuid::Uuid;

use super::{Postgres, time};
use crate::io::metastore::{Presence, Result};
use crate::pure::ids::{Incarnation, Timestamp, millis};
use crate::pure::limits::DATABASE_TIMEOUT as QUICK;

/// No index can be searched by `now_ms()` itself, since that changes from row to row. A subquery is evaluated once.
pub const LIVE_AGENTS: &str = "SELECT incarnation, card FROM agents WHERE seen > (SELECT now_ms() - $1)";

#[async_trait]
impl Presence for Postgres {
    async fn clock(&self) -> Result<(Timestamp, Timestamp)> {
        self.heartbeats.run(QUICK, async |mut db| time::read(&mut db).await).await
    }

    async fn heartbeat(&self, agent: Incarnation, registration: &str) -> Result<()> {
        let beat = query("SELECT heartbeat($1, $2)");
        self.heartbeats
            .run(QUICK, async |mut db| beat.bind(agent.0).bind(registration).execute(&mut *db).await.map(drop))
            .await
    }

    async fn agents(&self, expiry: Duration) -> Result<Vec<(Incarnation, String)>> {
        let alive = query_as(LIVE_AGENTS).bind(millis(expiry));
        let alive: Vec<(Uuid, String)> =
            self.heartbeats.run(QUICK, async |mut db| alive.fetch_all(&mut *db).await).await?;
        Ok(alive.into_iter().map(|(id, registration)| (Incarnation(id), registration)).collect())
    }

    async fn leave(&self, agent: Incarnation) -> Result<()> {
        let leave = query("DELETE FROM agents WHERE incarnation = $1 OR seen < now_ms() - 3600000").bind(agent.0);
        self.heartbeats.run(QUICK, async |mut db| leave.execute(&mut *db).await.map(drop)).await
    }

    async fn lease(&self, name: &str, agent: Incarnation, expiry: Duration) -> Result<bool> {
        // Keeping a lease needs no write, so an idle cluster writes only its agents' heartbeats.
        let held = query("SELECT FROM leases WHERE name = $1 AND holder = $2").bind(name).bind(agent.0);
        if self.chores.run(QUICK, async |mut db| held.fetch_optional(&mut *db).await).await?.is_some() {
            return Ok(true);
        }
        let take = query(
            "INSERT INTO leases VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET holder = $2
            WHERE leases.holder = $2
                OR NOT EXISTS (SELECT FROM agents WHERE incarnation = leases.holder AND seen > (SELECT now_ms() - $3))",
        );
        let take = take.bind(name).bind(agent.0).bind(millis(expiry));
        Ok(self.chores.run(QUICK, async |mut db| take.execute(&mut *db).await).await?.rows_affected() == 1)
    }
}
