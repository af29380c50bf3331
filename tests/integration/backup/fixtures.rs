//! Opens the stored `dev` folder and the stored bucket. `docs/formats.md` says when to write them anew.

use std::fs;
use std::path::Path;

use kafka_protocol::ResponseError::UnknownMemberId;
use sqlx::{Connection, SqliteConnection};

use super::*;
use crate::groups::member::Member;
use crate::support::{Batch, Dev, repository};

/// Fills a cluster with a merged record, an unmerged one, and a group of each protocol.
fn fill(launch: Launch) {
    let launch = launch.flag("--upkeep-interval", "100ms").flag("--delete-after", "100ms");
    let agent = launch.clone().flag("--merge-after", "100ms").env("VIRGA_BACKUP", false).start();
    agent.client().create_topic_with(TOPIC, 1, &[("retention.ms", "-1")]);
    agent.client().produce(TOPIC, 0, Batch::of(["merged"])).unwrap();
    eventually("it is merged", || agent.metric("virga_deleted_objects_total", &[]) > 0.0);
    agent.terminate();

    let agent = launch.flag("--merge-after", "1h").start();
    Member::of_each_protocol(&mut agent.client());
    agent.client().produce(TOPIC, 0, Batch::of(["unmerged"])).unwrap();
    agent.terminate();
}

fn check(agent: &Agent) {
    let mut client = agent.client();
    let records = Vec::from_iter(client.fetch_data(TOPIC, 0).iter().map(|record| (record.offset, record.text())));
    assert_eq!(records, [(0, "merged".into()), (1, "unmerged".into())]);
    let groups = Vec::from_iter(crate::groups::listed(&mut client).into_iter().map(|(name, _)| name));
    assert_eq!(groups, ["classic", "modern"]);
    // These make their owner read them.
    assert!(Member::modern(&mut client, "modern").epoch > 1);
    let stranger = Member::joined("classic", "stranger", 1);
    eventually("the group answers", || stranger.heartbeat(&mut client) == Err(UnknownMemberId));
}

/// Empties the folder if the fixture is to be written anew, and says so.
fn is_to_be_written(folder: &Path) -> bool {
    let is_asked = std::env::var_os("VIRGA_WRITE_FIXTURES").is_some();
    if is_asked && folder.exists() {
        fs::remove_dir_all(folder).unwrap();
    }
    is_asked
}

/// Every file below a folder, by its path from there.
fn files(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(files(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else {
            found.push((name, fs::read(entry.path()).unwrap()));
        }
    }
    found
}

fn write(folder: &Path, files: impl IntoIterator<Item = (String, Vec<u8>)>) {
    for (path, bytes) in files {
        fs::create_dir_all(folder.join(&path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), bytes).unwrap();
    }
}

#[test]
fn a_dev_folder_opens() {
    let fixture = repository("tests/fixtures/v1/dev");
    if is_to_be_written(&fixture) {
        let dev = Dev::new();
        fill(dev.launch());
        write(&fixture.join("bucket"), files(&dev.path().join("bucket")));
        let shrink = async {
            let url = format!("sqlite://{}/metadata.sqlite", dev.path().display());
            let copy = sqlx::query("PRAGMA page_size = 512; VACUUM INTO $1");
            let copy = copy.bind(fixture.join("metadata.sqlite").display().to_string());
            copy.execute(&mut SqliteConnection::connect(&url).await?).await
        };
        tokio::runtime::Runtime::new().unwrap().block_on(shrink).unwrap();
    }
    let dev = Dev::new();
    write(dev.path(), files(&fixture));
    check(&dev.launch().flag("--upkeep-interval", "1h").start());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_backup_is_restored() {
    let fixture = repository("tests/fixtures/v1/bucket");
    if is_to_be_written(&fixture) {
        let cluster = Cluster::new();
        fill(cluster.launch());
        write(&fixture, keys(&cluster, "").into_iter().map(|key| (key.clone(), cluster.read_object(&key).unwrap())));
    }
    let host = Cluster::new();
    host.start().kill();
    let cluster = successor(&host);
    files(&fixture).into_iter().for_each(|(key, bytes)| cluster.write_object(&format!("stored/{key}"), bytes));
    let bucket = format!("s3://{}/stored", cluster.bucket);
    cluster.restore().flag("--bucket", &bucket).run().success();
    check(&cluster.launch().flag("--bucket", bucket).flag("--upkeep-interval", "1h").start());
}
