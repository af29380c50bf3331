//! Keeps a job from acting on what it read before the database went back in time, as after a failover.

use anyhow::ensure;

use crate::pure::ledger::Position;
use crate::services::journal::Journal;

/// Taken when a job begins. The agent reloads its ledger whenever it finds that the database has lost entries, so the
/// count of reloads tells whether what the job has read since then may never have happened.
#[derive(Clone, Copy)]
pub struct History<'a> {
    journal: &'a Journal,
    reloads: u64,
}

impl History<'_> {
    pub fn of(journal: &Journal) -> History<'_> {
        History { journal, reloads: journal.reloads() }
    }

    /// The ledger's last entry, unless the ledger was reloaded or disagrees with another agent's. A statement that
    /// requires this entry to be in the journal also catches a loss that the agent has not noticed yet.
    pub fn checked_position(self) -> anyhow::Result<Position> {
        self.journal.check_agreement()?;
        let position = self.journal.ledger().position();
        ensure!(self.journal.reloads() == self.reloads, "the ledger was reloaded meanwhile");
        Ok(position)
    }
}
