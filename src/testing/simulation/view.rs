//! What one agent shows at one moment, from its ledger and the checkpoint's tables.

use std::collections::BTreeMap;

use super::agents::{Agent, SPILLED};
use super::clients::{GROUP, OUTPUTS, TOOL};
use super::database::{Database, Tables};
use super::payload;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Aborted, Extent, Ledger, Source};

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
    /// What the agent shows now, with an extent for each batch. It is `None` if a consumer would have to try again.
    pub async fn read(agent: &Agent, database: &Database) -> Result<Option<View>, String> {
        let mut view = View::of(&agent.journal.ledger(), &database.tables())?;
        let is_inline = |extent: &Extent| matches!(extent.source, Source::Inline { .. });
        let inline = Vec::from_iter(view.logs.iter().flat_map(|log| &log.extents).copied().filter(is_inline));
        let mut loaded = agent.inline.read(&inline).await.into_iter();
        for log in &mut view.logs {
            for extent in std::mem::take(&mut log.extents) {
                if !is_inline(&extent) {
                    log.extents.push(extent);
                    continue;
                }
                let Some(Ok(bytes)) = loaded.next() else { return Ok(None) };
                log.extents.extend(payload::batches_in(&extent, &bytes)?);
            }
        }
        Ok(Some(view))
    }

    fn of(ledger: &Ledger, tables: &Tables) -> Result<View, String> {
        let log = |id: PartitionId| {
            let partition = ledger.partition(id)?;
            let in_memory = partition.recent_start();
            let stored = match stored_batches(tables, id) {
                Ok(stored) => stored,
                Err(violation) => return Some(Err(violation)),
            };
            let extents =
                stored.iter().filter(|extent| extent.end_offset <= in_memory).chain(partition.recent_extents(0));
            let stored = tables.aborted.iter().filter(|(of, aborted)| *of == id && aborted.marker_offset < in_memory);
            let aborted = stored.map(|(_, aborted)| aborted).chain(partition.aborts.recent(in_memory));
            let (extents, aborted) = (extents.copied().collect(), aborted.copied().collect());
            Some(Ok(Log {
                id,
                extents,
                aborted,
                last_stable_offset: partition.last_stable_offset(),
                high_watermark: partition.high_watermark,
            }))
        };
        let offsets = |group| {
            let offsets = ledger.group(group).into_iter().flat_map(|group| group.offsets());
            offsets.map(|(partition, committed)| (partition.index, committed.value.offset))
        };
        Ok(View {
            logs: OUTPUTS.into_iter().filter_map(log).collect::<Result<_, _>>()?,
            group_offsets: offsets(GROUP).collect(),
            tool_offset: offsets(TOOL).map(|(_, offset)| offset).next(),
        })
    }
}

/// The checkpoint's extents of a partition. Those of spilled objects are read, and give one extent for each batch.
fn stored_batches(tables: &Tables, id: PartitionId) -> Result<Vec<Extent>, String> {
    let mut batches = Vec::new();
    for extent in tables.index.iter().filter(|row| row.partition == id).flat_map(|row| &row.extents) {
        match extent.source {
            Source::Inline { .. } => return Err(format!("the checkpoint refers to the journal: {extent:?}")),
            Source::Ingest { object, range, .. } if object.generation == SPILLED => {
                let bytes = tables.bucket.get(&object).and_then(|bytes| bytes.gather(range));
                batches.extend(payload::batches_in(extent, &bytes.ok_or("a spilled batch is not in the bucket")?)?);
            }
            _ => batches.push(*extent),
        }
    }
    Ok(batches)
}
