//! A dry run: what an import would copy, and what it could not.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::client::{Admin, Bound, Wanted, judge};
use super::estate::{CONFIGS, GROUPS, Pass, SCHEMAS, TOPICS};
use super::plan::{Findings, Found, Selection};
use super::{ImportError, Imports};
use crate::pure::format::Version;
use crate::pure::ids::Offset;
use crate::pure::limits::{INGEST_OBJECT_BYTES, SOURCE_ITEMS_PER_CALL};
use crate::pure::record::{self, Fetched};

#[derive(Serialize, Deserialize)]
pub struct ImportCheck {
    pub cluster_id: String,
    /// The settings in the source's file that have no effect.
    pub unused_settings: Vec<String>,
    pub found: Found,
}

impl Imports {
    pub async fn check(&self, name: &str, topics: Option<&str>) -> Result<ImportCheck, ImportError> {
        let (source, selection) = (self.source(name)?, Selection::new(topics)?);
        self.parts.journal.barrier().await?;
        let mut admin = Admin::connect(source, self.cluster_of_copies(name).as_deref()).await?;
        let (mut topics, copies) = self.copy_topics(&mut admin, &selection, Pass::Dry).await?;
        if let Err(too_old) = self.parts.journal.ledger().format().admits(&Version::V2) {
            topics.problems.push(too_old.to_string());
        }
        let mut found = vec![(TOPICS, topics)];
        found.push(("offsets", self.try_reading(&mut admin, &copies).await?));
        found.push((CONFIGS, self.copy_configs(&mut admin, &copies, Pass::Dry).await?));
        found.push((GROUPS, self.copy_offsets(&mut admin, &copies, Pass::Dry).await?.findings));
        found.extend(self.copy_rules(&mut admin, Pass::Dry).await?);
        let unreadable = |error| Some(Findings { count: 0, problems: vec![format!("{error:#}")] });
        found.extend(self.copy_schemas(source, Pass::Dry).await.unwrap_or_else(unreadable).map(|it| (SCHEMAS, it)));
        let found = found.into_iter().map(|(kind, findings)| (kind.to_owned(), findings)).collect();
        Ok(ImportCheck { cluster_id: admin.metadata.cluster_id, unused_settings: source.unused.clone(), found })
    }

    /// Counts the offsets that the topics hold, and reads a little from the start of each partition. That shows a
    /// missing permission, and messages of an old format, which would be the oldest.
    async fn try_reading(&self, admin: &mut Admin, topics: &BTreeSet<String>) -> anyhow::Result<Findings> {
        let mut findings = Findings::default();
        for (leader, targets) in admin.metadata.by_leader(topics) {
            if !admin.metadata.brokers.contains_key(&leader) {
                findings.problems.extend(targets.iter().map(|target| format!("{target}: it has no leader")));
                continue;
            }
            let connection = admin.broker(leader).await?;
            for targets in Vec::from_iter(&targets).chunks(SOURCE_ITEMS_PER_CALL) {
                let starts = connection.bounds(targets, Bound::LogStart).await?;
                let starts = Vec::from_iter(starts.into_iter().map(Result::unwrap_or_default));
                let positions = targets.iter().copied().zip(starts.iter().copied()).collect();
                let (max_bytes, max_partition_bytes) =
                    (INGEST_OBJECT_BYTES, INGEST_OBJECT_BYTES / SOURCE_ITEMS_PER_CALL);
                let wanted = Wanted { positions, max_bytes, max_partition_bytes, wait: Duration::ZERO };
                let (answers, _memory) = connection.fetch(wanted, &self.memory).await?;
                for ((target, offset), data) in targets.iter().zip(starts).zip(answers) {
                    let outcome = data.ok_or_else(|| "the source throttles its user".to_owned()).and_then(|data| {
                        judge(data.error_code, "Read on the topic")?;
                        let offsets = usize::try_from(data.high_watermark.saturating_sub(offset)).unwrap_or(0);
                        findings.count = findings.count.saturating_add(offsets);
                        let (records, aborted) = (data.records.unwrap_or_default(), Vec::new());
                        let fetched = Fetched { records, offset, last_stable_offset: Offset::MAX, aborted };
                        record::copy_committed(fetched, 0).fault.map_or(Ok(()), |fault| Err(fault.to_string()))
                    });
                    findings.problems.extend(outcome.err().map(|why| format!("{target}: {why}")));
                }
            }
        }
        Ok(findings)
    }
}
