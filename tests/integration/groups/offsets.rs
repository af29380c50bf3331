//! How long offsets last.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use kafka_protocol::messages::{DeleteTopicsRequest, OffsetDeleteRequest};

use super::member::Member;
use super::{TOPIC, at, commit, commit_request, committed, group_id, listed, outcome, patiently};
use crate::support::{Client, Cluster, Dev, eventually, request, text, topic_name};

fn commit_elsewhere(client: &mut Client, member: &Member, topic: &str) {
    let request = commit_request(&member.group, topic, 1).with_member_id(text(&member.id));
    commit(client, &request.with_generation_id_or_member_epoch(member.epoch)).unwrap();
}

#[test]
fn a_bad_commit_is_refused_and_leaves_no_trace() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    let mut wordy = commit_request("g", TOPIC, 1);
    wordy.topics[0].partitions[0].committed_metadata = Some(text(&"x".repeat(4097)));
    let cases = [
        (wordy, ResponseError::OffsetMetadataTooLarge),
        (commit_request("g", "absent", 1), ResponseError::UnknownTopicOrPartition),
        (commit_request("g", TOPIC, 1).with_generation_id_or_member_epoch(3), ResponseError::GroupIdNotFound),
        (commit_request(&"g".repeat(2000), TOPIC, 1), ResponseError::InvalidGroupId),
    ];
    for (request, error) in cases {
        assert_eq!(commit(&mut client, &request), Err(error));
    }
    assert_eq!(listed(&mut client), []);
}

#[test]
fn offsets_go_on_request_unless_subscribed_to_and_with_their_topic() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    client.create_topic("other", 1);
    for member in Member::of_each_protocol(&mut client) {
        member.commit(&mut client, 5).unwrap();
        commit_elsewhere(&mut client, &member, "other");
        let topics = [TOPIC, "other", "absent"].map(|name| {
            let partitions = vec![OffsetDeleteRequestPartition::default()];
            OffsetDeleteRequestTopic::default().with_name(topic_name(name)).with_partitions(partitions)
        });
        let request = OffsetDeleteRequest::default().with_group_id(group_id(&member.group)).with_topics(topics.into());
        let results: Vec<_> =
            client.call(0, &request).topics.iter().map(|t| outcome(t.partitions[0].error_code)).collect();
        let (subscribed, unknown) = (ResponseError::GroupSubscribedToTopic, ResponseError::UnknownTopicOrPartition);
        assert_eq!(results, [Err(subscribed), Ok(()), Err(unknown)]);
        assert_eq!(committed(&mut client, &member.group), Ok(vec![at(TOPIC, 5)]));
    }

    let delete = DeleteTopicsRequest::default().with_topic_names(vec![topic_name(TOPIC)]);
    assert_eq!(client.call(5, &delete).responses[0].error_code, 0);
    client.create_topic(TOPIC, 1);
    assert_eq!(committed(&mut client, "classic"), Ok(vec![]));
}

#[test]
fn offsets_expire_once_nobody_subscribes_and_their_group_follows() {
    let dev = Dev::new();
    let launch = dev.launch().flag("--offsets-retention", "1s").flag("--upkeep-interval", "200ms");
    let agent = launch.flag("--group-consumer-session-timeout", "6s").start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    client.create_topic("other", 1);
    let members = Member::of_each_protocol(&mut client);
    commit(&mut client, &commit_request("tool", TOPIC, 1)).unwrap();
    for member in &members {
        member.commit(&mut client, 5).unwrap();
        commit_elsewhere(&mut client, member, "other");
    }

    eventually("only the subscribed offsets are left", || {
        members.iter().for_each(|member| member.heartbeat(&mut client).unwrap());
        let is_trimmed = |member: &Member| committed(&mut client, &member.group) == Ok(vec![at(TOPIC, 5)]);
        members.iter().all(is_trimmed) && listed(&mut client).len() == 2
    });

    // Nobody asks for these groups again, so the new agent has to find by itself that their members are gone.
    agent.kill();
    let launch = dev.launch().flag("--offsets-retention", "1s").flag("--upkeep-interval", "200ms");
    let agent = launch.flag("--group-consumer-session-timeout", "6s").start();
    eventually("the groups are gone", || listed(&mut agent.client()).is_empty());
    assert_eq!(committed(&mut agent.client(), "classic"), Ok(vec![]));
}

#[test]
fn an_idle_empty_group_leaves_memory_and_keeps_its_offsets() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    commit(&mut client, &commit_request("tool", TOPIC, 1)).unwrap();
    assert_eq!(agent.metric("virga_open_groups", &[]), 1.0);
    eventually("the group has left memory", || agent.metric("virga_open_groups", &[]) == 0.0);
    assert_eq!(committed(&mut client, "tool"), Ok(vec![at(TOPIC, 1)]));
    assert_eq!(commit(&mut client, &commit_request("tool", TOPIC, 2)), Ok(()));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn offsets_and_members_come_back_from_a_checkpoint() {
    let cluster = Cluster::new();
    let agent =
        cluster.launch().flag("--upkeep-interval", "100ms").flag("--group-initial-rebalance-delay", "0s").start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    let members = Member::of_each_protocol(&mut client);
    members.iter().for_each(|member| member.commit(&mut client, 5).unwrap());
    let last = cluster.number("SELECT max(number) FROM virga.journal");
    eventually("the commits have left the journal", || {
        members.iter().for_each(|member| member.heartbeat(&mut client).unwrap());
        client.init_producer();
        cluster.number(&format!("SELECT count(*) FROM virga.journal WHERE number <= {last}")) == 0
    });
    agent.kill();

    let agent = cluster.start();
    let mut client = agent.client();
    for member in &members {
        assert_eq!(committed(&mut client, &member.group), Ok(vec![at(TOPIC, 5)]));
        assert_eq!(patiently(|| member.heartbeat(&mut client)), Ok(()));
    }
}

#[test]
fn a_group_with_more_offsets_than_one_command_removes_is_deleted_whole() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 5000);
    let mut request = commit_request("g", TOPIC, 1);
    let first = request.topics[0].partitions[0].clone();
    request.topics[0].partitions = (0..5000).map(|index| first.clone().with_partition_index(index)).collect();
    commit(&mut client, &request).unwrap();
    let deleted = client.call(2, &request!(DeleteGroupsRequest { groups_names: ["g"] }));
    assert_eq!(deleted.results[0].error_code, 0);
    assert_eq!((listed(&mut client), committed(&mut client, "g")), (vec![], Ok(vec![])));
}
