//! What `virga doctor` asks PostgreSQL. Its session is read-only, but for one transaction that is rolled back.

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection, query_as, query_scalar, raw_sql};
use tokio::time::Instant;
use uuid::Uuid;

use super::connect::{Target, prepare_session, within};
use super::presence::LIVE_AGENTS;
use super::time::WALL;
use super::trial::try_writes;
use super::{OldestSnapshot, Password, Postgres};
use crate::io::metastore::{Identity, StoreError};
use crate::pure::ids::{Timestamp, millis};
use crate::pure::limits::{AGENT_EXPIRY, DATABASE_TIMEOUT, DOCTOR_SAMPLES};
use crate::runtime::clock::{self, Lead};

/// An agent creates the schema if it is missing, and may add tables at any start.
const MAY_WORK: &str = "SELECT coalesce(
    (SELECT has_schema_privilege(n.oid, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE') AND NOT EXISTS (
        SELECT FROM pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) p
        WHERE c.relnamespace = n.oid AND c.relkind = 'r' AND NOT has_table_privilege(c.oid, p))
    FROM pg_namespace n WHERE nspname = $1),
    has_database_privilege(current_database(), 'CREATE'))";

const SETTINGS: &str = "SELECT current_setting('server_version_num')::int / 10000, current_user::text,
    current_setting('fsync')::bool, current_setting('synchronous_standby_names')";

/// `pg_stat_replication` also lists logical replication, which is connected to a database, and base backups. Neither is
/// a standby.
const STANDBYS: &str = "SELECT r.application_name, r.sync_state IN ('sync', 'quorum')
    FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
    WHERE a.datid IS NULL AND r.state IS DISTINCT FROM 'backup' ORDER BY 1";

pub struct Examination {
    /// The primary.
    pub host: String,
    /// How many the URL names.
    pub hosts: usize,
    pub major_version: i32,
    pub user: String,
    pub has_privileges: bool,
    pub fsync: bool,
    pub round_trips: Vec<Duration>,
    pub clock: Lead,
    pub synchronous_standby_names: String,
    pub standbys: Vec<Standby>,
    /// `None` before the first agent, and without the privileges.
    pub identity: Option<Identity>,
    /// How a checkpoint's writes went. `None` before the first agent, and without the privileges.
    pub writes: Option<Result<(), StoreError>>,
    pub oldest_snapshot: Option<OldestSnapshot>,
    /// The registrations of the live agents.
    pub registrations: Vec<String>,
}

pub struct Standby {
    pub name: String,
    /// `None` if this user may not know.
    pub is_synchronous: Option<bool>,
}

impl Postgres {
    /// Fails as an agent's start would, with one line that names the cause and the fix.
    pub async fn examine(url: &str, schema: &str, password: Password) -> anyhow::Result<Examination> {
        let target = Target::parse(url, schema, password)?;
        let (host, mut connection) = target.first_session().await?;
        let asking = ask(&mut connection, &target, target.hosts.name(host));
        within(10 * DATABASE_TIMEOUT, asking).await.map_err(|error| target.explain(host, error))
    }
}

async fn ask(connection: &mut PgConnection, target: &Target, host: String) -> sqlx::Result<Examination> {
    prepare_session(connection, &target.schema).await?;
    raw_sql("SET default_transaction_read_only = on").execute(&mut *connection).await?;
    let (major_version, user, fsync, synchronous_standby_names) =
        query_as(SETTINGS).fetch_one(&mut *connection).await?;
    let has_privileges = query_scalar(MAY_WORK).bind(&target.schema).fetch_one(&mut *connection).await?;
    let standbys = query_as(STANDBYS).fetch_all(&mut *connection).await?;

    let mut round_trips = Vec::new();
    for _ in 0..DOCTOR_SAMPLES {
        let asked = Instant::now();
        raw_sql("SELECT").execute(&mut *connection).await?;
        round_trips.push(asked.elapsed());
    }
    let (asked, now) = (clock::now(), query_scalar(AssertSqlSafe(format!("SELECT {WALL}"))));
    let clock = Lead::of(Timestamp(now.fetch_one(&mut *connection).await?), asked..=clock::now());

    let oldest_snapshot = OldestSnapshot::find(connection).await?;
    let (mut identity, mut writes, mut registrations) = (None, None, Vec::new());
    if has_privileges && query_scalar("SELECT to_regclass('cluster') IS NOT NULL").fetch_one(&mut *connection).await? {
        let row = query_as("SELECT id, peer_key, bucket, generation FROM cluster").fetch_optional(&mut *connection);
        identity = row.await?.map(Identity::from_row);
        writes = Some(try_writes(connection).await.map_err(StoreError::from));
        let alive = query_as::<_, (Uuid, String)>(LIVE_AGENTS).bind(millis(AGENT_EXPIRY));
        registrations.extend(alive.fetch_all(connection).await?.into_iter().map(|(_, registration)| registration));
    }
    Ok(Examination {
        host,
        hosts: target.hosts.count(),
        major_version,
        user,
        has_privileges,
        fsync,
        round_trips,
        clock,
        synchronous_standby_names,
        standbys: standbys.into_iter().map(|(name, is_synchronous)| Standby { name, is_synchronous }).collect(),
        identity,
        writes,
        oldest_snapshot,
        registrations,
    })
}
