//! What one agent shows at one moment, from its ledger and the checkpoint's tables.

use std::collections::BTreeMap;

use super::clients::{GROUP, OUTPUTS, TOOL};
use super::database::Tables;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Aborted, Extent, Ledger};

pub struct View {
    pub logs: Vec<Log>,
    /// By the index of the input partition.
    pub group_offsets: BTreeMap<i32, Offset>,
    pub tool_offset: Option<Offset>,
}

pub struct Log {
    pub id: PartitionId,
    pub extents: Vec<Extent>,
    pub aborted: Vec<Aborted>,
    pub last_stable_offset: Offset,
    pub high_watermark: Offset,
}

impl View {
    pub fn of(ledger: &Ledger, tables: &Tables) -> View {
        let log = |id: PartitionId| {
            let partition = ledger.partition(id)?;
            let in_memory = partition.recent_start();
            let stored = tables.index.iter().filter(|row| row.partition == id).flat_map(|row| &row.extents);
            let extents = stored.filter(|extent| extent.end_offset <= in_memory).chain(partition.recent_extents(0));
            let stored = tables.aborted.iter().filter(|(of, aborted)| *of == id && aborted.marker_offset < in_memory);
            let aborted = stored.map(|(_, aborted)| aborted).chain(partition.aborts.recent(in_memory));
            let (extents, aborted) = (extents.copied().collect(), aborted.copied().collect());
            Some(Log {
                id,
                extents,
                aborted,
                last_stable_offset: partition.last_stable_offset(),
                high_watermark: partition.high_watermark,
            })
        };
        let offsets = |group| {
            let offsets = ledger.group(group).into_iter().flat_map(|group| group.offsets());
            offsets.map(|(partition, committed)| (partition.index, committed.value.offset))
        };
        View {
            logs: OUTPUTS.into_iter().filter_map(log).collect(),
            group_offsets: offsets(GROUP).collect(),
            tool_offset: offsets(TOOL).map(|(_, offset)| offset).next(),
        }
    }
}
