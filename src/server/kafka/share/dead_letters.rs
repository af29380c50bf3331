//! Writes dead letters (KIP-1191).

use std::collections::BTreeMap;

use anyhow::{Context, ensure};

use crate::pure::config::TopicConfig;
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::Ledger;
use crate::pure::limits::{DEAD_LETTER_BYTES, MIB};
use crate::pure::record::{self, Choice, Codec, Compression, Draft, Rules};
use crate::pure::share::{DeadLetterQueue, DeadLetters, Letter};
use crate::server::kafka::{Broker, recompress};
use crate::services::read::Want;
use crate::services::write::WriteOrder;

/// Kafka's `errors.deadletterqueue.topic.name.prefix`. Whoever may configure a group can write through it, so only to
/// topics that have this name and have been opened to dead letters.
const PREFIX: &str = "dlq.";

/// The topic that takes the letters.
struct Destination {
    topic: TopicId,
    partitions: i32,
    rules: Rules,
    /// `None` if the letters stay uncompressed.
    compression: Option<Compression>,
}

/// Writes the letters of some of `records`, and gives those. All partitions share one write, and one whose records
/// cannot be read holds up no other.
pub async fn write(
    broker: &Broker,
    group: &str,
    queue: &DeadLetterQueue,
    records: Vec<(PartitionId, DeadLetters)>,
) -> anyhow::Result<Vec<(PartitionId, DeadLetters)>> {
    let destination = destination(&broker.journal.ledger(), &queue.topic)?;
    let (now, max_bytes) = (broker.cluster.now()?, destination.rules.max_batch_bytes);
    let (mut covered, mut batches, mut failure) = (Vec::new(), Vec::new(), None);
    let (mut count, mut bytes) = (0, 0);
    let runs = Vec::from_iter(records.chunk_by(|(a, _), (b, _)| a == b));
    for run in runs {
        let (letters, reached) = match compose(broker, group, queue, run, now, max_bytes).await {
            Ok(composed) => composed,
            Err(error) => {
                failure = Some(error);
                continue;
            }
        };
        let target = PartitionId { topic: destination.topic, index: run[0].0.index % destination.partitions };
        for (_, batch) in record::build_batches(&Vec::from_iter(letters.values()), max_bytes) {
            bytes += batch.len();
            batches.push((target, record::validate(batch.into(), &destination.rules, now, &mut { usize::MAX })?));
        }
        for (id, it) in run.iter().filter(|(_, it)| it.offsets.start < reached) {
            covered.push((*id, DeadLetters { offsets: it.offsets.start..it.offsets.end.min(reached), ..*it }));
        }
        count += letters.len();
        if bytes >= DEAD_LETTER_BYTES {
            break;
        }
    }
    if let Some(error) = failure.filter(|_| batches.is_empty()) {
        return Err(error);
    }
    let memory = broker.memory.writes.frames.reserve(bytes).await;
    if let Some(compression) = destination.compression {
        batches = recompress::own_batches(broker, batches, compression, max_bytes).await?;
    }
    let (_, written) = broker.writer.append(&WriteOrder::default(), batches, memory);
    written.await.into_iter().try_for_each(|result| result.map(drop))?;
    broker.metrics.share_records.add("dead_letter", count);
    Ok(covered)
}

fn destination(ledger: &Ledger, name: &str) -> anyhow::Result<Destination> {
    ensure!(name.starts_with(PREFIX), "the name of the dead-letter topic {name:?} must start with {PREFIX}");
    let topic = ledger.topic_named(name).with_context(|| format!("the dead-letter topic {name:?} does not exist"))?;
    let config = TopicConfig::of(ledger, topic.id);
    ensure!(config.takes_dead_letters(), "the topic {name} needs errors.deadletterqueue.group.enable=true");
    ensure!(config.validation().is_none(), "the topic {name} validates schemas, which dead letters may break");
    let compression = config.compression().filter(|it| it.codec != Codec::None);
    Ok(Destination {
        topic: topic.id,
        partitions: topic.partition_count as i32,
        rules: config.batch_rules(),
        compression,
    })
}

/// The letters of some of one partition's records, and the offset before which they lie.
async fn compose(
    broker: &Broker,
    group: &str,
    queue: &DeadLetterQueue,
    records: &[(PartitionId, DeadLetters)],
    now: Timestamp,
    max_bytes: usize,
) -> anyhow::Result<(BTreeMap<Offset, Draft>, Offset)> {
    let source = records[0].0;
    let topic = broker.journal.ledger().topic(source.topic).context("the topic has been deleted")?.name.clone();
    let mut letters = BTreeMap::new();
    for (_, it) in records {
        let (partition, deliveries, cause) = (source.index, it.deliveries, it.cause);
        for offset in it.offsets.clone() {
            letters.insert(offset, Letter { group, topic: &topic, partition, offset, deliveries, cause }.draft(now));
        }
    }
    if queue.copies_records {
        copy_records(broker, source, letters, max_bytes).await
    } else {
        Ok((letters, Offset::MAX))
    }
}

/// Copies the records into their letters, as far as one read reaches. Gives those letters, and the offset before which
/// they lie. The letter of a record that has been deleted stays as it is.
async fn copy_records(
    broker: &Broker,
    source: PartitionId,
    mut letters: BTreeMap<Offset, Draft>,
    max_bytes: usize,
) -> anyhow::Result<(BTreeMap<Offset, Draft>, Offset)> {
    let log = broker.journal.ledger().partition(source).map(|it| it.log_start_offset..it.high_watermark);
    let log = log.context("the topic has been deleted")?;
    let Some(from) = letters.range(log.clone()).next().map(|(offset, _)| *offset) else {
        return Ok((letters, Offset::MAX));
    };
    let wants = [Want { partition: source, offsets: from..log.end, max_bytes: MIB, with_aborted: false }];
    let (mut results, _memory) = broker.reader.read(&wants, MIB).await;
    let (pieces, mut runs) = (results.pop().transpose()?.unwrap_or_default().pieces, Vec::new());
    for piece in pieces {
        runs.push(piece.into_bytes().await?);
    }
    let _turn = broker.memory.decompressions.reserve(1).await;
    let copy = move || -> anyhow::Result<_> {
        let (mut reached, mut bytes) = (from, 0);
        for batch in runs.iter().flat_map(|run| record::batches(&run[..])) {
            let batch = batch?;
            let offsets = batch.offsets()?;
            reached = offsets.end;
            if batch.is_control() || letters.range(offsets).next().is_none() {
                continue;
            }
            batch.show(Choice { from, clip: max_bytes }, |offset, size, shown| {
                if let Some((letter, record)) = letters.get_mut(&offset).zip(shown) {
                    bytes += size;
                    Letter::enclose(letter, record, size, max_bytes);
                }
                if bytes >= DEAD_LETTER_BYTES {
                    reached = offset + 1;
                }
                bytes < DEAD_LETTER_BYTES
            })?;
            if bytes >= DEAD_LETTER_BYTES {
                break;
            }
        }
        ensure!(reached > from, "nothing was read");
        letters.retain(|offset, _| *offset < reached);
        Ok((letters, reached))
    };
    tokio::task::spawn_blocking(copy).await?
}
