//! Gives merging the extents that the caches hold, so that it need not download them.

use std::collections::{HashMap, HashSet};
use std::io;

use bytes::Bytes;

use super::{Caches, ExtentKey, FileRange, Placed, Ready};
use crate::pure::ledger::{Extent, Source};
use crate::pure::record;

impl Caches {
    /// The wanted extents of ingest objects that the caches hold, checked and with their offsets. An object is left out
    /// unless all that is wanted of it is cached: downloading the rest would take no fewer requests than downloading
    /// all.
    pub async fn copies(&self, wanted: &[Placed]) -> HashMap<ExtentKey, Bytes> {
        let (mut in_memory, mut on_disk, mut incomplete) = (Vec::new(), Vec::new(), HashSet::new());
        for placed in wanted.iter().filter(|placed| matches!(placed.extent.source, Source::Ingest { .. })) {
            let extent = placed.extent;
            if let Some(ready) = self.memory.get(&extent) {
                in_memory.push((extent, ready.bytes));
            } else if let Some(parts) = self.disk.parts(placed) {
                on_disk.push((extent, parts));
            } else {
                incomplete.insert(extent.object());
            }
        }
        in_memory.retain(|(extent, _)| !incomplete.contains(&extent.object()));
        on_disk.retain(|(extent, _)| !incomplete.contains(&extent.object()));

        let mut copies = HashMap::from_iter(in_memory.into_iter().map(|(extent, bytes)| ((&extent).into(), bytes)));
        if !on_disk.is_empty() {
            let read_all = move || Vec::from_iter(on_disk.iter().map(|(extent, parts)| (*extent, read(extent, parts))));
            for (extent, bytes) in self.disk.wait_for_disk(read_all).await.unwrap_or_default() {
                match bytes {
                    Ok(bytes) => {
                        self.metrics.hot_segment_read_bytes.inc_by(bytes.len() as u64);
                        copies.insert((&extent).into(), bytes);
                    }
                    Err(error) => self.disk.report(&error),
                }
            }
        }
        copies
    }
}

/// These bytes will be stored for good, so they get the checks of a download. What no CRC covers is filled in anew.
fn read(extent: &Extent, parts: &[Ready<FileRange>]) -> io::Result<Bytes> {
    let mut batches = Vec::new();
    for part in parts {
        let bytes = part.bytes.read_blocking()?;
        if batches.is_empty() { batches = bytes.into() } else { batches.extend_from_slice(&bytes) }
    }
    let ready = record::verify(&batches).ok().and_then(|()| Ready::fill(batches, extent));
    ready.map(|ready| ready.bytes).ok_or_else(|| {
        parts.iter().for_each(|part| part.bytes.give_up_file());
        io::Error::new(io::ErrorKind::InvalidData, "a cache file is damaged")
    })
}
