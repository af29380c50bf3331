//! The files of Iceberg tables, which readers fetch from the bucket themselves.

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::{Bucket, BucketError, Upload};

impl Bucket {
    /// What readers of Iceberg call the object with this key.
    pub fn url_of(&self, key: &str) -> String {
        format!("{}/{key}", self.url)
    }

    pub async fn get_table_file(&self, key: &str) -> Result<Bytes, BucketError> {
        let bytes = self.once("get_table", 0, async { self.store.get(&Path::from(key)).await?.bytes().await }).await?;
        self.metrics.bucket_bytes.add("get_table", bytes.len());
        Ok(bytes)
    }

    pub async fn put_table_file(&self, key: &str, bytes: Vec<u8>) -> Result<(), BucketError> {
        self.once("put_table", bytes.len(), self.store.put(&Path::from(key), bytes.into())).await.map(drop)
    }

    pub fn upload_table_file(&self, key: &str, part_bytes: usize) -> Upload<'_> {
        self.upload_as("put_table", key, part_bytes)
    }
}
