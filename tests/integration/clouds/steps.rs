//! What a cluster goes through on every service. `point` aims a command at a prefix there.

use std::thread;

use crate::backup::{await_backup, successor};
use crate::database::assert_refused;
use crate::support::{Batch, Cluster, Launch};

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
