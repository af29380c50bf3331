//! An entry that cannot be read stops the agent, and is never skipped.

use super::*;
use crate::storage::{hasty, idle};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_entry_of_a_later_format_stops_agents_and_commands_cleanly() {
    let cluster = Cluster::new();
    let agent = cluster.start();
    agent.client().create_topic("orders", 1);
    plant(&cluster, &[0, 3, 1, 2, 3]);
    assert_stops_cleanly(agent.wait(), 3);
    for command in [cluster.launch(), format(&cluster), cluster.point(Launch::new(&["verify"]))] {
        assert_stops_cleanly(command.run(), 3);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_undecodable_entry_stops_the_agent_and_its_record_is_kept() {
    let cluster = Cluster::new();
    let [writer, follower] = [(); 2].map(|()| idle(cluster.launch()).start());
    writer.client().create_topic_with("orders", 1, &[("virga.latency", "normal")]);
    follower.freeze();
    assert_eq!(writer.client().produce("orders", 0, Batch::of(["acknowledged"])), Ok(0));
    let (entry, objects) = (head(&cluster), keys(&cluster, "ingest/"));
    assert_eq!(objects.len(), 1);
    writer.kill();

    let set_body = |body: &str| cluster.sql(&format!("UPDATE virga.journal SET body = {body} WHERE number = {entry}"));
    let whole = cluster.sql(&format!("SELECT encode(body, 'hex') FROM virga.journal WHERE number = {entry}"));
    set_body("substring(body FOR length(body) - 1)");
    follower.thaw();
    let reason = format!("cannot read journal entry {entry}: it is malformed");
    assert_fails(follower.wait(), &reason);
    assert_fails(hasty(cluster.launch()).run(), &reason);
    assert!(checkpointed(&cluster) < entry);
    assert_eq!(keys(&cluster, "ingest/"), objects);

    // This stands for upgrading to a release that can read it.
    set_body(&format!("decode('{whole}', 'hex')"));
    let agent = hasty(cluster.launch()).start();
    assert_eq!(agent.client().produce("orders", 0, Batch::of(["next"])), Ok(1));
    assert_eq!(agent.client().fetch_values("orders", 0), ["acknowledged", "next"]);
}
