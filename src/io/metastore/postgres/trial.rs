//! The doctor's trial of the writes that agents make. Privileges alone do not show that they work: a publication or a
//! trigger can forbid them too.

use sqlx::{AssertSqlSafe, Connection, PgConnection, query_scalar, raw_sql};

use super::TABLES;
use super::checkpoint::write_state;

/// Beside those that a backup copies.
const OTHER_TABLES: &[&str] =
    &["long_state", "cluster", "head", "journal", "checkpoint", "backup", "agents", "heartbeats", "leases", "turns"];

/// An update and a deletion for each table. PostgreSQL checks that it may make them before it finds that no row matches.
const EMPTY_WRITES: &str =
    "SELECT format('UPDATE ONLY %1$I SET %2$I = %2$I WHERE false; DELETE FROM ONLY %1$I WHERE false', name, (
        SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            AND attgenerated = '' AND attidentity = '' ORDER BY attnum LIMIT 1))
    FROM unnest($1::text[]) AS name JOIN pg_class c ON c.oid = to_regclass(name) AND relkind = 'r'";

/// All of it is rolled back, and it locks no row that an agent uses.
pub async fn try_writes(connection: &mut PgConnection) -> sqlx::Result<()> {
    let mut transaction = connection.begin_with("BEGIN READ WRITE").await?;
    let outcome = write(&mut transaction).await;
    transaction.rollback().await?;
    outcome
}

async fn write(connection: &mut PgConnection) -> sqlx::Result<()> {
    let key = format!("doctor {}", uuid::Uuid::new_v4()).into_bytes();
    write_state(connection, &[(key.clone(), b"inserted".into())], &[]).await?;
    write_state(connection, &[(key.clone(), b"updated".into())], &[key]).await?;
    let writes = query_scalar::<_, String>(EMPTY_WRITES).bind([TABLES, OTHER_TABLES].concat());
    for statements in writes.fetch_all(&mut *connection).await? {
        raw_sql(AssertSqlSafe(statements)).execute(&mut *connection).await?;
    }
    Ok(())
}
