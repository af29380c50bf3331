//! `mark.json`, the trace that a cluster leaves in its bucket every few seconds while its journal grows.
//!
//! Upkeep uses it to notice a database that is behind the bucket, and a restore to tell how much the backup lacks.

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::io::bucket::Bucket;
use crate::pure::ids::EntryNumber;
use crate::pure::object::Generation;

pub const MARK_FILE: &str = "mark.json";

/// A few minutes' worth. A backup that is further behind than that has failed.
const ENTRIES_KEPT: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct MarkFile {
    /// An agent may leave one last mark after it has been superseded.
    pub generation: Generation,
    pub mark: i64,
    /// The entry that the journal had reached at each of the last marks, oldest first.
    #[serde(default)]
    pub entries: Vec<EntryNumber>,
}

impl MarkFile {
    /// The default, if there is none yet.
    pub async fn read(bucket: &Bucket) -> anyhow::Result<MarkFile> {
        match bucket.read_file(MARK_FILE).await? {
            Some(bytes) => serde_json::from_slice(&bytes).with_context(|| format!("{MARK_FILE} is damaged")),
            None => Ok(MarkFile::default()),
        }
    }

    /// The file that replaces this one.
    pub fn next(mut self, generation: Generation, mark: i64, entry: EntryNumber) -> MarkFile {
        self.entries.retain(|earlier| self.generation == generation && *earlier < entry);
        self.entries.push(entry);
        let entries = self.entries.split_off(self.entries.len().saturating_sub(ENTRIES_KEPT));
        MarkFile { generation, mark, entries }
    }

    /// How many marks were left after an entry of a generation. `None` if the file does not show that.
    pub fn marks_after(&self, generation: Generation, entry: EntryNumber) -> Option<usize> {
        let later = self.entries.iter().filter(|marked| **marked > entry).count();
        (self.generation == generation && !self.entries.is_empty() && later < ENTRIES_KEPT).then_some(later)
    }
}
