//! Takes the place of the work on tables in a build without the feature `tables`. Such an agent still applies the
//! journal's commands for tables, and serves the catalog.

use std::convert::Infallible;
use std::time::Duration;

use super::TableKeeper;
use crate::io::bucket::Bucket;
use crate::pure::config::TableConfig;
use crate::pure::ledger::IcebergHead;
use crate::pure::tables::TopicTable;
use crate::services::registry::Registry;
use crate::services::upkeep::delete::Deletion;

const ABSENT: &str = "this agent was built without the feature `tables`";
const REMINDER: Duration = Duration::from_secs(600);

pub async fn check_table(
    _: &Registry,
    _: &Bucket,
    _: &str,
    _: Option<&IcebergHead>,
    [old, new]: [TableConfig<'_>; 2],
) -> Result<(), String> {
    if new.is_on() && !old.is_on() { Err(format!("virga.table cannot be turned on: {ABSENT}")) } else { Ok(()) }
}

impl TableKeeper<'_> {
    pub async fn keep_tables(&self) -> Infallible {
        loop {
            if !TopicTable::named(&self.journal.ledger()).is_empty() {
                tracing::warn!("{ABSENT}, so the cluster's tables get their rows only if another agent has it");
            }
            tokio::time::sleep(self.scheduler.interval(REMINDER)).await;
        }
    }

    pub async fn delete_unused_files(&self, _: &Deletion<'_>) -> Infallible {
        std::future::pending().await
    }
}
