//! Reaching PostgreSQL: sessions on the primary that are given up on when they fall silent, and migration.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use parking_lot::Mutex;
use sqlx::migrate::MigrateError;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Row};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::explain::explain;
use super::hosts::{Host, Hosts, is_writable};
use crate::io::metastore::{Result, StoreError, migrator};
use crate::pure::limits::{DATABASE_BULK_TIMEOUT, DATABASE_TIMEOUT};

const MIGRATIONS: &[(&str, &str)] = &[("initial", include_str!("../../../../migrations/postgres/0001_initial.sql"))];

/// Where the cluster's tables are.
#[derive(Clone)]
pub struct Target {
    pub hosts: Arc<Hosts>,
    pub schema: String,
}

impl Target {
    pub fn parse(url: &str, schema: &str) -> anyhow::Result<Target> {
        // PostgreSQL would cut a longer name short, and takes the others to mean some other schema.
        ensure!(
            (1..=63).contains(&schema.len()) && !schema.starts_with("pg_") && schema != "$user",
            "--metadata-schema must have 1 to 63 bytes, and neither begin with pg_ nor be $user"
        );
        Ok(Target { hosts: Arc::new(Hosts::new(super::url::parse(url)?)), schema: schema.into() })
    }

    pub async fn connect(&self) -> Result<(Host, PgConnection)> {
        let (host, mut connection) = self.hosts.connect(DATABASE_TIMEOUT).await?;
        within(DATABASE_TIMEOUT, prepare_session(&mut connection, &self.schema)).await?;
        Ok((host, connection))
    }

    /// A pool on the host that is the primary now.
    pub async fn pool(&self, size: u32) -> Result<(Host, PgPool)> {
        let (host, schema) = (self.hosts.locate().await?, self.schema.clone());
        let options = PgPoolOptions::new().max_connections(size).test_before_acquire(false);
        let options = options.after_connect(move |connection, _| {
            let schema = schema.clone();
            Box::pin(async move {
                // A standby would answer look-ups from the past.
                if !is_writable(connection).await? {
                    return Err(sqlx::Error::Configuration(StoreError::Standby.into()));
                }
                prepare_session(connection, &schema).await
            })
        });
        Ok((host, options.connect_lazy_with(self.hosts.options(host).clone())))
    }

    /// The connection with which a command begins. The error is one line that says what to do.
    async fn first_connection(&self) -> anyhow::Result<(Host, PgConnection)> {
        self.hosts.connect(2 * DATABASE_TIMEOUT).await.map_err(|failures| explain(&self.hosts, &failures.0))
    }

    /// The same, once its session is known to be its own.
    pub async fn first_session(&self) -> anyhow::Result<(Host, PgConnection)> {
        let (host, mut connection) = self.first_connection().await?;
        let checked = within(2 * DATABASE_TIMEOUT, self.check_sessions(host, &mut connection)).await;
        checked.map_err(|error| self.explain(host, error))?;
        Ok((host, connection))
    }

    pub fn explain(&self, host: Host, error: StoreError) -> anyhow::Error {
        explain(&self.hosts, &[(host, error)])
    }

