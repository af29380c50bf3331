//! Compares this agent's ledger with the other writers', by the digests in their entries.
//!
//! A digest does not say who is right. So an agent that disagrees first reloads, which cures a fault of its own
//! memory. If it still disagrees, two ledgers are at work on one checkpoint, and it must not store or delete anything.

use std::collections::{BTreeSet, VecDeque};

use crate::pure::ids::Incarnation;
use crate::pure::ledger::{Digest, Entry};
use crate::pure::limits::DIGESTS_KEPT;

#[derive(Default)]
pub struct Agreement {
    /// This ledger's own, for consecutive entries.
    digests: VecDeque<Digest>,
    /// The writers whose last digest differed. One that has left stays here, since nothing has shown who was right.
    opponents: BTreeSet<Incarnation>,
    has_reloaded: bool,
    owes_entry: bool,
}

impl Agreement {
    /// Notes the ledger's digest after an entry.
    pub fn reached(&mut self, digest: Digest) {
        if self.digests.len() == DIGESTS_KEPT {
            self.digests.pop_front();
        }
        self.digests.push_back(digest);
    }

    /// Forgets the digests of a ledger that has been replaced.
    pub fn start_from(&mut self, digest: Digest) {
        self.digests = VecDeque::from([digest]);
    }

    /// Whether an entry's writer had reached another digest than this ledger had at the same entry.
    pub fn differs(&mut self, entry: &Entry) -> bool {
        let Ok(place) = self.digests.binary_search_by_key(&entry.digest.number, |own| own.number) else { return false };
        let differs = self.digests[place] != entry.digest;
        if differs {
            self.owes_entry |= self.opponents.insert(entry.writer);
        } else {
            self.opponents.remove(&entry.writer);
        }
        differs
    }

    pub fn needs_reload(&self) -> bool {
        !self.has_reloaded && !self.opponents.is_empty()
    }

    /// What differed from the old ledger says nothing about the new one.
    pub fn reloaded(&mut self) {
        self.has_reloaded = true;
        self.opponents.clear();
    }

    /// A starting agent replays entries of writers that may have been stopped since, and so will never agree again.
    /// Restarting the others is how an operator ends a divergence. A writer that still runs shows itself once more.
    pub fn forget_opponents(&mut self) {
        self.opponents.clear();
    }

    pub fn is_diverged(&self) -> bool {
        !self.opponents.is_empty()
    }

    /// Whether this agent must now write an entry. The other side learns of a disagreement, and of its end, only from
    /// this agent's digest, and an idle agent would never show one.
    pub fn take_owed_entry(&mut self) -> bool {
        std::mem::take(&mut self.owes_entry)
    }
}
