//! Deleting from the bucket.

use futures::{StreamExt, stream};
use object_store::ObjectStore;
use object_store::path::Path;
use tokio::time::{Instant, timeout};

use super::{Bucket, BucketError, Service};
use crate::pure::limits::{BUCKET_TIMEOUT, DELETE_PATIENCE, OBJECTS_PER_PAGE};

/// What Azure deletes in one request.
const AZURE_BATCH: usize = 256;

/// The right to delete, which a `Bucket` alone does not give. In an agent, only the deletion job has one.
pub struct Deleter<'a> {
    bucket: &'a Bucket,
}

type Outcome = Result<(), BucketError>;

impl Deleter<'_> {
    pub fn new(bucket: &Bucket) -> Deleter<'_> {
        Deleter { bucket }
    }

    /// Like `delete_each`, but gives only the first failure.
    pub async fn delete_keys(&self, keys: Vec<String>) -> Outcome {
        self.delete_each(&keys).await.into_iter().collect()
    }

    /// Gives an outcome for each key, in order. A key that is gone already is no error, and one that cannot be deleted
    /// does not keep the others. If nothing at all gets deleted for a while, the remaining keys fail untried.
    pub async fn delete_each(&self, keys: &[String]) -> Vec<Outcome> {
        let most = if self.bucket.service == Some(Service::Azure) { AZURE_BATCH } else { OBJECTS_PER_PAGE };
        let (mut outcomes, mut last_success) = (Vec::with_capacity(keys.len()), Instant::now());
        while outcomes.len() < keys.len() && last_success.elapsed() < DELETE_PATIENCE {
            let batch = &keys[outcomes.len()..keys.len().min(outcomes.len() + most)];
            let send = self.send(batch, &mut outcomes, &mut last_success);
            // The outcomes already hold the error.
            _ = self.bucket.measured("delete", 0, send).await;
        }
        outcomes.resize_with(keys.len(), || Err(BucketError::TimedOut));
        outcomes
    }

    /// Adds the outcomes of at least the first key of a batch, and fails if any is a failure.
    ///
    /// S3 and Azure take a batch in one request, while GCS and a folder take the keys one by one. Either way the answers
    /// come in the order of the keys, so each answer gets a time limit of its own.
    async fn send(&self, batch: &[String], outcomes: &mut Vec<Outcome>, last_success: &mut Instant) -> Outcome {
        let paths = Vec::from_iter(batch.iter().map(|key| Ok(Path::from(key.as_str()))));
        let mut answers = self.bucket.store.delete_stream(stream::iter(paths).boxed());
        let mut failure = None;
        for _ in batch {
            let Ok(answer) = timeout(BUCKET_TIMEOUT, answers.next()).await else {
                // The answers behind this one wait for it, so their keys are sent again.
                outcomes.push(Err(BucketError::TimedOut));
                return Err(BucketError::TimedOut);
            };
            match answer.map(|answer| answer.map_err(BucketError::from)) {
                Some(Ok(_) | Err(BucketError::NoObject)) => {
                    *last_success = Instant::now();
                    outcomes.push(Ok(()));
                }
                Some(Err(error)) => {
                    failure = Some(error.to_string());
                    outcomes.push(Err(error));
                }
                // A request that fails as a whole has one answer for all its keys.
                None => outcomes.push(Err(BucketError::Other(failure.get_or_insert("no answer came".into()).clone()))),
            }
            if last_success.elapsed() >= DELETE_PATIENCE {
                break;
            }
        }
        failure.map_or(Ok(()), |failure| Err(BucketError::Other(failure)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;
    use object_store::throttle::{ThrottleConfig, ThrottledStore};

    use super::*;

    /// Deletes a thousand objects that each take this long, and gives how many were said to be gone.
    async fn delete_slowly(wait_delete_per_call: Duration) -> usize {
        let store = ThrottledStore::new(InMemory::new(), ThrottleConfig { wait_delete_per_call, ..Default::default() });
        let keys = Vec::from_iter((0..1000).map(|number| number.to_string()));
        for key in &keys {
            store.put(&key.as_str().into(), "x".into()).await.unwrap();
        }
        let bucket = Bucket::new(Arc::new(store), "slow".into(), Some(Service::Google), Arc::default());
        let outcomes = Deleter::new(&bucket).delete_each(&keys).await;
        assert_eq!(outcomes.len(), keys.len());
        let gone = outcomes.iter().flatten().count();
        assert!(bucket.store.list(None).count().await <= keys.len() - gone);
        gone
    }

    #[tokio::test(start_paused = true)]
    async fn single_deletes_share_no_time_limit_but_a_silent_bucket_is_given_up() {
        assert_eq!(delete_slowly(BUCKET_TIMEOUT / 2).await, 1000);
        let began = Instant::now();
        assert_eq!(delete_slowly(BUCKET_TIMEOUT * 2).await, 0);
        assert!(began.elapsed() <= DELETE_PATIENCE + BUCKET_TIMEOUT);
    }

    #[tokio::test]
    async fn a_key_that_cannot_be_deleted_keeps_no_other() {
        let folder = tempfile::TempDir::new().unwrap();
        std::fs::create_dir_all(folder.path().join("stuck/inside")).unwrap();
        std::fs::write(folder.path().join("last"), "x").unwrap();
        let bucket = Bucket::folder(folder.path(), Arc::default()).unwrap();
        let outcomes = Deleter::new(&bucket).delete_each(&["missing", "stuck", "last"].map(String::from)).await;
        assert_eq!(Vec::from_iter(outcomes.iter().map(Result::is_ok)), [true, false, true]);
        assert!(!folder.path().join("last").exists());
    }
}
