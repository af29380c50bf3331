//! Taking one stored entry into a ledger, for agents and restores alike.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;

use super::follower::FollowError;
use crate::io::metastore::StoredEntry;
use crate::pure::ids::Timestamp;
use crate::pure::ledger::{Applied, Command, Entry, Ledger, Position};
use crate::runtime::pretend::{MARKED_TOPIC, Pretence};

/// The entry that follows a ledger.
pub struct Decoded {
    position: Position,
    time: Timestamp,
    /// `None` if an operator has emptied it, which every agent skips alike.
    pub entry: Option<Entry>,
    /// Empty unless it came with the entry, as it does from a backup.
    attachment: Bytes,
}

impl Decoded {
    pub fn after(ledger: &Ledger, stored: &StoredEntry) -> Result<Decoded, FollowError> {
        let position = Position { number: ledger.position().number + 1, stamp: stored.stamp };
        tracing::trace!(entry = position.number, "reading a journal entry");
        if stored.body.is_empty() {
            tracing::warn!(entry = position.number, "skipping an emptied journal entry");
            return Ok(Decoded { position, time: stored.time, entry: None, attachment: Bytes::new() });
        }
        // Skipping an unreadable entry would lose the records in it. Their offsets would be given out again, and their
        // objects would look like orphans and be deleted.
        let decoded = ledger.decode_with_attachment(&stored.body, stored.time);
        let (entry, attachment) =
            decoded.map_err(|why| FollowError::Unreadable(format!("journal entry {}", position.number), why))?;
        Ok(Decoded { position, time: stored.time, entry: Some(entry), attachment: Bytes::copy_from_slice(attachment) })
    }

    /// A panic ends the process on the spot. Unwinding would release the ledger's lock, and other tasks would serve
    /// or checkpoint half an entry.
    pub fn apply(self, ledger: &mut Ledger) -> Applied {
        let number = self.position.number;
        let apply = || {
            assert!(!(self.is_marked() && Pretence::Crash.is_on()), "a pretended bug");
            let writer = self.entry.as_ref().map(|entry| entry.writer);
            let applied = ledger.apply(self.position, self.time, self.entry);
            if let Some(writer) = writer {
                ledger.locate_attachment(writer, &self.attachment);
            }
            applied
        };
        catch_unwind(AssertUnwindSafe(apply)).unwrap_or_else(|_| {
            tracing::error!(
                entry = number,
                "a journal entry crashed this process; docs/upgrading.md says how to recover"
            );
            std::process::exit(1)
        })
    }

    pub(super) fn pretend_to_diverge(&mut self) {
        if self.is_marked() && Pretence::Divergence.is_on() {
            self.entry = None;
        }
    }

    fn is_marked(&self) -> bool {
        let mut commands = self.entry.iter().flat_map(|entry| &entry.commands);
        commands.any(|dated| matches!(&dated.command, Command::CreateTopic(topic) if topic.name == MARKED_TOPIC))
    }
}
