//! Imports under faults, and at the size of an estate.

mod kills;
mod leaders;

use serde_json::json;

use super::*;
use crate::support::{Batch, Cluster, MockRegistry, produce_request};

#[test]
#[ignore = "needs Apache Kafka, PostgreSQL and MinIO; run tests/run --long"]
fn a_thousand_topics_with_their_acls_and_schemas_move_with_one_command_and_are_promoted_with_another() {
    let (kafka, registry) = (Kafka::start(&AUTHORIZER), MockRegistry::start());
    registry.fill(2500);
    let (mut old, names) = (kafka.client(), Vec::from_iter((0..1000).map(|number| format!("topic-{number}"))));
    let mut creating = request!(CreateTopicsRequest {
        timeout_ms: 120_000, topics: [{ num_partitions: 1, replication_factor: 1_i16 }]
    });
    let one = creating.topics.remove(0);
    creating.topics.extend(names.iter().map(|name| request!(one, { name: name })));
    assert!(old.call(7, &creating).topics.iter().all(|topic| topic.error_code == 0));
    old.create_acls(&Vec::from_iter(names[..400].iter().map(|name| format!("allow User:CN=app read topic {name}"))));
    let mut writing = produce_request("", [(0, Batch::of(["-"]))]);
    writing.topic_data =
        names.iter().flat_map(|name| produce_request(name, [(0, Batch::of([name]))]).topic_data).collect();
    eventually("every topic has its record", || {
        let answers = old.call(12, &writing).responses;
        let is_written = |name| answers.iter().any(|it| it.name == name && it.partition_responses[0].error_code == 0);
        writing.topic_data.retain(|topic| !is_written(topic.name.clone()));
        writing.topic_data.is_empty()
    });

    let (cluster, source) =
        (Cluster::new(), Source::new(kafka.address, &format!("schema.registry.url={}", registry.url())));
    let agents = [(); 2].map(|()| source.given_to(cluster.launch()).start());
    import(&agents[0], "start old").success();
    eventually("all is copied", || {
        let status = status(&agents[1]);
        status["state"] == "copying" && status["lag_records"] == 0
    });
    assert!(
        agents.iter().all(|agent| agent.metric("virga_imported_bytes_total", &[]) > 0.0),
        "the agents share the work"
    );
    let promotion: Value = serde_json::from_str(&import(&agents[1], "promote old --json").success()).unwrap();
    assert_eq!((promotion["topics"].as_array().unwrap().len(), &promotion["warnings"]), (1000, &json!([])));

    let mut new = agents[0].client();
    for name in &names {
        assert_eq!(new.fetch_values(name, 0), [name.as_str()]);
    }
    assert_eq!(new.produce("topic-999", 0, Batch::of(["next"])), Ok(1));
    let versions: Value = serde_json::from_str(&agents[0].get("/schemas?limit=5000").1).unwrap();
    let mut ids = Vec::from_iter(versions.as_array().unwrap().iter().map(|version| version["id"].as_i64().unwrap()));
    ids.sort_unstable();
    assert!(ids.into_iter().eq(1001..3501));
    let enforcing = cluster.launch().arg("--authorization").flag("--super-users", "User:ANONYMOUS").start();
    assert_eq!(Api::of(&enforcing).get("acls")["acls"].as_array().unwrap().len(), 400);
}