    /// Creates or upgrades the tables. The error is one line that says what to do.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let (host, mut connection) = self.first_session().await?;
        let migrate = async {
            prepare_session(&mut connection, &self.schema).await?;
            sqlx::raw_sql("SET lock_timeout = 0").execute(&mut connection).await?;
            // The lock is the session's. It also covers creating the schema, which two first agents would race for.
            let lock = "SELECT pg_advisory_lock(hashtext('virga ' || $1))";
            sqlx::query(lock).bind(&self.schema).execute(&mut connection).await?;
            let missing = "SELECT format('CREATE SCHEMA %I', $1::text) WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)";
            if let Some(create) =
                sqlx::query_scalar::<_, String>(missing).bind(&self.schema).fetch_optional(&mut connection).await?
            {
                sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut connection).await?;
            }
            let mut migrator = migrator(MIGRATIONS);
            migrator.set_locking(false);
            migrator.run(&mut connection).await.map_err(|error| match error {
                MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error,
                other => other.into(),
            })?;
            connection.close().await
        };
        within(DATABASE_BULK_TIMEOUT, migrate).await.map_err(|error| self.explain(host, error))
    }

    /// Fails unless an agent has used this schema with a bucket.
    pub async fn find_cluster(&self) -> anyhow::Result<()> {
        let (host, mut connection) = self.first_connection().await?;
        let look = async {
            prepare_session(&mut connection, &self.schema).await?;
            let mut holds =
                async |question: &'static str| sqlx::query_scalar::<_, bool>(question).fetch_one(&mut connection).await;
            Ok::<bool, sqlx::Error>(
                holds("SELECT to_regclass('cluster') IS NOT NULL").await?
                    && holds("SELECT EXISTS (SELECT FROM cluster WHERE bucket IS NOT NULL)").await?,
            )
        };
        let is_there = within(2 * DATABASE_TIMEOUT, look).await.map_err(|error| self.explain(host, error))?;
        anyhow::ensure!(
            is_there,
            "the schema {:?} holds no cluster; check --metadata and --metadata-schema",
            self.schema
        );
        Ok(())
    }

    /// Refuses a pooler that lends out sessions by the transaction, before any state is left in one. It would mix up
    /// the schemas of clusters, lose notifications and keep the migration lock.
    ///
    /// Such a pooler gives two clients the same session if it reuses the latest, or else one client two sessions.
    async fn check_sessions(&self, host: Host, first: &mut PgConnection) -> Result<()> {
        let mut second = PgConnection::connect_with(self.hosts.options(host)).await?;
        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            firsts.extend([session_id(first).await?, session_id(first).await?]);
            seconds.push(session_id(&mut second).await?);
        }
        second.close().await?;
        firsts.dedup();
        seconds.dedup();
        if firsts.len() == 1 && seconds.len() == 1 && firsts != seconds {
            Ok(())
        } else {
            Err(StoreError::SharedSessions)
        }
    }
}

async fn session_id(connection: &mut PgConnection) -> sqlx::Result<i32> {
    sqlx::raw_sql("SELECT pg_backend_pid()").fetch_one(connection).await?.try_get(0)
}

pub async fn prepare_session(connection: &mut PgConnection, schema: &str) -> sqlx::Result<()> {
    // A statement timeout would interrupt the wait for a standby. The idle timeout frees a frozen agent's locks.
    // The lock timeout ends calls that were given up on: behind a stuck commit they would use up all connections.
    let settings = "SELECT set_config('search_path', quote_ident($1), false),
        set_config('synchronous_commit', 'on', false), set_config('statement_timeout', '0', false),
        set_config('default_transaction_isolation', 'read committed', false),
        set_config('client_min_messages', 'warning', false), set_config('lock_timeout', '5s', false),
        set_config('idle_in_transaction_session_timeout', '10s', false)";
    sqlx::query(settings).bind(schema).execute(connection).await.map(drop)
}

pub async fn within<T, E>(limit: Duration, work: impl Future<Output = std::result::Result<T, E>>) -> Result<T>
where
    StoreError: From<E>,
{
    Ok(timeout(limit, work).await.map_err(|_| StoreError::TimedOut)??)
}

/// A pool that is replaced whole after a failure or a failover. Otherwise connections into a black hole would keep
/// their places for ever, and after a restart of the server each dead one would fail a request of its own.
pub struct Pool {
    target: Target,
    size: u32,
    current: Mutex<Arc<OnceCell<(Host, PgPool)>>>,
}

impl Pool {
    pub fn new(target: &Target, size: u32) -> Pool {
        Pool { target: target.clone(), size, current: Mutex::default() }
    }

    pub async fn run<T, F>(&self, limit: Duration, work: impl FnOnce(PgPool) -> F) -> Result<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let used = self.on_primary();
        let attempt = async {
            let (_, pool) = used.get_or_try_init(|| self.target.pool(self.size)).await?;
            work(pool.clone()).await.map_err(StoreError::from)
        };
        let result = within(limit, attempt).await;
        if result.is_err() {
            let mut current = self.current.lock();
            // Of many callers that failed on one pool, only the first replaces it.
            if Arc::ptr_eq(&current, &used) {
                *current = Arc::default();
            }
        }
        result
    }

    fn on_primary(&self) -> Arc<OnceCell<(Host, PgPool)>> {
        let mut current = self.current.lock();
        if current.get().is_some_and(|(host, _)| !self.target.hosts.is_primary(*host)) {
            *current = Arc::default();
        }
        current.clone()
    }
}
