//! Trying each kind of request that an agent makes, on objects that nothing else uses, for `virga doctor`.

use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Bucket, BucketError, Deleter};
use crate::pure::ids::Timestamp;
use crate::pure::limits::{DOCTOR_PROBE_BYTES, DOCTOR_SAMPLES, MIB};
use crate::runtime::clock::{self, Lead};

/// Services give an object's time in whole seconds.
const RESOLUTION: Duration = Duration::from_secs(1);
/// The smallest part that S3 takes, unless it is the last.
const PART_BYTES: usize = 5 * MIB;

pub struct Trial {
    pub puts: Vec<Duration>,
    pub gets: Vec<Duration>,
    pub clock: Lead,
    /// What came of a PUT that may only create its object, on a key that was taken. It should be `Exists`.
    pub second_creation: Result<(), BucketError>,
    /// What came of uploading an object in two parts and reading it back.
    pub multipart_upload: Result<(), BucketError>,
    /// What came of beginning such an upload and aborting it.
    pub abort: Result<(), BucketError>,
}

pub struct FailedTrial {
    /// Completes "cannot ...".
    pub step: &'static str,
    pub error: BucketError,
    /// The folder of the objects, if they were written and could not be deleted.
    pub left_behind: Option<String>,
}

fn failed(step: &'static str) -> impl Fn(BucketError) -> FailedTrial {
    move |error| FailedTrial { step, error, left_behind: None }
}

/// Each timed PUT has a key of its own, as an agent's has. R2 and Google allow only one write a second to a key, so a
/// shared key would make them look slow.
struct Keys {
    folder: String,
    first: Path,
    samples: Vec<Path>,
    in_parts: Path,
}

impl Bucket {
    pub async fn trial(&self) -> Result<Trial, FailedTrial> {
        let folder = format!("doctor/{}/", Uuid::new_v4());
        let key = |name: &str| Path::from(format!("{folder}{name}"));
        let samples = (0..DOCTOR_SAMPLES).map(|sample| key(&sample.to_string())).collect();
        let keys = Keys { first: key("first"), in_parts: key("parts"), samples, folder };
        let bytes = Bytes::from_iter(rand::random_iter().take(DOCTOR_PROBE_BYTES));
        // S3 says that an object is missing only to those who may list, and agents rely on hearing it.
        self.read_file(keys.first.as_ref()).await.map_err(failed("look for an object"))?;
        self.within_time(self.store.put(&keys.first, bytes.clone().into())).await.map_err(failed("write an object"))?;

        let trial = self.use_objects(&keys, &bytes).await;
        let all = keys.samples.iter().chain([&keys.first, &keys.in_parts]);
        match Deleter::new(self).delete_keys(all.map(Path::to_string).collect()).await {
            Ok(()) => trial,
            Err(error) => Err(FailedTrial {
                left_behind: Some(keys.folder),
                ..trial.err().unwrap_or(failed("delete an object")(error))
            }),
        }
    }

    async fn use_objects(&self, keys: &Keys, bytes: &Bytes) -> Result<Trial, FailedTrial> {
        let (mut puts, mut gets) = (Vec::new(), Vec::new());
        let (mut newest, mut written) = (&keys.first, clock::now()..=clock::now());
        for key in &keys.samples {
            let (asked, began) = (clock::now(), Instant::now());
            self.within_time(self.store.put(key, bytes.clone().into())).await.map_err(failed("write an object"))?;
            puts.push(began.elapsed());
            (newest, written) = (key, asked - RESOLUTION..=clock::now() + RESOLUTION);

            let began = Instant::now();
            self.read_back(key, 1, &bytes[1..]).await.map_err(failed("read an object"))?;
            gets.push(began.elapsed());
        }
        let listing = self.store.list(Some(&keys.folder.as_str().into())).try_collect::<Vec<_>>();
        let listed = self.within_time(listing).await.map_err(failed("list objects"))?;
        let object = listed.into_iter().find(|object| object.location == *newest);
        let object =
            object.ok_or_else(|| failed("list objects")(BucketError::Other("a new one was left out".into())))?;
        let clock = Lead::of(Timestamp(object.last_modified.timestamp_millis()), written);

        // Agents replace `mark.json`, and read what they last wrote.
        self.write_file(keys.first.as_ref(), bytes[1..].to_vec()).await.map_err(failed("replace an object"))?;
        self.read_back(&keys.first, 0, &bytes[1..]).await.map_err(failed("replace an object"))?;

        let creation = self.store.put_opts(newest, bytes.clone().into(), PutMode::Create.into());
        let second_creation = self.within_time(creation).await.map(drop);
        let multipart_upload = self.upload_in_parts(&keys.in_parts, bytes).await;
        let abort = self.within_time(async { self.store.put_multipart(&keys.in_parts).await?.abort().await }).await;
        Ok(Trial { puts, gets, clock, second_creation, multipart_upload, abort })
    }

    /// Uploads as a merge does. `bytes` begin in the first part and end in the second.
    async fn upload_in_parts(&self, key: &Path, bytes: &[u8]) -> Result<(), BucketError> {
        let start = PART_BYTES - bytes.len() / 2;
        let mut upload = self.upload_as("put_segment", key.as_ref(), PART_BYTES);
        upload.write(&vec![0; start][..]).await?;
        upload.write(bytes).await?;
        upload.finish().await?;
        self.read_back(key, start, bytes).await
    }

    async fn read_back(&self, key: &Path, start: usize, expected: &[u8]) -> Result<(), BucketError> {
        let read = self.within_time(self.store.get_range(key, start as u64..(start + expected.len()) as u64)).await?;
        if read == expected { Ok(()) } else { Err(BucketError::Other("other bytes came than were written".into())) }
    }
}
