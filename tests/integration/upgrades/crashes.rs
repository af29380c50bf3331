//! An entry that crashes every agent that applies it.

use std::fs;

use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::CreatableTopic;

use super::*;

/// The manual's statements, for the entry given.
fn recipe(entry: i64) -> String {
    let manual = fs::read_to_string(repository("docs/upgrading.md")).unwrap();
    manual.split_once("```sql").unwrap().1.split_once("```").unwrap().0.replace("1234", &entry.to_string())
}

fn ask_for_marked_topic(client: &mut Client) {
    let topic =
        CreatableTopic::default().with_name(topic_name(MARKED)).with_num_partitions(1).with_replication_factor(1);
    assert!(client.try_call(7, &CreateTopicsRequest::default().with_topics(vec![topic])).is_err());
}

/// The entry that a crashed process names.
#[track_caller]
fn culprit(exit: Exit) -> i64 {
    let last: serde_json::Value = serde_json::from_str(exit.stderr.lines().last().unwrap()).unwrap();
    assert_fails(exit, "docs/upgrading.md");
    last["entry"].as_i64().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_manual_recovers_from_an_entry_that_crashes_every_agent() {
    let cluster = Cluster::new();
    let launch = pretending(cluster.launch().flag("--upkeep-interval", "200ms"), "Crash");
    let agents = [launch.clone().start(), launch.clone().start()];
    let mut client = agents[0].client();
    client.create_topic("orders", 1);
    client.produce("orders", 0, Batch::of(["before"])).unwrap();
    ask_for_marked_topic(&mut client);
    let [entry, other] = agents.map(|agent| culprit(agent.wait()));
    assert_eq!([other, culprit(launch.clone().run())], [entry; 2]);
    assert!(cluster.number("SELECT through FROM virga.checkpoint") < entry, "half an entry was checkpointed");

    let last_snapshot = cluster.number("SELECT snapshot_time FROM virga.backup");
    cluster.sql(&recipe(entry));
    let agents = [launch.clone().start(), launch.start()];
    assert_eq!(agents[0].client().produce("orders", 0, Batch::of(["after"])), Ok(1));
    assert_eq!(agents[1].client().fetch_values("orders", 0), ["before", "after"]);
    assert!(agents.iter().all(|agent| agent.metric("virga_ledger_disagreements_total", &[]) == 0.0));
    eventually("there is a new snapshot", || cluster.number("SELECT snapshot_time FROM virga.backup") > last_snapshot);
    let drill = pretending(cluster.restore().arg("--drill"), "Crash").run().success();
    assert!(drill.contains("topics: 1,"), "{drill}");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_of_another_release_carries_the_cluster_past_a_crashing_entry() {
    let cluster = Cluster::new();
    let sound = cluster.launch().flag("--upkeep-interval", "200ms");
    let faulty = pretending(sound.clone(), "Crash");
    let victim = faulty.clone().start();
    ask_for_marked_topic(&mut victim.client());
    let entry = culprit(victim.wait());
    let survivor = sound.start();
    survivor.client().produce(MARKED, 0, Batch::of(["kept"])).unwrap();
    await_checkpoint(&cluster);
    cluster.sql(&recipe(entry));
    let blanked = format!("SELECT count(*) FROM virga.journal WHERE number = {entry} AND body = ''");
    assert_eq!(cluster.number(&blanked), 0, "the recipe spares an entry that has been checkpointed");
    assert_eq!(faulty.start().client().fetch_values(MARKED, 0), ["kept"]);
}
