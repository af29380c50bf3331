//! Objects that are known by name, not by id: backups and generations.

use std::ops::Range;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::{Bucket, BucketError};

impl Bucket {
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
