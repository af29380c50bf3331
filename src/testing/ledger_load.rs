//! The program behind `benches/run ledger`: `ledger-load DATABASE WRITERS SECONDS`. It works in a new schema.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::io::metastore::{Postgres, Store};
use crate::pure::ids::{Incarnation, PartitionId, Sequenced, TopicId};
use crate::pure::ledger::{BatchOutcome, Commit, CreateTopic, IssueProducerId, SpillNames};
use crate::pure::object::{BatchSummary, Manifest, ObjectId, Run};
use crate::runtime::clock;
use crate::services::journal::Journal;

const TOPIC: TopicId = TopicId(Uuid::max());
/// An object has one idempotent batch for each.
const PARTITIONS: u32 = 1000;
const BATCH_BYTES: u32 = 8000;
/// More often than agents do, so that a short round holds several.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);

#[tokio::main]
pub async fn ledger_load() -> anyhow::Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1));
    let [url, writers, seconds] = words.try_into().ok().context("usage: ledger-load DATABASE WRITERS SECONDS")?;
    let schema = format!("load_{}", Uuid::new_v4().simple());
    let mut agents = Vec::new();
    for _ in 0..writers.parse()? {
        let store: Store = Arc::new(Postgres::open(&url, &schema, Default::default()).await?);
        let (journal, sequencer) = Journal::open(store.clone(), Incarnation(Uuid::new_v4()), Arc::default()).await?;
        tokio::spawn(sequencer.run());
        agents.push((journal, store));
    }
    let (journal, store) = agents.first().context("there must be a writer")?.clone();
    let topic = CreateTopic { id: TOPIC, name: "load".into(), partitions: PARTITIONS, configs: [].into() };
    journal.propose(topic).await?.ok().context("the topic was refused")?;

    let began = Instant::now();
    let end = began + Duration::from_secs(seconds.parse()?);
    let writing = JoinSet::from_iter(agents.into_iter().map(|(journal, _)| write(journal, end)));
    let checkpoints = tokio::spawn(checkpoint(journal.clone(), store, end));
    let batches: i64 = writing.join_all().await.into_iter().sum::<anyhow::Result<_>>()?;
    let checkpoints = checkpoints.await??;
    let seconds = began.elapsed().as_secs_f64();

    journal.barrier().await?;
    let ledger = journal.ledger();
    let ids = Vec::from_iter(ledger.topics().flat_map(|topic| topic.partition_ids()));
    let records: i64 = ids.into_iter().filter_map(|id| ledger.partition(id)).map(|it| it.high_watermark).sum();
    drop(ledger);
    ensure!(records == batches, "{batches} batches were acknowledged, and the ledger has {records}");
    println!("{}", serde_json::json!({"batches": batches, "seconds": seconds, "checkpoints": checkpoints}));
    Ok(())
}

async fn write(journal: Journal, end: Instant) -> anyhow::Result<i64> {
    let producer = journal.propose(IssueProducerId).await?.context("no producer id was issued")?;
    let mut first_sequence = 0;
    while Instant::now() < end {
        let (now, sequenced) = (clock::now(), Some(Sequenced { producer, epoch: 0, first_sequence }));
        let batch = BatchSummary { len: BATCH_BYTES, records: 1, max_timestamp: now, sequenced, transactional: None };
        let run = |index| {
            let partition = PartitionId { topic: TOPIC, index: index as i32 };
            Run { partition, start: index * BATCH_BYTES, batches: vec![batch] }
        };
        let (object, runs) = (ObjectId::ingest(0, now, rand::random()), (0..PARTITIONS).map(run).collect());
        let objects = vec![Manifest { object, len: PARTITIONS * BATCH_BYTES, runs }];
        let committed = journal.propose(Commit { objects }).await?.context("an object was too old")?;
        ensure!(committed[0].batches.iter().all(|outcome| matches!(outcome, BatchOutcome::Appended { .. })));
        first_sequence += 1;
    }
    Ok(i64::from(first_sequence) * i64::from(PARTITIONS))
}

async fn checkpoint(journal: Journal, store: Store, end: Instant) -> anyhow::Result<usize> {
    let mut written = 0;
    while Instant::now() + CHECKPOINT_INTERVAL < end {
        tokio::time::sleep(CHECKPOINT_INTERVAL).await;
        journal.barrier().await?;
        let checkpoint = journal.ledger().checkpoint_after(journal.checkpointed(), SpillNames::default()).unwrap();
        written += usize::from(store.write_checkpoint(&checkpoint.context("nothing was written")?).await?);
    }
    Ok(written)
}
