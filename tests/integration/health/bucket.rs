//! A bucket that refuses one kind of request, and takes the others.

use kafka_protocol::ResponseError::NotLeaderOrFollower;

use super::*;
use crate::doctor::{Report, doctor};
use crate::support::{Batch, Cluster, Launch, S3Proxy};
use crate::zones::await_brokers;

fn behind_proxy(cluster: &Cluster, launch: Launch) -> (Agent, S3Proxy) {
    let proxy = cluster.s3_proxy();
    (launch.env("AWS_ENDPOINT_URL", proxy.url()).start(), proxy)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_is_denied_puts_alone_or_gets_alone_makes_way_and_comes_back() {
    let cluster = Cluster::new();
    let well = cluster.launch().flag("--zone", "a").start();
    create_topic(&well);
    well.client().produce(TOPIC, 0, Batch::of(["before"])).unwrap();
    // In a zone of its own, it gets nothing from the other's cache.
    let (denied, proxy) = behind_proxy(&cluster, cluster.launch().flag("--zone", "b"));
    let write = || denied.client().produce(TOPIC, 0, Batch::of(["x"])).is_ok();
    let read = || denied.client().fetch(TOPIC, 0, 0).error_code == 0;

    for (method, duty, work) in [("GET", "download", &read as &dyn Fn() -> bool), ("PUT", "upload", &write)] {
        proxy.deny(Some(method));
        // One failure is all that it has to go by.
        assert!(!work(), "{method}");
        await_stall(&denied, duty, "denied");
        await_readiness(&denied, 503);
        await_brokers(&mut denied.client(), &[well.kafka]);
        assert_eq!(denied.client().produce(TOPIC, 0, Batch::of(["moved"])), Err(NotLeaderOrFollower));
        assert_eq!([denied.status("/healthz"), well.status("/readyz")], [200, 200]);

        let status = Launch::new(&["status"]).env("VIRGA_URL", format!("http://{}", well.http));
        eventually("the other agent tells of it", || {
            status.clone().run().success().lines().any(|line| line.contains(duty) && line.contains("denied"))
        });
        Report::of(doctor(&cluster)).says("duties", "failed", &[&denied.kafka.to_string(), duty, "denied"]);
        assert_eq!(logged(&denied, "has stalled", duty).len(), 1);

        proxy.deny(None);
        await_recovery(&denied, duty);
        await_readiness(&denied, 200);
        eventually("it works again", work);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_that_are_all_denied_puts_stay_ready_and_say_so() {
    let cluster = Cluster::new();
    let agents = [(); 2].map(|()| behind_proxy(&cluster, cluster.launch()));
    create_topic(&agents[0].0);
    agents[0].0.client().produce(TOPIC, 0, Batch::of(["before"])).unwrap();

    agents.iter().for_each(|(_, proxy)| proxy.deny(Some("PUT")));
    agents.iter().for_each(|(agent, _)| assert!(agent.client().produce(TOPIC, 0, Batch::of(["x"])).is_err()));
    agents.iter().for_each(|(agent, _)| await_stall(agent, "upload", "denied"));
    for (agent, _) in &agents {
        await_readiness(agent, 200);
        assert_eq!(agent.status("/healthz"), 200);
        assert_eq!(agent.client().fetch_values(TOPIC, 0), ["before"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn backups_merging_and_deletion_that_keep_failing_are_reported() {
    let cluster = Cluster::new();
    let launch = cluster.launch().flag("--upkeep-interval", "500ms").flag("--backup", false);
    let (agent, proxy) = behind_proxy(&cluster, launch.flag("--merge-after", "1s").flag("--delete-after", "1s"));
    let other = Cluster::new();
    let (backing_up, its_proxy) = behind_proxy(&other, other.launch());
    its_proxy.slow_down(Some(["PUT", "backups/journal"]));
    proxy.slow_down(Some(["PUT", "segments/"]));
    for agent in [&agent, &backing_up] {
        create_topic(agent);
    }
    for _ in 0..3 {
        agent.client().produce(TOPIC, 0, Batch::of(["merge me"])).unwrap();
    }
    await_stall(&agent, "merge", "");
    proxy.slow_down(Some(["POST", "delete"]));
    await_recovery(&agent, "merge");
    await_stall(&agent, "deletion", "");
    proxy.slow_down(None);
    await_recovery(&agent, "deletion");

    backing_up.client().produce(TOPIC, 0, Batch::of(["back me up"])).unwrap();
    await_stall(&backing_up, "journal backup", "");
    // Moving clients would not help.
    assert_eq!(backing_up.metric("virga_fit", &[]), 1.0);
    its_proxy.slow_down(None);
    await_recovery(&backing_up, "journal backup");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn one_period_that_cannot_be_merged_stays_reported_while_others_are_merged() {
    let cluster = Cluster::new();
    let agent = crate::storage::idle(cluster.launch()).start();
    create_topic(&agent);
    agent.client().create_topic_with("other", 1, &[("virga.latency", "normal")]);
    agent.client().produce(TOPIC, 0, Batch::of(["lost"])).unwrap();
    cluster.delete_object(&crate::storage::keys(&cluster, "ingest/")[0]);
    agent.kill();

    let agent = cluster.launch().flag("--upkeep-interval", "500ms").flag("--merge-after", "1s").start();
    eventually("merging has stalled, although it makes segments", || {
        agent.client().produce("other", 0, Batch::of(["merge me"])).unwrap();
        stalled_seconds(&agent, "merge") > 0.0 && crate::storage::keys(&cluster, "segments/").len() > 2
    });
    assert_eq!(logged(&agent, "has recovered", "merge"), [""; 0]);
}
