//! What operators see and change: configs, the command line, permissions, quotas and the format.

use kafka_protocol::ResponseError::*;
use serde_json::{Value, json};

use super::*;

fn virga(agent: &Agent, line: &str) -> Exit {
    crate::commands::virga(agent, line).run()
}

#[test]
fn the_command_line_shows_configures_resets_and_deletes_a_share_group() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    client.produce(TOPIC, 0, Batch::of(["a", "b", "c", "d"])).unwrap();
    let json = |line: &str| serde_json::from_str::<Value>(&virga(&agent, &format!("{line} --json")).success()).unwrap();
    assert!(
        virga(&agent, "group configure workers --set share.delivery.count.limit=99").stderr.contains("from 2 to 10")
    );
    virga(&agent, "group configure workers --set share.auto.offset.reset=earliest").success();
    let configs = virga(&agent, "group configs workers").success();
    assert!(configs.lines().any(|line| line.split_whitespace().eq(["share.auto.offset.reset", "earliest", "group"])));

    let mut worker = join(&agent);
    worker.take(3);
    worker.acknowledge(1..=2, ACCEPT).unwrap();
    let group = json("group describe workers");
    assert_eq!(
        [&group["protocol"], &group["state"], &group["lag_records"]],
        [&json!("share"), &json!("Stable"), &json!(2)]
    );
    assert_eq!(group["members"][0]["assigned"], json!([{"topic": TOPIC, "partition": 0}]));
    assert!(virga(&agent, "group list").success().contains("share"));
    assert_eq!(agent.metric("virga_group_lag_records", &[("group", GROUP)]), 2.0);
    for refused in ["group reset workers --to earliest", "group delete workers"] {
        assert_eq!(virga(&agent, refused).status.code(), Some(5), "{refused}");
    }

    worker.leave();
    virga(&agent, "group reset workers --to earliest").success();
    let mut worker = join(&agent);
    assert_eq!(worker.take(9), [(0, 1), (1, 1), (2, 1), (3, 1)]);
    worker.leave();
    virga(&agent, "group delete workers").success();
    assert_eq!((virga(&agent, "group describe workers").status.code(), client.share_offsets(GROUP)), (Some(3), vec![]));
}

#[test]
fn a_consumer_group_follows_its_own_configs() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    client.configure_group("slow", &[("consumer.heartbeat.interval.ms", "9000")]);
    let intervals = ["slow", "usual"].map(|group| {
        let join = request!(ConsumerGroupHeartbeatRequest {
            group_id: group,
            member_id: "a",
            rebalance_timeout_ms: 1000,
            subscribed_topic_names: [TOPIC],
            topic_partitions: []
        });
        client.call(1, &join).heartbeat_interval_ms
    });
    assert_eq!(intervals, [9000, 5000]);
}

#[test]
fn a_member_needs_read_on_the_topic_and_is_held_to_its_quota() {
    let agent = Dev::new().launch().with_acls().start();
    let mut admin = agent.admin();
    fill(&mut admin, 1000);
    admin.create_user("ann", "ann's password");
    admin.create_acls(&["allow User:ann read group workers", "allow User:ann describe topic jobs"]);
    let mut worker = Worker::join(agent.client_as("ann", "ann's password"), GROUP, TOPIC);
    let denied = worker.client.call(2, &worker.session.fetch(9, 0)).responses.remove(0).partitions.remove(0);
    assert_eq!((outcome(denied.error_code), denied.acquired_records), (Err(TopicAuthorizationFailed), vec![]));
    assert_eq!(worker.acknowledge(0..=0, ACCEPT), Err(TopicAuthorizationFailed));
    assert_eq!(worker.client.try_configure_group(GROUP, EARLIEST_FIRST.0, "latest"), Err(GroupAuthorizationFailed));

    admin.call(1, &request!(AlterClientQuotasRequest {
        entries: [{ entity: [{ entity_type: "user", entity_name: "ann" }], ops: [{ key: "consumer_byte_rate", value: 100.0 }] }]
    }));
    admin.create_acls(&["allow User:ann read topic jobs"]);
    let response = eventually_some("the ACL is in force", || {
        Some(worker.client.call(2, &worker.session.fetch(1000, 1000))).filter(|it| !delivered(it).is_empty())
    });
    assert!(response.throttle_time_ms > 0);
}

#[test]
#[cfg(debug_assertions)]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn before_the_raise_the_error_says_what_to_do() {
    let cluster = Cluster::new();
    let agent = cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    let refused = client.call(1, &join_request(GROUP, "a", TOPIC));
    assert!(refused.error_message.unwrap().contains("virga format --raise"));
    assert!(
        virga(&agent, "group configure workers --set share.auto.offset.reset=earliest")
            .stderr
            .contains("virga format --raise")
    );
    assert_eq!(virga(&agent, "group describe workers").status.code(), Some(3));

    Launch::new(&["format", "--raise"]).flag("--metadata", cluster.database.url()).run().success();
    assert_eq!(join(&agent).session.partitions, [0]);
}
