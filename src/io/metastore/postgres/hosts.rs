//! Finding the primary among the hosts of a URL.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection, Row, raw_sql};
use tokio::time::{Instant, timeout_at};

use super::Password;
use super::connect::within;
use super::explain::classify;
use crate::io::metastore::{Result, StoreError};
use crate::pure::limits::{DATABASE_HOST_GRACE, DATABASE_TIMEOUT};

/// A host's place in the URL.
pub type Host = usize;

pub struct Hosts {
    all: Vec<PgConnectOptions>,
    password: Password,
    /// Where the primary was last found. Connections to any other host are dropped before their next use, so that all
    /// parts of the agent see the same database.
    primary: AtomicUsize,
}

impl Hosts {
    pub fn new(all: Vec<PgConnectOptions>, password: Password) -> Hosts {
        Hosts { all, password, primary: AtomicUsize::new(0) }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// With the password as it is now.
    pub async fn options(&self, host: Host) -> Result<PgConnectOptions> {
        self.password.apply(&self.all[host]).await
    }

    pub async fn connect_to(&self, host: Host) -> Result<PgConnection> {
        PgConnection::connect_with(&self.options(host).await?).await.map_err(|error| classify(error, &self.password))
    }

    pub fn name(&self, host: Host) -> String {
        let options = &self.all[host];
        let place = options.get_socket().map_or(options.get_host().into(), |folder| folder.to_string_lossy());
        format!("{}:{}", place.escape_debug(), options.get_port())
    }

    pub fn is_primary(&self, host: Host) -> bool {
        self.primary.load(Ordering::Relaxed) == host
    }

    /// Which host is the primary now. With only one, there is no need to ask.
    pub async fn locate(&self) -> Result<Host> {
        if self.all.len() == 1 { Ok(0) } else { Ok(self.connect(DATABASE_TIMEOUT).await?.0) }
    }

    /// Asks all hosts at once, so that a silent one does not use up the time of the others.
    pub async fn connect(&self, limit: Duration) -> std::result::Result<(Host, PgConnection), NoPrimary> {
        let attempt = async |host| (host, within(limit, self.connect_if_writable(host)).await);
        let mut attempts: FuturesUnordered<_> = (0..self.all.len()).map(attempt).collect();
        let (mut writable, mut failures) = (Vec::new(), Vec::new());
        let mut deadline = Instant::now() + limit + DATABASE_HOST_GRACE;
        while let Ok(Some((host, outcome))) = timeout_at(deadline, attempts.next()).await {
            match outcome {
                Ok(connection) => {
                    writable.push((host, connection));
                    deadline = deadline.min(Instant::now() + DATABASE_HOST_GRACE);
                }
                Err(error) => failures.push((host, error)),
            }
        }

        failures.sort_by_key(|(host, _)| *host);
        let (host, connection) = last_promoted(writable).await.ok_or(NoPrimary(failures))?;
        if self.primary.swap(host, Ordering::Relaxed) != host {
            tracing::info!(host = self.name(host), "found PostgreSQL's primary");
        }
        Ok((host, connection))
    }

    async fn connect_if_writable(&self, host: Host) -> Result<PgConnection> {
        let mut connection = self.connect_to(host).await?;
        if is_writable(&mut connection).await? {
            return Ok(connection);
        }
        connection.close().await?;
        Err(StoreError::Standby)
    }
}

pub async fn is_writable(connection: &mut PgConnection) -> sqlx::Result<bool> {
    raw_sql("SELECT current_setting('transaction_read_only') = 'off'").fetch_one(connection).await?.try_get(0)
}

/// After a failover the old primary may still take writes, so this picks the host that was promoted last. Each
/// promotion raises the server's timeline, which is the first eight digits of its WAL file names.
async fn last_promoted(mut writable: Vec<(Host, PgConnection)>) -> Option<(Host, PgConnection)> {
    if writable.len() < 2 {
        return writable.pop();
    }
    let mut ranked = Vec::new();
    for (host, mut connection) in writable {
        let ask = raw_sql("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)").fetch_one(&mut connection);
        let timeline = within(DATABASE_TIMEOUT, ask).await.ok().and_then(|row| row.try_get::<String, _>(0).ok());
        ranked.push((timeline, host, connection));
    }
    let best = ranked.into_iter().max_by_key(|(timeline, host, _)| (timeline.clone(), std::cmp::Reverse(*host)));
    best.map(|(_, host, connection)| (host, connection))
}

/// Why each host was of no use.
pub struct NoPrimary(pub Vec<(Host, StoreError)>);

impl From<NoPrimary> for StoreError {
    /// Reports the failure that says most: a refusal before an outage, and either before a host being a standby.
    fn from(NoPrimary(failures): NoPrimary) -> StoreError {
        let errors = failures.into_iter().map(|(_, error)| error);
        errors
            .min_by_key(|error| (matches!(error, StoreError::Standby), error.refusal().is_none()))
            .unwrap_or(StoreError::TimedOut)
    }
}
