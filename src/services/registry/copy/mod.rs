//! Copies another registry into this one, with its ids.
//!
//! A copy compares the source's list with the ledger and stores only what differs. So any agent can run it, again and
//! again, and a run that finds nothing new parses no schema and appends nothing to the journal.

mod configs;
mod listing;
mod source;
#[cfg(test)]
mod tests;
mod versions;

use super::Registry;
use crate::pure::format::{NeedsFormat, Version};

pub use source::{RegistryLogin, SourceRegistry};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegistryCopy {
    /// How many versions the source has, soft deleted ones too.
    pub versions: usize,
    /// How many of those this registry has too, whether this copy or an earlier one brought them. After a dry run, how
    /// many it would have.
    pub copied: usize,
    /// One sentence for each version or config that could not be copied.
    pub problems: Vec<String>,
}

impl Registry {
    /// Fails only if the source cannot be read or the journal cannot be written. Modes neither stop it nor are copied,
    /// so this registry can be read-only while it follows the source.
    pub async fn copy_from(&self, source: &SourceRegistry, dry_run: bool) -> anyhow::Result<RegistryCopy> {
        let listed = source.versions().await?;
        self.catch_up().await?;
        if !dry_run && !self.journal.has_format(Version::V2) {
            return Err(NeedsFormat(Version::V2).into());
        }
        let (copied, mut problems) = versions::copy(self, &listed, dry_run).await?;
        let subjects = copied.iter().map(|(subject, _)| subject.as_str());
        problems.extend(configs::copy(self, source, subjects.collect(), dry_run).await?);
        Ok(RegistryCopy { versions: listed.len(), copied: copied.len(), problems })
    }
}
