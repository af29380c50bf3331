//! Deleting from the bucket.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use object_store::path::Path;

use super::{Bucket, BucketError};
use crate::pure::object::ObjectId;

/// The right to delete, which a `Bucket` alone does not give. In an agent, only the deletion job has one.
pub struct Deleter<'a> {
    bucket: &'a Bucket,
}

impl Deleter<'_> {
    pub fn new(bucket: &Bucket) -> Deleter<'_> {
        Deleter { bucket }
    }

    /// Objects that are gone already are no error.
    pub async fn delete(&self, objects: &[ObjectId]) -> Result<(), BucketError> {
        self.delete_keys(objects.iter().map(|object| object.key()).collect()).await
    }

    pub async fn delete_keys(&self, keys: Vec<String>) -> Result<(), BucketError> {
        let keys: Vec<_> = keys.into_iter().map(|key| Ok(Path::from(key))).collect();
        let outcomes = self.bucket.store.delete_stream(stream::iter(keys).boxed());
        let all = outcomes.map(|outcome| match outcome {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => outcome.map(drop),
        });
        self.bucket.once("delete", 0, all.try_collect()).await
    }
}
