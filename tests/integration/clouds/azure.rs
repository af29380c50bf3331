//! A cluster's whole life on Azure Blob Storage, as Azurite plays it. The server is slow to start, so it is one test.

use super::steps::{
    a_backup_is_restored, of_clusters_that_race_for_a_prefix_one_gets_it, records_are_merged_in_parts_and_deleted,
};
use crate::database::assert_refused;
use crate::doctor::{Report, doctor};
use crate::storage::{idle, write_for_parts};
use crate::support::{Azurite, Cluster, Launch};

#[test]
#[ignore = "needs PostgreSQL and Azurite; run tests/run"]
fn a_cluster_lives_in_a_container() {
    let azurite = Azurite::start();
    wrong_settings_are_explained(&azurite);
    records_are_read_merged_and_deleted(&azurite);
    a_backup_is_restored(|launch, prefix| azurite.point(launch, prefix));
    of_clusters_that_race_for_a_prefix_one_gets_it(|launch, prefix| azurite.point(launch, prefix));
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

fn records_are_read_merged_and_deleted(azurite: &Azurite) {
    let (cluster, prefix) = (Cluster::new(), "one/two");
    let keys = |folder: &str| azurite.keys(&format!("{prefix}/{folder}"));
    let writer = idle(azurite.point(cluster.launch(), prefix)).start();
    let mut client = writer.client();
    write_for_parts(&mut client, "t");
    let written = client.fetch_all("t", 0);
    writer.terminate();
    assert_eq!((written.len(), keys("ingest").len()), (8, 16));
    let reader = idle(azurite.point(cluster.launch(), prefix)).start();
    assert!(reader.client().fetch_all("t", 0) == written);
    reader.terminate();

    let point = |launch: Launch| azurite.point(launch, prefix);
    let has_come_in_parts = || azurite.log().contains("comp=blocklist");
    records_are_merged_in_parts_and_deleted(&cluster, &[written], point, keys, has_come_in_parts);
}
