//! What every change of a table begins with and ends with.

use futures::future::try_join_all;

use super::metadata::{Change, Table};
use crate::pure::columnar::{FileName, Namer};
use crate::pure::config::{Configs, TableConfig};
use crate::pure::ids::{Offset, Timestamp, TopicId};
use crate::pure::ledger::{CommitIceberg, IcebergHead, IcebergState, IcebergTable};
use crate::pure::limits::TABLE_REQUESTS;
use crate::pure::tables::TopicTable;
use crate::runtime::duties::Duty;
use crate::services::upkeep::history::History;
use crate::services::upkeep::tables::{JOB, TableKeeper};

/// A table as the ledger had it when the work began.
pub struct Base<'a> {
    pub topic: TopicId,
    pub topic_name: String,
    configs: Configs,
    pub row: Option<IcebergTable>,
    /// All that was acknowledged before this is in the ledger.
    pub began: Timestamp,
    jumped: Option<Timestamp>,
    history: History<'a>,
}

impl Base<'_> {
    pub fn config(&self) -> TableConfig<'_> {
        TableConfig(&self.configs)
    }
}

/// The folders of a topic's table, and of its table of rejected records.
pub fn folders(row: &IcebergTable) -> [String; 2] {
    [row.folder.clone(), format!("{}/rejected", row.folder)]
}

impl<'a> TableKeeper<'a> {
    /// `None` if the topic has no table any more.
    pub(super) async fn begin(&self, topic: TopicId) -> anyhow::Result<Option<Base<'a>>> {
        let began = self.cluster.journal_time()?;
        self.journal.barrier().await?;
        let (history, ledger) = (History::of(self.journal), self.journal.ledger());
        Ok(TopicTable::of(&ledger, topic).map(|table| Base {
            topic,
            topic_name: table.topic.name.clone(),
            configs: table.config.0.clone(),
            row: table.row.cloned(),
            began,
            jumped: ledger.last_jump(),
            history,
        }))
    }

    /// Names files for the commit that follows `row`.
    pub(super) fn namer(&self, row: &IcebergTable, time: Timestamp) -> Namer {
        Namer(FileName { generation: self.generation, version: row.version + 1, time, nonce: rand::random() })
    }

    pub(super) async fn load(&self, folder: &str, head: Option<&IcebergHead>) -> anyhow::Result<Table> {
        let (folder, location) = (folder.to_owned(), self.bucket.url_of(folder));
        let Some(head) = head.cloned() else { return self.compute(|| Table::new(folder, location)).await };
        let json = self.bucket.get_table_file(&head.key).await?;
        let mut table = self.compute(move || Table::read(folder, location, head, &json)).await?;
        if let Some(key) = table.manifest_list()? {
            let avro = self.bucket.get_table_file(&key).await?;
            table.manifests = self.compute(move || Table::live_manifests(&avro)).await?;
        }
        Ok(table)
    }

    /// Writes the files of the table's next metadata. Nothing refers to them until the commit.
    pub(super) async fn save(&self, table: Table, change: Change, namer: Namer) -> anyhow::Result<IcebergHead> {
        let now = self.cluster.journal_time()?;
        let (head, mut files) = self.compute(move || table.changed(change, namer, now)).await?;
        while !files.is_empty() {
            let some = files.drain(..files.len().min(TABLE_REQUESTS));
            let puts =
                Vec::from_iter(some.map(|(key, bytes)| async move { self.bucket.put_table_file(&key, bytes).await }));
            try_join_all(puts).await?;
        }
        Ok(head)
    }

    /// The one step that changes a table. It says whether the table was still as `base` has it.
    pub(super) async fn commit(
        &self,
        base: &Base<'_>,
        state: IcebergState,
        covered: Vec<(i32, Offset)>,
    ) -> anyhow::Result<bool> {
        base.history.checked_position()?;
        let (topic, expected, jumped) = (base.topic, base.row.as_ref().map(|row| row.stamp), base.jumped);
        let commit = CommitIceberg { topic, expected, stamp: rand::random(), jumped, state, covered };
        let is_applied = self.journal.propose(commit).await?;
        self.metrics.table_commits.add("overtaken", usize::from(!is_applied));
        self.metrics.duties.progressed(Duty::job(JOB));
        Ok(is_applied)
    }
}
