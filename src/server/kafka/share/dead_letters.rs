//! Dead letters (KIP-1191), and what else a share group's owner needs of the log.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use bytes::Bytes;

use crate::pure::config::TopicConfig;
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::Ledger;
use crate::pure::limits::DEAD_LETTER_BYTES;
use crate::pure::record::{self, Choice, Draft, Rules};
use crate::pure::share::{DeadLetterQueue, DeadLetters, Letter};
use crate::server::kafka::Broker;
use crate::services::coordinator::Log;
use crate::services::read::Want;
use crate::services::write::WriteOrder;

/// Kafka's `errors.deadletterqueue.topic.name.prefix`. Whoever may configure a group can write through it, so only to
/// topics that have this name and have been opened to dead letters.
const PREFIX: &str = "dlq.";

/// It is weak because the broker holds the coordinator, which holds this.
pub struct BrokerLog(pub Weak<Broker>);

/// The topic that takes the letters.
struct Destination {
    topic: TopicId,
    partitions: i32,
    rules: Rules,
}

impl BrokerLog {
    fn broker(&self) -> anyhow::Result<Arc<Broker>> {
        self.0.upgrade().context("the agent is stopping")
    }
}

#[async_trait]
impl Log for BrokerLog {
    async fn offset_at(&self, id: PartitionId, time: Timestamp) -> anyhow::Result<Offset> {
        let broker = self.broker()?;
        let log = broker.journal.ledger().partition(id).map(|it| it.log_start_offset..it.high_watermark);
        let log = log.context("the partition does not exist")?;
        let found = broker.reader.first_at_or_after(id, log.clone(), time).await?;
        Ok(found.map_or(log.end, |record| record.offset))
    }

    /// A call writes the letters of one partition. If it copies records, it writes those that one read reaches.
    async fn write_dead_letters(
        &self,
        group: &str,
        queue: &DeadLetterQueue,
        mut records: Vec<(PartitionId, DeadLetters)>,
    ) -> anyhow::Result<Vec<(PartitionId, DeadLetters)>> {
        let broker = self.broker()?;
        let Some(&(source, _)) = records.first() else { return Ok(records) };
        records.retain(|(id, _)| *id == source);
        let destination = destination(&broker.journal.ledger(), &queue.topic)?;
        let topic = broker.journal.ledger().topic(source.topic).context("the topic has been deleted")?.name.clone();
        let now = broker.cluster.now()?;
        let max_bytes = destination.rules.max_batch_bytes;

        let mut letters = BTreeMap::new();
        for (_, DeadLetters { offsets, deliveries, cause }) in &records {
            for offset in offsets.clone() {
                let letter = Letter {
                    group,
                    topic: &topic,
                    partition: source.index,
                    offset,
                    deliveries: *deliveries,
                    cause: *cause,
                };
                letters.insert(offset, letter.draft(now));
            }
        }
        if queue.copies_records {
            let reached;
            (letters, reached) = copy_records(&broker, source, letters, max_bytes).await?;
            records.iter_mut().for_each(|(_, it)| it.offsets.end = it.offsets.end.min(reached));
            records.retain(|(_, it)| !it.offsets.is_empty());
        }

        let target = PartitionId { topic: destination.topic, index: source.index % destination.partitions };
        let batches = record::build_batches(&Vec::from_iter(letters.values()), max_bytes).into_iter();
        let valid =
            batches.map(|(_, batch)| record::validate(batch.into(), &destination.rules, now, &mut { usize::MAX }));
        let batches = valid.map(|batch| batch.map(|batch| (target, batch))).collect::<Result<Vec<_>, _>>()?;
        let memory = broker.memory.writes.frames.reserve(batches.iter().map(|(_, batch)| batch.len()).sum()).await;
        let (_, written) = broker.writer.append(&WriteOrder::default(), batches, memory);
        written.await.into_iter().try_for_each(|result| result.map(drop))?;
        broker.metrics.share_records.add("dead_letter", letters.len());
        Ok(records)
    }
}

fn destination(ledger: &Ledger, name: &str) -> anyhow::Result<Destination> {
    ensure!(name.starts_with(PREFIX), "the name of the dead-letter topic {name:?} must start with {PREFIX}");
    let topic = ledger.topic_named(name).with_context(|| format!("the dead-letter topic {name:?} does not exist"))?;
    let config = TopicConfig::of(ledger, topic.id);
    ensure!(config.takes_dead_letters(), "the topic {name} needs errors.deadletterqueue.group.enable=true");
    ensure!(config.validation().is_none(), "the topic {name} validates schemas, which dead letters may break");
    Ok(Destination { topic: topic.id, partitions: topic.partition_count as i32, rules: config.batch_rules() })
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
    let wants = [Want { partition: source, offsets: from..log.end, max_bytes: 1, with_aborted: false }];
    let (mut results, _memory) = broker.reader.read(&wants, 1).await;
    let piece = results.pop().transpose()?.and_then(|mut records| records.pieces.pop()).context("nothing was read")?;
    let batch: Bytes = piece.into_bytes().await?;
    let _turn = broker.memory.decompressions.reserve(1).await;
    let copy = move || -> anyhow::Result<_> {
        let batch = record::batches(&batch).next().context("nothing was read")??;
        let (mut reached, mut bytes) = (batch.offsets()?.end, 0);
        batch.show(Choice { from, key: None, clip: max_bytes }, |offset, size, shown| {
            if let Some((letter, record)) = letters.get_mut(&offset).zip(shown).filter(|_| !batch.is_control()) {
                bytes += size;
                Letter::enclose(letter, record, size, max_bytes);
            }
            if bytes >= DEAD_LETTER_BYTES {
                reached = offset + 1;
            }
            bytes < DEAD_LETTER_BYTES
        })?;
        letters.retain(|offset, _| *offset < reached);
        Ok((letters, reached))
    };
    tokio::task::spawn_blocking(copy).await?
}
