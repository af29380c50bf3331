use std::thread;

use super::*;

const PARTITIONS: i32 = 8;

/// One object with a record of its own for each partition.
fn write_round(client: &mut Client, round: usize) {
    let batches = (0..PARTITIONS).map(|partition| (partition, Batch::of([value(partition, round)])));
    client.produce_to_each("t", batches);
}

fn value(partition: i32, round: usize) -> String {
    format!("{partition}/{round};").repeat(2000)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_zone_downloads_once_and_no_record_crosses_zones() {
    const ROUNDS: usize = 12;
    let cluster = Cluster::new();
    let zones = ["a", "b", "c"].map(|zone| {
        let proxy = cluster.s3_proxy();
        let agents =
            [(); 2].map(|()| cluster.launch().flag("--zone", zone).env("AWS_ENDPOINT_URL", proxy.url()).start());
        (format!("virga_az={zone}"), proxy, agents)
    });
    for (id, _, agents) in &zones {
        for agent in agents {
            await_brokers(&mut Client::connect(agent.kafka).named(id), &[agents[0].kafka, agents[1].kafka]);
        }
    }
    zones[0].2[0].client().create_topic("t", PARTITIONS);
    for round in 0..ROUNDS {
        let (id, _, agents) = &zones[round % 3];
        write_round(&mut Client::connect(agents[round % 2].kafka).named(id), round);
    }

    thread::scope(|scope| {
        for (id, _, agents) in &zones {
            for agent in agents.iter().cycle().take(5 * agents.len()) {
                scope.spawn(move || {
                    let mut client = Client::connect(agent.kafka).named(id);
                    for partition in led_by(&mut client, agent) {
                        let expected: Vec<_> = (0..ROUNDS).map(|round| value(partition, round)).collect();
                        assert!(client.fetch_values("t", partition) == expected);
                    }
                });
            }
        }
    });

    for (id, proxy, agents) in &zones {
        let sum = |name, labels: &[_]| agents.iter().map(|agent| agent.metric(name, labels)).sum::<f64>() as usize;
        let downloads =
            proxy.requests().iter().filter(|line| line.starts_with("GET") && line.contains("/ingest/")).count();
        // A starved machine can make an owner or the bucket slow enough to be asked twice.
        let hedges = sum("virga_peer_hedges_total", &[]) + sum("virga_bucket_hedges_total", &[("operation", "get")]);
        assert!(downloads <= ROUNDS + hedges, "{id} made {downloads} downloads, with {hedges} hedges");
        assert!(sum("virga_peer_received_bytes_total", &[]) > 0);
        for name in ["virga_produce_bytes_total", "virga_fetch_bytes_total"] {
            assert!(sum(name, &[("zone", "same")]) > 0);
            assert_eq!(sum(name, &[]), sum(name, &[("zone", "same")]));
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_owner_that_is_silent_or_gone_costs_a_download_and_no_error() {
    const ROUNDS: usize = 30;
    for fault in [Proxy::black_hole, Proxy::refuse] {
        let cluster = Cluster::new();
        let peer_port = free_address();
        let link = Proxy::to(peer_port);
        let owner = cluster
            .launch()
            .flag("--peer-listen", peer_port)
            .flag("--peer-advertise", link.address)
            .flag("--put-budget", 0)
            .start();
        let reader = cluster.start();
        await_brokers(&mut reader.client(), &[owner.kafka, reader.kafka]);
        let mut writer = owner.client();
        writer.create_topic("t", PARTITIONS);
        (0..ROUNDS).for_each(|round| write_round(&mut writer, round));

        fault(&link);
        assert_eq!(reader.client().fetch_values("t", 0).len(), ROUNDS);
        assert!(reader.metric("virga_peer_hedges_total", &[]) > 0.0);
    }
}
