//! Creating and upgrading the tables, while agents of an older release may be using them.

use sqlx::migrate::MigrateError;
use sqlx::{AssertSqlSafe, Connection, PgConnection, query, query_scalar, raw_sql};
use tokio::time::{Instant, sleep};

use super::connect::{Target, prepare_session, within};
use crate::io::metastore::{Result, StoreError, migrator};
use crate::pure::limits::{DATABASE_BULK_TIMEOUT, MIGRATION_PATIENCE, MIGRATION_RETRY};

const MIGRATIONS: &[(&str, &str)] = &[
    ("initial", include_str!("../../../../migrations/postgres/0001_initial.sql")),
    ("publishable state", include_str!("../../../../migrations/postgres/0002_publishable_state.sql")),
    ("shared commits", include_str!("../../../../migrations/postgres/0003_shared_commits.sql")),
    ("copies", include_str!("../../../../migrations/postgres/0004_copies.sql")),
];

impl Target {
    /// The error is one line that says what to do.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let (host, mut connection) = self.first_session().await?;
        let migrate = async {
            prepare_session(&mut connection, &self.schema).await?;
            raw_sql("SET lock_timeout = 0").execute(&mut connection).await?;
            // The lock is the session's. It also covers creating the schema, which two first agents would race for.
            query("SELECT pg_advisory_lock(hashtext('virga ' || $1))")
                .bind(&self.schema)
                .execute(&mut connection)
                .await?;
            create_schema(&mut connection, &self.schema).await?;
            run_scripts(&mut connection).await?;
            Ok::<(), StoreError>(connection.close().await?)
        };
        within(DATABASE_BULK_TIMEOUT, migrate).await.map_err(|error| self.explain(host, error))
    }
}

/// `IF NOT EXISTS` would need `CREATE` on the database even if the schema is there.
async fn create_schema(connection: &mut PgConnection, schema: &str) -> sqlx::Result<()> {
    let missing =
        "SELECT format('CREATE SCHEMA %I', $1::text) WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)";
    if let Some(create) = query_scalar::<_, String>(missing).bind(schema).fetch_optional(&mut *connection).await? {
        raw_sql(AssertSqlSafe(create)).execute(connection).await?;
    }
    Ok(())
}

/// While a script waits for a table, say behind `pg_dump`, running agents queue behind the script. So it waits only
/// briefly, and tries again after a pause.
async fn run_scripts(connection: &mut PgConnection) -> Result<()> {
    raw_sql("SET lock_timeout = '1s'").execute(&mut *connection).await?;
    let mut migrator = migrator(MIGRATIONS);
    migrator.set_locking(false);
    let began = Instant::now();
    loop {
        let error = StoreError::Sql(match migrator.run(&mut *connection).await {
            Ok(()) => return Ok(()),
            Err(MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _)) => error,
            Err(other) => other.into(),
        });
        if !error.is_locked_out() || began.elapsed() > MIGRATION_PATIENCE {
            return Err(error);
        }
        // This sends the rollback that the driver has only queued, which frees the script's locks.
        connection.ping().await?;
        tracing::info!(%error, "waiting to upgrade the tables, which another session holds");
        sleep(MIGRATION_RETRY).await;
    }
}
