//! The header, which has two more limits than format 1's. A cluster at format 1 keeps those at their defaults.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{EntryNumber, Position, ProducerId, Timestamp};
use crate::pure::format::v1::rows::{self as v1, NewProducers};
use crate::pure::format::{Layout, Unreadable, Version, decode};

/// The ledger's single values. Its row names the cluster's format version, so an older release reads no further.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub position: Position,
    /// The database's clock at the last entry. It never moves back.
    pub time: Timestamp,
    /// A running hash of all outcomes, by which agents notice that they disagree.
    pub hash: u64,
    pub parameters: Parameters,
    /// The last entry that created, grew or deleted a topic.
    pub topics_changed: EntryNumber,
    pub next_producer_id: ProducerId,
    /// The newest producer that wrote to a topic that is now deleted, or may have in a history that was lost.
    pub forgotten_producer: Option<ProducerId>,
    pub new_producers: NewProducers,
    /// When the last jump was.
    pub jumped: Option<Timestamp>,
}

/// The limits that outcomes depend on. They are state, never an agent's flags, so that all agents agree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    /// An older object is never committed, which is what makes deleting orphans safe.
    pub max_object_age: Duration,
    pub max_partitions: usize,
    /// Pairs of producer and partition. From half of it new pairs are paced, and at three quarters new producers are
    /// refused, so that live ones can go on.
    pub max_producer_states: usize,
    /// Groups with their members and offsets. At half of it new groups are refused, so that live ones can go on.
    pub max_group_bytes: usize,
    /// Transactional ids and open transactions. At half of it new ids are refused, so that live ones can go on.
    pub max_transaction_bytes: usize,
    /// The configs of all topics. Agents check it before they append, so that it holds under format 1 too.
    pub max_config_bytes: usize,
    /// Entries that are overdue for a checkpoint. From half of it writes are slowed down, and at it they wait.
    pub max_backlog_bytes: usize,
}

impl Default for Parameters {
    /// What an empty journal starts from. Outcomes depend on these, so they never change.
    fn default() -> Parameters {
        Parameters {
            max_object_age: Duration::from_secs(30),
            max_partitions: 100_000,
            max_producer_states: 2_000_000,
            max_group_bytes: 512 << 20,
            max_transaction_bytes: 256 << 20,
            max_config_bytes: 128 << 20,
            max_backlog_bytes: 128 << 20,
        }
    }
}

impl Layout for Header {
    const SINCE: Version = Version::V2;

    fn decode_as(version: Version, bytes: &[u8]) -> Result<Header, Unreadable> {
        if version < Header::SINCE { decode::<v1::Header>(bytes).map(Header::from) } else { decode(bytes) }
    }
}

impl Header {
    /// In the layout that a cluster at `format` has, and behind that version.
    pub fn encode_as(&self, format: Version) -> Vec<u8> {
        if format < Header::SINCE { format.encode(&v1::Header::from(self.clone())) } else { format.encode(self) }
    }
}

impl From<v1::Header> for Header {
    fn from(old: v1::Header) -> Header {
        let v1::Header {
            position,
            time,
            hash,
            topics_changed,
            next_producer_id,
            forgotten_producer,
            new_producers,
            jumped,
            ..
        } = old;
        let v1::Parameters {
            max_object_age,
            max_partitions,
            max_producer_states,
            max_group_bytes,
            max_transaction_bytes,
        } = old.parameters;
        let parameters = Parameters {
            max_object_age,
            max_partitions,
            max_producer_states,
            max_group_bytes,
            max_transaction_bytes,
            ..Parameters::default()
        };
        Header {
            parameters,
            position,
            time,
            hash,
            topics_changed,
            next_producer_id,
            forgotten_producer,
            new_producers,
            jumped,
        }
    }
}

impl From<Header> for v1::Header {
    fn from(new: Header) -> v1::Header {
        let Header {
            position,
            time,
            hash,
            topics_changed,
            next_producer_id,
            forgotten_producer,
            new_producers,
            jumped,
            ..
        } = new;
        let Parameters {
            max_object_age,
            max_partitions,
            max_producer_states,
            max_group_bytes,
            max_transaction_bytes,
            ..
        } = new.parameters;
        let parameters = v1::Parameters {
            max_object_age,
            max_partitions,
            max_producer_states,
            max_group_bytes,
            max_transaction_bytes,
        };
        v1::Header {
            parameters,
            position,
            time,
            hash,
            topics_changed,
            next_producer_id,
            forgotten_producer,
            new_producers,
            jumped,
        }
    }
}
