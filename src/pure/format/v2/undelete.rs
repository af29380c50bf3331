//! Deleted topics that are retained for a while, so that they can be undeleted.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{EntryNumber, ProducerId, Timestamp, TopicId};
use crate::pure::format::v1::outcomes::TopicRefusal;
use crate::pure::format::v1::rows::Fields;

/// The row of a deleted topic that can be undeleted. It takes the place of the topic's row and of its configs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetainedTopic {
    pub name: String,
    pub partitions: usize,
    pub forgotten_producer: Option<ProducerId>,
    pub configs: Fields,
    /// The entry that deleted it.
    pub entry: EntryNumber,
    pub deleted_at: Timestamp,
    pub expires_at: Timestamp,
}

/// One deletion of a topic. A command that names it does nothing if the topic has been undeleted and deleted again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deletion {
    pub topic: TopicId,
    pub entry: EntryNumber,
}

/// Brings a retained topic back, with the id that it had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UndeleteTopic {
    pub deletion: Deletion,
    pub name: String,
    /// Set over the configs that it had. A later command could come after retention has taken its old records.
    pub configs: Fields,
}

/// Gives retained topics up, and removes the first of their rows. `PurgeDeletedTopics` removes any that are left. The
/// outcome says of each whether it was still retained.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeRetainedTopics {
    pub deletions: Vec<Deletion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum UndeleteRefusal {
    Topic(TopicRefusal),
    /// The topic had more producer states than one command removes. The same command goes on with that.
    Unfinished,
}
