//! The hole that a restore leaves in each partition's offsets.

use super::*;
use crate::api::{Api, each};
use crate::groups::member::Member;
use crate::support::{Batch, LATEST};

/// Spark's `maxOffsetsPerTrigger`, as people set it.
const STEP: i64 = 100_000;

/// A cluster whose backup holds two records and a group that has read them, and whose database is then lost.
fn lost_cluster() -> (Cluster, String) {
    let cluster = Cluster::new();
    let agent = cluster.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    client.produce(TOPIC, 0, Batch::of(["a", "b"])).unwrap();
    let [member, ..] = Member::of_each_protocol(&mut client);
    member.commit(&mut client, 2).unwrap();
    await_backup(&cluster);
    agent.kill();
    (successor(&cluster), member.group)
}

fn json(agent: &Agent, path: &str) -> serde_json::Value {
    serde_json::from_str(&agent.get(&format!("/virga/v1/{path}")).1).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_reader_in_fixed_steps_gets_across_and_no_count_includes_it() {
    let (cluster, group) = lost_cluster();
    assert!(cluster.restore().run().success().contains("each partition skips"));
    let agent = cluster.start();
    let mut client = agent.client();
    let lags = || {
        let described = json(&agent, &format!("groups/{group}"));
        let listed = json(&agent, &format!("groups?search={group}"));
        let command =
            Launch::new(&["group", "describe", &group, "--json"]).flag("--url", format!("http://{}", agent.http));
        let printed: serde_json::Value = serde_json::from_str(&command.run().success()).unwrap();
        let in_json =
            [&described, &described["offsets"][0], &listed["groups"][0], &printed].map(|it| it["lag_records"].as_f64());
        (in_json, agent.metric("virga_group_lag_records", &[("group", &group)]))
    };
    assert_eq!(lags(), ([Some(0.0); 4], 0.0));

    let offset = client.produce(TOPIC, 0, Batch::of(["c"])).unwrap();
    assert!((10 * STEP..2000 * STEP).contains(&offset), "the new record is at {offset}");
    for start in (2..offset).step_by(STEP as usize) {
        let first = Batch::parse_all(&client.fetch(TOPIC, 0, start).records.unwrap()).remove(0);
        assert_eq!(first.next_offset(), offset, "from {start}");
    }
    assert_eq!(lags(), ([Some(1.0); 4], 1.0));
    assert_eq!(json(&agent, &format!("topics/{TOPIC}"))["records"], 3);
    let newest = json(&agent, &format!("topics/{TOPIC}/records?from=-2"));
    assert_eq!(
        Vec::from_iter(newest["records"].as_array().unwrap().iter().map(|it| it["offset"].clone())),
        [1, offset]
    );
    for (query, expected) in [("order=oldest", [0, 1, offset]), ("order=newest", [offset, 1, 0])] {
        let records = Api::of(&agent).read_all(TOPIC, "", &format!("{query}&limit=1"));
        assert_eq!(each(&records.into(), "/offset"), expected, "{query}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_operator_may_choose_its_size_and_a_lost_hole_is_passed() {
    let (first, _) = lost_cluster();
    let high_watermark = |restore: &dyn Fn(Launch) -> Launch| {
        let cluster = successor(&first);
        restore(cluster.restore()).run().success();
        reckless(&cluster).start().client().offset(TOPIC, 0, LATEST)
    };
    let chosen = [high_watermark(&|restore| restore), high_watermark(&|restore| restore)];
    assert!(chosen[1] > chosen[0] + 10 * STEP, "{chosen:?}");
    assert_eq!([0, 50].map(|gap| high_watermark(&|restore| restore.flag("--offset-gap", gap))), [2, 52]);
    assert_fails(first.restore().arg("--offset-gap=-1"), "--offset-gap");
}
