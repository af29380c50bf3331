//! The two stores that an agent runs on.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};

use super::AgentSettings;
use crate::io::bucket::{Bucket, Encryption};
use crate::io::metastore::{Postgres, Sqlite, Store};
use crate::runtime::metrics::Metrics;
use crate::services::backup::Schedule;

const BUCKET_FOLDER: &str = "bucket";

pub struct Stores {
    pub store: Store,
    pub bucket: Arc<Bucket>,
    /// Whether `--sse` is given.
    pub is_bucket_encrypted: bool,
    /// `dev` keeps both stores in one folder, so a backup from one to the other would save nothing.
    pub backups: Option<(Arc<Postgres>, Schedule)>,
    /// The mean time between two objects that are not full.
    pub put_pace: Option<Duration>,
    /// The default for --cache-dir.
    pub cache_dir: PathBuf,
    /// Keeps other processes out of a data folder for as long as it is open.
    pub lock: Option<File>,
}

impl Stores {
    pub async fn postgres_and_s3(settings: &AgentSettings, metrics: &Arc<Metrics>) -> anyhow::Result<Stores> {
        let opening = settings.opening()?;
        let password = settings.database_login.password(&settings.credentials).await?;
        let store = Arc::new(Postgres::open(&settings.metadata, &settings.metadata_schema, password).await?);
        let bucket = Bucket::open(&settings.bucket, &opening, metrics.clone()).await?;
        Ok(Stores {
            store: store.clone(),
            backups: Some((store, settings.backup_schedule())),
            bucket: Arc::new(bucket),
            is_bucket_encrypted: !matches!(opening.encryption, Encryption::AsTheBucketIsSet),
            put_pace: Duration::from_secs(1).checked_div(settings.put_budget),
            // Not /tmp, which is often memory.
            cache_dir: std::env::var_os("TMPDIR").map_or("/var/tmp".into(), PathBuf::from),
            lock: None,
        })
    }

    /// Like `in_folder`, but a mistyped folder does not become a new cluster.
    pub async fn existing_in(folder: &Path, metrics: &Arc<Metrics>) -> anyhow::Result<Stores> {
        ensure!(folder.join(BUCKET_FOLDER).is_dir(), "{folder:?} holds no cluster; check --data-dir");
        Stores::in_folder(folder, metrics).await
    }

    pub async fn in_folder(folder: &Path, metrics: &Arc<Metrics>) -> anyhow::Result<Stores> {
        let unusable = |error: &dyn std::fmt::Display| {
            anyhow!("cannot use the data folder {folder:?}: {error}; choose another with --data-dir")
        };
        let objects = folder.join(BUCKET_FOLDER);
        let lock = fs::create_dir_all(&objects)
            .and_then(|()| File::create(folder.join("lock")))
            .map_err(|error| unusable(&error))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "the data folder {folder:?} is locked by another virga; stop that one, or choose another folder with --data-dir"
            ),
            Err(TryLockError::Error(error)) => return Err(unusable(&error)),
        }
        Ok(Stores {
            store: Arc::new(Sqlite::open(&folder.join("metadata.sqlite")).await.map_err(|error| unusable(&error))?),
            bucket: Arc::new(Bucket::folder(&objects, metrics.clone()).map_err(|error| unusable(&error))?),
            is_bucket_encrypted: false,
            backups: None,
            put_pace: None,
            cache_dir: folder.join("cache"),
            lock: Some(lock),
        })
    }
}
