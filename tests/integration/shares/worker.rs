//! A member of a share group that is stepped by hand.

use std::io;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ShareGroupHeartbeatRequest;
use kafka_protocol::messages::share_fetch_request::FetchPartition;
use uuid::Uuid;

use crate::groups::outcome;
use crate::support::newer::{ShareAcknowledgeRequest, ShareFetchRequest, ShareFetchResponse};
use crate::support::{Batch, Client, Record, eventually_some, request};

pub const ACCEPT: i8 = 1;
pub const RELEASE: i8 = 2;
pub const REJECT: i8 = 3;
pub const RENEW: i8 = 4;
const RECORD_LIMIT: i8 = 1;

pub fn join_request(group: &str, member: &str, topic: &str) -> ShareGroupHeartbeatRequest {
    request!(ShareGroupHeartbeatRequest { group_id: group, member_id: member, subscribed_topic_names: [topic] })
}

/// One member's share session, which makes its requests in turn.
#[derive(Clone)]
pub struct Session {
    pub group: String,
    pub member: String,
    pub topic: Uuid,
    pub partitions: Vec<i32>,
    pub epoch: i32,
}

impl Session {
    /// Asks for exactly so many records at most.
    pub fn fetch(&mut self, max_records: i32, max_wait_ms: i32) -> ShareFetchRequest {
        let mut request = request!(ShareFetchRequest::default(), {
            group_id: self.group, member_id: self.member, share_session_epoch: self.epoch, max_wait_ms: max_wait_ms,
            min_bytes: 1, max_bytes: 50 << 20, max_records: max_records, batch_size: max_records,
            share_acquire_mode: RECORD_LIMIT, topics: [{ topic_id: self.topic }]
        });
        let partitions = self.partitions.iter().map(|index| FetchPartition::default().with_partition_index(*index));
        request.topics[0].partitions = partitions.collect();
        self.epoch += 1;
        request
    }

    pub fn acknowledge(&mut self, partition: i32, offsets: RangeInclusive<i64>, kind: i8) -> ShareAcknowledgeRequest {
        self.epoch += 1;
        request!(ShareAcknowledgeRequest::default(), {
            group_id: self.group, member_id: self.member, share_session_epoch: self.epoch - 1, is_renew_ack: kind == RENEW,
            topics: [{ topic_id: self.topic, partitions: [{ partition_index: partition, acknowledgement_batches: [
                { first_offset: *offsets.start(), last_offset: *offsets.end(), acknowledge_types: [kind] }
            ] }] }]
        })
    }

    pub fn close(&self) -> ShareAcknowledgeRequest {
        request!(ShareAcknowledgeRequest::default(), { group_id: self.group, member_id: self.member, share_session_epoch: -1 })
    }
}

/// Has a fetch acknowledge some records of its first partition.
pub fn with_acknowledgement(mut fetch: ShareFetchRequest, offsets: RangeInclusive<i64>, kind: i8) -> ShareFetchRequest {
    let partition = &mut fetch.topics[0].partitions[0];
    *partition = request!(partition, {
        acknowledgement_batches: [{ first_offset: *offsets.start(), last_offset: *offsets.end(), acknowledge_types: [kind] }]
    });
    fetch
}

#[derive(Debug)]
pub struct Delivered {
    pub partition: i32,
    pub deliveries: i16,
    pub record: Record,
}

/// The acquired records of a response, each of which must be in its batches.
pub fn delivered(response: &ShareFetchResponse) -> Vec<Delivered> {
    let mut all = Vec::new();
    for data in response.responses.iter().flat_map(|topic| &topic.partitions) {
        let batches = Batch::parse_all(data.records.as_deref().unwrap_or_default());
        let mut records = batches.into_iter().flat_map(|batch| batch.records);
        for range in &data.acquired_records {
            for offset in range.first_offset..=range.last_offset {
                let record = records.find(|record| record.offset == offset).expect("an acquired record is missing");
                all.push(Delivered { partition: data.partition_index, deliveries: range.delivery_count, record });
            }
        }
    }
    all
}

