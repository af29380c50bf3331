//! Uploading an object that may be larger than memory.

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::time::timeout;

use super::{Bucket, BucketError, retry, s3};
use crate::pure::limits::MULTIPART_TIMEOUT;
use crate::pure::object::ObjectId;

/// An upload in progress. The object appears only once `finish` succeeds. If it fits in one part, it takes a single
/// PUT.
pub struct Upload<'a> {
    bucket: &'a Bucket,
    /// For metrics.
    operation: &'static str,
    key: Path,
    part_bytes: usize,
    part: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
}

impl Bucket {
    /// S3 wants parts of at least 5 MiB.
    pub fn upload(&self, id: ObjectId, part_bytes: usize) -> Upload<'_> {
        self.upload_as("put_segment", &id.key(), part_bytes)
    }

    pub fn upload_as(&self, operation: &'static str, key: &str, part_bytes: usize) -> Upload<'_> {
        Upload { bucket: self, operation, key: key.into(), part_bytes, part: Vec::new(), multipart: None }
    }

    /// One request of a multipart upload. Giving up on it would waste all the parts before it, so it gets more time.
    async fn patiently<T>(
        &self,
        operation: &'static str,
        bytes: usize,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, BucketError> {
        let limited = async {
            let outcome = timeout(MULTIPART_TIMEOUT, retry::allowing(MULTIPART_TIMEOUT, request)).await;
            let outcome = outcome.map_err(|_| BucketError::TimedOut)?.map_err(BucketError::from);
            outcome.map_err(|error| match s3::checksum_advice(&error) {
                Some(advice) => BucketError::Other(format!("{error}; {advice}")),
                None => error,
            })
        };
        self.measured(operation, bytes, limited).await
    }
}

impl Upload<'_> {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<(), BucketError> {
        while !bytes.is_empty() {
            if self.part.len() == self.part_bytes {
                self.send_part().await?;
            }
            // Some stores want all parts but the last to be of one size.
            let room = self.part_bytes - self.part.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.part.reserve_exact(room);
            self.part.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<(), BucketError> {
        let (bucket, operation) = (self.bucket, self.operation);
        if self.multipart.is_none() {
            let whole = std::mem::take(&mut self.part);
            return bucket.once(operation, whole.len(), bucket.store.put(&self.key, whole.into())).await.map(drop);
        }
        let multipart = self.send_part().await?;
        bucket.patiently(operation, 0, multipart.complete()).await?;
        self.multipart = None;
        Ok(())
    }

    async fn send_part(&mut self) -> Result<&mut Box<dyn MultipartUpload>, BucketError> {
        let multipart = match self.multipart.take() {
            Some(begun) => begun,
            None => self.bucket.patiently(self.operation, 0, self.bucket.store.put_multipart(&self.key)).await?,
        };
        let operation = self.operation;
        let (multipart, part) = (self.multipart.insert(multipart), std::mem::take(&mut self.part));
        self.bucket.patiently(operation, part.len(), multipart.put_part(part.into())).await?;
        Ok(multipart)
    }
}

impl Drop for Upload<'_> {
    /// Aborts an unfinished upload. Its parts would otherwise stay and be billed, although no listing shows them.
    fn drop(&mut self) {
        if let Some(mut multipart) = self.multipart.take() {
            tokio::spawn(async move { multipart.abort().await });
        }
    }
}
