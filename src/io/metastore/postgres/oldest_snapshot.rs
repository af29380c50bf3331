//! Who keeps PostgreSQL from cleaning up. It must keep every version of a row that the oldest snapshot may see, and
//! Virga's tables are rewritten all the time.

use std::fmt;
use std::time::Duration;

use sqlx::{PgConnection, query_as};

use super::Postgres;
use crate::io::metastore::Result;
use crate::pure::limits::{DATABASE_TIMEOUT, OLD_SNAPSHOT_TIME, OLD_SNAPSHOT_TRANSACTIONS};

/// A session that only reads holds back cleaning in its own database. One that has written holds it back in all,
/// because every new snapshot reaches back to its transaction. So among sessions of the same age, the writer is the
/// cause and is named first. A standby's feedback shows no database, and counts. Autovacuum shows no user, and does
/// not.
const OLDEST: &str = "SELECT age(held)::bigint, holder, extract(epoch FROM now() - began)::bigint FROM (
        SELECT held, is_writer, xact_start AS began,
            format('session %s (%s)', pid, concat_ws(', ', nullif(application_name, ''), 'user ' || usename)) AS holder
        FROM pg_stat_activity, LATERAL (VALUES (backend_xid, true), (backend_xmin, false)) AS holds (held, is_writer)
        WHERE usename IS NOT NULL AND pid <> pg_backend_pid()
            AND (is_writer OR datname IS NULL OR datname = current_database())
        UNION ALL SELECT xmin, false, NULL, format('the replication slot %s', slot_name) FROM pg_replication_slots
        UNION ALL SELECT transaction, true, prepared, format('the prepared transaction %L', gid) FROM pg_prepared_xacts
    ) AS holders WHERE held IS NOT NULL ORDER BY 1 DESC, is_writer DESC, began LIMIT 1";

#[derive(Debug)]
pub struct OldestSnapshot {
    pub holder: String,
    /// How many have written since, on the whole server.
    pub transactions: i64,
    /// `None` if this user may not know.
    pub open_for: Option<Duration>,
}

impl OldestSnapshot {
    pub fn is_old(&self) -> bool {
        self.transactions >= OLD_SNAPSHOT_TRANSACTIONS || self.open_for.is_some_and(|time| time >= OLD_SNAPSHOT_TIME)
    }

    pub(super) async fn find(connection: &mut PgConnection) -> sqlx::Result<Option<OldestSnapshot>> {
        let oldest: Option<(i64, String, Option<i64>)> = query_as(OLDEST).fetch_optional(connection).await?;
        Ok(oldest.map(|(transactions, holder, seconds)| OldestSnapshot {
            holder,
            transactions,
            open_for: seconds.map(|seconds| Duration::from_secs(seconds.try_into().unwrap_or(0))),
        }))
    }
}

impl fmt::Display for OldestSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has held a snapshot for {} transactions", self.holder, self.transactions)?;
        self.open_for.map_or(Ok(()), |time| write!(f, " and {}", humantime::format_duration(time)))
    }
}

impl Postgres {
    pub async fn oldest_snapshot(&self) -> Result<Option<OldestSnapshot>> {
        self.chores.run(DATABASE_TIMEOUT, async |mut db| OldestSnapshot::find(&mut db).await).await
    }
}
