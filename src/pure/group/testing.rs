//! Builds members' requests for tests, as consumers of the topic `orders` would.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::consumer_protocol_subscription::TopicPartition;
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable};
use uuid::Uuid;

use super::*;
use crate::pure::ids::{PartitionId, TopicId};

pub const SESSION: Duration = Duration::from_secs(10);
pub const REBALANCE: Duration = Duration::from_secs(30);
pub const ORDERS: TopicId = TopicId(Uuid::from_u128(1));

pub fn settings() -> Settings {
    Settings {
        initial_rebalance_delay: Duration::ZERO,
        classic_session_timeouts: Duration::from_secs(6)..=Duration::from_secs(1800),
        consumer_session_timeout: SESSION,
        consumer_heartbeat_interval: Duration::from_secs(1),
        assignment_interval: crate::pure::limits::ASSIGNMENT_INTERVAL,
        offsets_retention: Duration::MAX,
    }
}

pub fn orders(indexes: &[i32]) -> BTreeSet<PartitionId> {
    indexes.iter().map(|&index| PartitionId { topic: ORDERS, index }).collect()
}

pub fn identity(member: &str, instance: Option<&str>) -> Identity {
    Identity { member: member.to_owned(), instance: instance.map(str::to_owned) }
}

pub fn caller(member: &str, epoch: Epoch) -> Caller {
    Caller { identity: identity(member, None), epoch }
}

/// A classic consumer of `orders` that already owns these partitions.
pub fn join(member: &str, owned: &[i32]) -> Join {
    Join {
        identity: identity(member, None),
        client: Client::default(),
        session_timeout: SESSION,
        rebalance_timeout: REBALANCE,
        protocol_type: "consumer".to_owned(),
        protocols: Protocols(vec![Protocol { name: "range".to_owned(), metadata: subscription(owned) }]),
        learns_id_first: false,
        can_skip_assignment: true,
    }
}

pub fn sync(joined: &Joined, assignments: &[(&str, Bytes)]) -> Request {
    Request::Sync(Sync {
        caller: caller(&joined.member, joined.generation),
        protocol_type: None,
        protocol: None,
        assignments: assignments.iter().map(|(id, bytes)| ((*id).to_owned(), bytes.clone())).collect(),
    })
}

/// A KIP-848 member's first heartbeat, subscribing to `orders`.
pub fn hello(member: &str) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        rebalance_timeout: Some(REBALANCE),
        topics: Some(["orders".to_owned()].into()),
        ..owning(member, 0, &[])
    }
}

pub fn idle(member: &str, epoch: Epoch) -> ConsumerHeartbeat {
    ConsumerHeartbeat { identity: identity(member, None), epoch, ..ConsumerHeartbeat::default() }
}

pub fn owning(member: &str, epoch: Epoch, owned: &[i32]) -> ConsumerHeartbeat {
    ConsumerHeartbeat { owned: Some(orders(owned)), ..idle(member, epoch) }
}

// The library writes and reads the embedded protocol here, so that our own codec is not its own judge.

pub fn subscription(owned: &[i32]) -> Bytes {
    let owned = TopicPartition::default().with_topic(TopicName("orders".into())).with_partitions(owned.to_vec());
    let subscription =
        ConsumerProtocolSubscription::default().with_topics(vec!["orders".into()]).with_owned_partitions(vec![owned]);
    let mut out = Vec::new();
    out.put_i16(3);
    subscription.encode(&mut out, 3).unwrap();
    out.into()
}

pub fn assignment(indexes: &[i32]) -> Bytes {
    let catalog = Catalog::new(0, [("orders".to_owned(), ORDERS, i32::MAX)]);
    embedded::Assignment::encode(&Vec::from_iter(orders(indexes)), &subscription(&[]), &catalog)
}

pub fn read_assignment(bytes: &Bytes) -> Vec<i32> {
    if bytes.is_empty() {
        return Vec::new();
    }
    let assignment = ConsumerProtocolAssignment::decode(&mut bytes.slice(2..), 3).unwrap();
    assignment.assigned_partitions.into_iter().flat_map(|topic| topic.partitions).collect()
}
