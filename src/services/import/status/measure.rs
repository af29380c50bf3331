//! The part of an import's status that the ledger knows.

use super::{ImportStatus, ImportedTopicStatus, State};
use crate::pure::ids::TopicId;
use crate::pure::ledger::Topic;
use crate::pure::limits::IMPORT_STORED_PROBLEMS;
use crate::services::import::estate::TOPICS;
use crate::services::import::plan::{self, Plan};
use crate::services::journal::Journal;

/// The partitions that have halted.
#[derive(Default)]
struct Halts {
    count: usize,
    /// The first of them, each with its reason.
    described: Vec<String>,
}

pub fn measure(journal: &Journal, name: &str) -> ImportStatus {
    // These are read together. Otherwise the findings could say that the topics are known while the list lacks them, and
    // the import would seem to have no lag.
    let (ids, found, is_running) = {
        let ledger = journal.ledger();
        let ids = Vec::from_iter(ledger.imported_by(name).map(|(topic, _)| topic.id));
        (ids, plan::found(&ledger, name), Plan::of(&ledger, name).map(|plan| plan.is_running))
    };
    let mut halts = Halts::default();
    let mut topics = Vec::from_iter(ids.into_iter().filter_map(|id| measure_topic(journal, id, &mut halts)));
    topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));

    let promoted = topics.iter().filter(|it| it.state == State::Promoted).count();
    let is_starting = !found.contains_key(TOPICS) || topics.iter().any(|topic| topic.state == State::Starting);
    let state = match is_running {
        None => State::NotStarted,
        Some(true) if is_starting => State::Starting,
        Some(true) => State::Copying,
        Some(false) if promoted > 0 && promoted == topics.len() => State::Promoted,
        Some(false) => State::Stopped,
    };
    if state == State::Stopped {
        let resting = topics.iter_mut().filter(|topic| matches!(topic.state, State::Starting | State::Copying));
        resting.for_each(|topic| topic.state = State::Stopped);
    }
    ImportStatus {
        name: name.into(),
        state,
        agents: 0,
        copies: topics.len() - promoted,
        promoted,
        lag_records: topics.iter().map(|topic| topic.lag_records).fold(0, u64::saturating_add),
        copied_bytes: topics.iter().map(|topic| topic.copied_bytes).fold(0, u64::saturating_add),
        bytes_per_second: 0.0,
        seconds_left: None,
        halted_partitions: halts.count,
        halts: halts.described,
        failures: Vec::new(),
        found,
        topics,
    }
}

/// `None` if the topic has been deleted meanwhile.
fn measure_topic(journal: &Journal, topic: TopicId, halts: &mut Halts) -> Option<ImportedTopicStatus> {
    let describe = |topic: &Topic| (topic.name.clone(), topic.partition_count, topic.partition_ids());
    let (name, partitions, ids) = journal.ledger().topic(topic).map(describe)?;
    let (mut lag_records, mut copied_bytes, mut is_starting, halted_before) = (0_u64, 0_u64, false, halts.count);
    journal.visit_each(ids, |ledger, id| {
        let progress = ledger.copy_progress(id);
        copied_bytes = copied_bytes.saturating_add(progress.bytes);
        match progress.source_end.zip(ledger.partition(id).map(|copy| copy.high_watermark)) {
            Some((end, copied)) => lag_records = lag_records.saturating_add(end.max(copied).abs_diff(copied)),
            None => is_starting = true,
        }
        if let Some(halt) = &progress.halted {
            halts.count += 1;
            if halts.described.len() < IMPORT_STORED_PROBLEMS {
                halts.described.push(format!("{name}-{} has halted: {}", id.index, halt.reason));
            }
        }
    });
    // A promotion removes the partitions' progress. It is asked for last, so that one which came during the walk is not
    // taken for a copy that is starting.
    let ledger = journal.ledger();
    let state = if ledger.topic(topic).and(ledger.imported(topic))?.is_promoted {
        State::Promoted
    } else if halts.count > halted_before {
        State::Halted
    } else if is_starting {
        State::Starting
    } else {
        State::Copying
    };
    Some(ImportedTopicStatus { name, state, partitions, lag_records, copied_bytes })
}
