//! Gives the source's topics their copies, and keeps their partitions and configs in step.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use uuid::Uuid;

use super::Pass;
use crate::pure::config::{self, Configs, TopicConfig};
use crate::pure::ids::TopicId;
use crate::pure::ledger::{
    CreateCopy, CreateTopic, DocumentKey, GrowTopic, Halt, HaltCopy, Ledger, SetDocument, Topic, TopicRefusal,
};
use crate::pure::limits::SOURCE_ITEMS_PER_CALL;
use crate::services::import::Imports;
use crate::services::import::client::{Admin, Metadata};
use crate::services::import::plan::{Findings, Selection};
use crate::services::journal::Journal;

const RECREATED: &str = "its topic was deleted on the source and created again; delete the copy to get the new one";

/// How the copies differ from the source's topics.
#[derive(Default)]
struct Differences {
    findings: Findings,
    /// The names of the copies that still have their topic on the source.
    copies: BTreeSet<String>,
    missing: Vec<String>,
    growing: Vec<GrowTopic>,
    /// The copies whose topic was deleted on the source and created again, with their names.
    recreated: Vec<(String, TopicId)>,
}

impl Imports {
    /// Also gives the names of the copies that follow a topic of the source, or in a dry run would.
    pub(in crate::services::import) async fn copy_topics(
        &self,
        admin: &mut Admin,
        selection: &Selection,
        pass: Pass,
    ) -> anyhow::Result<(Findings, BTreeSet<String>)> {
        let (journal, import) = (&self.parts.journal, admin.source.name.clone());
        let Differences { mut findings, mut copies, missing, growing, recreated } =
            compare(&journal.ledger(), &import, &admin.metadata, selection);
        let mut expected_bytes = 0;
        for names in missing.chunks(SOURCE_ITEMS_PER_CALL) {
            let mut commands = Vec::new();
            for (name, described) in names.iter().zip(admin.configs(names).await?) {
                let (ledger, original, none) = (journal.ledger(), &admin.metadata.topics[name], Configs::new());
                let present = TopicConfig { topic: &none, cluster: ledger.document(&DocumentKey::ClusterConfig) };
                let configs = described.map(|described| described.for_copy(present).0);
                match configs.and_then(|configs| fitting(&ledger, &none, configs, &mut expected_bytes)) {
                    Ok(configs) => {
                        let (id, partitions) = (TopicId(Uuid::new_v4()), original.leaders.len() as u32);
                        let topic = CreateTopic { id, name: name.clone(), partitions, configs };
                        commands.push(CreateCopy { topic, import: import.clone(), source_id: original.id });
                    }
                    Err(why) => findings.problems.push(format!("{name}: {why}")),
                }
            }
            let names = Vec::from_iter(commands.iter().map(|command| command.topic.name.clone()));
            let outcomes = match pass {
                Pass::Dry => vec![Ok(()); names.len()],
                _ => {
                    expected_bytes = 0;
                    try_join_all(commands.into_iter().map(|command| journal.propose(command))).await?
                }
            };
            for (name, outcome) in names.into_iter().zip(outcomes) {
                // During a promotion, the agent that runs the import may have come first.
                match outcome {
                    Err(refusal) if !is_imported_by(&journal.ledger(), &name, &import) => {
                        findings.problems.push(format!("{name}: {}", explain(refusal)));
                    }
                    _ => {
                        findings.count += 1;
                        copies.insert(name);
                    }
                }
            }
        }
        if pass != Pass::Dry {
            try_join_all(growing.into_iter().map(|command| journal.propose(command))).await?;
            let halting = halts(journal, &recreated);
            try_join_all(halting.iter().map(|(name, command)| self.halt(&import, name, command.clone()))).await?;
        }
        Ok((findings, copies))
    }

