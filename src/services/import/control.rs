//! Starting and stopping an import.

use serde::{Deserialize, Serialize};

use super::client::Admin;
use super::plan::{Plan, Selection};
use super::{ImportError, Imports};
use crate::pure::format::Version;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::ResumeCopies;
use crate::pure::limits::LEDGER_PAGE_ROWS;
use crate::services::journal::Undecided;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportOptions {
    pub topics: Option<String>,
    pub bytes_per_second: Option<u64>,
    /// Whether to go on from the source's log start if it has deleted records that were not copied yet.
    pub skip_expired: bool,
}

impl Imports {
    /// Also changes the options of an import that is running, and lets halted partitions try again.
    pub async fn start(&self, name: &str, options: ImportOptions) -> Result<(), ImportError> {
        let (source, journal) = (self.source(name)?, &self.parts.journal);
        let ImportOptions { topics, bytes_per_second, skip_expired: skips_expired } = options;
        Selection::new(topics.as_deref())?;
        if bytes_per_second == Some(0) {
            return Err(ImportError::Invalid("the rate must be above 0; to pause, stop the import".into()));
        }
        journal.barrier().await?;
        journal.ledger().format().admits(&Version::V2).map_err(Undecided::from)?;
        let cluster_id = Admin::connect(source, self.cluster_of_copies(name).as_deref()).await?.metadata.cluster_id;
        if cluster_id == self.parts.cluster.id() {
            return Err(ImportError::Invalid("bootstrap.servers leads to this cluster itself".into()));
        }
        let plan = Plan { is_running: true, cluster_id, topics, bytes_per_second, skips_expired };
        if Plan::of(&journal.ledger(), name).as_ref() != Some(&plan) {
            self.forget_findings(name).await?;
            self.store_plan(name, &plan).await?;
        }

        for partitions in self.halted(name).chunks(LEDGER_PAGE_ROWS) {
            journal.propose(ResumeCopies { partitions: partitions.into() }).await?;
        }
        Ok(())
    }

    fn halted(&self, name: &str) -> Vec<PartitionId> {
        let (journal, mut halted) = (&self.parts.journal, Vec::new());
        let copies = Vec::from_iter(journal.ledger().copies_of(name).map(|(topic, _)| topic.partition_ids()));
        journal.visit_each(copies.into_iter().flatten(), |ledger, id| {
            halted.extend(ledger.copy_progress(id).halted.is_some().then_some(id));
        });
        halted
    }

    /// The copies stay as they are, and still take no writes.
    pub async fn stop(&self, name: &str) -> Result<(), ImportError> {
        let plan = self.plan(name).await?;
        Ok(self.store_plan(name, &Plan { is_running: false, ..plan }).await?)
    }

    pub(super) async fn plan(&self, name: &str) -> Result<Plan, ImportError> {
        self.parts.journal.barrier().await?;
        Plan::of(&self.parts.journal.ledger(), name).ok_or_else(|| ImportError::NotStarted(name.into()))
    }

    /// The id of the cluster that the source must be, for as long as any copy from it is left.
    pub(super) fn cluster_of_copies(&self, name: &str) -> Option<String> {
        let ledger = self.parts.journal.ledger();
        Plan::of(&ledger, name).filter(|_| ledger.copies_of(name).next().is_some()).map(|plan| plan.cluster_id)
    }
}
