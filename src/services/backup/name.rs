//! What a backup's files are called, and what follows from their names alone. Pure.

use std::time::Duration;

use crate::pure::ids::{EntryNumber, Timestamp};
use crate::pure::object::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackupKind {
    /// The tables, and the entries after their checkpoint.
    Snapshot,
    /// Later entries.
    Journal,
}

impl BackupKind {
    pub fn folder(self) -> &'static str {
        match self {
            BackupKind::Snapshot => "backups/snapshots",
            BackupKind::Journal => "backups/journal",
        }
    }
}

/// Sorts from oldest to newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub generation: Generation,
    /// By the database's clock. For a snapshot, when it pinned its objects. For a journal file, a time after its last
    /// entry was appended.
    pub time: Timestamp,
    /// The file holds the entries after this one. A snapshot's tables hold the effects of all entries up to it.
    pub after: EntryNumber,
    pub through: EntryNumber,
    pub kind: BackupKind,
}

impl Name {
    pub fn key(self) -> String {
        let Name { generation, time, after, through, kind } = self;
        format!("{}/{generation}-{:013}-{after}-{through}", kind.folder(), time.0)
    }

    /// The file that has exactly this key, if Virga could have written one.
    pub fn parse(kind: BackupKind, key: &str) -> Option<Name> {
        let mut fields = key.rsplit('/').next()?.split('-');
        let generation = fields.next()?.parse().ok()?;
        let mut number = || fields.next()?.parse().ok();
        let name = Name { generation, time: Timestamp(number()?), after: number()?, through: number()?, kind };
        (name.key() == key).then_some(name)
    }

    /// Whether this file may hold the entry that follows `entry`.
    pub fn continues(self, entry: EntryNumber) -> bool {
        (self.after..self.through).contains(&entry)
    }
}

/// The files that no restore to a moment within `keep` of `now` needs. `snapshots` are in order. While backups are
/// made, the newest snapshot stays whatever its age.
pub fn expired(snapshots: &[Name], journals: &[Name], now: Timestamp, keep: Duration, is_on: bool) -> Vec<Name> {
    let is_old = |name: &Name| name.time < now - keep;
    let old = snapshots.iter().take_while(|name| is_old(name)).count();
    let is_all_old = !is_on && snapshots.iter().chain(journals).all(is_old);
    let (gone, kept) = snapshots.split_at(if is_all_old { old } else { old.saturating_sub(1) });
    let is_covered = |journal: &&Name| match kept.first() {
        Some(oldest) => (journal.generation, journal.time) < (oldest.generation, oldest.time),
        None => is_all_old,
    };
    gone.iter().chain(journals.iter().filter(is_covered)).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(kind: BackupKind, time: i64) -> Name {
        Name { generation: 2, time: Timestamp(time), after: 3, through: 40, kind }
    }

    #[test]
    fn only_our_own_spelling_is_recognised() {
        let key = "backups/journal/2-0000000000007-3-40";
        assert_eq!(Name::parse(BackupKind::Journal, key), Some(name(BackupKind::Journal, 7)));
        for foreign in [format!("{key}-1"), format!("{key}.bak"), key.replace("journal/", "journal/old/")] {
            assert_eq!(Name::parse(BackupKind::Journal, &foreign), None, "{foreign}");
        }
    }

    #[test]
    fn every_moment_that_is_kept_has_a_snapshot_before_it() {
        let snapshots = [10, 20, 30].map(|time| name(BackupKind::Snapshot, time));
        let journals = [5, 15, 20, 35].map(|time| name(BackupKind::Journal, time));
        for (now, is_on, expected) in [
            (110, true, &[5][..]),
            (120, true, &[5]),
            (121, true, &[10, 5, 15]),
            (999, true, &[10, 20, 5, 15, 20]),
            (133, false, &[10, 20, 5, 15, 20]),
            (136, false, &[10, 20, 30, 5, 15, 20, 35]),
        ] {
            let gone = expired(&snapshots, &journals, Timestamp(now), Duration::from_millis(100), is_on);
            assert_eq!(Vec::from_iter(gone.iter().map(|name| name.time.0)), expected, "at {now}");
        }
    }
}
