//! Trying each kind of request on one object that nothing else uses, for `virga doctor`.

use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutMode};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Bucket, BucketError, Deleter};
use crate::pure::ids::Timestamp;
use crate::pure::limits::{DOCTOR_PROBE_BYTES, DOCTOR_SAMPLES};
use crate::runtime::clock::{self, Lead};

const FOLDER: &str = "doctor";
/// Services give an object's time in whole seconds.
const RESOLUTION: Duration = Duration::from_secs(1);

pub struct Trial {
    pub puts: Vec<Duration>,
    pub gets: Vec<Duration>,
    pub clock: Lead,
    /// What came of creating the object on condition that it did not exist, which it did.
    pub second_creation: Result<(), BucketError>,
}

pub struct FailedTrial {
    /// Completes "cannot ...".
    pub step: &'static str,
    pub error: BucketError,
    /// The key of the object, if it was written and could not be deleted.
    pub left_behind: Option<String>,
}

fn failed(step: &'static str) -> impl Fn(BucketError) -> FailedTrial {
    move |error| FailedTrial { step, error, left_behind: None }
}

impl Bucket {
    pub async fn trial(&self) -> Result<Trial, FailedTrial> {
        let key = Path::from_iter([FOLDER.to_owned(), Uuid::new_v4().to_string()]);
        let bytes = Bytes::from_iter(rand::random_iter().take(DOCTOR_PROBE_BYTES));
        // S3 says that an object is missing only to those who may list, and agents rely on hearing it.
        self.read_file(key.as_ref()).await.map_err(failed("look for an object"))?;
        self.within_time(self.store.put(&key, bytes.clone().into())).await.map_err(failed("write an object"))?;
        let trial = self.use_object(&key, &bytes).await;
        match Deleter::new(self).delete_keys(vec![key.to_string()]).await {
            Ok(()) => trial,
            Err(error) => Err(FailedTrial {
                left_behind: Some(key.into()),
                ..trial.err().unwrap_or(failed("delete an object")(error))
            }),
        }
    }

    async fn use_object(&self, key: &Path, bytes: &Bytes) -> Result<Trial, FailedTrial> {
        let (mut puts, mut gets, mut written) = (Vec::new(), Vec::new(), clock::now()..=clock::now());
        for _ in 0..DOCTOR_SAMPLES {
            let (asked, began) = (clock::now(), Instant::now());
            self.within_time(self.store.put(key, bytes.clone().into())).await.map_err(failed("write an object"))?;
            puts.push(began.elapsed());
            written = asked - RESOLUTION..=clock::now() + RESOLUTION;

            let (began, reading) = (Instant::now(), self.store.get_range(key, 1..bytes.len() as u64));
            let read = self.within_time(reading).await.map_err(failed("read an object"))?;
            gets.push(began.elapsed());
            if read != bytes[1..] {
                return Err(failed("read an object")(BucketError::Other("other bytes came than were written".into())));
            }
        }
        let listing = self.store.list(Some(&FOLDER.into())).try_collect::<Vec<_>>();
        let listed = self.within_time(listing).await.map_err(failed("list objects"))?;
        let object = listed.into_iter().find(|object| object.location == *key);
        let object =
            object.ok_or_else(|| failed("list objects")(BucketError::Other("a new one was left out".into())))?;
        let clock = Lead::of(Timestamp(object.last_modified.timestamp_millis()), written);
        let creation = self.store.put_opts(key, bytes.clone().into(), PutMode::Create.into());
        Ok(Trial { puts, gets, clock, second_creation: self.within_time(creation).await.map(drop) })
    }
}
