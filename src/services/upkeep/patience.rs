//! Keeps finished work from being thrown away because its transaction had to wait for a lock.

use tokio::time::Instant;

use crate::io::metastore::StoreError;
use crate::pure::limits::SEGMENT_DEADLINE;

/// Repeats a transaction for as long as it is locked out, which the database decides after a few seconds. A large
/// checkpoint holds the lock for longer than that.
pub async fn patiently<T, F>(transaction: impl Fn() -> F) -> anyhow::Result<T>
where
    F: Future<Output = anyhow::Result<T>>,
{
    let began = Instant::now();
    loop {
        match transaction().await {
            Err(error)
                if error.downcast_ref().is_some_and(StoreError::is_locked_out)
                    && began.elapsed() < SEGMENT_DEADLINE =>
            {
                tracing::info!(%error, "upkeep is waiting for a lock in the database");
            }
            outcome => return outcome,
        }
    }
}
