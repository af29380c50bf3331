//! The partitions that a consumer is fetching.
//!
//! A session looks only at partitions that are *active*: newly asked for, moved by a commit, or not yet read to their
//! end. So ten thousand idle ones cost nothing. A fetch without a session gets one that lasts for that request.

use std::collections::{BTreeMap, HashMap};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;

use crate::pure::acl::Operation;
use crate::pure::config::MAX_NAME_CHARS;
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::{Ledger, Partition};
use crate::pure::limits::BYTES_PER_SESSION_PARTITION;
use crate::runtime::budget::{Budget, Reservation};
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::isolation::Isolation;
use crate::server::kafka::topics::TopicRef;
use crate::services::journal::{Journal, Watch};

pub type Key = (TopicRef, i32);

pub struct Session {
    pub id: i32,
    /// What the next request must carry.
    pub next_epoch: i32,
    pub by_topic_id: bool,
    pub isolation: Isolation,
    partitions: HashMap<Key, Followed>,
    /// By turn. A partition that yields records goes to the back, so that none starves under a byte limit.
    active: BTreeMap<u64, Key>,
    turns: u64,
    watch: Watch,
    watched: HashMap<PartitionId, Key>,
    /// Memory for this many partitions.
    paid_for: (usize, Reservation),
    /// Whether it was given a name that is longer than any topic's, and so takes more memory than it would pay for.
    has_long_name: bool,
}

struct Followed {
    offset: Offset,
    max_bytes: usize,
    turn: u64,
    id: Option<PartitionId>,
    /// The bounds that the client last heard.
    told: Option<Bounds>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    pub log_start_offset: Offset,
    pub last_stable_offset: Offset,
    pub high_watermark: Offset,
    /// One of the two ends, by the consumer's isolation level.
    pub visible_end: Offset,
}

impl Bounds {
    fn of(partition: &Partition, isolation: Isolation) -> Bounds {
        let Partition { log_start_offset, high_watermark, .. } = *partition;
        Bounds {
            log_start_offset,
            last_stable_offset: partition.last_stable_offset(),
            high_watermark,
            visible_end: isolation.end_of(partition),
        }
    }
}

/// An active partition as the ledger shows it.
pub struct Surveyed {
    pub key: Key,
    /// If the partition exists and the client may read it, whatever its offset.
    pub topic: Option<TopicId>,
    pub offset: Offset,
    pub max_bytes: usize,
    pub found: Result<(PartitionId, Bounds), ResponseError>,
    /// About how many bytes lie between the offset and the end.
    pub available: usize,
}

