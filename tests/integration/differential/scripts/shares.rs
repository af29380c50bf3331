//! Share groups.

use kafka_protocol::messages::ShareGroupHeartbeatRequest;

use super::*;
use crate::shares::EARLIEST_FIRST;
use crate::shares::worker::{ACCEPT, REJECT, RELEASE, RENEW, Session, join_request, with_acknowledgement};
use crate::support::newer::DescribeShareGroupOffsetsRequest;

/// For a fetch that has records to find. Kafka may have to load the partition's state first.
const WAIT: i32 = 20_000;
/// For a fetch whose records are surely available when it arrives. Kafka looks for them again as its wait ends.
const SHORT_WAIT: i32 = 2_000;

fn beat(group: &str, member: &str, epoch: i32) -> ShareGroupHeartbeatRequest {
    request!(ShareGroupHeartbeatRequest { group_id: group, member_id: member, member_epoch: epoch })
}

/// A new group that starts from the earliest offset, once its member `a` has all partitions. Gives that one's epoch.
fn stable(s: &mut Stage, short: &str, topic: &Topic) -> (Session, i32) {
    let group = s.group(short);
    s.client.configure_group(&group, &[EARLIEST_FIRST]);
    s.settle();
    let has_partitions = |reply: &kafka_protocol::messages::ShareGroupHeartbeatResponse| {
        reply.assignment.as_ref().is_some_and(|given| !given.topic_partitions.is_empty())
    };
    let epoch = s.until(&join_request(&group, "a", &topic.name), has_partitions).member_epoch;
    (Session { group, member: "a".into(), topic: topic.id, partitions: vec![0], epoch: 0 }, epoch)
}

/// The same, with offsets 0–5 of partition 0 in the member's hands.
fn holding(s: &mut Stage, short: &str, topic: &Topic) -> Session {
    let (mut session, _) = stable(s, short, topic);
    let fetched = s.call(&session.fetch(9, WAIT));
    assert_eq!(fetched.responses[0].partitions[0].acquired_records.last().map(|it| it.last_offset), Some(5));
    session
}

fn offsets_of(group: &str, topic: &Topic) -> DescribeShareGroupOffsetsRequest {
    request!(DescribeShareGroupOffsetsRequest::default(), {
        groups: [{ group_id: group, topics: [{ topic_name: topic, partitions: [0] }] }]
    })
}

pub fn share_group_heartbeat(s: &mut Stage) {
    let (topic, missing) = (s.topic("t", 2), s.group("missing"));
    let good = join_request(&missing, "a", &topic.name);
    ask!(s, "no group id", good, { group_id: "" });
    ask!(s, "no member id", good, { member_id: "" });
    ask!(s, "an empty rack", good, { rack_id: "" });
    ask!(s, "no subscription", good, { subscribed_topic_names: null });
    ask!(s, "an empty subscription", good, { subscribed_topic_names: [] });
    s.ask("an impossible epoch", &beat(&missing, "a", -2));
    s.ask("an unknown group", &beat(&missing, "a", 1));
    s.ask("leaving an unknown group", &beat(&missing, "a", -1));
    s.ask("the first member", &join_request(&s.name("new"), "a", &topic.name));

    let (Session { group, .. }, epoch) = stable(s, "g", &topic);
    s.ask("nothing new", &beat(&group, "a", epoch));
    ask!(s, "the subscription again", beat(&group, "a", epoch), { subscribed_topic_names: [&topic] });
    s.ask("an unknown member", &beat(&group, "nobody", epoch));
    s.ask("a future epoch", &beat(&group, "a", epoch + 5));
    s.ask("a consumer joins", &consumer::join(&group, "c", &topic));
    s.ask("a classic member joins", &classic::join(&group));
    ask!(s, "a tool commits", OffsetCommitRequest {
        group_id: group, topics: [{ name: topic, partitions: [{ committed_offset: 1_i64 }] }]
    });
    s.ask("leaving", &beat(&group, "a", -1));
    s.ask("leaving again", &beat(&group, "a", -1));
    let classic = classic::stable(s, "classic").group;
    s.ask("a classic group", &join_request(&classic, "a", &topic.name));
}

