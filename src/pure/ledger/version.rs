//! The cluster's format version. Agents write nothing newer, so any release that knows it can take over.

use super::{Command, Entry, Ledger, RaiseFormat};
use crate::pure::format::{Apply, Unreadable, Version};
use crate::pure::ids::Timestamp;

impl Apply<Ledger> for RaiseFormat {
    fn apply(self, ledger: &mut Ledger) -> Version {
        ledger.format = ledger.format.max(self.to);
        ledger.format
    }
}

impl Ledger {
    pub fn format(&self) -> Version {
        self.format
    }

    /// Decodes the next entry. An entry that would raise the format beyond what this release knows counts as
    /// unreadable. Otherwise this agent would go on applying entries without knowing the new format's rules.
    ///
    /// Also gives the entry's attachment, which follows it in `body` either whole or not at all.
    pub fn decode_with_attachment<'a>(&self, body: &'a [u8], time: Timestamp) -> Result<(Entry, &'a [u8]), Unreadable> {
        let (entry, attachment) = Entry::decode_front_as(Version::of(body)?, &body[size_of::<Version>()..])?;
        let whole = entry.attached_ranges().last().map_or(0, |last| last.end() as usize);
        if ![0, whole].contains(&attachment.len()) {
            return Err(Unreadable::Malformed);
        }
        for dated in entry.commands.iter().filter(|dated| self.time().max(time) <= dated.deadline) {
            if let Command::RaiseFormat(RaiseFormat { to }) = dated.command {
                to.max(self.format()).check_known()?;
            }
        }
        Ok((entry, attachment))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::format;
    use crate::pure::ids::TopicId;
    use crate::pure::ledger::testing::Harness;
    use crate::pure::ledger::{DeletedTopic, Limit, LimitRefusal, SetLimit};

    const NEXT: Version = Version(Version::NEWEST.0 + 1);

    #[test]
    fn the_version_never_goes_down_and_the_checkpoint_names_it() {
        let mut harness = Harness::default();
        assert_eq!([NEXT, Version(0)].map(|to| harness.run(RaiseFormat { to })), [NEXT; 2]);
        harness.checkpoint();
        let loaded = Ledger::from_rows(harness.rows.into_iter().collect());
        assert_eq!(loaded.unwrap_err(), Unreadable::UnknownVersion(NEXT));
    }

    #[test]
    fn a_cluster_at_format_1_takes_no_newer_command_and_checkpoints_no_newer_row() {
        let mut harness = Harness::default();
        let outcomes = harness.apply(harness.entry(SetLimit { limit: Limit::Partitions, value: 7 }));
        assert!(matches!(outcomes.unwrap()[..], [None]));

        let deleted = DeletedTopic { partitions: 0, next_group: "".into() };
        harness.ledger.tables.deleted_topics.insert(TopicId(uuid::Uuid::nil()), deleted);
        assert_eq!(
            harness.ledger.checkpoint_after(0, Default::default()).unwrap_err(),
            format::NeedsFormat(Version::V2)
        );
    }

    #[test]
    fn limits_outlast_a_restart_and_never_fall_below_their_use() {
        let mut harness = Harness::newest();
        harness.run(SetLimit { limit: Limit::Partitions, value: 1_000_000 }).unwrap();
        harness.run(SetLimit { limit: Limit::BacklogBytes, value: 7 }).unwrap();
        harness.create_topic("large", 100_001);
        harness.restart();
        assert_eq!([Limit::Partitions, Limit::BacklogBytes].map(|it| harness.ledger.limit(it)), [1_000_000, 7]);
        let lowered = harness.run(SetLimit { limit: Limit::Partitions, value: 100_000 });
        assert_eq!(lowered, Err(LimitRefusal::BelowUse(100_001)));
    }

    #[test]
    fn a_raise_past_this_release_is_unreadable_unless_it_missed_its_deadline() {
        let harness = Harness::default();
        let body = format::encode_versioned(&harness.entry(RaiseFormat { to: NEXT }));
        assert_eq!(harness.ledger.decode_entry(&body, Timestamp(0)).unwrap_err(), Unreadable::UnknownVersion(NEXT));
        assert!(harness.ledger.decode_entry(&body, Timestamp(1)).is_ok());
    }
}
