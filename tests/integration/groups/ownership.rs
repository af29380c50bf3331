//! One owner per group, among agents that stop, die, freeze and lose the database. A group's first agent owns it.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{DeleteTopicsRequest, LeaveGroupRequest};
use rustix::process::Signal;

use super::member::{Member, first_heartbeat, join_request};
use super::{TOPIC, at, commit, commit_request, committed, group_id, listed, outcome, patiently};
use crate::support::{Agent, Batch, Cluster, Launch, Process, eventually, text, tool, topic_name};

/// Longer than the members' sessions.
const A_LONG_TIME: Duration = Duration::from_secs(9);

fn launch(cluster: &Cluster) -> Launch {
    cluster.launch().flag("--group-initial-rebalance-delay", "0s").flag("--group-consumer-session-timeout", "6s")
}

/// A group of each protocol, each with offset 5 committed.
fn groups_on(owner: &Agent) -> [Member; 2] {
    let mut client = owner.client();
    client.create_topic(TOPIC, 2);
    let members = Member::of_each_protocol(&mut client);
    members.iter().for_each(|member| patiently(|| member.commit(&mut client, 5)).unwrap());
    members
}

#[track_caller]
fn assert_undisturbed(members: &[Member], agent: &Agent) {
    let mut client = agent.client();
    for member in members {
        assert_eq!(patiently(|| member.heartbeat(&mut client)), Ok(()), "{member:?}");
        assert_eq!(patiently(|| committed(&mut client, &member.group)), Ok(vec![at(TOPIC, 5)]));
        assert_eq!(patiently(|| member.commit(&mut client, 5)), Ok(()));
    }
}

