//! Turning copies into ordinary topics, once nothing would be lost by it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::client::{Admin, Bound};
use super::estate::{CONFIGS, GROUPS, Pass, SCHEMAS, TOPICS};
use super::plan::{self, Plan, Selection};
use super::{ImportError, Imports, Source};
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::{Ledger, PromoteCopies, Topic};
use crate::pure::limits::{LEDGER_PAGE_ROWS, PROMOTION_STILLNESS};
use crate::services::journal::Journal;

/// How many of the obstacles to a promotion its error names.
const OBSTACLES_NAMED: usize = 5;

const FORCED: &str = "the source was not asked, so all that it took after it was last read is given up: records, \
                      groups' offsets, and the other parts of transactions that were copied in part";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PromotionOptions {
    pub topics: Option<String>,
    pub force: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Promotion {
    pub topics: Vec<String>,
    /// How many copies the import still has. With none, it has ended.
    pub copies_left: usize,
    /// What was given up or left behind.
    pub warnings: Vec<String>,
}

/// The high watermarks of a source's partitions, by topic and index.
type Ends = BTreeMap<(String, i32), Offset>;

impl Imports {
    pub async fn promote(&self, name: &str, options: &PromotionOptions) -> Result<Promotion, ImportError> {
        let (selection, plan) = (Selection::new(options.topics.as_deref())?, self.plan(name).await?);
        let journal = &self.parts.journal;
        let (copies, warnings) = if options.force {
            let copies = chosen(&journal.ledger(), name, &selection)?;
            let warnings = given_up(journal, &copies);
            (copies, warnings)
        } else {
            self.settle(self.source(name)?, &plan, &selection).await?
        };
        for topics in Vec::from_iter(copies.values().copied()).chunks(LEDGER_PAGE_ROWS) {
            journal.propose(PromoteCopies { topics: topics.into() }).await?;
        }
        let copies_left = journal.ledger().copies_of(name).count();
        if copies_left == 0 {
            self.stop(name).await?;
        }
        Ok(Promotion { topics: copies.into_keys().collect(), copies_left, warnings })
    }

    /// Copies the estate a last time, and makes sure that the source stands still at the ends of the chosen copies. It
    /// gives those copies, and warnings about what stays behind.
    async fn settle(
        &self,
        source: &Arc<Source>,
        plan: &Plan,
        selection: &Selection,
    ) -> Result<(BTreeMap<String, TopicId>, Vec<String>), ImportError> {
        let (name, journal) = (&source.name, &self.parts.journal);
        let unreachable =
            |error| ImportError::Refused(format!("{error:#}; if the source is gone for good, add --force"));
        let mut admin = Admin::connect(source, Some(&plan.cluster_id)).await.map_err(unreachable)?;
        let (topics, following) =
            self.copy_topics(&mut admin, &Selection::new(plan.topics.as_deref())?, Pass::Last).await?;
        self.report(name, TOPICS, &topics).await?;
        let copies = chosen(&journal.ledger(), name, selection)?;
        let names = BTreeSet::from_iter(copies.keys().filter(|name| following.contains(*name)).cloned());
        let (mut obstacles, coordinators) = (Vec::new(), admin.metadata.coordinators.clone());
        let before = ends(&mut admin, &names, Bound::HighWatermark, &mut obstacles).await?;

        let last_pass = async {
            if let Some(schemas) = self.copy_schemas(source, Pass::Last).await? {
                self.report(name, SCHEMAS, &schemas).await?;
            }
            self.report(name, CONFIGS, &self.copy_configs(&mut admin, &following, Pass::Last).await?).await?;
            for (kind, findings) in self.copy_rules(&mut admin, Pass::Last).await? {
                self.report(name, kind, &findings).await?;
            }
            anyhow::Ok(())
        };
        tokio::join!(last_pass, sleep(PROMOTION_STILLNESS)).0?;

        // The ends of the copies are judged before the offsets are copied, because those are kept within them.
        admin.refresh().await?;
        journal.barrier().await?;
        let stable = ends(&mut admin, &names, Bound::LastStable, &mut obstacles).await?;
        obstacles.extend(unfinished(journal, &copies, &admin, &before, &stable));
        obstacles.extend(self.truncated(&mut admin, &names).await?);
        let groups = self.copy_offsets(&mut admin, &names, Pass::Last).await?;

        // The brokers are asked for their groups in turn, so a group that moves between them may be in no list.
        admin.refresh().await?;
        if coordinators.iter().zip(&admin.metadata.coordinators).any(|(then, now)| then.epoch != now.epoch) {
            obstacles.push("the source's groups changed coordinators, so some may have been missed; try again".into());
        }
        let after = ends(&mut admin, &names, Bound::HighWatermark, &mut obstacles).await?;
        let moved = after.iter().filter(|(place, end)| before.get(*place) != Some(*end));
        let moved = moved.map(|((topic, index), _)| format!("{topic}-{index} is still being written to on the source"));
        let obstacles = Vec::from_iter(moved.chain(obstacles).chain(groups.lost));
        if !obstacles.is_empty() {
            let more = obstacles.len().saturating_sub(OBSTACLES_NAMED);
            let named = obstacles[..obstacles.len() - more].join("; ");
            let rest = if more > 0 { format!("; and {more} more") } else { String::new() };
            return Err(ImportError::Refused(format!("nothing was promoted: {named}{rest}")));
        }

        let mut found = plan::found(&journal.ledger(), name);
        found.insert(GROUPS.into(), groups.findings);
        let problems = found.iter().flat_map(|(kind, it)| it.problems.iter().map(move |why| format!("{kind}: {why}")));
        let active = groups.active.iter().map(|group| {
            format!("{GROUPS}: {group}: it still has members on the source, and what they commit is no longer copied")
        });
        Ok((copies, problems.chain(active).collect()))
    }

    /// A log that was truncated may have grown back to the same end while no agent was reading it.
    async fn truncated(&self, admin: &mut Admin, topics: &BTreeSet<String>) -> anyhow::Result<Vec<String>> {
        let mut obstacles = Vec::new();
        for (leader, targets) in admin.metadata.by_leader(topics) {
            let mut copies = Vec::new();
            self.parts.journal.visit_each(&targets, |ledger, target| {
                let id = ledger.topic_named(&target.topic).and_then(|topic| topic.partition_id(target.index));
                let copy = |id| Some((target, ledger.copy_position(id)?, ledger.copy_progress(id).leader_epoch));
                copies.extend(id.and_then(copy));
            });
            for ((target, ..), outcome) in copies.iter().zip(admin.broker(leader).await?.truncations(&copies).await?) {
                match outcome {
                    Ok(false) => {}
                    Ok(true) => obstacles.push(format!("{target} was truncated on the source")),
                    Err(why) => obstacles.push(format!("cannot ask about {target}: {why}")),
                }
            }
        }
        Ok(obstacles)
    }
}

fn chosen(ledger: &Ledger, import: &str, selection: &Selection) -> Result<BTreeMap<String, TopicId>, ImportError> {
    let selected = ledger.copies_of(import).filter(|(topic, _)| selection.has(&topic.name));
    let copies = BTreeMap::from_iter(selected.map(|(topic, _)| (topic.name.clone(), topic.id)));
    (!copies.is_empty())
        .then_some(copies)
        .ok_or_else(|| ImportError::Refused("there is no such copy to promote".into()))
}

async fn ends(
    admin: &mut Admin,
    topics: &BTreeSet<String>,
    bound: Bound,
    obstacles: &mut Vec<String>,
) -> anyhow::Result<Ends> {
    let mut ends = Ends::new();
    for (leader, targets) in admin.metadata.by_leader(topics) {
        let connection = admin.broker(leader).await.with_context(|| format!("cannot ask about {}", targets[0]))?;
        let found = connection.bounds(&Vec::from_iter(&targets), bound).await?;
        for (target, end) in targets.iter().zip(found) {
            match end {
                Ok(end) => _ = ends.insert((target.topic.to_string(), target.index), end),
                Err(why) => obstacles.push(format!("cannot ask about {target}: {why}")),
            }
        }
    }
    Ok(ends)
}

/// Why the copies are not all that the source has.
fn unfinished(
    journal: &Journal,
    copies: &BTreeMap<String, TopicId>,
    admin: &Admin,
    ends: &Ends,
    stable: &Ends,
) -> Vec<String> {
    let mut obstacles = Vec::new();
    for (name, topic) in copies {
        let source_id = {
            let ledger = journal.ledger();
            let Some(imported) = ledger.topic(*topic).and(ledger.imported(*topic)) else { continue };
            imported.source_id
        };
        let Some(original) = admin.metadata.topics.get(name).filter(|it| !it.replaces(source_id)) else {
            obstacles.push(format!("{name} is no longer on the source; delete its copy, or promote it with --force"));
            continue;
        };
        journal.visit_each(0..original.leaders.len() as i32, |ledger, index| {
            let (place, id) = ((name.clone(), index), PartitionId { topic: *topic, index });
            let (copy, halt) = (ledger.partition(id), &ledger.copy_progress(id).halted);
            let why = match (halt, copy.map(|copy| copy.high_watermark), ends.get(&place)) {
                (Some(halt), ..) => format!("has halted: {}", halt.reason),
                (_, None, _) | (.., None) => "is not copied yet".into(),
                (.., Some(end)) if stable.get(&place).is_some_and(|it| it < end) => "has an open transaction".into(),
                (_, Some(copied), Some(end)) if copied < *end => format!("has {} offsets left to copy", end - copied),
                (_, Some(copied), Some(end)) if copied > *end && stable.get(&place) == Some(end) => {
                    "ends before its copy does".into()
                }
                _ => return,
            };
            obstacles.push(format!("{name}-{index} {why}"));
        });
    }
    obstacles
}

/// What is known to be missing from copies that are promoted as they are.
fn given_up(journal: &Journal, copies: &BTreeMap<String, TopicId>) -> Vec<String> {
    let mut warnings = vec![FORCED.to_owned()];
    for (name, topic) in copies {
        let ids = journal.ledger().topic(*topic).map(Topic::partition_ids);
        journal.visit_each(ids.into_iter().flatten(), |ledger, id| {
            let Some(copy) = ledger.partition(id) else { return };
            let (progress, start) = (ledger.copy_progress(id), copy.high_watermark);
            let missing = match (&progress.halted, progress.source_end) {
                (Some(halt), _) => format!("it ends at offset {start}, where it halted: {}", halt.reason),
                (None, None) => "nothing of it was copied".into(),
                (None, Some(end)) if end > start => {
                    format!("offsets {start} to {} were not copied, and new records will get them", end - 1)
                }
                _ => return,
            };
            warnings.push(format!("{name}-{}: {missing}", id.index));
        });
    }
    warnings
}
