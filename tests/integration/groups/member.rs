//! A group member of either protocol that sends each request once, to whichever agent the test picks.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, HeartbeatRequest, JoinGroupRequest, SyncGroupRequest};

use super::{TOPIC, commit, commit_request, group_id, outcome, patiently};
use crate::support::{Client, text, topic_name, unique};

/// A version 0 subscription to [`TOPIC`].
pub const SUBSCRIPTION: &[u8] = b"\0\0\0\0\0\x01\0\x06orders\xff\xff\xff\xff";

#[derive(Clone, Debug)]
pub struct Member {
    pub group: String,
    pub id: String,
    pub epoch: i32,
    is_classic: bool,
}

/// Its session is the shortest that Kafka's defaults allow.
pub fn join_request(group: &str, member: &str) -> JoinGroupRequest {
    let protocol = JoinGroupRequestProtocol::default().with_name(text("range")).with_metadata(SUBSCRIPTION.into());
    JoinGroupRequest::default()
        .with_group_id(group_id(group))
        .with_member_id(text(member))
        .with_session_timeout_ms(6_000)
        .with_rebalance_timeout_ms(60_000)
        .with_protocol_type(text("consumer"))
        .with_protocols(vec![protocol])
}

pub fn first_heartbeat(group: &str, member: &str) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default()
        .with_group_id(group_id(group))
        .with_member_id(text(member))
        .with_rebalance_timeout_ms(60_000)
        .with_subscribed_topic_names(Some(vec![topic_name(TOPIC)]))
        .with_topic_partitions(Some(Vec::new()))
}

impl Member {
    /// The sole members of the stable groups `classic` and `modern`.
    pub fn of_each_protocol(client: &mut Client) -> [Member; 2] {
        [Member::classic(client, "classic"), Member::modern(client, "modern")]
    }

    pub fn classic(client: &mut Client, group: &str) -> Member {
        let join = |client: &mut Client| {
            let joined = client.call(3, &join_request(group, ""));
            outcome(joined.error_code).map(|()| joined)
        };
        let joined = patiently(|| join(client)).unwrap();
        let member = Member::joined(group, &joined.member_id, joined.generation_id);
        assert_eq!(client.call(3, &member.sync_request(&[(&member.id, "all")])).assignment, "all");
        member
    }

    pub fn modern(client: &mut Client, group: &str) -> Member {
        let id = unique("member");
        let epoch = patiently(|| {
            let response = client.call(1, &first_heartbeat(group, &id));
            outcome(response.error_code).map(|()| response.member_epoch)
        });
        Member { group: group.to_owned(), id, epoch: epoch.unwrap(), is_classic: false }
    }

    pub fn joined(group: &str, id: &str, generation: i32) -> Member {
        Member { group: group.to_owned(), id: id.to_owned(), epoch: generation, is_classic: true }
    }

    pub fn sync_request(&self, assignments: &[(&str, &'static str)]) -> SyncGroupRequest {
        let assignment = |&(id, bytes): &(&str, &'static str)| {
            SyncGroupRequestAssignment::default().with_member_id(text(id)).with_assignment(Bytes::from(bytes))
        };
        SyncGroupRequest::default()
            .with_group_id(group_id(&self.group))
            .with_member_id(text(&self.id))
            .with_generation_id(self.epoch)
            .with_protocol_type(Some(text("consumer")))
            .with_protocol_name(Some(text("range")))
            .with_assignments(assignments.iter().map(assignment).collect())
    }

    pub fn heartbeat_request(&self) -> HeartbeatRequest {
        let request = HeartbeatRequest::default().with_group_id(group_id(&self.group));
        request.with_member_id(text(&self.id)).with_generation_id(self.epoch)
    }

    /// Succeeds only if the member is still in its generation or epoch.
    pub fn heartbeat(&self, client: &mut Client) -> Result<(), ResponseError> {
        if self.is_classic {
            return outcome(client.call(4, &self.heartbeat_request()).error_code);
        }
        let request = ConsumerGroupHeartbeatRequest::default().with_group_id(group_id(&self.group));
        let response = client.call(1, &request.with_member_id(text(&self.id)).with_member_epoch(self.epoch));
        outcome(response.error_code)?;
        if response.member_epoch == self.epoch { Ok(()) } else { Err(ResponseError::RebalanceInProgress) }
    }

    /// For a member of the consumer protocol.
    pub fn leave(&mut self, client: &mut Client) {
        self.epoch = -1;
        patiently(|| self.heartbeat(client)).unwrap();
    }

    pub fn commit(&self, client: &mut Client, offset: i64) -> Result<(), ResponseError> {
        let request = commit_request(&self.group, TOPIC, offset).with_member_id(text(&self.id));
        commit(client, &request.with_generation_id_or_member_epoch(self.epoch))
    }
}
