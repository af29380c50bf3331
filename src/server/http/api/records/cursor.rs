//! Where a reader is. The agent keeps nothing, so any agent can go on from it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::pure::ids::{Offset, Timestamp, TopicId};
use crate::pure::limits::CURSOR_PARTITIONS;
use crate::server::http::api::types::Order;

pub struct Cursor {
    /// The id and not the name, so that a cursor does not carry over to a new topic of the same name.
    pub topic: TopicId,
    /// Partitions, and a place between two records in each: the next offset going forwards, which is one more than the
    /// next going backwards. Those that have waited longest come first.
    pub positions: Vec<(i32, Offset)>,
    /// After a read in the order of time, how far in time each of the partitions has got, if that is known. The next
    /// read in that order then fetches only the partitions whose turn it is.
    pub times: Option<(Order, Vec<Option<Timestamp>>)>,
}

impl Cursor {
    /// The times come last, where an agent that does not know of them ignores them.
    pub fn encode(&self) -> String {
        let mut bytes = postcard::to_stdvec(&(self.topic, &self.positions)).unwrap_or_default();
        bytes.extend(self.times.iter().flat_map(|times| postcard::to_stdvec(times).unwrap_or_default()));
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    pub fn decode(text: &str) -> Option<Cursor> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let ((topic, positions), rest) = postcard::take_from_bytes::<(TopicId, Vec<(i32, Offset)>)>(&bytes).ok()?;
        let times = if rest.is_empty() { None } else { Some(postcard::from_bytes(rest).ok()?) };
        let mut partitions = Vec::from_iter(positions.iter().map(|(index, _)| *index));
        partitions.sort_unstable();
        let is_sound = (1..=CURSOR_PARTITIONS).contains(&positions.len()) && partitions.is_sorted_by(|a, b| a < b);
        is_sound.then_some(Cursor { topic, positions, times })
    }
}
