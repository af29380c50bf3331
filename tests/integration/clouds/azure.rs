//! A cluster's whole life on Azure Blob Storage, as Azurite plays it. The server is slow to start, so it is one test.

use std::thread;

use crate::backup::{await_backup, successor};
use crate::database::assert_refused;
use crate::doctor::{Report, doctor};
use crate::storage::{hasty, idle, purge_topic, write_for_parts};
use crate::support::{Azurite, Batch, Cluster, Launch, eventually};

#[test]
#[ignore = "needs PostgreSQL and Azurite; run tests/run"]
fn a_cluster_lives_in_a_container() {
    let azurite = Azurite::start();
    wrong_settings_are_explained(&azurite);
    records_are_merged_in_parts_and_deleted(&azurite);
    a_backup_is_restored(&azurite);
    of_clusters_that_race_for_a_prefix_one_gets_it(&azurite);
    Report::of(azurite.point(doctor(&Cluster::new()), "examined"))
        .passes(&["bucket", "bucket_clock", "conditional_put", "multipart_upload", "pairing"])
        .says("lifecycle", "unchecked", &["az storage"])
        .says("versioning", "unchecked", &["az storage"]);
    assert_eq!(azurite.keys("examined"), [""; 0]);
}

fn wrong_settings_are_explained(azurite: &Azurite) {
    let cluster = Cluster::new();
    let launch = || azurite.point(cluster.launch(), "unused");
    let wrong_key = || launch().env("AZURE_STORAGE_ACCOUNT_KEY", "d3Jvbmc=");
    assert_refused(launch().without("--create-bucket"), &["does not exist", "--create-bucket"]);
    assert_refused(wrong_key(), &["cannot create", "403", "Azure credentials"]);
    assert_refused(wrong_key().without("--create-bucket"), &["denied", "AZURE_*"]);
    assert_refused(launch().env("AZURE_STORAGE_ACCOUNT_KEY", "no secret!"), &["AZURE_*"]);
    assert_refused(launch().flag("--sse", "s3"), &["--sse", "S3 only"]);
    assert_refused(launch().without("AZURE_STORAGE_ACCOUNT_NAME"), &["AZURE_STORAGE_ACCOUNT_NAME"]);
}

fn records_are_merged_in_parts_and_deleted(azurite: &Azurite) {
    let (cluster, prefix) = (Cluster::new(), "one/two");
    let keys = |folder| azurite.keys(&format!("{prefix}/{folder}"));
    let writer = idle(azurite.point(cluster.launch(), prefix)).start();
    let mut client = writer.client();
    write_for_parts(&mut client, "t");
    let written = client.fetch_all("t", 0);
    writer.terminate();
    assert_eq!((written.len(), keys("ingest").len()), (8, 16));
    let reader = idle(azurite.point(cluster.launch(), prefix)).start();
    assert!(reader.client().fetch_all("t", 0) == written);
    reader.terminate();

    let merger = hasty(azurite.point(cluster.launch(), prefix)).flag("--upkeep-memory", "48MiB").start();
    eventually("the ingest objects are merged and deleted", || keys("ingest").is_empty());
    eventually("a segment comes in parts", || azurite.log().contains("comp=blocklist"));
    assert!(merger.client().fetch_all("t", 0) == written);
    azurite.point(cluster.point(Launch::new(&["verify"])), prefix).run().success();

    purge_topic(&mut merger.client(), "t");
    eventually("the segments are deleted", || keys("segments").is_empty());
}

fn a_backup_is_restored(azurite: &Azurite) {
    let (lost, point) = (Cluster::new(), |launch| azurite.point(launch, "restored"));
    let agent = point(lost.launch()).flag("--upkeep-interval", "200ms").start();
    agent.client().create_topic("t", 1);
    agent.client().produce("t", 0, Batch::of(["kept"])).unwrap();
    await_backup(&lost);
    agent.kill();

    let cluster = successor(&lost);
    assert_refused(point(cluster.launch()), &["belongs to another database"]);
    point(cluster.restore()).run().success();
    let restored = point(cluster.launch()).start().client().fetch_data("t", 0);
    assert_eq!(Vec::from_iter(restored.iter().map(|record| record.text())), ["kept"]);
    assert_refused(point(lost.launch()), &["superseded"]);
}

fn of_clusters_that_race_for_a_prefix_one_gets_it(azurite: &Azurite) {
    let launches = [(); 3].map(|()| azurite.point(Cluster::new().launch(), "contested"));
    let starts = launches.map(|launch| thread::spawn(|| launch.try_start())).map(|start| start.join().unwrap());
    let refusals = Vec::from_iter(starts.iter().filter_map(|start| start.as_ref().err()));
    assert_eq!(refusals.len(), 2, "{refusals:?}");
    assert!(refusals.iter().all(|exit| exit.stderr.contains("belongs to another database")), "{refusals:?}");
}