pub fn share_group_describe(s: &mut Stage) {
    let topic = s.topic("t", 2);
    let ((Session { group, .. }, _), classic) = (stable(s, "g", &topic), classic::stable(s, "classic").group);
    let describe = request!(ShareGroupDescribeRequest { group_ids: [&group] });
    ask!(s, "stable", describe, { include_authorized_operations: true });
    ask!(s, "other groups", describe, { group_ids: [&classic, &s.name("missing"), &String::new()] });
    s.survey("a share group", "groups", &request!(ListGroupsRequest { types_filter: ["share"] }));
    ask!(s, "a share group", DescribeGroupsRequest { groups: [&group] });
    ask!(s, "a share group", ConsumerGroupDescribeRequest { group_ids: [&group] });
    ask!(s, "a share group with members", DeleteGroupsRequest { groups_names: [&group] });
    s.call(&beat(&group, "a", -1));
    s.ask("empty", &describe);
    s.call(&request!(DeleteGroupsRequest { groups_names: [&group] }));
    s.ask("deleted", &describe);
}

pub fn share_fetch(s: &mut Stage) {
    let topic = filled_topic(s);
    let (mut a, _) = stable(s, "g", &topic);
    let opening = a.clone().fetch(1, 0);
    ask!(s, "no group id", opening, { group_id: null });
    ask!(s, "no member id", opening, { member_id: "" });
    ask!(s, "a long member id", opening, { member_id: "m".repeat(37) });
    ask!(s, "no session", opening, { share_session_epoch: 1 });
    ask!(s, "closing no session", opening, { share_session_epoch: -1 });
    s.ask("acknowledging while opening", &with_acknowledgement(opening, 0..=0, ACCEPT));

    ask!(s, "a whole batch", a.fetch(1, WAIT), { share_acquire_mode: 0_i8 });
    s.ask("a wrong epoch", &Session { epoch: 9, ..a.clone() }.fetch(1, 0));
    let released = with_acknowledgement(a.fetch(0, 0), 0..=2, RELEASE);
    s.ask("releasing", &released);
    ask!(s, "a second delivery", a.fetch(3, SHORT_WAIT), { share_acquire_mode: 0_i8 });
    s.ask("accepting and fetching", &with_acknowledgement(a.fetch(2, SHORT_WAIT), 0..=2, ACCEPT));
    if s.version >= 2 {
        s.ask("renewing unannounced", &with_acknowledgement(a.fetch(0, 0), 3..=4, RENEW));
        let renewal = request!(with_acknowledgement(a.fetch(0, 0), 3..=4, RENEW), { is_renew_ack: true });
        s.ask("renewing while fetching", &renewal);
        ask!(s, "renewing", renewal, { min_bytes: 0, max_bytes: 0 });
    }
    let mut b = Session { member: "b".into(), epoch: 0, ..a.clone() };
    s.ask("what the other has left", &b.fetch(9, SHORT_WAIT));
    s.ask("nothing left", &b.fetch(9, 0));
    ask!(s, "closing", a.fetch(9, 0), { share_session_epoch: -1, topics: [] });
    s.ask("what closing released", &b.fetch(9, WAIT));
    ask!(s, "an unknown topic", b.fetch(9, 0), { topics: [{ topic_id: s.missing_topic().id, partitions: [{}] }] });
    let mut c = Session { member: "c".into(), epoch: 0, partitions: vec![7], ..a.clone() };
    s.ask("an unknown partition", &c.fetch(9, 0));
    if s.version >= 2 {
        let (mut limited, _) = stable(s, "limited", &topic);
        let fetched = s.call(&limited.fetch(2, WAIT));
        s.compare("part of a batch", &fetched.responses[0].partitions[0].acquired_records);
    }
}

