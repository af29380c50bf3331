//! What a topic asks of retention and compaction.

use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cleanup {
    /// `None` if records are not deleted for their age.
    pub max_age: Option<Duration>,
    /// For each partition. `None` if records are not deleted for its size.
    pub max_bytes: Option<u64>,
    pub compaction: Option<Compaction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compaction {
    pub tombstone_life: Duration,
    pub min_lag: Duration,
    pub max_lag: Duration,
    /// `segment.ms`. On Kafka, people lower it to have records compacted soon.
    pub segment_time: Duration,
    pub min_dirty_ratio: f64,
}

impl Cleanup {
    /// Records expire together if their times fall in one period of this length. It is at most an eighth of their
    /// life, and the same for topics whose records live about as long.
    pub fn grain(&self) -> Option<Duration> {
        self.max_age.map(|age| Duration::from_secs(4_u64.pow(age.as_secs().max(1).ilog(4))) / 8)
    }
}
