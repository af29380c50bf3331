//! Requests that arrive after their client has given up on them, repeated them through another agent and gone on.

use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::ResponseError::CoordinatorNotAvailable;
use kafka_protocol::messages::ApiVersionsRequest;
use kafka_protocol::protocol::Request;

use crate::groups::{at, commit, commit_request, committed, patiently};
use crate::support::{Agent, Client, Cluster, Proxy, eventually, free_address, request, topic_name};
use crate::transactions::producer::{Producer, TransactionVersion};
use crate::transactions::{TOPIC, all_committed};

/// A client's shortest timeout, and a little more.
const TIMEOUT: Duration = Duration::from_millis(2500);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Holdup {
    Freeze,
    BlackHole,
}

/// Sends a request that gets stuck on its way into `slow`, and hangs up. It arrives after `meanwhile`.
fn hold_up<R: Request>(holdup: Holdup, slow: &Agent, version: i16, request: &R, meanwhile: impl FnOnce()) {
    let proxy = Proxy::to(slow.kafka);
    let mut client = Client::connect(if holdup == Holdup::Freeze { slow.kafka } else { proxy.address });
    client.call(3, &ApiVersionsRequest::default());
    match holdup {
        Holdup::Freeze => slow.freeze(),
        Holdup::BlackHole => proxy.black_hole(),
    }
    client.send(version, request);
    sleep(TIMEOUT);
    drop(client);
    meanwhile();
    slow.thaw();
    proxy.heal();
    eventually("the request has been dealt with", || slow.metric("virga_connections", &[]) == 0.0);
}

/// The first owns the group `g`.
fn pair(cluster: &Cluster) -> (Agent, Agent) {
    let first = cluster.start();
    first.client().create_topic(TOPIC, 1);
    set_offset(&first, 1);
    (first, cluster.start())
}

fn set_offset(agent: &Agent, offset: i64) {
    patiently(|| commit(&mut agent.client(), &commit_request("g", TOPIC, offset))).unwrap();
}

#[track_caller]
fn assert_offset(agent: &Agent, offset: i64) {
    assert_eq!(patiently(|| committed(&mut agent.client(), "g")), Ok(vec![at(TOPIC, offset)]));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_late_commit_does_not_move_an_offset_back_but_a_wanted_one_does() {
    let cluster = Cluster::new();
    let (owner, slow) = pair(&cluster);
    for (holdup, offset) in [(Holdup::BlackHole, 10), (Holdup::Freeze, 20)] {
        hold_up(holdup, &slow, 9, &commit_request("g", TOPIC, offset), || set_offset(&owner, offset + 5));
        assert_offset(&owner, offset + 5);
    }
    set_offset(&slow, 3);
    assert_offset(&owner, 3);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_commit_that_was_held_up_between_two_agents_does_not_either() {
    let (cluster, port) = (Cluster::new(), free_address());
    let link = Proxy::to(port);
    let owner = cluster.launch().flag("--peer-listen", port).flag("--peer-advertise", link.address).start();
    owner.client().create_topic(TOPIC, 1);
    set_offset(&owner, 1);
    let other = cluster.start();
    set_offset(&other, 2);

    link.black_hole();
    let answer = commit(&mut other.client(), &commit_request("g", TOPIC, 10));
    // On a starved machine the owner may lose its lease, and the group.
    assert!(matches!(answer, Err(CoordinatorNotAvailable) | Ok(())), "{answer:?}");
    set_offset(&owner, 15);
    link.heal();
    sleep(Duration::from_secs(1));
    assert_offset(&owner, 15);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_late_end_does_not_commit_a_part_of_the_next_transaction() {
    let cluster = Cluster::new();
    let (quick, slow) = pair(&cluster);
    let client = &mut quick.client();
    let mut producer = Producer::init(client, "relay", TransactionVersion::V1);
    let end = request!(EndTxnRequest {
        transactional_id: "relay",
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        committed: true
    });
    for holdup in [Holdup::BlackHole, Holdup::Freeze] {
        producer.send(client, 0, "committed");
        hold_up(holdup, &slow, 3, &end, || {
            producer.commit(client).unwrap();
            producer.send(client, 0, "aborted");
            // Or the slow agent's own ledger would give the request away.
            sleep(Duration::from_millis(500));
        });
        assert_eq!(producer.abort(client), Ok(()), "after a {holdup:?}");
    }
    assert_eq!(all_committed(client, 0), ["committed"; 2]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_late_deletion_spares_a_topic_that_was_made_again() {
    let cluster = Cluster::new();
    let (quick, slow) = pair(&cluster);
    let mut deletion = request!(DeleteTopicsRequest {});
    deletion.topic_names.push(topic_name(TOPIC));
    for holdup in [Holdup::Freeze, Holdup::BlackHole] {
        hold_up(holdup, &slow, 5, &deletion, || {
            assert_eq!(quick.client().call(5, &deletion).responses[0].error_code, 0);
            quick.client().create_topic(TOPIC, 1);
        });
        assert_eq!(quick.client().fetch(TOPIC, 0, 0).error_code, 0);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_late_commit_that_moves_forward_counts_though_its_client_has_gone() {
    let cluster = Cluster::new();
    let (quick, slow) = pair(&cluster);
    hold_up(Holdup::BlackHole, &slow, 8, &commit_request("g", TOPIC, 5), || {});
    assert_offset(&quick, 5);
}
