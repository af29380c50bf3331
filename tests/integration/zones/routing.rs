use kafka_protocol::messages::{FindCoordinatorRequest, ListGroupsRequest};

use super::*;

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_client_is_shown_the_agents_of_its_zone() {
    let cluster = Cluster::new();
    let [a1, a2, b] = ["a", "a", "b"].map(|zone| start_in(&cluster, zone));
    let mapping = cluster.launch().flag("--zone", "c").env("VIRGA_ZONE_CIDR", "a=127.0.0.0/8,b=127.0.0.1/32").start();
    a1.client().create_topic("t", 8);

    await_brokers(&mut a1.client(), &[a1.kafka, a2.kafka]);
    await_brokers(&mut b.client(), &[b.kafka]);
    await_brokers(&mut mapping.client(), &[b.kafka]);
    for asked in [&a2, &b, &mapping] {
        let mut client = Client::connect(asked.kafka).named("app,virga_az=a-StreamThread-1");
        await_brokers(&mut client, &[a1.kafka, a2.kafka]);
        assert_eq!([&a1, &a2].map(|agent| led_by(&mut client, agent).len()), [4, 4]);

        let shown = metadata(&mut client);
        let coordinator = client.call(3, &FindCoordinatorRequest::default().with_key(text("group"))).node_id;
        for node in [coordinator, shown.controller_id] {
            assert!(shown.brokers.iter().any(|broker| broker.node_id == node && broker.rack.as_deref() == Some("a")));
        }
        assert_eq!(client.call(4, &ListGroupsRequest::default()).error_code, 0);
    }
    assert_eq!(b.metric("virga_zone_fallbacks_total", &[]), 0.0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_zone_without_agents_is_served_by_the_others_until_it_has_one() {
    let cluster = Cluster::new();
    let [a, b, c] = ["a", "b", "c"].map(|zone| start_in(&cluster, zone));
    let mut client = Client::connect(a.kafka).named("virga_az=c");
    await_brokers(&mut client, &[c.kafka]);

    c.kill();
    await_brokers(&mut client, &[a.kafka, b.kafka]);
    assert!(a.metric("virga_zone_fallbacks_total", &[]) > 0.0);
    assert_eq!(a.events().iter().filter(|event| event["level"] == "WARN" && event["zone"] == "\"c\"").count(), 1);
    client.create_topic("t", 1);
    assert_eq!(client.produce("t", 0, Batch::of(["x"])), Ok(0));
    assert!(a.metric("virga_produce_bytes_total", &[("zone", "other")]) > 0.0);

    let c = start_in(&cluster, "c");
    await_brokers(&mut client, &[c.kafka]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn each_listener_shows_its_own_addresses_and_a_shared_one_is_one_broker() {
    let cluster = Cluster::new();
    let balancer = free_address();
    let outside = [free_address(), free_address()];
    let agents = outside.map(|port| cluster.launch().flag("--listener", format!("outside={port}={balancer}")).start());

    await_brokers(&mut agents[0].client(), &[agents[0].kafka, agents[1].kafka]);
    await_brokers(&mut agents[1].client(), &[agents[0].kafka, agents[1].kafka]);
    let shown = outside.map(|port| metadata(&mut Client::connect(port)).brokers);
    assert_eq!(shown[0], shown[1]);
    assert_eq!(shown[0].iter().map(|broker| broker.port).collect::<Vec<_>>(), [i32::from(balancer.port())]);
    assert!(metadata(&mut agents[0].client()).brokers.iter().all(|broker| broker.node_id != shown[0][0].node_id));
}

#[test]
fn an_address_that_clients_cannot_use_is_explained() {
    for (flag, value, fix) in [
        ("--advertise", "0.0.0.0:9092", "set --advertise"),
        ("--advertise", "[::]:9092", "set --advertise"),
        ("--advertise", "broker:0", "set --advertise"),
        ("--advertise", "PLAINTEXT://broker:9092", "HOST:PORT"),
        ("--listener", "outside=127.0.0.1:0=0.0.0.0:1", "the last part of --listener"),
        ("--listener", "default=127.0.0.1:0", "give each --listener its own"),
        ("--listener", "127.0.0.1:0", "NAME=[PROTOCOL://]BIND_HOST:PORT"),
        ("--zone-cidr", "a=10.0.0.0", "ZONE=CIDR"),
        ("--zone", "a,b", "letters, digits"),
    ] {
        let exit = Dev::new().launch().flag(flag, value).run();
        assert!(!exit.status.success() && exit.stderr.contains(fix), "{flag} {value}: {}", exit.stderr);
    }
}
