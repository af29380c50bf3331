//! Keeps the groups' offsets in the copies equal to those on the source.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::Pass;
use crate::pure::ids::Offset;
use crate::pure::ledger::{CopyOffsets, GroupRefusal, Ledger};
use crate::pure::limits::{GROUP_NAME_BYTES, LEDGER_PAGE_ROWS, OFFSET_METADATA_BYTES, SOURCE_ITEMS_PER_CALL};
use crate::services::import::Imports;
use crate::services::import::client::{Admin, SourceGroup};
use crate::services::import::plan::Findings;

const HAS_MEMBERS: &str = "it has members here, or is a share group here, so its offsets on the source are not copied";
const NO_ROOM: &str = "there is no room for its offsets; see `virga limit list`";
const NO_COORDINATOR: &str = "a partition of __consumer_offsets has no leader on the source, so its groups are unknown";

#[derive(Default)]
pub struct Groups {
    pub findings: Findings,
    /// Those of the problems that would make a group lose its place if its topics were promoted now.
    pub lost: Vec<String>,
    /// The groups that have offsets in the copies, and members on the source.
    pub active: Vec<String>,
}

impl Groups {
    fn lose(&mut self, group: &str, why: &str) {
        self.lost.push(format!("the group {group}: {why}"));
        self.findings.problems.push(format!("{group}: {why}"));
    }
}

impl Imports {
    pub(in crate::services::import) async fn copy_offsets(
        &self,
        admin: &mut Admin,
        copies: &BTreeSet<String>,
        pass: Pass,
    ) -> anyhow::Result<Groups> {
        let (journal, mut found, mut commands) = (&self.parts.journal, Groups::default(), Vec::new());
        // No broker lists the groups of such a partition, and none reports an error for them.
        if admin.metadata.coordinators.iter().any(|leader| !admin.metadata.brokers.contains_key(&leader.broker)) {
            found.lost.push(NO_COORDINATOR.into());
            found.findings.problems.push(NO_COORDINATOR.into());
        }
        for (name, SourceGroup { has_members, is_share_group, offsets }) in
            admin.groups(copies, pass == Pass::Last).await?
        {
            match offsets {
                _ if is_share_group => {
                    found.findings.problems.push(format!("{name}: the state of a share group is not copied"));
                }
                Err(why) => found.lose(&name, &why),
                Ok(offsets) if offsets.is_empty() => {}
                Ok(offsets)
                    if name.len() > GROUP_NAME_BYTES || offsets.iter().any(|it| it.3.len() > OFFSET_METADATA_BYTES) =>
                {
                    found.lose(&name, "its id or an offset's metadata is too long");
                }
                Ok(offsets) => {
                    found.findings.count += 1;
                    found.active.extend(has_members.then(|| name.clone()));
                    match differences(&journal.ledger(), &name, offsets, pass) {
                        Some(changes) => commands.extend(changes),
                        None => found.findings.problems.push(format!("{name}: {HAS_MEMBERS}")),
                    }
                }
            }
        }
        for some in commands.chunks(SOURCE_ITEMS_PER_CALL).filter(|_| pass != Pass::Dry) {
            let outcomes = try_join_all(some.iter().map(|command| journal.propose(command.clone()))).await?;
            for (command, outcome) in some.iter().zip(outcomes) {
                match outcome {
                    Ok(()) => {}
                    Err(GroupRefusal::NoRoom) => found.lose(&command.group, NO_ROOM),
                    Err(GroupRefusal::Fenced) => {
                        found.findings.problems.push(format!("{}: {HAS_MEMBERS}", command.group))
                    }
                }
            }
        }
        Ok(found)
    }
}

/// The commands that bring a group up to date. `None` if it is not up to date, but has members here.
fn differences(
    ledger: &Ledger,
    group: &str,
    offsets: Vec<(String, i32, Offset, String)>,
    pass: Pass,
) -> Option<Vec<CopyOffsets>> {
    let stored = ledger.group(group);
    let has_members = stored.is_some_and(|stored| stored.has_members());
    // The last pass writes every offset again, so that its retention counts from the promotion.
    let renews = pass == Pass::Last && !has_members;
    let changed = offsets.into_iter().filter_map(|(topic, index, offset, metadata)| {
        let id = ledger.topic_named(&topic)?.partition_id(index)?;
        let wanted = offset.min(ledger.partition(id)?.high_watermark);
        let is_due = stored.and_then(|stored| stored.offset(id)).is_none_or(|old| {
            old.is_copied() && (renews || (old.value.offset, &old.value.metadata) != (wanted, &metadata))
        });
        is_due.then_some((id, offset, metadata))
    });
    let changed = Vec::from_iter(changed);
    let commands =
        changed.chunks(LEDGER_PAGE_ROWS).map(|some| CopyOffsets { group: group.into(), offsets: some.into() });
    (changed.is_empty() || !has_members).then(|| commands.collect())
}