    pub(in crate::services::import) async fn copy_configs(
        &self,
        admin: &mut Admin,
        copies: &BTreeSet<String>,
        pass: Pass,
    ) -> anyhow::Result<Findings> {
        let (journal, mut findings, mut expected_bytes) = (&self.parts.journal, Findings::default(), 0);
        for names in Vec::from_iter(copies.iter().cloned()).chunks(SOURCE_ITEMS_PER_CALL) {
            let mut commands = Vec::new();
            for (name, described) in names.iter().zip(admin.configs(names).await?) {
                let ledger = journal.ledger();
                // In a dry run there may be no copy yet. No topic has the nil id, so that has no configs.
                let id = ledger.topic_named(name).map_or(TopicId(Uuid::nil()), |topic| topic.id);
                let (key, present) = (DocumentKey::TopicConfig(id), TopicConfig::of(&ledger, id));
                let configs = described.and_then(|described| {
                    let (configs, left_out) = described.for_copy(present);
                    findings.problems.extend(left_out.iter().map(|why| format!("{name}: {why}")));
                    fitting(&ledger, present.topic, configs, &mut expected_bytes)
                });
                match configs {
                    Ok(fields) => {
                        findings.count += fields.len();
                        let is_due = ledger.is_copy(id) && fields != *present.topic;
                        commands.extend(is_due.then(|| SetDocument {
                            expected: ledger.document_version(&key),
                            key,
                            fields,
                        }));
                    }
                    Err(why) => findings.problems.push(format!("{name}: {why}")),
                }
            }
            if pass != Pass::Dry {
                expected_bytes = 0;
                try_join_all(commands.into_iter().map(|command| journal.propose(command))).await?;
            }
        }
        Ok(findings)
    }
}

fn compare(ledger: &Ledger, import: &str, source: &Metadata, selection: &Selection) -> Differences {
    let (mut found, mut new_partitions) = (Differences::default(), 0);
    let mut make_room = |partitions: usize| {
        ledger
            .has_room_for(new_partitions + partitions)
            .then(|| new_partitions += partitions)
            .ok_or(TopicRefusal::TooManyPartitions)
    };
    for (topic, imported) in ledger.imported_by(import) {
        found.findings.count += 1;
        let (name, problems) = (&topic.name, &mut found.findings.problems);
        match source.topics.get(name) {
            _ if imported.is_promoted => {}
            None => problems.push(format!("{name}: it is no longer on the source; its copy stays as it is")),
            Some(original) if original.replaces(imported.source_id) => {
                found.recreated.push((name.clone(), topic.id));
            }
            Some(original) => {
                found.copies.insert(name.clone());
                match original.leaders.len().checked_sub(topic.partition_count) {
                    Some(0) => {}
                    Some(more) => match make_room(more) {
                        Ok(()) => {
                            found.growing.push(GrowTopic { id: topic.id, partitions: original.leaders.len() as u32 })
                        }
                        Err(refusal) => problems.push(format!("{name}: {}", explain(refusal))),
                    },
                    None => problems.push(format!("{name}: its copy has more partitions than it has on the source")),
                }
            }
        }
    }
    let is_new = |name: &str| selection.has(name) && !is_imported_by(ledger, name, import);
    for (name, original) in source.topics.iter().filter(|(name, _)| is_new(name)) {
        let is_valid = config::validate_topic_name(name).map_err(|why| why.to_string());
        let is_free = is_valid.and_then(|()| ledger.check_name_is_free(name).map_err(explain));
        match is_free.and_then(|()| make_room(original.leaders.len()).map_err(explain)) {
            Ok(()) => found.missing.push(name.clone()),
            Err(why) => found.findings.problems.push(format!("{name}: {why}")),
        }
    }
    found
}

/// The commands that halt those partitions of these copies that have not halted yet, each with its partition's name.
fn halts(journal: &Journal, recreated: &[(String, TopicId)]) -> Vec<(String, HaltCopy)> {
    let mut halts = Vec::new();
    for (name, topic) in recreated {
        let ids = journal.ledger().topic(*topic).map(Topic::partition_ids);
        journal.visit_each(ids.into_iter().flatten(), |ledger, partition| {
            let Some(at) = ledger.copy_position(partition) else { return };
            let halt = Halt { reason: RECREATED.into(), is_final: true };
            halts.push((format!("{name}-{}", partition.index), HaltCopy { partition, at, halt }));
        });
    }
    halts
}

fn is_imported_by(ledger: &Ledger, name: &str, import: &str) -> bool {
    ledger.topic_named(name).and_then(|topic| ledger.imported(topic.id)).is_some_and(|it| it.import == import)
}

fn fitting(
    ledger: &Ledger,
    replaced: &Configs,
    configs: Configs,
    expected_bytes: &mut usize,
) -> Result<Configs, String> {
    ledger.check_config_room(replaced, &configs, expected_bytes).map(|()| configs)
}

fn explain(refusal: TopicRefusal) -> String {
    match refusal {
        TopicRefusal::TooManyPartitions => "there is no room for its partitions; see `virga limit list`",
        TopicRefusal::Collides => "another topic's name differs from it only in '.' and '_'",
        _ => "a topic of this name exists here, and is left as it is",
    }
    .into()
}
