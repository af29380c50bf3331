//! Where a reader is. The agent keeps nothing, so any agent can go on from it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use crate::pure::ids::{Offset, TopicId};
use crate::pure::limits::CURSOR_PARTITIONS;

#[derive(Serialize, Deserialize)]
pub struct Cursor {
    /// The id and not the name, so that a cursor does not carry over to a new topic of the same name.
    pub topic: TopicId,
    /// Partitions and their next offsets. Those that have waited longest come first.
    pub positions: Vec<(i32, Offset)>,
}

impl Cursor {
    pub fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(postcard::to_stdvec(self).unwrap_or_default())
    }

    pub fn decode(text: &str) -> Option<Cursor> {
        let cursor: Cursor = postcard::from_bytes(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        (1..=CURSOR_PARTITIONS).contains(&cursor.positions.len()).then_some(cursor)
    }
}
