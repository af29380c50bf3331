//! Reports a snapshot that somebody holds open in the database.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::time::sleep;

use crate::io::metastore::Postgres;
use crate::pure::limits::OLD_SNAPSHOT_CHECK;
use crate::runtime::metrics::Metrics;

pub async fn watch(database: Arc<Postgres>, metrics: Arc<Metrics>) -> Infallible {
    let mut was_old = false;
    let mut was_failing = false;
    loop {
        let found = database.oldest_snapshot().await;
        match &found {
            Ok(oldest) => {
                metrics.database_snapshot_age_transactions.set(oldest.as_ref().map_or(0, |it| it.transactions));
                let old = oldest.as_ref().filter(|oldest| oldest.is_old());
                match (old, was_old) {
                    (Some(cause), false) => tracing::warn!(%cause, "an old snapshot keeps PostgreSQL from cleaning up"),
                    (None, true) => tracing::info!("the old snapshot has ended"),
                    _ => {}
                }
                was_old = old.is_some();
            }
            Err(error) if !was_failing => tracing::info!(%error, "cannot look for old snapshots in PostgreSQL"),
            Err(_) => {}
        }
        was_failing = found.is_err();
        sleep(OLD_SNAPSHOT_CHECK).await;
    }
}
