//! What an agent knows of the entries that the database has lost, and the jump that makes up for them.

use std::collections::BTreeMap;

use crate::pure::format::Version;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Command, Jump, JumpV2, Ledger};
use crate::pure::limits::LOSS_MARGIN;

pub struct Loss {
    /// The time of the last lost entry that this agent had applied.
    pub until: Timestamp,
    /// The high watermarks that it had seen.
    reached: BTreeMap<PartitionId, Offset>,
}

impl Loss {
    /// From the ledger that the database no longer continues. `earlier` is a loss that no jump has made up for yet.
    pub fn of(ledger: &Ledger, earlier: Option<Loss>) -> Loss {
        let Loss { until, mut reached } = earlier.unwrap_or(Loss { until: ledger.time(), reached: BTreeMap::new() });
        for id in ledger.kept_partition_ids() {
            let known = reached.entry(id).or_default();
            *known = high_watermark(ledger, id).max(*known);
        }
        Loss { until: until.max(ledger.time()), reached }
    }

    /// Other agents may have seen more of the lost history than this one, so the gap allows for writing until now.
    pub fn jump(&self, ledger: &Ledger, now: Timestamp) -> Command {
        let lost_until = self.until;
        if ledger.format() < Version::V2 {
            return Jump { lost_until }.into();
        }
        let ahead = self.reached.iter().filter(|(id, reached)| **reached > high_watermark(ledger, **id));
        let reached = ahead.map(|(id, reached)| (*id, *reached)).collect();
        JumpV2 { lost_until, reached, gap: JumpV2::gap_for(now.since(lost_until) + LOSS_MARGIN) }.into()
    }
}

fn high_watermark(ledger: &Ledger, id: PartitionId) -> Offset {
    ledger.kept_partition(id).map_or(0, |partition| partition.high_watermark)
}
