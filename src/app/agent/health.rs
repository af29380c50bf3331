//! Notices when this agent cannot do its work, so that its clients are sent to one that can.

use std::convert::Infallible;
use std::sync::Arc;

use futures::future::join;
use tokio::time::{sleep, timeout};

use crate::io::bucket::Bucket;
use crate::pure::limits::{HEALTH_CHECK, UNHEALTHY_AFTER};
use crate::services::cluster::{self, Cluster};
use crate::services::coordinator::Coordinator;
use crate::services::journal::Journal;

pub async fn watch(
    cluster: Arc<Cluster>,
    bucket: Arc<Bucket>,
    coordinator: Arc<Coordinator>,
    journal: Journal,
) -> Infallible {
    join(judge(&cluster, &bucket, &coordinator, &journal), probe(&bucket)).await.0
}

async fn judge(cluster: &Cluster, bucket: &Bucket, coordinator: &Coordinator, journal: &Journal) -> Infallible {
    // One sighting proves nothing: an agent that wakes from a freeze has simply not sent its next heartbeat yet.
    let (mut lapses, mut silences) = (0u32, 0u32);
    loop {
        sleep(HEALTH_CHECK).await;
        lapses = if cluster.is_alive() { 0 } else { lapses.saturating_add(1) };
        silences = if bucket.silence() < UNHEALTHY_AFTER { 0 } else { silences.saturating_add(1) };
        let trouble = if let Err(skewed) = cluster.now() {
            Some(skewed.to_string())
        } else if let Err(diverged) = journal.check_agreement() {
            Some(diverged.to_string())
        } else if silences > 1 {
            Some("cannot reach the bucket".into())
        } else if lapses > 2 && coordinator.another_reaches_store().await && !cluster.is_alive() {
            Some("cannot reach the metadata store".into())
        } else {
            None
        };
        if cluster.set_unhealthy(trouble.is_some()) {
            match trouble {
                Some(trouble) => tracing::warn!("{trouble}; sending clients to other agents"),
                None => tracing::info!("taking clients again"),
            }
        }
    }
}

/// Asks the bucket something whenever it has been silent. Once the clients are gone, nothing else would.
async fn probe(bucket: &Bucket) -> Infallible {
    loop {
        sleep(HEALTH_CHECK).await;
        if bucket.silence() >= UNHEALTHY_AFTER * 3 / 4 {
            drop(timeout(UNHEALTHY_AFTER, bucket.read_file(cluster::IDENTITY_FILE)).await);
        }
    }
}
