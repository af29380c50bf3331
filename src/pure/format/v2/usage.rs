//! What agents ask each other about their usage, and what they answer. None of it is stored.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{Timestamp, TopicId};

/// The payload of `PeerCallKind::Usage` is the incarnation that is meant, and then this.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// The answer is a [`Report`] on the window's periods from this time on.
    Report(Window, Timestamp),
    /// The answer is a [`History`] from this time on.
    History(Timestamp),
    /// The answer is a `services::clients::Listing`, as JSON, so that releases may add fields to it.
    Connections(ConnectionFilter),
    /// A stopping agent leaves its books to the one that it calls. The answer is empty.
    Inherit(Books),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Window {
    Minute,
    Hour,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ConnectionFilter {
    pub limit: usize,
    /// Part of a client id, an address, a user, a zone or a software's name, in any case.
    pub search: String,
    pub client_id: Option<String>,
    pub user: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    /// When the agent's books begin.
    pub began: Timestamp,
    pub connections: u64,
    pub tally: Tally,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    pub began: Timestamp,
    pub steps: BTreeMap<Timestamp, Totals>,
}

/// An agent's recent usage. Each map is by the start of a period.
#[derive(Serialize, Deserialize)]
pub struct Books {
    pub began: Timestamp,
    pub steps: BTreeMap<Timestamp, Totals>,
    pub minute: BTreeMap<Timestamp, Tally>,
    pub hour: BTreeMap<Timestamp, Tally>,
}

/// The usage of one stretch of time.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub totals: Totals,
    pub topics: Table<TopicId>,
    pub users: Table<Arc<str>>,
    pub clients: Table<Client>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    pub counts: Counts,
    pub bucket: BucketUse,
}

#[derive(Serialize, Deserialize)]
pub struct Table<Key: Eq + Hash> {
    pub rows: HashMap<Key, Counts>,
    /// The sum of those that have no row.
    pub rest: Counts,
}

/// A client id means something only together with its user, since anybody may choose any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Client {
    pub user: Arc<str>,
    pub id: Arc<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub requests: u64,
    pub errors: u64,
    pub produced_bytes: u64,
    pub produced_records: u64,
    pub fetched_bytes: u64,
    pub fetched_records: u64,
    /// Of the bytes produced and fetched, those of clients in another zone than their agent.
    pub cross_zone_bytes: u64,
    /// Likewise, those of clients whose zone is not known.
    pub unknown_zone_bytes: u64,
    pub produce_latencies: Latencies,
    pub fetch_latencies: Latencies,
}

/// How many requests took up to 1 ms, and then up to each 1.5 times as long. The last also counts all slower ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latencies(pub [u32; 24]);

/// Requests are counted as S3 bills them: a listing as a PUT, a HEAD as a GET, and a deletion not at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BucketUse {
    pub puts: u64,
    pub gets: u64,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    /// The part of `gets` and of `downloaded_bytes` that no reader of a topic asked for.
    pub upkeep_gets: u64,
    pub upkeep_bytes: u64,
}
