//! Work that an agent does only to find out how it is.
//!
//! Once its clients have moved, nothing else would try what failed. Each probe does the same kind of work as its duty,
//! since a bucket that refuses PUTs may well answer GETs. None runs while all is well.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::io::bucket::Bucket;
use crate::io::metastore::{Store, StoreError};
use crate::pure::ledger::Reindex;
use crate::pure::limits::{HEALTH_PROBE, UNHEALTHY_AFTER};
use crate::runtime::duties::{Duties, Duty};
use crate::services::cluster;
use crate::services::journal::Journal;

/// Between them, they use every kind of connection to the database about once a second. Backups are left out,
/// because they also fail with the bucket, and a restart would then stop an agent that cannot start again.
const DATABASE_DUTIES: [Duty; 3] = [Duty::FOLLOW, Duty::HEARTBEAT, Duty::LEASES];

pub async fn uploads(duties: &Duties, bucket: &Bucket) -> Infallible {
    in_doubt(duties, Duty::UPLOAD, || bucket.put_probe()).await
}

/// It reads an object that surely exists, so that one damaged object does not take an agent out of service.
pub async fn downloads(duties: &Duties, bucket: &Bucket) -> Infallible {
    in_doubt(duties, Duty::DOWNLOAD, || bucket.read_file(cluster::IDENTITY_FILE)).await
}

/// It appends a command that changes nothing.
pub async fn appends(duties: &Duties, journal: &Journal) -> Infallible {
    let append = || async {
        if journal.is_connected() {
            _ = journal.propose(Reindex::default()).await;
        }
    };
    in_doubt(duties, Duty::APPEND, append).await
}

/// Probes from shortly before a duty would stall, so that one failed or slow request does not make it stall. The code
/// that does the work notes the outcome, as for any other attempt.
async fn in_doubt<F: Future>(duties: &Duties, duty: Duty, probe: impl Fn() -> F) -> Infallible {
    loop {
        sleep(HEALTH_PROBE).await;
        if duties.waited(duty) >= duty.patience * 2 / 3 {
            drop(timeout(UNHEALTHY_AFTER, probe()).await);
        }
    }
}

/// Tells a refused login from an outage. A restart may cure the first, by bringing a new password.
///
/// An agent whose open connections still serve it is left alone, since it might not be able to start again.
pub async fn logins(duties: &Duties, store: &Store) -> Infallible {
    loop {
        sleep(4 * HEALTH_PROBE).await;
        let is_suffering = DATABASE_DUTIES.iter().any(|duty| duties.since_failure(*duty).is_some());
        let login = if is_suffering { store.try_login().await } else { Ok(()) };
        match login {
            Err(refused @ StoreError::LoginRefused(_)) => duties.failed(Duty::LOGIN, &refused),
            _ => duties.succeeded(Duty::LOGIN),
        }
    }
}

/// Watches whether checkpoints come at all. That notices what no agent sees as an error, such as a turn that is never
/// given up.
pub async fn backlog(duties: &Duties, journal: &Journal, checkpoint_interval: Duration) -> Infallible {
    loop {
        sleep(HEALTH_PROBE).await;
        let checkpointed = journal.checkpointed();
        if journal.ledger().position().number > checkpointed && !journal.puts_off_checkpoint() {
            let attempt = duties.begin(Duty::backlog(checkpoint_interval));
            while journal.checkpointed() == checkpointed
                && journal.ledger().position().number > checkpointed
                && !journal.puts_off_checkpoint()
            {
                sleep(HEALTH_PROBE).await;
            }
            attempt.end(&Ok::<_, Infallible>(()));
        }
    }
}
