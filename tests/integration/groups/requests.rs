//! Each request at each of its versions.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, DeleteGroupsRequest, DescribeGroupsRequest, FindCoordinatorRequest,
    IncrementalAlterConfigsRequest, JoinGroupResponse, LeaveGroupRequest, ListGroupsRequest, OffsetFetchRequest,
};

use super::member::{Member, SUBSCRIPTION, first_heartbeat, join_request};
use super::{TOPIC, commit_request, group_id, outcome};
use crate::support::{Client, Dev, eventually, text, topic_name};

#[test]
fn a_classic_group_lives_its_life_at_every_version() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    for version in 0..=9 {
        let group = format!("version-{version}");
        let mut joined = client.call(version, &join_request(&group, ""));
        if version >= 4 {
            assert_eq!(outcome(joined.error_code), Err(ResponseError::MemberIdRequired));
            joined = client.call(version, &join_request(&group, &joined.member_id));
        }
        assert_eq!((joined.error_code, joined.generation_id, &joined.leader), (0, 1, &joined.member_id));
        assert_eq!(joined.members[0].metadata, SUBSCRIPTION);
        let member = Member::joined(&group, &joined.member_id, 1);
        assert_eq!(client.call(version.min(5), &member.sync_request(&[(&member.id, "mine")])).assignment, "mine");
        assert_eq!(client.call(version.min(4), &member.heartbeat_request()).error_code, 0);

        let describe = DescribeGroupsRequest::default().with_groups(vec![group_id(&group)]);
        let described = client.call(version.min(6), &describe).groups.remove(0);
        assert_eq!((&*described.group_state, &*described.protocol_data), ("Stable", "range"));
        assert_eq!((&*described.members[0].client_id, &*described.members[0].client_host), ("test", "/127.0.0.1"));
        let listing = client.call(version.min(5), &ListGroupsRequest::default()).groups;
        assert_eq!((listing.len(), &**listing[0].group_id, &*listing[0].protocol_type), (1, &*group, "consumer"));

        let delete = DeleteGroupsRequest::default().with_groups_names(vec![group_id(&group)]);
        let deleted = |client: &mut Client| outcome(client.call(version.min(2), &delete).results[0].error_code);
        assert_eq!(deleted(&mut client), Err(ResponseError::NonEmptyGroup));
        let leave = LeaveGroupRequest::default().with_group_id(group_id(&group));
        let leave = match version {
            0..=2 => leave.with_member_id(text(&member.id)),
            _ => leave.with_members(vec![MemberIdentity::default().with_member_id(text(&member.id))]),
        };
        assert_eq!(client.call(version.min(5), &leave).error_code, 0);
        assert_eq!(deleted(&mut client), Ok(()));
        assert_eq!(deleted(&mut client), Err(ResponseError::GroupIdNotFound));

        let described = client.call(version.min(6), &describe).groups.remove(0);
        let not_found = if version >= 6 { Err(ResponseError::GroupIdNotFound) } else { Ok(()) };
        assert_eq!((outcome(described.error_code), &*described.group_state), (not_found, "Dead"));
        let rejoined = client.call(version, &join_request(&group, &member.id));
        assert_eq!((outcome(rejoined.error_code), rejoined.generation_id), (Err(ResponseError::UnknownMemberId), -1));
    }
}

#[test]
fn joins_that_wait_do_not_keep_the_last_one_out_of_memory() {
    let dev = Dev::new();
    // Its share for requests holds two of these joins.
    let agent = dev.launch().flag("--memory", "32MiB").start();
    let large = |member: &str| {
        let mut join = join_request("g", member).with_session_timeout_ms(600_000).with_rebalance_timeout_ms(600_000);
        join.protocols[0].metadata = vec![0; 400_000].into();
        join
    };
    let mut client = agent.client();
    let leader = client.call(3, &large("")).member_id;
    let mut newcomers: Vec<Client> = (0..4).map(|_| agent.client()).collect();
    for newcomer in &mut newcomers {
        newcomer.send(3, &large(""));
    }
    let describe = DescribeGroupsRequest::default().with_groups(vec![group_id("g")]);
    eventually("all have been admitted", || client.call(5, &describe).groups[0].members.len() == 5);
    assert_eq!(client.call(3, &large(&leader)).members.len(), 5);
}

#[test]
fn syncs_that_wait_do_not_keep_the_leader_out_of_memory() {
    let dev = Dev::new();
    // Its shares for frames and for decoded requests each hold two of these syncs.
    let agent = dev.launch().flag("--memory", "32MiB").start();
    let large = |joined: &JoinGroupResponse| {
        let padding = (100..10_100).map(|tag| (tag, vec![0; 40].into())).collect();
        let member = Member::joined("g", &joined.member_id, joined.generation_id);
        member.sync_request(&[]).with_unknown_tagged_fields(padding)
    };
    let join = |id: &str| join_request("g", id).with_session_timeout_ms(600_000).with_rebalance_timeout_ms(600_000);
    let mut client = agent.client();
    let leader = client.call(3, &join("")).member_id;
    let mut followers: Vec<Client> = (0..3).map(|_| agent.client()).collect();
    let joins: Vec<_> = followers.iter_mut().map(|follower| follower.send(3, &join(""))).collect();
    let describe = DescribeGroupsRequest::default().with_groups(vec![group_id("g")]);
    eventually("all have been admitted", || client.call(5, &describe).groups[0].members.len() == 4);
    let led = client.call(3, &join(&leader));
    for (follower, join) in followers.iter_mut().zip(joins) {
        let joined = follower.receive(join);
        follower.send(5, &large(&joined));
        assert!(follower.is_silent_for(Duration::from_millis(200)));
    }
    assert_eq!(client.call(5, &large(&led)).error_code, 0);
}

