//! A database and a bucket of one test's own, and the agents on them.

use std::net::SocketAddr;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::environment::provided;
use super::{Agent, Database, Launch, Proxy, S3Proxy, block_on, eventually, unique};

pub struct Cluster {
    pub database: Database,
    /// The bucket's name. The first agent creates it.
    pub bucket: String,
}

impl Cluster {
    /// A cluster on the PostgreSQL server that the tests share.
    pub fn new() -> Self {
        Self::on(Database::new())
    }

    pub fn on(database: Database) -> Self {
        Self { database, bucket: unique("test") }
    }

    /// An agent's command line, to adjust before starting it. It does not spread clients, or a slow test's raw client
    /// would be redirected some time after a second agent starts.
    #[track_caller]
    pub fn launch(&self) -> Launch {
        self.point(Launch::server("agent")).arg("--create-bucket").flag("--spread-clients", false)
    }

    pub fn restore(&self) -> Launch {
        self.point(Launch::new(&["restore"]))
    }

    /// Points any command at this database and bucket.
    pub fn point(&self, command: Launch) -> Launch {
        command
            .flag("--metadata", self.database.url())
            .flag("--bucket", format!("s3://{}", self.bucket))
            .env("AWS_ENDPOINT_URL", provided("VIRGA_TEST_S3"))
            .env("AWS_ACCESS_KEY_ID", provided("AWS_ACCESS_KEY_ID"))
            .env("AWS_SECRET_ACCESS_KEY", provided("AWS_SECRET_ACCESS_KEY"))
    }

    #[track_caller]
    pub fn start(&self) -> Agent {
        self.launch().start()
    }

    /// See [`Database::sql`]. Virga's tables are in the schema `virga`.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        self.database.sql(statement)
    }

    /// The one number that a query gives.
    #[track_caller]
    pub fn number(&self, query: &str) -> i64 {
        self.sql(query).parse().unwrap()
    }

    /// Waits until the database's standby has this `sync_state`. Without a standby, that is empty.
    #[track_caller]
    pub fn await_standby(&self, state: &str) {
        let found = || self.sql("SELECT sync_state FROM pg_stat_replication");
        eventually(&format!("the standby's state is {state:?}"), || found() == state);
    }

    /// Give an agent `.flag("--metadata", cluster.database.url_via(&proxy))` to send it through this.
    pub fn postgres_proxy(&self) -> Proxy {
        Proxy::to(self.database.address())
    }

    /// Give an agent `.env("AWS_ENDPOINT_URL", proxy.url())` to send it through this.
    pub fn s3_proxy(&self) -> S3Proxy {
        S3Proxy::to(self.s3_address())
    }

    pub fn s3_address(&self) -> SocketAddr {
        provided("VIRGA_TEST_S3").trim_start_matches("http://").parse().unwrap()
    }

    /// What the bucket holds.
    /// All but `ingest/probe`, which an agent writes whenever its uploads are slow, and which stays.
    pub fn objects(&self) -> Vec<ObjectMeta> {
        let all: Vec<ObjectMeta> = self.in_bucket(async |store| store.list(None).try_collect().await).unwrap();
        all.into_iter().filter(|object| !object.location.as_ref().ends_with("ingest/probe")).collect()
    }

    pub fn read_object(&self, key: &str) -> Option<Vec<u8>> {
        match self.in_bucket(async |store| store.get(&key.into()).await?.bytes().await) {
            Err(object_store::Error::NotFound { .. }) => None,
            found => Some(found.unwrap().into()),
        }
    }

    pub fn write_object(&self, key: &str, bytes: Vec<u8>) {
        self.in_bucket(async |store| store.put(&key.into(), bytes.into()).await).unwrap();
    }

    pub fn delete_object(&self, key: &str) {
        self.in_bucket(async |store| store.delete(&key.into()).await).unwrap();
    }

    fn in_bucket<T>(&self, work: impl AsyncFnOnce(AmazonS3) -> T) -> T {
        let store = AmazonS3Builder::new()
            .with_endpoint(provided("VIRGA_TEST_S3"))
            .with_allow_http(true)
            .with_access_key_id(provided("AWS_ACCESS_KEY_ID"))
            .with_secret_access_key(provided("AWS_SECRET_ACCESS_KEY"))
            .with_bucket_name(&self.bucket)
            .build()
            .unwrap();
        block_on(work(store))
    }
}