pub struct Worker {
    pub client: Client,
    pub session: Session,
    member_epoch: i32,
}

impl Worker {
    #[track_caller]
    pub fn join(mut client: Client, group: &str, topic: &str) -> Worker {
        let (session, member_epoch) =
            eventually_some("the member has partitions", || enter(&mut client, group, topic).unwrap());
        Worker { client, session, member_epoch }
    }

    /// One attempt, for a broker that may be in trouble.
    pub fn try_join(mut client: Client, group: &str, topic: &str) -> Option<Worker> {
        let (session, member_epoch) = enter(&mut client, group, topic).ok()??;
        Some(Worker { client, session, member_epoch })
    }

    /// Takes any new assignment.
    pub fn heartbeat(&mut self) -> io::Result<Result<(), ResponseError>> {
        let reply = self.client.try_call(1, &self.beat(self.member_epoch))?;
        if reply.error_code == 0 {
            self.member_epoch = reply.member_epoch;
        }
        if let Some(assignment) = reply.assignment {
            self.session.partitions = assignment.topic_partitions.into_iter().flat_map(|it| it.partitions).collect();
        }
        Ok(outcome(reply.error_code))
    }

    #[track_caller]
    pub fn fetch(&mut self, max_records: i32, max_wait_ms: i32) -> Vec<Delivered> {
        let response = self.client.call(2, &self.session.fetch(max_records, max_wait_ms));
        assert_eq!(outcome(response.error_code), Ok(()));
        delivered(&response)
    }

    /// Fetches until it gets something, and gives each record's offset and number of deliveries.
    #[track_caller]
    pub fn take(&mut self, max_records: i32) -> Vec<(i64, i16)> {
        let got = eventually_some("records are delivered", || {
            Some(self.fetch(max_records, 1000)).filter(|got| !got.is_empty())
        });
        got.into_iter().map(|it| (it.record.offset, it.deliveries)).collect()
    }

    /// In partition 0.
    #[track_caller]
    pub fn acknowledge(&mut self, offsets: RangeInclusive<i64>, kind: i8) -> Result<(), ResponseError> {
        self.try_acknowledge(0, offsets, kind).unwrap()
    }

    pub fn try_acknowledge(
        &mut self,
        partition: i32,
        offsets: RangeInclusive<i64>,
        kind: i8,
    ) -> io::Result<Result<(), ResponseError>> {
        let response = self.client.try_call(2, &self.session.acknowledge(partition, offsets, kind))?;
        Ok(outcome(response.error_code).and_then(|()| outcome(response.responses[0].partitions[0].error_code)))
    }

    #[track_caller]
    pub fn leave(mut self) {
        self.client.call(2, &self.session.close());
        assert_eq!(outcome(self.client.call(1, &self.beat(-1)).error_code), Ok(()));
    }

    /// Leaves the group if the broker answers, and drops the connection without a word about what it holds.
    pub fn try_leave(mut self) {
        // What comes back may be the late answer to a request that was given up.
        self.client.try_send(1, &self.beat(-1)).and_then(|_| self.client.receive_frame()).ok();
    }

    fn beat(&self, epoch: i32) -> ShareGroupHeartbeatRequest {
        request!(ShareGroupHeartbeatRequest {
            group_id: self.session.group,
            member_id: self.session.member,
            member_epoch: epoch
        })
    }
}

fn enter(client: &mut Client, group: &str, topic: &str) -> io::Result<Option<(Session, i32)>> {
    let member = Uuid::new_v4().to_string();
    let reply = client.try_call(1, &join_request(group, &member, topic))?;
    Ok(reply.assignment.and_then(|mut assignment| assignment.topic_partitions.pop()).map(|assigned| {
        let session = Session {
            group: group.into(),
            member,
            topic: assigned.topic_id,
            partitions: assigned.partitions,
            epoch: 0,
        };
        (session, reply.member_epoch)
    }))
}
