//! The database's time. Statements take it from the view `clock`.

use sqlx::{AssertSqlSafe, SqliteConnection, query, query_as, raw_sql};

use crate::io::metastore::time::{REDATE, needed_slew, slewed};
use crate::pure::ids::{Timestamp, millis};
use crate::pure::limits::MAX_CLOCK_SKEW;
use crate::runtime::clock::Slew;

const WALL: &str = "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)";

pub async fn read(db: &mut SqliteConnection) -> sqlx::Result<(Timestamp, Timestamp)> {
    let (now, wall) = query_as(AssertSqlSafe(format!("SELECT now, {WALL} FROM clock"))).fetch_one(db).await?;
    Ok((Timestamp(wall), Timestamp(now)))
}

/// The slew is a temporary view, which hides the stored one. The next process makes its own from the journal's time.
pub async fn mend(db: &mut SqliteConnection, may_slew: bool) -> sqlx::Result<Option<Slew>> {
    let dates = format!("SELECT now, {WALL}, (SELECT time FROM journal ORDER BY number DESC LIMIT 1) FROM clock");
    let slew = needed_slew(query_as(AssertSqlSafe(dates)).fetch_one(&mut *db).await?).filter(|_| may_slew);
    if let Some(slew) = slew {
        let time = slewed(slew, WALL, "max");
        let view = format!("DROP VIEW IF EXISTS temp.clock; CREATE TEMP VIEW clock AS SELECT {time} AS now");
        raw_sql(AssertSqlSafe(view)).execute(&mut *db).await?;
    }
    for redate in REDATE {
        query(redate).bind(millis(MAX_CLOCK_SKEW)).execute(&mut *db).await?;
    }
    Ok(slew)
}
