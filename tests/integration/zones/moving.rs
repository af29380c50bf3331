use std::time::Duration;

use kafka_protocol::ResponseError::{NotLeaderOrFollower, RequestTimedOut};
use kafka_protocol::messages::ApiVersionsRequest;
use rustix::process::Signal;

use super::*;

/// Waits until `agent` sends both producers and idle consumers of partition 0 elsewhere.
#[track_caller]
fn await_redirects(agent: &Agent) {
    let mut client = agent.client();
    eventually("consumers are redirected", || client.fetch("idle", 0, 0).error_code == NotLeaderOrFollower.code());
    assert_eq!(client.produce("t", 0, Batch::of(["refused"])), Err(NotLeaderOrFollower));
    assert_eq!(agent.status("/readyz"), 503);
    assert_eq!(agent.status("/healthz"), 200);
}

fn create_topics(leaving: &Agent, staying: &Agent) {
    for agent in [leaving, staying] {
        await_brokers(&mut agent.client(), &[leaving.kafka, staying.kafka]);
    }
    leaving.client().create_topic("t", 1);
    leaving.client().create_topic("idle", 1);
    assert_eq!(leaving.client().produce("t", 0, Batch::of(["before"])), Ok(0));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_draining_agent_leaves_metadata_and_redirects_its_clients() {
    let cluster = Cluster::new();
    let (leaving, staying) = (cluster.launch().flag("--drain-time", "1h").start(), cluster.start());
    create_topics(&leaving, &staying);

    leaving.signal(Signal::TERM);
    for asked in [&leaving, &staying] {
        await_brokers(&mut asked.client(), &[staying.kafka]);
    }
    await_redirects(&leaving);
    // It still follows the roster.
    let replacement = cluster.start();
    await_brokers(&mut leaving.client(), &[staying.kafka, replacement.kafka]);
    assert_eq!(staying.client().fetch_values("t", 0), ["before"]);
    assert!(staying.terminate().success());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn franz_go_is_told_once_to_refresh_when_an_agent_that_it_does_not_read_from_leaves() {
    let cluster = Cluster::new();
    let (leaving, staying) = (cluster.start(), cluster.start());
    create_topics(&leaving, &staying);
    let [mut franz_go, mut other] = ["kgo", "apache-kafka-java"].map(|name| {
        let (mut client, request) = (staying.client(), ApiVersionsRequest::default());
        client.call(3, &request.with_client_software_name(text(name)).with_client_software_version(text("1")));
        assert_eq!(client.fetch("t", 0, 0).error_code, 0);
        client
    });

    assert!(leaving.terminate().success());
    eventually("franz-go is told", || franz_go.fetch("t", 0, 0).error_code == NotLeaderOrFollower.code());
    assert_eq!(metadata(&mut franz_go).brokers.len(), 1);
    assert_eq!([&mut franz_go, &mut other].map(|client| client.fetch("t", 0, 0).error_code), [0, 0]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_cut_off_from_either_store_is_routed_around_until_it_heals() {
    let cluster = Cluster::new();
    let (database, bucket) = (cluster.postgres_proxy(), cluster.s3_proxy());
    let launch = cluster.launch().flag("--metadata", cluster.database.url_via(&database));
    let (unhealthy, healthy) = (launch.env("AWS_ENDPOINT_URL", bucket.url()).start(), cluster.start());
    create_topics(&unhealthy, &healthy);

    for link in [&*bucket, &database] {
        let mut waiting = unhealthy.client();
        let _fetch = waiting.send(12, &fetch_request("idle", [(0, 0)]).with_max_wait_ms(60_000));
        link.black_hole();
        assert_eq!(unhealthy.client().produce("t", 0, Batch::of(["in doubt"])), Err(RequestTimedOut));
        for asked in [&unhealthy, &healthy] {
            await_brokers(&mut asked.client(), &[healthy.kafka]);
        }
        await_redirects(&unhealthy);
        assert!(!waiting.is_silent_for(Duration::from_secs(30)), "a waiting fetch is let go");
        assert_eq!(unhealthy.client().fetch("t", 0, 0).error_code, 0, "known records are still served");

        link.heal();
        for asked in [&unhealthy, &healthy] {
            await_brokers(&mut asked.client(), &[unhealthy.kafka, healthy.kafka]);
        }
        assert_eq!(unhealthy.status("/readyz"), 200);
        assert!(unhealthy.client().produce("t", 0, Batch::of(["healed"])).is_ok());
    }
    // The write that hung in the bucket was given up before its commit. The one that hung in the database may be there.
    assert_eq!(healthy.client().fetch_values("t", 0)[..2], ["before", "healed"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn behind_a_shared_address_a_cut_off_agent_hangs_up() {
    let cluster = Cluster::new();
    let (database, shared) = (cluster.postgres_proxy(), free_address());
    let _fit = cluster.launch().flag("--advertise", shared).start();
    let unhealthy =
        cluster.launch().flag("--advertise", shared).flag("--metadata", cluster.database.url_via(&database)).start();
    let mut client = unhealthy.client();
    client.create_topic("t", 1);

    database.refuse();
    eventually("it is not ready", || unhealthy.status("/readyz") == 503);
    assert!(client.try_call(12, &produce_request("t", [(0, Batch::of(["x"]))])).is_err());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn clients_of_a_lone_agent_are_moved_to_a_new_one() {
    let cluster = Cluster::new();
    let old = cluster.launch().without("--spread-clients").start();
    let mut client = old.client();
    client.create_topic("t", 2);
    let new = cluster.start();
    await_brokers(&mut old.client(), &[old.kafka, new.kafka]);
    let [kept, moved] = [&old, &new].map(|agent| led_by(&mut old.client(), agent)[0]);

    eventually("the moved partition is redirected", || {
        let answers = client.call(12, &fetch_request("t", [(kept, 0), (moved, 0)])).responses.remove(0).partitions;
        let error_of = |index| answers.iter().find(|answer| answer.partition_index == index).unwrap().error_code;
        assert_eq!(error_of(kept), 0);
        error_of(moved) == NotLeaderOrFollower.code()
    });
    // That was advice. A client that insists is served.
    eventually("it is served again", || client.produce("t", moved, Batch::of(["x"])) == Ok(0));
}
