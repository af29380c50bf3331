//! The database's time. Every date in the tables comes from the function `now_ms`.

use sqlx::{AssertSqlSafe, Connection, PgConnection, query, query_as, raw_sql};

use crate::io::metastore::time::{REDATE, needed_slew, slewed};
use crate::pure::ids::{Timestamp, millis};
use crate::pure::limits::MAX_CLOCK_SKEW;
use crate::runtime::clock::Slew;

/// The machine's clock, which needs none of Virga's tables or functions.
pub const WALL: &str = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint";

/// The clock is read second, so that the moment between the two does not pass for a slew.
pub async fn read(db: &mut PgConnection) -> sqlx::Result<(Timestamp, Timestamp)> {
    let (now, wall) = query_as(AssertSqlSafe(format!("SELECT now_ms(), {WALL}"))).fetch_one(db).await?;
    Ok((Timestamp(wall), Timestamp(now)))
}

/// The slew is written into the function, and not into a table, so that a cluster without one pays nothing for it.
pub async fn mend(db: &mut PgConnection, may_slew: bool) -> sqlx::Result<Option<Slew>> {
    let mut transaction = db.begin().await?;
    query("SELECT pg_advisory_xact_lock(hashtext('virga time ' || current_schema()))")
        .execute(&mut *transaction)
        .await?;
    // A backup's dates count too. They order its files, and decide which unused objects a snapshot still needs.
    let dates = format!(
        "SELECT now_ms(), {WALL}, greatest(saved, restarted, pinned, snapshot_time,
            (SELECT time FROM journal ORDER BY number DESC LIMIT 1)) FROM backup"
    );
    let slew = needed_slew(query_as(AssertSqlSafe(dates)).fetch_one(&mut *transaction).await?).filter(|_| may_slew);
    if let Some(slew) = slew {
        let time = slewed(slew, WALL, "greatest");
        let function = format!("CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql RETURN {time}");
        raw_sql(AssertSqlSafe(function)).execute(&mut *transaction).await?;
    }
    for redate in REDATE {
        query(redate).bind(millis(MAX_CLOCK_SKEW)).execute(&mut *transaction).await?;
    }
    transaction.commit().await.map(|()| slew)
}
