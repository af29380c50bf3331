//! Keeps `__consumer_offsets` up to date, once a client has asked for it. The rules are in `pure::offsets_topic`.
//!
//! One agent does this, under a lease. It learns what the topic holds only by reading it, also after its own writes.
//! So a write whose outcome is unknown, or a late one by the lease's last holder, is put right by the next pass.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::{Instant, sleep};

use super::journal::Journal;
use super::read::{Reader, Want};
use super::upkeep::Scheduler;
use super::write::{WriteOrder, Writer};
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::limits::{MIB, OFFSETS_TOPIC_INTERVAL, OFFSETS_TOPIC_WRITE_BYTES};
use crate::pure::offsets_topic::{self, Missing, PARTITIONS, Published};
use crate::pure::record::{self, Choice, Draft, LENIENT};
use crate::runtime::budget::Reservation;
use crate::runtime::clock;
use crate::runtime::duties::Duty;
use crate::runtime::metrics::Metrics;

const JOB: &str = "offsets topic";
/// After comparing, the agent rests this many times as long, so that very many groups take a tenth of a core at most.
const REST_FACTOR: u32 = 10;

pub struct Publisher<'a> {
    pub journal: &'a Journal,
    pub scheduler: Scheduler,
    pub reader: &'a Arc<Reader>,
    pub writer: &'a Writer,
    pub metrics: &'a Metrics,
}

/// How far one life of the topic has been read.
struct Progress {
    topic: TopicId,
    /// A reload of the ledger may have taken back records that were read.
    reloads: u64,
    next_offsets: [Offset; PARTITIONS as usize],
    published: Published,
}

impl Publisher<'_> {
    pub async fn run(&self) -> Infallible {
        let (mut progress, order, mut busy) = (None::<Progress>, WriteOrder::default(), Duration::ZERO);
        loop {
            sleep(OFFSETS_TOPIC_INTERVAL.max(std::mem::take(&mut busy) * REST_FACTOR)).await;
            // An agent keeps what it has read only from one pass to the next.
            let last = progress.take();
            // Without the topic, nobody even asks for the lease.
            let topic = self.journal.ledger().topic_named(offsets_topic::NAME).map(|topic| topic.id);
            let Some(topic) = topic else {
                self.metrics.duties.succeeded(Duty::job(JOB));
                continue;
            };
            let work = async {
                let reloads = self.journal.reloads();
                let last = last.filter(|it| (it.topic, it.reloads) == (topic, reloads));
                let current = progress.insert(last.unwrap_or_else(|| Progress::new(topic, reloads)));
                busy = self.pass(current, &order).await?;
                anyhow::Ok(())
            };
            self.scheduler.under_lease(JOB, work).await;
        }
    }

    /// Gives the time that comparing took.
    async fn pass(&self, progress: &mut Progress, order: &WriteOrder) -> anyhow::Result<Duration> {
        let (mut next, mut busy, mut missing) = (Some(String::new()), Duration::ZERO, Vec::new());
        self.read_to_end(progress).await?;
        while let Some(first) = next {
            let began = Instant::now();
            let page = progress.published.compare(&self.journal.ledger(), &first);
            busy += began.elapsed();
            // Small pages share a write. A full one is followed by more of the same group, so it must be read back first.
            missing.extend(page.records);
            if page.next.is_none() || missing.iter().map(Missing::bytes).sum::<usize>() >= OFFSETS_TOPIC_WRITE_BYTES {
                self.write(progress.topic, std::mem::take(&mut missing), order).await?;
                self.read_to_end(progress).await?;
            }
            next = page.next;
            tokio::task::yield_now().await;
        }
        Ok(busy)
    }

    async fn read_to_end(&self, progress: &mut Progress) -> anyhow::Result<()> {
        loop {
            let wants = self.unread(progress);
            if wants.is_empty() {
                return Ok(());
            }
            let (before, (results, _memory)) = (progress.next_offsets, self.reader.read(&wants, 4 * MIB).await);
            for (want, records) in wants.iter().zip(results) {
                for piece in records?.pieces {
                    progress.take_in(want.partition, &piece.into_bytes().await?)?;
                }
            }
            ensure!(progress.next_offsets != before, "reading it gave no records");
        }
    }

    fn unread(&self, progress: &Progress) -> Vec<Want> {
        let ledger = self.journal.ledger();
        let want = |(index, next): (i32, Offset)| {
            let partition = PartitionId { topic: progress.topic, index };
            let state = ledger.partition(partition)?;
            let offsets = next.max(state.log_start_offset)..state.high_watermark;
            (!offsets.is_empty()).then_some(Want { partition, offsets, max_bytes: MIB, with_aborted: false })
        };
        (0..).zip(progress.next_offsets).filter_map(want).collect()
    }

    async fn write(&self, topic: TopicId, records: Vec<Missing>, order: &WriteOrder) -> anyhow::Result<()> {
        let (now, mut drafts) = (clock::now(), BTreeMap::<i32, Vec<Draft>>::new());
        for Missing { partition, key, value } in records {
            drafts.entry(partition).or_default().push(Draft {
                timestamp: now,
                key: Some(key),
                value,
                headers: Vec::new(),
            });
        }
        let mut batches = Vec::new();
        for (index, drafts) in drafts {
            for (_, batch) in record::build_batches(&Vec::from_iter(&drafts), usize::MAX) {
                batches.push((PartitionId { topic, index }, record::validate(batch.into(), &LENIENT, now, &mut 0)?));
            }
        }
        if batches.is_empty() {
            return Ok(());
        }
        let (_, results) = self.writer.append(order, batches, Reservation::default());
        results.await.into_iter().try_for_each(|result| result.map(drop)).context("cannot write to it")
    }
}

impl Progress {
    fn new(topic: TopicId, reloads: u64) -> Progress {
        Progress { topic, reloads, next_offsets: [0; PARTITIONS as usize], published: Published::default() }
    }

    fn take_in(&mut self, partition: PartitionId, batches: &[u8]) -> Result<(), record::Damaged> {
        let next = &mut self.next_offsets[partition.index as usize];
        for batch in record::batches(batches) {
            let batch = batch?;
            if !batch.is_control() {
                batch.show(Choice { from: *next, clip: usize::MAX }, |_, _, shown| {
                    if let Some((key, value)) = shown.and_then(|record| Some((record.key?, record.value))) {
                        self.published.note(&key.start, value.as_ref().map(|value| &value.start[..]));
                    }
                    true
                })?;
            }
            *next = batch.offsets()?.end;
        }
        Ok(())
    }
}
