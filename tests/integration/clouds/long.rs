//! A cluster's whole life on SeaweedFS, a second real S3 server. It is slow to start, so this is one test.

use super::steps::{
    a_backup_is_restored, of_clusters_that_race_for_a_prefix_one_gets_it, records_are_merged_in_parts_and_deleted,
};
use crate::doctor::{Report, doctor};
use crate::storage::{idle, write_for_parts};
use crate::support::{Cluster, Launch, Seaweed};

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS; run tests/run --long"]
fn a_cluster_lives_on_seaweedfs() {
    let seaweed = Seaweed::start();
    idle(seaweed.point(Cluster::new().launch(), "first")).start().kill();
    seaweed.await_volumes();
    records_are_shared_merged_in_parts_and_deleted(&seaweed);
    a_backup_is_restored(|launch, prefix| seaweed.point(launch, prefix));
    of_clusters_that_race_for_a_prefix_one_gets_it(|launch, prefix| seaweed.point(launch, prefix));
    let checks = ["bucket", "bucket_clock", "conditional_put", "multipart_upload", "pairing"];
    Report::of(seaweed.point(doctor(&Cluster::new()), "examined")).passes(&checks);
    assert_eq!(seaweed.keys("examined"), [""; 0]);
}

fn records_are_shared_merged_in_parts_and_deleted(seaweed: &Seaweed) {
    let (cluster, prefix) = (Cluster::new(), "one/two");
    let keys = |folder: &str| seaweed.keys(&format!("{prefix}/{folder}"));
    let in_zone = |zone: &str| idle(seaweed.point(cluster.launch(), prefix)).flag("--zone", zone).start();
    let (writer, reader) = (in_zone("a"), in_zone("b"));
    write_for_parts(&mut writer.client(), "t");
    let written = [0, 1].map(|partition| writer.client().fetch_all("t", partition));
    assert_eq!((written[0].len(), written[1].len(), keys("ingest").len()), (8, 8, 16));
    assert!([0, 1].map(|partition| reader.client().fetch_all("t", partition)) == written);
    assert!(writer.terminate().success() && reader.terminate().success());

    let point = |launch: Launch| seaweed.point(launch, prefix);
    let has_come_in_parts = || keys("segments").iter().any(|key| seaweed.came_in_parts(key));
    let merger = records_are_merged_in_parts_and_deleted(&cluster, &written, point, keys, has_come_in_parts);
    assert_eq!(merger.metric("virga_bucket_errors_total", &[]), 0.0);
}
