//! Reaching PostgreSQL: sessions on the primary that are given up on when they fall silent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::ensure;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, PgConnection, PgPool, Row};
use tokio::time::timeout;

use super::Password;
use super::explain::explain;
use super::hosts::{Host, Hosts, is_writable};
use crate::io::metastore::{Result, StoreError};
use crate::pure::limits::DATABASE_TIMEOUT;

/// Where the cluster's tables are.
#[derive(Clone)]
pub struct Target {
    pub hosts: Arc<Hosts>,
    pub schema: String,
    /// Whether the last attempt to connect was turned away.
    is_refused: Arc<AtomicBool>,
}

impl Target {
    pub fn parse(url: &str, schema: &str, password: Password) -> anyhow::Result<Target> {
        // PostgreSQL would cut a longer name short, and takes the others to mean some other schema.
        ensure!(
            (1..=63).contains(&schema.len()) && !schema.starts_with("pg_") && schema != "$user",
            "--metadata-schema must have 1 to 63 bytes, and neither begin with pg_ nor be $user"
        );
        let hosts = Arc::new(Hosts::new(super::url::parse(url)?, password));
        Ok(Target { hosts, schema: schema.into(), is_refused: Arc::default() })
    }

    pub async fn connect(&self) -> Result<(Host, PgConnection)> {
        let connected = self.hosts.connect(DATABASE_TIMEOUT).await.map_err(StoreError::from);
        // Connections that are open go on working, so a refusal may fail nothing yet. It is logged all the same.
        match &connected {
            Err(error) if error.refusal().is_some() && !self.is_refused.swap(true, Ordering::Relaxed) => {
                tracing::warn!(%error, "cannot open new connections to PostgreSQL");
            }
            Ok(_) if self.is_refused.swap(false, Ordering::Relaxed) => {
                tracing::info!("PostgreSQL takes new connections again");
            }
            _ => {}
        }
        let (host, mut connection) = connected?;
        within(DATABASE_TIMEOUT, prepare_session(&mut connection, &self.schema)).await?;
        Ok((host, connection))
    }

    /// The driver's own pool, on the host that is the primary now, for its listener. It keeps the password of this
    /// moment, so make a new one to reconnect.
    pub async fn pool(&self, size: u32) -> Result<(Host, PgPool)> {
        let (host, schema) = (self.hosts.locate().await?, self.schema.clone());
        let options = PgPoolOptions::new().max_connections(size).test_before_acquire(false);
        let options = options.after_connect(move |connection, _| {
            let schema = schema.clone();
            Box::pin(async move {
                // A standby lags behind, and gets no notifications.
                if !is_writable(connection).await? {
                    return Err(sqlx::Error::Configuration(StoreError::Standby.into()));
                }
                prepare_session(connection, &schema).await
            })
        });
        Ok((host, options.connect_lazy_with(self.hosts.options(host).await?)))
    }

    /// The connection with which a command begins. The error is one line that says what to do.
    async fn first_connection(&self) -> anyhow::Result<(Host, PgConnection)> {
        self.hosts.connect(2 * DATABASE_TIMEOUT).await.map_err(|failures| explain(&self.hosts, &failures.0))
    }

    /// Like `first_connection`, but it also checks that no pooler shares the session with other clients.
    pub async fn first_session(&self) -> anyhow::Result<(Host, PgConnection)> {
        let (host, mut connection) = self.first_connection().await?;
        let checked = within(2 * DATABASE_TIMEOUT, self.check_sessions(host, &mut connection)).await;
        checked.map_err(|error| self.explain(host, error))?;
        Ok((host, connection))
    }

    pub fn explain(&self, host: Host, error: StoreError) -> anyhow::Error {
        explain(&self.hosts, &[(host, error)])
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
    /// The test asks two connections for their session ids, in turn. A pooler that reuses its latest session shows both
    /// the same id. One that rotates its sessions shows one connection several ids.
    async fn check_sessions(&self, host: Host, first: &mut PgConnection) -> Result<()> {
        let mut second = self.hosts.connect_to(host).await?;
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
    // - A statement or transaction timeout would interrupt a commit's wait for the standby. Older servers lack the
    //   last two settings.
    // - The timeout for idle transactions frees the locks of an agent that has frozen.
    // - A call that the agent gave up on still waits in the server. Without the lock timeout, such calls would pile up
    //   behind a stuck commit and use up all connections.
    // - The planner takes a one-row table that was never analyzed for a large one. JIT would then compile tiny
    //   queries at every call.
    let settings = "SELECT set_config('search_path', quote_ident($1), false),
        set_config('synchronous_commit', 'on', false), set_config('statement_timeout', '0', false),
        set_config('default_transaction_isolation', 'read committed', false),
        set_config('client_min_messages', 'warning', false), set_config('lock_timeout', '5s', false),
        set_config('idle_in_transaction_session_timeout', '10s', false),
        set_config('jit', 'off', false),
        (SELECT count(set_config(name, '0', false)) FROM unnest(ARRAY['idle_session_timeout', 'transaction_timeout']) name
            WHERE current_setting(name, true) IS NOT NULL)";
    sqlx::query(settings).bind(schema).execute(connection).await.map(drop)
}

pub async fn within<T, E>(limit: Duration, work: impl Future<Output = std::result::Result<T, E>>) -> Result<T>
where
    StoreError: From<E>,
{
    Ok(timeout(limit, work).await.map_err(|_| StoreError::TimedOut)??)
}
