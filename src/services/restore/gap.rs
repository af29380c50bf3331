//! How many offsets a restore skips: enough to pass all that the lost entries can have issued, and not many more.

use std::time::Duration;

use crate::pure::ids::{EntryNumber, Offset, PartitionId, Timestamp};
use crate::pure::ledger::{JumpV2, Ledger};
use crate::pure::limits::LOSS_MARGIN;
use crate::pure::object::Generation;
use crate::services::cluster::mark::MarkFile;

/// A cluster that is being written to leaves a mark at least this often.
const BETWEEN_MARKS: Duration = Duration::from_secs(15);

/// What is assumed when neither the marks nor the clock tell how much the backup lacks.
const UNKNOWN_TIME: Duration = Duration::from_secs(24 * 3600);

/// The last entry that the backup holds.
#[derive(Clone, Copy)]
pub struct BackupEnd {
    pub generation: Generation,
    pub entry: EntryNumber,
    pub time: Timestamp,
}

/// The marks count only the time in which the cluster was written to, so neither a quiet week before the loss nor a
/// day of outage after it makes the gap larger. Without them, all the time since the backup's end counts.
///
/// Each restore takes the next generation. If generations lie between the backup's and this one, earlier restores of
/// the same backup have each skipped offsets too, and their databases are lost as well. They chose their gaps from the
/// same facts, so the gap is multiplied by the number of restores to get past them.
pub fn choose(end: BackupEnd, marks: &MarkFile, generation: Generation, now: Timestamp) -> Offset {
    let marked = marks.marks_after(end.generation, end.entry).map(|count| BETWEEN_MARKS * count as u32);
    // After a clock was set back, the journal's time is ahead of it, and the two do not show how much time has passed.
    let passed = if end.time > now { UNKNOWN_TIME } else { now.since(end.time) };
    let lost = passed.min(marked.unwrap_or(Duration::MAX)) + LOSS_MARGIN;
    JumpV2::gap_for(lost.saturating_mul(generation.saturating_sub(end.generation).max(1)))
}

/// How far the restored partitions got in a `later` ledger. If one was purged meanwhile, nothing shows that any more,
/// so all the time between the two ledgers counts.
pub fn reached(restored: &Ledger, later: &Ledger) -> Vec<(PartitionId, Offset)> {
    let unknown = JumpV2::gap_for(later.time().since(restored.time()));
    let reached = |id| match later.kept_partition(id) {
        Some(partition) => Some((id, partition.high_watermark)),
        None => Some((id, restored.kept_partition(id)?.high_watermark.saturating_add(unknown))),
    };
    restored.kept_partition_ids().filter_map(reached).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ledger::DeleteTopic;
    use crate::pure::ledger::testing::Harness;

    /// The seconds of writing that the gap allows for, a day after a backup that ends with entry 100 of generation 1.
    fn seconds(marked: impl IntoIterator<Item = (Generation, EntryNumber)>, generation: Generation) -> i64 {
        let marks =
            marked.into_iter().fold(MarkFile::default(), |file, (generation, entry)| file.next(generation, 0, entry));
        let end = BackupEnd { generation: 1, entry: 100, time: Timestamp(0) };
        choose(end, &marks, generation, Timestamp(86_400_000)) / JumpV2::gap_for(Duration::from_secs(1))
    }

    #[test]
    fn the_gap_follows_the_lost_writing_and_not_the_calendar() {
        assert_eq!(seconds([(0, 500), (1, 90), (1, 100)], 2), 30);
        assert_eq!(seconds([(1, 90), (1, 101), (1, 101), (1, 900)], 2), 60);
    }

    #[test]
    fn a_backup_that_is_ahead_of_the_clock_goes_by_the_marks() {
        let end = BackupEnd { generation: 1, entry: 100, time: Timestamp(5000) };
        let marks = MarkFile::default().next(1, 0, 90).next(1, 0, 101);
        assert_eq!(choose(end, &marks, 2, Timestamp(0)), JumpV2::gap_for(BETWEEN_MARKS + LOSS_MARGIN));
    }

    #[test]
    fn an_earlier_state_passes_the_later_records_even_of_a_deleted_topic() {
        let [mut restored, mut later] = [Harness::default(), Harness::default()];
        let [[kept, deleted], _] =
            [&mut restored, &mut later].map(|it| ["a", "b"].map(|name| it.create_topic(name, 1)));
        later.now = Timestamp(1000);
        later.commit(kept, &[(7, None)]);
        later.run(DeleteTopic { id: deleted.topic }).unwrap();
        assert_eq!(reached(&restored.ledger, &later.ledger), [(kept, 7), (deleted, 2_000_000)]);
    }

    #[test]
    fn it_passes_what_the_marks_do_not_show() {
        assert_eq!([seconds([], 2), seconds([(0, 500)], 2)], [86_430; 2], "this generation has left no mark");
        assert_eq!(seconds((101..200).map(|entry| (1, entry)), 2), 86_430, "backups had failed for long");
        assert_eq!(seconds([(1, 101)], 3), 2 * 45, "an earlier restore was lost before its first mark");
        assert_eq!(seconds([(2, 7)], 3), 2 * 86_430, "or after it");
    }
}
