//! Both releases in one cluster, under load.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use kafka_protocol::messages::MetadataRequest;

use super::*;
use crate::clients::driver::Driver;
use crate::clients::group::PARTITIONS;
use crate::storage::compaction::set_config;
use crate::storage::verify;
use crate::transactions::chain::Relay;
use crate::transactions::{TOPIC, all_committed};
use crate::zones::load::{JAVA, Kind, under_load};

/// Makes every other topic of the load a low-latency one, and gives the first.
fn lower_latency(client: &mut Client) -> String {
    let topics = client.call(12, &MetadataRequest::default().with_topics(None)).topics;
    let names = Vec::from_iter(topics.into_iter().map(|topic| topic.name.unwrap().to_string()));
    names.iter().step_by(2).for_each(|name| set_config(client, name, "virga.latency", "low"));
    names[0].clone()
}

/// Five clients produce and read in groups, and a sixth copies one topic in transactions. Meanwhile the agents of both
/// releases take turns at checkpoints, merging, deletion and backups.
#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn releases_roll_forward_and_back_under_load_until_the_format_is_raised() {
    let (cluster, targets) = (Cluster::new(), Arc::<Mutex<VecDeque<SocketAddr>>>::default());
    let balancer = Proxy::round_robin(targets.clone());
    let new = cluster.launch().flag("--advertise", balancer.address).flag("--upkeep-interval", "1s");
    let new = new.flag("--merge-after", "2s").flag("--delete-after", "2s").flag("--drain-time", "500ms");
    let new = new.flag("--backup-interval", "5s").flag("--backup-keep", "5s");
    let old = released(new.clone());
    let start = |launch: &Launch| {
        let agent = launch.clone().start();
        targets.lock().unwrap().push_back(agent.kafka);
        agent
    };
    let retire = |agent: Agent| {
        targets.lock().unwrap().retain(|target| *target != agent.kafka);
        assert_eq!(agent.metric("virga_ledger_disagreements_total", &[]), 0.0);
        assert!(!agent.log().contains("has no account"), "{}", agent.log());
        assert!(agent.terminate().success());
    };
    let mut agents = [start(&old), start(&old)];

    let mut copying = None;
    let java = Kind { may_rebalance: true, ..JAVA };
    let kip_848 = Kind { name: "Java KIP-848", consumer: &["group.protocol=consumer"], ..java };
    under_load(balancer.address, &[java, kip_848], |load| {
        let source = lower_latency(&mut agents[0].client());
        agents[0].client().create_topic(TOPIC, PARTITIONS);
        let (relay, _) = copying.insert((Relay::start(Driver::java(), balancer.address, &source, TOPIC), source));
        let mut replace = |agents: &mut [Agent; 2], place: usize, release: &Launch| {
            retire(std::mem::replace(&mut agents[place], start(release)));
            load.await_progress();
            crate::transactions::chain::await_progress(std::slice::from_mut(relay));
            eventually("some records travel inline", || agents[place].metric("virga_inline_held_bytes", &[]) > 0.0);
            await_checkpoint(&cluster);
        };
        // Forward, back, and halfway forward again.
        for (place, release) in [(0, &new), (1, &new), (0, &old), (1, &old), (0, &new)] {
            replace(&mut agents, place, release);
            assert_eq!(newest_written(&cluster), 1);
            // Both agents are of one release now.
            if place == 1 {
                eventually("this release merges and deletes", || {
                    agents.iter().any(|agent| agent.metric("virga_deleted_objects_total", &[]) > 0.0)
                });
            }
        }
        assert_fails(raise(&cluster), "does not know version 2");
        replace(&mut agents, 1, &new);
        assert!(raise(&cluster).success().ends_with("now at format version 2.\n"));
        assert_stops_cleanly(old.clone().run(), 2);
        replace(&mut agents, 0, &new);
        assert_eq!(newest_written(&cluster), 2);
        assert_stops_cleanly(old.clone().run(), 2);
    });

    let ((mut relay, source), mut client) = (copying.unwrap(), agents[0].client());
    for partition in 0..PARTITIONS {
        let expected = Vec::from_iter(client.fetch_values(&source, partition).into_iter().map(|value| value + "+"));
        eventually("the last record is copied", || {
            relay.revive();
            all_committed(&mut client, partition).len() >= expected.len()
        });
        assert_eq!(all_committed(&mut client, partition), expected);
    }
    drop(relay);
    assert_format(format(&cluster), 2);
    agents.into_iter().for_each(retire);
    verify(&cluster).success();
    cluster.restore().arg("--drill").run().success();
}
