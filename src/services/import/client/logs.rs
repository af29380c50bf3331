//! Questions to the leader of some partitions: their records, their bounds, and whether they were truncated.
//!
//! Each answer has an item for every partition that was asked about, in the same order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest, OffsetForLeaderEpochRequest, TopicName};
use uuid::Uuid;

use super::{Connection, Leader, Metadata, SourceTopic, judge, topic_name};
use crate::pure::ids::{Offset, millis};
use crate::pure::limits::SOURCE_CALL;
use crate::runtime::budget::{Budget, Reservation};

const READ_COMMITTED: i8 = 1;
const A_CONSUMER: i32 = -1;
const UNANSWERED: &str = "the source left it out of its answer";

/// A partition of the source.
#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    pub topic: TopicName,
    pub topic_id: Option<Uuid>,
    pub index: i32,
    /// Requests carry it, so that they fail once the leader has changed.
    pub leader_epoch: Option<i32>,
}

#[derive(Clone, Copy)]
pub enum Bound {
    LogStart,
    LastStable,
    HighWatermark,
}

/// What a fetch asks for.
pub struct Wanted<'a> {
    /// The source serves them in this order, until `max_bytes` are spent.
    pub positions: Vec<(&'a Target, Offset)>,
    pub max_bytes: usize,
    pub max_partition_bytes: usize,
    /// How long the source may wait for half of `max_bytes`.
    pub wait: Duration,
}

impl Metadata {
    /// The partitions of these topics, by the ids of their leaders.
    pub fn by_leader(&self, topics: &BTreeSet<String>) -> BTreeMap<i32, Vec<Target>> {
        let mut by_leader = BTreeMap::<_, Vec<_>>::new();
        for (name, topic) in self.topics.iter().filter(|(name, _)| topics.contains(*name)) {
            topic.targets(name).for_each(|(leader, target)| by_leader.entry(leader).or_default().push(target));
        }
        by_leader
    }
}

impl SourceTopic {
    /// Its partitions in order, each with the id of its leader.
    pub fn targets(&self, name: &str) -> impl Iterator<Item = (i32, Target)> + use<'_> {
        let topic = topic_name(name);
        (0..).zip(&self.leaders).map(move |(index, Leader { broker, epoch })| {
            (*broker, Target { topic: topic.clone(), topic_id: self.id, index, leader_epoch: *epoch })
        })
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.topic.as_str(), self.index)
    }
}

impl Connection {
    /// Reads committed records. A source that throttles this client may leave every partition out.
    pub async fn fetch(
        &mut self,
        wanted: Wanted<'_>,
        budgets: &[Budget],
    ) -> anyhow::Result<(Vec<Option<PartitionData>>, Reservation)> {
        // From version 13 a topic is asked for by its id, so one that was recreated cannot be taken for the old one.
        let has_ids = wanted.positions.iter().all(|(target, _)| target.topic_id.is_some());
        let version = self.version::<FetchRequest>(5..=if has_ids { 13 } else { 12 })?;
        let key = |target: &Target| match version {
            13.. => (TopicName::default(), target.topic_id.unwrap_or_default()),
            _ => (target.topic.clone(), Uuid::nil()),
        };
        let partition = |(target, offset): &(&Target, Offset)| {
            FetchPartition::default()
                .with_partition(target.index)
                .with_current_leader_epoch(target.leader_epoch.filter(|_| version >= 9).unwrap_or(-1))
                .with_fetch_offset(*offset)
                .with_partition_max_bytes(wanted.max_partition_bytes as i32)
        };
        let topics = wanted.positions.chunk_by(|a, b| a.0.topic == b.0.topic).map(|run| {
            let (name, id) = key(run[0].0);
            FetchTopic::default()
                .with_topic(name)
                .with_topic_id(id)
                .with_partitions(run.iter().map(partition).collect())
        });
        let request = FetchRequest::default()
            .with_isolation_level(READ_COMMITTED)
            .with_max_wait_ms(millis(wanted.wait) as i32)
            .with_min_bytes((wanted.max_bytes / 2) as i32)
            .with_max_bytes(wanted.max_bytes as i32)
            .with_topics(topics.collect());
        let (answer, memory) = self.call_within(budgets, version, &request).await?;
        judge(answer.error_code, "Read on the topics").map_err(anyhow::Error::msg)?;
        if let Ok(pause @ 1..) = u64::try_from(answer.throttle_time_ms) {
            tokio::time::sleep(Duration::from_millis(pause).min(SOURCE_CALL)).await;
        }
        let mut found = HashMap::new();
        for topic in answer.responses {
            let key = (topic.topic, topic.topic_id);
            found.extend(topic.partitions.into_iter().map(|data| ((key.clone(), data.partition_index), data)));
        }
        Ok((wanted.positions.iter().map(|(target, _)| found.remove(&(key(target), target.index))).collect(), memory))
    }

