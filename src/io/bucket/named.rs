//! Objects that are known by name, not by id: the cluster's own files, backups and generations.

use std::ops::Range;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode};

use super::{Bucket, BucketError};
use crate::runtime::duties::Duty;

impl Bucket {
    /// Reads a small object that is known by name.
    pub async fn read_file(&self, name: &str) -> Result<Option<Bytes>, BucketError> {
        let read = async {
            match self.within_time(async { self.store.get(&Path::from(name)).await?.bytes().await }).await {
                Err(BucketError::NoObject) => Ok(None),
                result => result.map(Some),
            }
        };
        let file = self.measured("get_marker", 0, self.watched(Duty::DOWNLOAD, read)).await?;
        self.metrics.bucket_bytes.add("get_marker", file.as_ref().map_or(0, Bytes::len));
        Ok(file)
    }

    /// Writes a small object that is known by name, unless it exists.
    pub async fn create_file(&self, name: &str, bytes: Vec<u8>) -> Result<(), BucketError> {
        let (key, size) = (Path::from(name), bytes.len());
        let create = async {
            match self.within_time(self.store.put_opts(&key, bytes.into(), PutMode::Create.into())).await {
                Ok(_) | Err(BucketError::Exists) => Ok(()),
                Err(error) => Err(error),
            }
        };
        self.measured("put_marker", size, create).await
    }

    /// Writes or replaces a small object that is known by name.
    pub async fn write_file(&self, name: &str, bytes: Vec<u8>) -> Result<(), BucketError> {
        self.once("put_marker", bytes.len(), self.store.put(&Path::from(name), bytes.into())).await.map(drop)
    }

    pub async fn has(&self, key: &str) -> Result<bool, BucketError> {
        let head = async {
            match self.store.head(&Path::from(key)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(false),
                result => result.map(|_| true),
            }
        };
        self.once("head", 0, head).await
    }

    /// The keys in a folder, with their sizes.
    pub async fn list_folder(&self, folder: &str) -> Result<Vec<(String, u64)>, BucketError> {
        let listing = self.store.list(Some(&folder.into())).map_ok(|found| (found.location.into(), found.size));
        self.measured("list", 0, listing.err_into().try_collect()).await
    }

    pub async fn read(&self, key: &str, range: Range<u64>) -> Result<Bytes, BucketError> {
        let bytes = (range.end - range.start) as usize;
        self.once("get_backup", bytes, self.store.get_range(&Path::from(key), range)).await
    }
}
