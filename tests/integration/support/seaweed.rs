//! SeaweedFS, a second real S3 server, for one test.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt};
use serde_json::json;
use tempfile::TempDir;

use super::{Launch, Process, block_on, eventually, free_address, tool};

const KEY_ID: &str = "virga";
const KEY: &str = "seaweed-secret";
const BUCKET: &str = "records";

pub struct Seaweed {
    address: SocketAddr,
    /// No flag moves these out of `/tmp`.
    sockets: [String; 4],
    process: Process,
    _folder: TempDir,
}

impl Seaweed {
    /// Its master, volume server, filer and gateway each have two ports. The first agent creates the bucket.
    pub fn start() -> Self {
        let (address, folder) = (free_address(), TempDir::new().unwrap());
        let credentials = json!([{ "accessKey": KEY_ID, "secretKey": KEY }]);
        let users = json!({ "identities": [{ "name": "virga", "credentials": credentials, "actions": ["Admin"] }] });
        fs::write(folder.path().join("users.json"), users.to_string()).unwrap();

        let mut command = Command::new(tool("seaweedfs/bin/weed"));
        command.env_clear().env("HOME", folder.path()).env("TMPDIR", folder.path()).current_dir(&folder);
        command.args(["server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]);
        command.args(["-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0"]);
        command.args(["-master.volumeSizeLimitMB=128", "-volume.max=32", "-volume.minFreeSpace=100MiB"]);
        command.args(["-s3", "-s3.config=users.json", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        command.arg(format!("-dir={}", folder.path().display())).arg(format!("-s3.port={}", address.port()));
        for server in ["master", "volume", "filer"] {
            command.arg(format!("-{server}.port={}", free_address().port()));
        }
        let sockets = ["master", "volume", "filer", "s3"].map(|server| {
            let port = free_address().port();
            command.arg(format!("-{server}.port.grpc={port}"));
            format!("/tmp/seaweedfs-{server}-grpc-{port}.sock")
        });
        let mut process = Process::spawn(&mut command);
        eventually("SeaweedFS listens", || {
            process.assert_running();
            TcpStream::connect(address).is_ok()
        });
        Self { address, sockets, process, _folder: folder }
    }

    /// Replaces a command's bucket with a prefix in this server's.
    pub fn point(&self, launch: Launch, prefix: &str) -> Launch {
        launch
            .flag("--bucket", format!("s3://{BUCKET}/{prefix}"))
            .env("AWS_ENDPOINT_URL", format!("http://{}", self.address))
            .env("AWS_ACCESS_KEY_ID", KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", KEY)
    }

    /// A new server makes one volume for the first object, and then holds back all writes for some 13 s until it has
    /// made six more.
    pub fn await_volumes(&self) {
        eventually("SeaweedFS has its volumes", || self.process.stderr().contains("Registered Volume 7"));
    }

    /// It leaves out the object with which an agent probes a slow bucket.
    pub fn keys(&self, folder: &str) -> Vec<String> {
        let listing = self.store().list(Some(&folder.into())).map_ok(|object| String::from(object.location));
        let keys: Vec<String> = block_on(listing.try_collect()).unwrap();
        keys.into_iter().filter(|key| !key.ends_with("/probe")).collect()
    }

    /// Such an object's ETag ends with the number of its parts.
    pub fn came_in_parts(&self, key: &str) -> bool {
        block_on(self.store().head(&key.into())).is_ok_and(|object| object.e_tag.unwrap().contains('-'))
    }

    fn store(&self) -> AmazonS3 {
        AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", self.address))
            .with_allow_http(true)
            .with_access_key_id(KEY_ID)
            .with_secret_access_key(KEY)
            .with_bucket_name(BUCKET)
            .build()
            .unwrap()
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.sockets.iter().for_each(|socket| _ = fs::remove_file(socket));
    }
}
