//! The header, which has two more limits than format 1's. A cluster at format 1 keeps those at their defaults.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{EntryNumber, Position, ProducerId, Timestamp};
use crate::pure::format::v1::rows::{self as v1, NewProducers};
use crate::pure::format::{Layout, Unreadable, Version, decode};

/// The part of the ledger that is in no table. Its row is stored with the cluster's format version, so a release that
/// does not know that format refuses the whole checkpoint.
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
    /// The highest id of a producer that wrote to a topic which is now deleted, or that may have written in entries
    /// which the database lost. New topics let producers up to this id start at any sequence number.
    pub forgotten_producer: Option<ProducerId>,
    pub new_producers: NewProducers,
    /// When the last jump was.
    pub jumped: Option<Timestamp>,
}

/// The limits that outcomes depend on. They are ledger state, because agents with different flags would otherwise reach
/// different outcomes from the same entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    /// An ingest object that is older than this is never committed. So the sweep can safely delete an older object that
    /// was not committed: no slow agent can commit it afterwards.
    pub max_object_age: Duration,
    pub max_partitions: usize,
    /// How many pairs of producer and partition are remembered. From half of the limit, new pairs are admitted only at
    /// a fixed rate. From three quarters, no new producer ids are issued. That leaves room for running producers.
    pub max_producer_states: usize,
    /// The memory of groups, with their members and offsets. From half of the limit, new groups are refused, which
    /// leaves room for existing groups to grow.
    pub max_group_bytes: usize,
    /// The memory of transactional ids and open transactions. From half of the limit, new ids are refused, which leaves
    /// room for the transactions of existing ids.
    pub max_transaction_bytes: usize,
    /// The memory of all topics' and groups' configs. Agents check this limit before they append, and applying does not, so it can
    /// be enforced without changing what a format 1 command does.
    pub max_config_bytes: usize,
    /// The size of the entries that are overdue for a checkpoint. From half of the limit, writes are slowed down. At
    /// the limit, they wait for a checkpoint.
    pub max_backlog_bytes: usize,
}

impl Default for Parameters {
    /// The limits of a new cluster. These values must never change: two releases with different defaults would reach
    /// different outcomes from the same journal.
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
    /// Encodes the header in the layout of `format`, prefixed with that version.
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