#[test]
fn an_agent_hands_out_only_so_many_member_ids() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    let mut join = |group: &str, id: &str| client.call(4, &join_request(group, id).with_session_timeout_ms(600_000));
    let promised = join("first", "").member_id;
    for number in 1..10_000 {
        assert_eq!(outcome(join(&format!("g{}", number % 4), "").error_code), Err(ResponseError::MemberIdRequired));
    }
    assert_eq!(join("admitted at once", "").generation_id, 1);
    assert_eq!(join("first", &promised).generation_id, 1);
    assert_eq!(outcome(join("last", "").error_code), Err(ResponseError::MemberIdRequired));
}

#[test]
fn a_group_config_out_of_bounds_is_refused_with_the_bounds() {
    let dev = Dev::new();
    let agent = dev.start();
    let config =
        AlterableConfig::default().with_name(text("consumer.session.timeout.ms")).with_value(Some(text("60001")));
    let group = AlterConfigsResource::default().with_resource_type(32).with_resource_name(text("g"));
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![group.with_configs(vec![config])]);
    let refusal = agent.client().call(1, &request).responses.remove(0);
    assert_eq!(outcome(refusal.error_code), Err(ResponseError::InvalidConfig));
    assert!(refusal.error_message.unwrap().contains("from 45000 to 60000"));
}

#[test]
fn a_consumer_group_is_assigned_and_described_at_every_version() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 3);
    for version in 0..=1 {
        let group = format!("version-{version}");
        let assigned = client.call(version, &first_heartbeat(&group, "a"));
        assert_eq!((assigned.error_code, assigned.heartbeat_interval_ms), (0, 5_000));
        assert_eq!(assigned.assignment.unwrap().topic_partitions[0].partitions, [0, 1, 2]);

        let ids = vec![group_id(&group), group_id("absent")];
        let described = client.call(version, &ConsumerGroupDescribeRequest::default().with_group_ids(ids)).groups;
        assert_eq!((&*described[0].group_state, &*described[0].assignor_name), ("Stable", "uniform"));
        assert_eq!(&**described[0].members[0].assignment.topic_partitions[0].topic_name, TOPIC);
        assert_eq!(outcome(described[1].error_code), Err(ResponseError::GroupIdNotFound));
    }

    let refused = client.call(1, &first_heartbeat("typo", "a").with_subscribed_topic_regex(Some(text("("))));
    assert_eq!(outcome(refused.error_code), Err(ResponseError::InvalidRegularExpression));
    let mut count = |states: &[&str], types: &[&str]| {
        let texts = |names: &[&str]| names.iter().map(|name| text(name)).collect();
        let request = ListGroupsRequest::default().with_states_filter(texts(states)).with_types_filter(texts(types));
        client.call(5, &request).groups.len()
    };
    assert_eq!([count(&[], &[]), count(&["stable"], &["Consumer"])], [2, 2]);
    assert_eq!([count(&["Empty"], &[]), count(&[], &["classic"])], [0, 0]);
}

#[test]
fn an_offset_is_committed_and_fetched_at_every_version() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 2);
    for version in 1..=9 {
        let offset = i64::from(version);
        let mut commit = commit_request("tool", TOPIC, offset);
        commit.topics[0].partitions[0].committed_metadata = Some(text("note"));
        assert_eq!(client.call(version.max(2), &commit).topics[0].partitions[0].error_code, 0);

        let fetched: Vec<_> = if version < 8 {
            let topic = OffsetFetchRequestTopic::default().with_name(topic_name(TOPIC));
            let request = OffsetFetchRequest::default().with_group_id(group_id("tool"));
            let request = request.with_topics(Some(vec![topic.with_partition_indexes(vec![0, 1])]));
            let partitions = client.call(version, &request).topics.remove(0).partitions;
            partitions.into_iter().map(|p| (p.error_code, p.committed_offset, p.metadata)).collect()
        } else {
            let topic = OffsetFetchRequestTopics::default().with_name(topic_name(TOPIC));
            let group = OffsetFetchRequestGroup::default().with_group_id(group_id("tool"));
            let group = group.with_topics(Some(vec![topic.with_partition_indexes(vec![0, 1])]));
            let mut response = client.call(version, &OffsetFetchRequest::default().with_groups(vec![group]));
            let partitions = response.groups.remove(0).topics.remove(0).partitions;
            partitions.into_iter().map(|p| (p.error_code, p.committed_offset, p.metadata)).collect()
        };
        assert_eq!(fetched, [(0, offset, Some(text("note"))), (0, -1, Some(text("")))]);
    }
}

#[test]
fn the_coordinator_is_found_at_every_version() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    for version in 0..=6 {
        let request = FindCoordinatorRequest::default();
        let port = match version {
            0..=3 => client.call(version, &request.with_key(text("any"))).port,
            _ => client.call(version, &request.with_coordinator_keys(vec![text("any")])).coordinators[0].port,
        };
        assert_eq!(port, i32::from(agent.kafka.port()));
    }
}
