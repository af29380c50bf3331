//! Agents whose ledgers differ.

use super::*;
use crate::storage::hasty;

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_diverges_raises_the_alarm_and_is_cured_by_its_reload() {
    let cluster = Cluster::new();
    // A checkpoint of the faulty agent's would make its state everybody's.
    let launch = cluster.launch().flag("--upkeep-interval", "1h");
    let (sound, faulty) = (launch.clone().start(), pretending(launch, "Divergence").start());
    sound.client().create_topic("orders", 1);
    faulty.client().produce("orders", 0, Batch::of(["agreed"])).unwrap();
    assert_eq!(faulty.metric("virga_ledger_disagreements_total", &[]), 0.0);

    sound.client().create_topic(MARKED, 1);
    sound.client().produce(MARKED, 0, Batch::of(["disputed"])).unwrap();
    eventually("the faulty agent has reloaded", || faulty.get("/metrics").1.contains(r#"{reason="diverged"} 1"#));
    assert!(faulty.metric("virga_ledger_disagreements_total", &[]) > 0.0);
    assert!(
        faulty
            .events()
            .iter()
            .any(|event| event["level"] == "ERROR" && event["message"].to_string().contains("different ledgers"))
    );
    assert_eq!(faulty.client().fetch_values(MARKED, 0), ["disputed"]);
}

/// Appends an entry without commands, whose writer claims another digest for the entry before it.
fn plant_wrong_digest(cluster: &Cluster, counter: u8) {
    let mut body = [&[0, 2, 16][..], &[7; 16], &[counter]].concat();
    prost_reflect::prost::encoding::encode_varint(2 * head(cluster).unsigned_abs(), &mut body);
    body.extend([1, 0]);
    plant(cluster, &body);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_still_disagrees_stores_and_deletes_nothing() {
    const UNUSED: &str = "ingest/ab/0-9600000000000-ab00000000000001";
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).start();
    agent.client().create_topic("orders", 1);
    agent.client().produce("orders", 0, Batch::of(["kept"])).unwrap();
    plant_wrong_digest(&cluster, 1);
    eventually("it has reloaded", || agent.metric("virga_ledger_reloads_total", &[("reason", "diverged")]) == 1.0);
    await_checkpoint(&cluster);
    assert_eq!(agent.status("/readyz"), 200);

    plant_wrong_digest(&cluster, 2);
    eventually("it is not ready", || agent.status("/readyz") == 503);
    assert!(agent.get("/readyz").1.contains("its ledger differs"));
    assert_eq!(agent.metric("virga_ledger_diverged", &[]), 1.0);
    cluster.write_object(UNUSED, b"x".into());
    cluster.sql(&format!("INSERT INTO virga.objects (key, size, used, since) VALUES ('{UNUSED}', 1, 0, 0)"));
    let refusals = || agent.metric("virga_upkeep_errors_total", &[("job", "deletion")]);
    eventually("deletion is refused", || refusals() >= 3.0);

    let (before, refused) = (checkpointed(&cluster), refusals());
    plant_wrong_digest(&cluster, 3);
    eventually("several more turns have passed", || refusals() >= refused + 5.0);
    assert_eq!(checkpointed(&cluster), before);
    assert!(cluster.read_object(UNUSED).is_some());
    agent.kill();

    // With the other writer gone, a restart ends it.
    let agent = hasty(cluster.launch()).start();
    await_checkpoint(&cluster);
    eventually("deletion goes on", || cluster.read_object(UNUSED).is_none());
    assert_eq!(agent.client().fetch_values("orders", 0), ["kept"]);
}
