//! Counts requests by topic, user and client, for `services::usage`.
//!
//! A request takes the tally's lock once, and once more if it moves records, however many partitions it has. The
//! functions are not inlined, so that a profile shows what counting costs.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, NotLeaderOrFollower};
use tokio::time::Instant;

use super::dispatch::Call;
use crate::pure::ids::TopicId;
use crate::pure::usage::{Client, Direction, Latencies, Locality, Part, Transfer};
use crate::services::clients::label;
use crate::services::usage::Usage;

/// Counts a request of any kind. Those before a login are left out, so that strangers can add no names.
#[inline(never)]
pub fn request(call: &mut Call<'_>, is_denied: bool) {
    let (connection, id) = (&mut *call.connection, label(&call.client_id));
    if !connection.login.is_over() {
        return;
    }
    if *connection.counted_as.id != *id || *connection.counted_as.user != *connection.caller.user {
        connection.counted_as = Client { user: connection.caller.user.as_str().into(), id: id.into() };
    }
    call.broker.usage.open.lock().note_request(&connection.counted_as, is_denied);
}

/// A partition that was answered with an error. Sending a client to another agent is routine, and counts as none.
pub fn failed(topic: Option<TopicId>, error: ResponseError) -> Part {
    Part { topic, errors: u64::from(error != NotLeaderOrFollower), ..Part::default() }
}

/// Counts the partitions of a fetch that had records or an error. `time` is that of reading, without any wait for records.
#[inline(never)]
pub fn fetch(call: &Call<'_>, locality: Locality, time: Option<Duration>, parts: impl Iterator<Item = Part>) {
    let parts = Vec::from_iter(parts.filter(|part| part.bytes + part.errors > 0));
    let transfer = Transfer { direction: Direction::Fetched, locality, latency: time.map(Latencies::place_of) };
    count(&call.broker.usage, &call.connection.counted_as, transfer, parts);
}

/// Counts a read that no request stands for, such as a round of a search in the HTTP API.
pub fn read(usage: &Usage, client: &Client, part: Part) {
    let transfer = Transfer { direction: Direction::Fetched, locality: Locality::Unknown, latency: None };
    count(usage, client, transfer, vec![part]);
}

/// A Produce request that is not yet answered.
pub struct Producing {
    usage: Arc<Usage>,
    client: Client,
    locality: Locality,
    arrived: Instant,
    parts: Vec<Part>,
}

impl Producing {
    /// `parts` are those of all its partitions, as they will count if they are written.
    #[inline(never)]
    pub fn new(call: &Call<'_>, locality: Locality, parts: impl Iterator<Item = Part>) -> Producing {
        let (usage, client) = (call.broker.usage.clone(), call.connection.counted_as.clone());
        Producing { usage, client, locality, arrived: call.arrived, parts: parts.collect() }
    }

    /// Takes the error code of each partition.
    #[inline(never)]
    pub fn answered(mut self, codes: impl Iterator<Item = i16>) {
        for (part, code) in self.parts.iter_mut().zip(codes) {
            if let Some(error) = ResponseError::try_from_code(code) {
                *part = failed(part.topic, error);
            }
        }
        let latency = Some(Latencies::place_of(self.arrived.elapsed()));
        let transfer = Transfer { direction: Direction::Produced, locality: self.locality, latency };
        count(&self.usage, &self.client, transfer, self.parts);
    }
}

fn count(usage: &Usage, client: &Client, transfer: Transfer, mut parts: Vec<Part>) {
    if parts.is_empty() {
        return;
    }
    // A request mostly has each topic's partitions side by side, so this leaves little to sort.
    parts.dedup_by(|next, kept| {
        let is_same = next.topic == kept.topic;
        if is_same {
            *kept = Part::sum(&[*kept, *next]);
        }
        is_same
    });
    parts.sort_unstable_by_key(|part| part.topic);
    usage.open.lock().note_transfer(client, transfer, &parts);
}