pub fn share_acknowledge(s: &mut Stage) {
    let topic = filled_topic(s);
    let mut a = holding(s, "g", &topic);
    let good = a.clone().acknowledge(0, 0..=0, ACCEPT);
    ask!(s, "no group id", good, { group_id: null });
    ask!(s, "no session", good, { member_id: "nobody" });
    ask!(s, "an opening epoch", good, { share_session_epoch: 0 });
    ask!(s, "a wrong epoch", good, { share_session_epoch: 9 });
    for (case, ranges) in [
        ("backwards", vec![(2, 1, vec![ACCEPT])]),
        ("overlapping", vec![(0, 2, vec![ACCEPT]), (1, 3, vec![ACCEPT])]),
        ("out of order", vec![(3, 4, vec![ACCEPT]), (0, 1, vec![ACCEPT])]),
        ("no type", vec![(0, 1, vec![])]),
        ("too few types", vec![(0, 2, vec![ACCEPT, ACCEPT])]),
        ("an unknown type", vec![(0, 0, vec![9])]),
        ("renewing unannounced", vec![(0, 0, vec![RENEW])]),
        ("past the acquired", vec![(4, 9, vec![ACCEPT])]),
        ("a type for each", vec![(1, 3, vec![ACCEPT, RELEASE, REJECT])]),
        ("accepted already", vec![(1, 1, vec![ACCEPT])]),
        ("partly released already", vec![(0, 0, vec![ACCEPT]), (2, 2, vec![ACCEPT])]),
    ] {
        let mut request = a.acknowledge(0, 0..=0, ACCEPT);
        let batches = &mut request.topics[0].partitions[0].acknowledgement_batches;
        let model = batches.remove(0);
        let batch = |(first, last, types)| {
            model.clone().with_first_offset(first).with_last_offset(last).with_acknowledge_types(types)
        };
        batches.extend(ranges.into_iter().map(batch));
        s.ask(case, &request);
    }
    let mut b = Session { member: "b".into(), epoch: 0, ..a.clone() };
    let fetched = s.call(&b.fetch(9, WAIT));
    s.compare("what was released", &fetched.responses[0].partitions[0].acquired_records);
    s.ask("another member's", &b.acknowledge(0, 0..=0, ACCEPT));
    s.ask("an unknown partition", &b.acknowledge(7, 0..=0, ACCEPT));
    b.topic = s.missing_topic().id;
    s.ask("an unknown topic", &b.acknowledge(0, 0..=0, ACCEPT));
    if s.version >= 2 {
        s.ask("renewing", &a.acknowledge(0, 0..=0, RENEW));
    }
    s.ask("what the refusals left", &a.acknowledge(0, 0..=0, ACCEPT));
    s.ask("before the start offset", &a.acknowledge(0, 0..=0, ACCEPT));
    s.ask("closing", &a.close());
    s.ask("closing again", &a.close());
}

pub fn describe_share_group_offsets(s: &mut Stage) {
    let topic = filled_topic(s);
    let mut a = holding(s, "g", &topic);
    for offsets in [0..=1, 3..=3] {
        s.call(&a.acknowledge(0, offsets, ACCEPT));
    }
    let describe = offsets_of(&a.group, &topic);
    s.ask("a partition", &describe);
    ask!(s, "all", describe, { groups: [{ group_id: a.group, topics: null }] });
    ask!(s, "none", describe, { groups: [{ group_id: a.group, topics: [] }] });
    s.ask("an unknown group", &offsets_of(&s.name("missing"), &topic));
    let missing = s.missing_topic();
    s.ask("an unknown topic", &offsets_of(&a.group, &missing));
}

pub fn alter_share_group_offsets(s: &mut Stage) {
    let topic = filled_topic(s);
    let mut a = holding(s, "g", &topic);
    let alter = request!(AlterShareGroupOffsetsRequest {
        group_id: a.group, topics: [{ topic_name: topic, partitions: [{ start_offset: 3_i64 }] }]
    });
    s.ask("a group with members", &alter);
    s.call(&a.acknowledge(0, 0..=5, ACCEPT));
    s.call(&a.close());
    s.call(&beat(&a.group, "a", -1));
    s.ask("going back", &alter);
    let start = s.call(&offsets_of(&a.group, &topic)).groups[0].topics[0].partitions[0].start_offset;
    s.compare("the start offset", &start);
    ask!(s, "unknown partitions", alter, {
        topics: [{ topic_name: topic, partitions: [{ partition_index: 7 }] }, { topic_name: s.name("missing"), partitions: [{}] }]
    });
    ask!(s, "a new group", alter, { group_id: s.name("new") });
    ask!(s, "no group id", alter, { group_id: "" });
    ask!(s, "a classic group", alter, { group_id: classic::stable(s, "classic").group });
}

pub fn delete_share_group_offsets(s: &mut Stage) {
    let (topic, other) = (filled_topic(s), s.topic("other", 1));
    let a = holding(s, "g", &topic);
    let delete = request!(DeleteShareGroupOffsetsRequest { group_id: a.group, topics: [{ topic_name: topic }] });
    s.ask("a group with members", &delete);
    s.call(&a.close());
    s.call(&beat(&a.group, "a", -1));
    ask!(s, "topics without offsets", delete, { topics: [{ topic_name: other }, { topic_name: s.name("missing") }] });
    s.ask("deleting", &delete);
    s.ask("deleting again", &delete);
    ask!(s, "an unknown group", delete, { group_id: s.name("missing") });
    ask!(s, "no group id", delete, { group_id: "" });
}
