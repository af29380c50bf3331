//! The bucket: S3, Azure Blob Storage, Google Cloud Storage, or a folder for `virga dev`.

mod azure;
mod connect;
mod credentials;
mod delete;
mod encryption;
mod error;
mod google;
mod hedge;
mod location;
mod named;
mod policies;
mod retry;
mod s3;
mod tables;
mod trial;
mod upload;

use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{Stream, TryStreamExt, future};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutPayload};
use tokio::time::timeout;

use crate::pure::limits::BUCKET_TIMEOUT;
use crate::pure::object::{ByteRange, IngestObject, ObjectId, ObjectKind, Scattered};
use crate::runtime::duties::Duty;
use crate::runtime::metrics::Metrics;
use error::root_cause;
use hedge::Hedge;

pub use connect::Opening;
pub use delete::Deleter;
pub use encryption::Encryption;
pub use error::BucketError;
pub use location::{Location, Service};
pub use policies::{Policies, Rule};
pub use s3::{Addressing, AwsIdentity};
pub use trial::{FailedTrial, Trial};
pub use upload::Upload;

pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    /// For messages.
    name: String,
    /// What readers of tables call the cluster's prefix.
    url: String,
    /// `None` for a folder.
    service: Option<Service>,
    puts: Operation,
    gets: Operation,
    metrics: Arc<Metrics>,
}

struct Operation {
    name: &'static str,
    duty: Duty,
    hedge: Option<Hedge>,
}

impl Bucket {
    pub fn folder(path: &std::path::Path, metrics: Arc<Metrics>) -> anyhow::Result<Bucket> {
        let store = LocalFileSystem::new_with_prefix(path)?.with_fsync(true);
        let url = format!("file://{}", path.canonicalize()?.display());
        Ok(Bucket { url, ..Bucket::new(Arc::new(store), path.display().to_string(), None, metrics) })
    }

    #[cfg(test)]
    pub fn simulated(store: Arc<dyn ObjectStore>, metrics: Arc<Metrics>) -> Bucket {
        Bucket::new(store, "simulated".into(), None, metrics)
    }

    fn new(store: Arc<dyn ObjectStore>, name: String, service: Option<Service>, metrics: Arc<Metrics>) -> Bucket {
        let operation = |name, duty| Operation { name, duty, hedge: service.map(|_| Hedge::default()) };
        Bucket {
            store,
            url: name.clone(),
            name,
            service,
            puts: operation("put", Duty::UPLOAD),
            gets: operation("get", Duty::DOWNLOAD),
            metrics,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Uploads an object. Its key is never used for other bytes, so a second request does no harm.
    pub async fn put(&self, id: ObjectId, bytes: &Scattered) -> Result<(), BucketError> {
        let key = Path::from(id.key());
        let payload: PutPayload = bytes.pieces().cloned().collect();
        self.request(&self.puts, payload.content_length(), || self.store.put(&key, payload.clone())).await.map(drop)
    }

    /// Uploads as `put` does, to learn whether that works. The key is no object's, so listings pass over it.
    pub async fn put_probe(&self) -> Result<(), BucketError> {
        let key = Path::from_iter([ObjectKind::Ingest.folder(), "probe"]);
        self.request(&self.puts, 0, || self.store.put(&key, "probe".into())).await.map(drop)
    }

    pub async fn put_all(&self, objects: &[IngestObject]) -> Result<(), BucketError> {
        try_join_all(objects.iter().map(|object| self.put(object.manifest.object, &object.bytes))).await.map(drop)
    }

    pub async fn get(&self, id: ObjectId, range: ByteRange) -> Result<Bytes, BucketError> {
        let key = Path::from(id.key());
        let bounds = u64::from(range.start)..u64::from(range.end());
        self.request(&self.gets, range.len as usize, || self.store.get_range(&key, bounds.clone())).await
    }

    /// Marks GETs as upkeep's, so that the bill does not charge them to consumers.
    pub fn note_upkeep_gets(&self, count: usize) {
        self.metrics.upkeep_gets.inc_by(count as u64);
    }

    /// The objects of one kind under the cluster's prefix. Keys that are not Virga's are passed over.
    pub fn list(&self, kind: ObjectKind) -> impl Stream<Item = Result<ObjectId, BucketError>> + use<> {
        self.list_keys(kind.folder()).try_filter_map(|key| future::ok(ObjectId::parse(&key)))
    }

    /// The keys below a folder, of which there may be more than memory holds.
    pub fn list_keys(&self, folder: &str) -> impl Stream<Item = Result<String, BucketError>> + use<> {
        self.metrics.bucket_requests.inc("list");
        let errors = self.metrics.bucket_errors.clone();
        let listing = self.store.list(Some(&folder.into())).inspect_err(move |_| errors.inc("list"));
        listing.map_ok(|found| found.location.into()).err_into()
    }

    /// A request that nobody waits for, so it is not hedged, and cannot make this agent send its clients away.
    async fn once<T>(
        &self,
        operation: &'static str,
        bytes: usize,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, BucketError> {
        self.measured(operation, bytes, self.within_time(request)).await
    }

    async fn request<T, F>(
        &self,
        operation: &Operation,
        bytes: usize,
        attempt: impl Fn() -> F,
    ) -> Result<T, BucketError>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let hedged = async {
            match &operation.hedge {
                Some(hedge) => hedge.run(bytes, attempt, || self.metrics.bucket_hedges.inc(operation.name)).await,
                None => attempt().await,
            }
        };
        self.measured(operation.name, bytes, self.watched(operation.duty, self.within_time(hedged))).await
    }

    async fn measured<T>(
        &self,
        operation: &'static str,
        bytes: usize,
        request: impl Future<Output = Result<T, BucketError>>,
    ) -> Result<T, BucketError> {
        self.metrics.bucket_requests.inc(operation);
        let result = self.metrics.bucket_request_seconds.time(operation, request).await;
        match &result {
            Ok(_) => self.metrics.bucket_bytes.add(operation, bytes),
            Err(_) => self.metrics.bucket_errors.inc(operation),
        }
        result
    }

    /// A missing object is no failure of this agent's: any other would get the same answer.
    async fn watched<T>(
        &self,
        duty: Duty,
        request: impl Future<Output = Result<T, BucketError>>,
    ) -> Result<T, BucketError> {
        let attempt = self.metrics.duties.begin(duty);
        let result = request.await;
        attempt.end(&result.as_ref().err().filter(|error| !matches!(error, BucketError::NoObject)).map_or(Ok(()), Err));
        result
    }

    async fn within_time<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T, BucketError> {
        Ok(timeout(BUCKET_TIMEOUT, request).await.map_err(|_| BucketError::TimedOut)??)
    }
}
