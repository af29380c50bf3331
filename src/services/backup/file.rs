//! A backup's files, which are written and read as streams of frames.
//!
//! ```text
//! "VRGB" | frame... where a frame is: length (4) | CRC-32C (4) | format version (2) | content
//! ```

use anyhow::{Context, anyhow, ensure};
use bytes::{Buf, Bytes, BytesMut};

use super::{BackupKind, Name};
use crate::io::bucket::{Bucket, BucketError, Upload};
use crate::pure::format;
use crate::pure::limits::BACKUP_PART_BYTES;

pub use crate::pure::format::v1::backups::BackupFrame;

const MAGIC: &[u8; 4] = b"VRGB";

/// A file that a listing showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct File {
    pub name: Name,
    len: u64,
}

/// Oldest first. Keys that are not Virga's are passed over.
pub async fn list(bucket: &Bucket, kind: BackupKind) -> Result<Vec<File>, BucketError> {
    let listed = bucket.list_folder(kind.folder()).await?.into_iter();
    let mut files: Vec<_> =
        listed.filter_map(|(key, len)| Some(File { name: Name::parse(kind, &key)?, len })).collect();
    files.sort_unstable();
    Ok(files)
}

/// The file appears only when this is finished.
pub struct FileWriter<'a>(Upload<'a>);

impl<'a> FileWriter<'a> {
    pub async fn create(bucket: &'a Bucket, name: Name) -> anyhow::Result<FileWriter<'a>> {
        let mut upload = bucket.upload_as("put_backup", &name.key(), BACKUP_PART_BYTES);
        upload.write(&MAGIC[..]).await?;
        Ok(FileWriter(upload))
    }

    pub async fn write(&mut self, frame: &BackupFrame) -> anyhow::Result<()> {
        let content = format::encode_versioned(frame);
        self.0.write(&u32::try_from(content.len())?.to_be_bytes()[..]).await?;
        self.0.write(&crc_fast::crc32_iscsi(&content).to_be_bytes()[..]).await?;
        Ok(self.0.write(&content[..]).await?)
    }

    pub async fn finish(mut self) -> anyhow::Result<()> {
        self.write(&BackupFrame::End).await?;
        Ok(self.0.finish().await?)
    }
}

pub struct FileReader<'a> {
    bucket: &'a Bucket,
    file: File,
    downloaded: u64,
    buffer: BytesMut,
}

impl<'a> FileReader<'a> {
    pub fn new(bucket: &'a Bucket, file: File) -> FileReader<'a> {
        FileReader { bucket, file, downloaded: 0, buffer: BytesMut::new() }
    }

    /// `None` after the last. An error names the file.
    pub async fn next(&mut self) -> anyhow::Result<Option<BackupFrame>> {
        match self.frame().await {
            Ok(BackupFrame::End) => Ok(None),
            Ok(frame) => Ok(Some(frame)),
            Err(error) => Err(anyhow!("cannot read {}: {error}", self.file.name.key())),
        }
    }

    pub fn percent_read(&self) -> u64 {
        (self.downloaded - self.buffer.len() as u64) * 100 / self.file.len.max(1)
    }

    async fn frame(&mut self) -> anyhow::Result<BackupFrame> {
        if self.downloaded == 0 {
            ensure!(self.take(MAGIC.len()).await? == MAGIC[..], "it is not a backup");
        }
        let mut header = self.take(8).await?;
        let (len, crc) = (header.get_u32(), header.get_u32());
        let content = self.take(len as usize).await?;
        ensure!(crc_fast::crc32_iscsi(&content) == crc, "it is damaged");
        Ok(format::decode_versioned(&content)?)
    }

    async fn take(&mut self, len: usize) -> anyhow::Result<Bytes> {
        let lacking = len.saturating_sub(self.buffer.len()) as u64;
        (self.file.len - self.downloaded).checked_sub(lacking).context("it is damaged or cut short")?;
        while self.buffer.len() < len {
            let end = self.file.len.min(self.downloaded + BACKUP_PART_BYTES as u64);
            self.buffer.extend_from_slice(&self.bucket.read(&self.file.name.key(), self.downloaded..end).await?);
            self.downloaded = end;
        }
        Ok(self.buffer.split_to(len).freeze())
    }
}
