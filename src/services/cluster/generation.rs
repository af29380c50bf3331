//! Makes sure that only one database uses a bucket. Each restore writes the next generation's number into the bucket,
//! and agents of an earlier generation stop when they see it.

use anyhow::bail;
use uuid::Uuid;

use crate::io::bucket::Bucket;
use crate::pure::limits::GENERATION_CHECK;
use crate::pure::object::{FIRST_GENERATION, Generation};

const FOLDER: &str = "generations";

#[derive(Debug, thiserror::Error)]
#[error(
    "a restore has given {0} to another database, so this cluster is superseded and stops; point --metadata at the restored database"
)]
pub struct Superseded(String);

fn key(generation: Generation) -> String {
    format!("{FOLDER}/{generation}")
}

/// Fails with [`Superseded`] if a later generation exists, and with the bucket's error if it cannot be asked. Looking
/// for the next number is enough, because generations are taken in order and never deleted.
pub async fn check(bucket: &Bucket, own: Generation) -> anyhow::Result<()> {
    if bucket.has(&key(own + 1)).await? { Err(Superseded(bucket.name().into()).into()) } else { Ok(()) }
}

/// Waits until a restore has taken a later generation, and gives the error with which the agent stops.
pub async fn superseded(bucket: &Bucket, own: Generation) -> anyhow::Error {
    loop {
        tokio::time::sleep(GENERATION_CHECK).await;
        match check(bucket, own).await {
            Err(error) if error.is::<Superseded>() => return error,
            _ => {}
        }
    }
}

/// Supersedes every cluster that has used the bucket so far.
pub async fn take_next(bucket: &Bucket) -> anyhow::Result<Generation> {
    let mut next = FIRST_GENERATION + 1;
    while bucket.has(&key(next)).await? {
        next += 1;
    }
    let claim = Uuid::new_v4().to_string().into_bytes();
    bucket.create_file(&key(next), claim.clone()).await?;
    if bucket.read_file(&key(next)).await?.is_none_or(|winner| winner != claim) {
        bail!("another restore of {} is under way; let it finish", bucket.name());
    }
    Ok(next)
}