impl Session {
    pub fn new(journal: &Journal, by_topic_id: bool) -> Session {
        Session {
            id: 0,
            next_epoch: 0,
            by_topic_id,
            isolation: Isolation::Uncommitted,
            partitions: HashMap::new(),
            active: BTreeMap::new(),
            turns: 0,
            watch: journal.watch(),
            watched: HashMap::new(),
            paid_for: Default::default(),
            has_long_name: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }

    /// Takes in the partitions that a request adds, moves and forgets.
    pub fn update(&mut self, request: &FetchRequest) {
        let isolation = Isolation::from(request.isolation_level);
        if std::mem::replace(&mut self.isolation, isolation) != isolation {
            self.activate_all();
        }
        for wanted in &request.topics {
            self.has_long_name |= wanted.topic.as_str().len() > MAX_NAME_CHARS;
            let topic = TopicRef::new(self.by_topic_id, &wanted.topic, wanted.topic_id);
            for wanted in &wanted.partitions {
                let key = (topic.clone(), wanted.partition);
                self.turns += 1;
                let new = Followed { offset: 0, max_bytes: 0, turn: self.turns, id: None, told: None };
                let followed = self.partitions.entry(key.clone()).or_insert(new);
                followed.offset = wanted.fetch_offset;
                followed.max_bytes = wanted.partition_max_bytes.try_into().unwrap_or(0);
                self.active.insert(followed.turn, key);
            }
        }
        for forgotten in &request.forgotten_topics_data {
            let topic = TopicRef::new(self.by_topic_id, &forgotten.topic, forgotten.topic_id);
            for followed in
                forgotten.partitions.iter().filter_map(|index| self.partitions.remove(&(topic.clone(), *index)))
            {
                self.active.remove(&followed.turn);
                if let Some(id) = followed.id {
                    self.watch.remove(id);
                    self.watched.remove(&id);
                }
            }
        }
    }

    /// Reserves memory for the session to outlive its request, and says whether there was enough.
    pub fn pay(&mut self, budget: &Budget) -> bool {
        if self.has_long_name {
            return false;
        }
        let (paid, memory) = &mut self.paid_for;
        if self.partitions.len() > *paid {
            let wanted = self.partitions.len().next_multiple_of(16);
            let Some(more) = budget.try_reserve((wanted - *paid) * BYTES_PER_SESSION_PARTITION) else { return false };
            memory.absorb(more);
            *paid = wanted;
        }
        true
    }

    /// Makes the next survey include every partition.
    pub fn activate_all(&mut self) {
        for (key, followed) in &mut self.partitions {
            followed.told = None;
            self.active.insert(followed.turn, key.clone());
        }
    }

    /// The active partitions that have something to tell, in turn. The others fall idle until they move.
    pub fn survey(&mut self, call: &Call<'_>, ledger: &Ledger, enough: usize) -> Vec<Surveyed> {
        for key in self.watch.take_moved().iter().filter_map(|id| self.watched.get(id)) {
            self.active.extend(self.partitions.get(key).map(|followed| (followed.turn, key.clone())));
        }
        let mut surveyed = Vec::new();
        // Neighbours are mostly of one topic, which then takes one check.
        let mut last = None;
        self.active.retain(|_, key| {
            let Some(followed) = self.partitions.get_mut(key) else { return false };
            last.take_if(|(topic, _)| *topic != key.0);
            let (_, topic) =
                last.get_or_insert_with(|| (key.0.clone(), call.find_topic(Operation::Read, &key.0, ledger)));
            let found = topic.and_then(|topic| {
                let partition = ledger.partition_in(topic, key.1).ok_or(ResponseError::UnknownTopicOrPartition)?;
                Ok((PartitionId { topic: topic.id, index: key.1 }, partition))
            });
            let id = found.as_ref().ok().map(|(id, _)| *id);
            if id != followed.id {
                // A name can pass from a deleted topic to a new one.
                if let Some(old) = std::mem::replace(&mut followed.id, id) {
                    self.watch.remove(old);
                    self.watched.remove(&old);
                }
                if let Some(new) = id {
                    self.watch.add(new);
                    self.watched.insert(new, key.clone());
                }
            }
            let Followed { offset, max_bytes, .. } = *followed;
            let available = found.as_ref().map_or(0, |(_, partition)| {
                partition.bytes_in(offset..self.isolation.end_of(partition), enough).min(max_bytes.max(1))
            });
            let found = found.and_then(|(id, partition)| {
                let in_range = (partition.log_start_offset..=partition.high_watermark).contains(&offset);
                in_range.then_some((id, Bounds::of(partition, self.isolation))).ok_or(ResponseError::OffsetOutOfRange)
            });
            let is_idle = found
                .as_ref()
                .is_ok_and(|(_, bounds)| offset >= bounds.visible_end && followed.told.as_ref() == Some(bounds));
            if !is_idle {
                surveyed.push(Surveyed {
                    key: key.clone(),
                    topic: id.map(|id| id.topic),
                    offset,
                    max_bytes,
                    found,
                    available,
                });
            }
            !is_idle
        });
        surveyed
    }

    /// Waits until a partition has moved since the last survey.
    pub async fn moved(&self) {
        self.watch.moved().await;
    }

    /// Notes what is being answered for a partition, and says whether any of it is news to the client.
    pub fn tell(&mut self, key: &Key, bounds: Option<Bounds>, has_records: bool) -> bool {
        let Some(followed) = self.partitions.get_mut(key) else { return false };
        if has_records {
            self.active.remove(&followed.turn);
            self.turns += 1;
            followed.turn = self.turns;
            self.active.insert(followed.turn, key.clone());
        }
        let is_news = has_records || bounds.is_none() || followed.told != bounds;
        followed.told = bounds;
        is_news
    }
}
