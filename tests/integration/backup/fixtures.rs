//! Opens the `dev` folder and the backup that the release of format 1 wrote.

use std::fs;
use std::path::Path;

use kafka_protocol::ResponseError::UnknownMemberId;

use super::*;
use crate::groups::member::Member;
use crate::support::{Dev, repository};

/// Each holds a merged record, an unmerged one, and a group of each protocol.
pub fn check(agent: &Agent) {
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

/// Every file below a folder, by its path from there.
pub fn files(folder: &Path) -> Vec<(String, Vec<u8>)> {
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

pub fn write(folder: &Path, files: impl IntoIterator<Item = (String, Vec<u8>)>) {
    for (path, bytes) in files {
        fs::create_dir_all(folder.join(&path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), bytes).unwrap();
    }
}

#[test]
fn a_dev_folder_opens() {
    let fixture = repository("tests/fixtures/v1/dev");
    let dev = Dev::new();
    write(dev.path(), files(&fixture));
    check(&dev.launch().flag("--upkeep-interval", "1h").start());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_backup_is_restored() {
    let fixture = repository("tests/fixtures/v1/bucket");
    let host = Cluster::new();
    host.start().kill();
    let cluster = successor(&host);
    files(&fixture).into_iter().for_each(|(key, bytes)| cluster.write_object(&format!("stored/{key}"), bytes));
    let bucket = format!("s3://{}/stored", cluster.bucket);
    cluster.restore().flag("--bucket", &bucket).run().success();
    check(&cluster.launch().flag("--bucket", bucket).flag("--upkeep-interval", "1h").start());
}