    pub async fn bounds(&mut self, targets: &[&Target], bound: Bound) -> anyhow::Result<Vec<Result<Offset, String>>> {
        let timestamp = if matches!(bound, Bound::LogStart) { -2 } else { -1 };
        let partition =
            |it: &&Target| ListOffsetsPartition::default().with_partition_index(it.index).with_timestamp(timestamp);
        let topics = targets.chunk_by(|a, b| a.topic == b.topic).map(|run| {
            ListOffsetsTopic::default()
                .with_name(run[0].topic.clone())
                .with_partitions(run.iter().map(partition).collect())
        });
        let request = ListOffsetsRequest::default()
            .with_replica_id(A_CONSUMER.into())
            .with_isolation_level(if matches!(bound, Bound::LastStable) { READ_COMMITTED } else { 0 })
            .with_topics(topics.collect());
        let answer = self.call(self.version::<ListOffsetsRequest>(2..=7)?, &request).await?;
        let found = answer.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(move |partition| ((&topic.name, partition.partition_index), partition))
        });
        let found: HashMap<_, _> = found.collect();
        let bound_of = |target: &&Target| {
            let partition = found.get(&(&target.topic, target.index)).ok_or(UNANSWERED)?;
            judge(partition.error_code, "Describe on the topic")?;
            Some(partition.offset).filter(|offset| *offset >= 0).ok_or_else(|| UNANSWERED.to_owned())
        };
        Ok(targets.iter().map(bound_of).collect())
    }

    /// Whether each log has lost records that were read from it (KIP-320). A copy is given as the offset that it ends
    /// at, and the leader epoch of its last batch. A source that has no leader epochs cannot tell.
    pub async fn truncations(
        &mut self,
        copies: &[(&Target, Offset, Option<i32>)],
    ) -> anyhow::Result<Vec<Result<bool, String>>> {
        // A log is truncated only when its leader changes.
        let epochs = |(target, _, copied): &(&Target, Offset, Option<i32>)| {
            copied.zip(target.leader_epoch).filter(|(copied, current)| copied != current)
        };
        let doubtful = Vec::from_iter(copies.iter().filter_map(|copy| Some((copy.0, epochs(copy)?))));
        let Some(version) = self.version::<OffsetForLeaderEpochRequest>(3..=4).ok().filter(|_| !doubtful.is_empty())
        else {
            return Ok(vec![Ok(false); copies.len()]);
        };
        let partition = |(target, (copied, current)): &(&Target, (i32, i32))| {
            let partition = OffsetForLeaderPartition::default().with_partition(target.index);
            partition.with_current_leader_epoch(*current).with_leader_epoch(*copied)
        };
        let topics = doubtful.chunk_by(|a, b| a.0.topic == b.0.topic).map(|run| {
            let topic = OffsetForLeaderTopic::default().with_topic(run[0].0.topic.clone());
            topic.with_partitions(run.iter().map(partition).collect())
        });
        let request = OffsetForLeaderEpochRequest::default().with_replica_id(A_CONSUMER.into());
        let request = request.with_topics(topics.collect());
        let answer = self.call(version, &request).await?;
        let found = answer
            .topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(move |it| ((&topic.topic, it.partition), it)));
        let found: HashMap<_, _> = found.collect();
        let is_truncated = |copy: &(&Target, Offset, Option<i32>)| {
            let Some((copied, current)) = epochs(copy) else { return Ok(false) };
            let known = found.get(&(&copy.0.topic, copy.0.index)).ok_or(UNANSWERED)?;
            judge(known.error_code, "Describe on the topic")?;
            Ok(if known.end_offset < 0 {
                copied > current
            } else {
                known.leader_epoch < copied || known.end_offset < copy.1
            })
        };
        Ok(copies.iter().map(is_truncated).collect())
    }
}
