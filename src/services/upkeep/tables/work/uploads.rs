//! Uploads data files as their pieces come.

use anyhow::Context;
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::io::bucket::{Bucket, Upload};
use crate::pure::columnar::Piece;
use crate::pure::limits::{DATA_PART_BYTES, TABLE_REQUESTS};

pub struct Uploads<'a> {
    bucket: &'a Bucket,
    folder: &'a str,
    /// The one file that has come only in part.
    open: Option<Upload<'a>>,
}

impl<'a> Uploads<'a> {
    pub fn new(bucket: &'a Bucket, folder: &'a str) -> Uploads<'a> {
        Uploads { bucket, folder, open: None }
    }

    pub async fn send(&mut self, pieces: Vec<Piece>) -> anyhow::Result<()> {
        let (bucket, mut whole) = (self.bucket, Vec::new());
        for Piece { name, bytes, is_first, is_last } in pieces {
            let key = name.data_key(self.folder);
            if is_first && is_last {
                whole.push(async move { bucket.put_table_file(&key, bytes).await }.boxed());
                continue;
            }
            let begun = if is_first { Some(bucket.upload_table_file(&key, DATA_PART_BYTES)) } else { self.open.take() };
            let mut upload = begun.context("a piece of a file came without its beginning")?;
            upload.write(Bytes::from(bytes)).await?;
            if is_last {
                upload.finish().await?;
            } else {
                self.open = Some(upload);
            }
        }
        Ok(stream::iter(whole).buffer_unordered(TABLE_REQUESTS).try_collect().await?)
    }
}
