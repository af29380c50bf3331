//! Uploading an object that may be larger than memory.

use bytes::{Buf, BufMut, Bytes};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};
use tokio::time::timeout;

use super::{Bucket, BucketError, retry, s3};
use crate::pure::limits::{MULTIPART_TIMEOUT, UPLOAD_PIECE_BYTES};
use crate::pure::object::ObjectId;

/// An upload in progress. The object appears only once `finish` succeeds. If it fits in one part, it takes a single
/// PUT.
pub struct Upload<'a> {
    bucket: &'a Bucket,
    /// For metrics.
    operation: &'static str,
    key: Path,
    part_bytes: usize,
    part: Part,
    multipart: Option<Box<dyn MultipartUpload>>,
}

/// The body of one request. It stays in pieces, since a large buffer would be copied into and paged in anew each time.
#[derive(Default)]
struct Part {
    pieces: Vec<Bytes>,
    /// Short pieces, joined. They come after `pieces`.
    joined: Vec<u8>,
    len: usize,
}

impl Part {
    fn push(&mut self, mut piece: impl Buf) {
        let len = piece.remaining();
        self.len += len;
        if len >= UPLOAD_PIECE_BYTES {
            self.end_joined();
            self.pieces.push(piece.copy_to_bytes(len));
        } else {
            self.joined.put(piece);
            if self.joined.len() >= UPLOAD_PIECE_BYTES {
                self.end_joined();
            }
        }
    }

    fn end_joined(&mut self) {
        self.pieces.extend((!self.joined.is_empty()).then(|| Bytes::copy_from_slice(&self.joined)));
        self.joined.clear();
    }

    fn take(&mut self) -> PutPayload {
        self.end_joined();
        std::mem::take(self).pieces.into_iter().collect()
    }
}

impl Bucket {
    /// S3 wants parts of at least 5 MiB.
    pub fn upload(&self, id: ObjectId, part_bytes: usize) -> Upload<'_> {
        self.upload_as("put_segment", &id.key(), part_bytes)
    }

    pub fn upload_as(&self, operation: &'static str, key: &str, part_bytes: usize) -> Upload<'_> {
        Upload { bucket: self, operation, key: key.into(), part_bytes, part: Part::default(), multipart: None }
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
    /// `Bytes` are held as they are until their part is sent. A slice is copied.
    pub async fn write(&mut self, mut bytes: impl Buf) -> Result<(), BucketError> {
        while bytes.has_remaining() {
            if self.part.len == self.part_bytes {
                self.send_part().await?;
            }
            // Some stores want all parts but the last to be of one size.
            self.part.push((&mut bytes).take(self.part_bytes - self.part.len));
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<(), BucketError> {
        let (bucket, operation) = (self.bucket, self.operation);
        if self.multipart.is_none() {
            let whole = self.part.take();
            return bucket.once(operation, whole.content_length(), bucket.store.put(&self.key, whole)).await.map(drop);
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
        let (multipart, part) = (self.multipart.insert(multipart), self.part.take());
        self.bucket.patiently(operation, part.content_length(), multipart.put_part(part)).await?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_keeps_its_order_and_copies_only_short_pieces() {
        let (long, short) = (Bytes::from(vec![1; UPLOAD_PIECE_BYTES]), [2; UPLOAD_PIECE_BYTES / 2]);
        let mut part = Part::default();
        (0..3).for_each(|_| part.push(&short[..]));
        part.push((&mut long.clone()).take(usize::MAX));
        part.push(&short[..]);

        let pieces = Vec::from_iter(part.take());
        assert_eq!(pieces.concat(), [&short[..], &short, &short, &long, &short].concat());
        assert_eq!((pieces.len(), pieces[2].as_ptr(), part.len), (4, long.as_ptr(), 0));
    }
}