fn journal_end(cluster: &Cluster) -> i64 {
    cluster.number("SELECT max(number) FROM virga.journal")
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn members_on_different_agents_form_one_group() {
    let cluster = Cluster::new();
    let (one, two) = (launch(&cluster).start(), launch(&cluster).start());
    let (mut near, mut far) = (one.client(), two.client());
    near.create_topic(TOPIC, 1);
    let first = Member::classic(&mut near, "g");

    let waiting = far.send(3, &join_request("g", ""));
    // This shares the peer connection with the join that waits.
    eventually("the rebalance begins", || {
        first.heartbeat(&mut two.client()) == Err(ResponseError::RebalanceInProgress)
    });
    let (led, followed) = (near.call(3, &join_request("g", &first.id)), far.receive(waiting));
    assert_eq!((led.members.len(), led.generation_id, followed.generation_id), (2, 2, 2));

    let (leader, follower) = (Member::joined("g", &first.id, 2), Member::joined("g", &followed.member_id, 2));
    let waiting = far.send(3, &follower.sync_request(&[]));
    assert_eq!(near.call(3, &leader.sync_request(&[(&leader.id, "left"), (&follower.id, "right")])).assignment, "left");
    assert_eq!(far.receive(waiting).assignment, "right");
    assert_eq!(first.commit(&mut far, 6), Err(ResponseError::IllegalGeneration));
    assert_eq!(follower.commit(&mut far, 7), Ok(()));
    assert_eq!(committed(&mut near, "g"), Ok(vec![at(TOPIC, 7)]));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn each_group_is_listed_by_one_broker() {
    let cluster = Cluster::new();
    let agents = [launch(&cluster).start(), launch(&cluster).start()];
    let mut client = agents[0].client();
    client.create_topic(TOPIC, 1);
    let names: Vec<String> = (10..50).map(|number| format!("group-{number}")).collect();
    names.iter().for_each(|name| patiently(|| commit(&mut client, &commit_request(name, TOPIC, 1))).unwrap());
    eventually("the agents know of each other", || agents.iter().all(|agent| listed(&mut agent.client()).len() < 40));
    let mut all: Vec<String> =
        agents.iter().flat_map(|agent| listed(&mut agent.client())).map(|(name, _)| name).collect();
    all.sort();
    assert_eq!(all, names);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_stopping_owner_hands_over_at_once() {
    let cluster = Cluster::new();
    let (owner, successor) = (launch(&cluster).start(), launch(&cluster).start());
    let members = groups_on(&owner);
    assert!(owner.terminate().success());
    members.iter().for_each(|member| assert_eq!(member.heartbeat(&mut successor.client()), Ok(())));
    assert_undisturbed(&members, &successor);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_draining_agent_serves_the_members_that_stay_with_it() {
    let cluster = Cluster::new();
    let _successor = launch(&cluster).start();
    let owner = launch(&cluster).flag("--drain-time", "5m").start();
    let members = groups_on(&owner);
    owner.signal(Signal::TERM);
    eventually("it drains", || owner.status("/readyz") != 200);
    assert_undisturbed(&members, &owner);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_stopping_agent_answers_the_joins_that_it_forwarded() {
    let cluster = Cluster::new();
    let (owner, other) = (launch(&cluster).start(), launch(&cluster).start());
    let join = join_request("g", "").with_session_timeout_ms(600_000).with_rebalance_timeout_ms(600_000);
    let (mut near, mut far) = (owner.client(), other.client());
    let first = Member::joined("g", &near.call(3, &join).member_id, 1);
    let waiting = far.send(3, &join);
    eventually("the rebalance begins", || first.heartbeat(&mut near) == Err(ResponseError::RebalanceInProgress));
    other.signal(Signal::TERM);
    assert_eq!(outcome(far.receive(waiting).error_code), Err(ResponseError::NotCoordinator));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_commit_through_an_agent_that_missed_the_recreation_of_its_topic_is_not_acknowledged() {
    let cluster = Cluster::new();
    let proxy = cluster.postgres_proxy();
    let owner = launch(&cluster).start();
    let behind = launch(&cluster).flag("--metadata", cluster.database.url_via(&proxy)).start();
    let mut client = owner.client();
    client.create_topic(TOPIC, 1);
    let request = commit_request("g", TOPIC, 1);
    patiently(|| commit(&mut client, &request)).unwrap();
    patiently(|| commit(&mut behind.client(), &request)).unwrap();

    proxy.black_hole();
    let delete = DeleteTopicsRequest::default().with_topic_names(vec![topic_name(TOPIC)]);
    assert_eq!(client.call(5, &delete).responses[0].error_code, 0);
    client.create_topic(TOPIC, 1);
    assert_eq!(commit(&mut behind.client(), &request), Err(ResponseError::CoordinatorNotAvailable));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_killed_owner_is_replaced_with_no_rebalance() {
    let cluster = Cluster::new();
    let (owner, successor) = (launch(&cluster).start(), launch(&cluster).start());
    let members = groups_on(&owner);
    owner.kill();
    assert_undisturbed(&members, &successor);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_frozen_owner_that_wakes_does_no_harm() {
    let cluster = Cluster::new();
    // In this order, the owner knows of the successor from its start.
    let (successor, owner) = (launch(&cluster).start(), launch(&cluster).start());
    let [old, _] = groups_on(&owner);
    let (mut beats, mut commits) = (owner.client(), owner.client());
    owner.freeze();

    let mut client = successor.client();
    let leave = LeaveGroupRequest::default().with_group_id(group_id(&old.group)).with_member_id(text(&old.id));
    patiently(|| outcome(client.call(2, &leave).error_code)).unwrap();
    let new = Member::classic(&mut client, &old.group);
    assert!(new.epoch > old.epoch);
    patiently(|| new.commit(&mut client, 5)).unwrap();

    // These wait in its sockets, to be the first things that it sees.
    let stale_commit = commit_request(&old.group, TOPIC, 1).with_member_id(text(&old.id));
    let commit = commits.send(9, &stale_commit.with_generation_id_or_member_epoch(old.epoch));
    let beat = beats.send(4, &old.heartbeat_request());
    owner.thaw();
    assert_ne!(beats.receive(beat).error_code, 0);
    assert_ne!(commits.receive(commit).topics[0].partitions[0].error_code, 0);
    assert_eq!(patiently(|| old.heartbeat(&mut beats)), Err(ResponseError::UnknownMemberId));
    assert_undisturbed(&[new], &owner);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn heartbeats_write_nothing() {
    let cluster = Cluster::new();
    let (owner, other) = (launch(&cluster).start(), launch(&cluster).start());
    let members = groups_on(&owner);
    let before = journal_end(&cluster);
    for mut client in [owner.client(), other.client()] {
        members.iter().cycle().take(200).for_each(|member| patiently(|| member.heartbeat(&mut client)).unwrap());
    }
    assert_eq!(journal_end(&cluster), before);
    members[0].commit(&mut other.client(), 6).unwrap();
    assert_eq!(journal_end(&cluster), before + 1);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_database_outage_causes_no_rebalance() {
    let cluster = Cluster::new();
    let proxy = cluster.postgres_proxy();
    let start = || launch(&cluster).flag("--metadata", cluster.database.url_via(&proxy)).start();
    let (owner, other) = (start(), start());
    let members = groups_on(&owner);
    assert_undisturbed(&members, &other);
    let silent = Member::classic(&mut owner.client(), "silent");
    patiently(|| silent.commit(&mut owner.client(), 5)).unwrap();

    proxy.refuse();
    let began = Instant::now();
    while began.elapsed() < A_LONG_TIME {
        // librdkafka gives up its partitions when heartbeats fail for a whole session, so they have to succeed.
        for (member, agent) in members.iter().zip([&owner, &other]) {
            assert_eq!(patiently(|| member.heartbeat(&mut agent.client())), Ok(()));
        }
        sleep(Duration::from_millis(200));
    }
    let unavailable = ResponseError::CoordinatorNotAvailable;
    assert_eq!(members[0].commit(&mut owner.client(), 6), Err(unavailable));
    assert_eq!(committed(&mut owner.client(), "classic"), Err(unavailable));
    assert_eq!(outcome(owner.client().call(1, &first_heartbeat("modern", "new")).error_code), Err(unavailable));

    proxy.heal();
    assert_undisturbed(&members, &other);
    assert_undisturbed(&[silent], &owner);
}

#[test]
#[ignore = "needs librdkafka, PostgreSQL and MinIO; run tests/run"]
fn librdkafka_starts_a_partition_whose_offset_it_first_asked_for_during_an_outage() {
    const READ_ONE: &str = "
import sys
from confluent_kafka import Consumer, TopicPartition
consumer = Consumer({'bootstrap.servers': sys.argv[1], 'group.id': 'g'})
consumer.assign([TopicPartition('t', 0)])
while (message := consumer.poll()).error():
    pass
print(message.value().decode())";
    let cluster = Cluster::new();
    let proxy = cluster.postgres_proxy();
    let agent = launch(&cluster).flag("--metadata", cluster.database.url_via(&proxy)).start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    client.produce("t", 0, Batch::of(["read", "unread"])).unwrap();
    patiently(|| commit(&mut client, &commit_request("g", "t", 1))).unwrap();

    proxy.refuse();
    let mut python = Command::new(tool("python/bin/python"));
    let mut consumer = Process::spawn(python.args(["-c", READ_ONE, &agent.kafka.to_string()]));
    eventually("it has asked in vain", || agent.get("/metrics").1.contains("no_offsets"));
    proxy.heal();
    assert_eq!(consumer.wait().success(), "unread\n");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_owner_that_alone_lost_the_database_stops_answering() {
    let cluster = Cluster::new();
    let proxy = cluster.postgres_proxy();
    let successor = launch(&cluster).start();
    let owner = launch(&cluster).flag("--metadata", cluster.database.url_via(&proxy)).start();
    let members = groups_on(&owner);
    proxy.black_hole();
    assert_undisturbed(&members, &successor);
    for member in &members {
        assert_eq!(member.heartbeat(&mut owner.client()), Err(ResponseError::CoordinatorNotAvailable));
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_peer_with_another_key_is_refused() {
    let cluster = Cluster::new();
    let owner = launch(&cluster).start();
    let members = groups_on(&owner);
    cluster.sql("UPDATE virga.cluster SET peer_key = sha256(peer_key)");
    let stranger = launch(&cluster).start();
    assert_eq!(members[1].heartbeat(&mut stranger.client()), Err(ResponseError::CoordinatorNotAvailable));
    eventually("the owner reports it", || owner.events().iter().any(|event| event["message"] == "refused a peer"));
}
