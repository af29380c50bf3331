//! What a cluster goes through on every service. `point` aims a command at a prefix there.

use std::thread;

use crate::backup::{await_backup, successor};
use crate::database::assert_refused;
use crate::storage::{hasty, purge_topic};
use crate::support::{Agent, Batch, Cluster, Launch, Record, eventually};

/// `written` has the records of the first partitions of the topic `t`, and `keys` lists a folder under the prefix.
/// Gives the agent that did the work.
pub fn records_are_merged_in_parts_and_deleted(
    cluster: &Cluster,
    written: &[Vec<Record>],
    point: impl Fn(Launch) -> Launch,
    keys: impl Fn(&str) -> Vec<String>,
    has_come_in_parts: impl FnMut() -> bool,
) -> Agent {
    let merger = hasty(point(cluster.launch())).flag("--upkeep-memory", "48MiB").start();
    eventually("the ingest objects are merged and deleted", || keys("ingest").is_empty());
    eventually("a segment comes in parts", has_come_in_parts);
    for (partition, records) in (0..).zip(written) {
        assert!(merger.client().fetch_all("t", partition) == *records);
    }
    point(cluster.point(Launch::new(&["verify"]))).run().success();

    purge_topic(&mut merger.client(), "t");
    eventually("the segments are deleted", || keys("segments").is_empty());
    merger
}

pub fn a_backup_is_restored(point: impl Fn(Launch, &str) -> Launch) {
    let (lost, point) = (Cluster::new(), |launch| point(launch, "restored"));
    let agent = point(lost.launch()).flag("--upkeep-interval", "200ms").start();
    agent.client().create_topic("t", 1);
    agent.client().produce("t", 0, Batch::of(["kept"])).unwrap();
    await_backup(&lost);
    agent.kill();

    let cluster = successor(&lost);
    assert_refused(point(cluster.launch()), &["belongs to another database"]);
    point(cluster.restore()).run().success();
    let agent = point(cluster.launch()).start();
    agent.client().produce("t", 0, Batch::of(["new"])).unwrap();
    let restored = agent.client().fetch_data("t", 0);
    assert_eq!(Vec::from_iter(restored.iter().map(|record| record.text())), ["kept", "new"]);
    assert_refused(point(lost.launch()), &["superseded"]);
}

pub fn of_clusters_that_race_for_a_prefix_one_gets_it(point: impl Fn(Launch, &str) -> Launch) {
    let launches = [(); 3].map(|()| point(Cluster::new().launch(), "contested"));
    let starts = launches.map(|launch| thread::spawn(|| launch.try_start())).map(|start| start.join().unwrap());
    let refusals = Vec::from_iter(starts.iter().filter_map(|start| start.as_ref().err()));
    assert_eq!(refusals.len(), 2, "{refusals:?}");
    assert!(refusals.iter().all(|exit| exit.stderr.contains("belongs to another database")), "{refusals:?}");
}
