use std::time::Duration;

use uuid::Uuid;

use super::testing::{create_topic, journal, store};
use super::*;
use crate::io::metastore::{NewEntry, Store};
use crate::pure::format;
use crate::pure::ledger::{DeleteTopic, Digest, Entry, IssueProducerId, Position};

async fn append_raw(store: &Store, known: Position, body: &[u8]) {
    let entry = NewEntry { stamp: 1, body, clock: Timestamp(0)..=Timestamp(i64::MAX) };
    assert!(store.append(known, entry).await.unwrap().0.number.is_some());
}

/// A journal that follows nothing until its sequencer is run.
async fn paused(store: &Store) -> (Journal, Sequencer, Arc<Metrics>) {
    let metrics = Arc::<Metrics>::default();
    let (journal, sequencer) =
        Journal::open(store.clone(), Incarnation(Uuid::new_v4()), metrics.clone()).await.unwrap();
    (journal, sequencer, metrics)
}

#[tokio::test]
async fn agents_agree_on_one_order() {
    let (store, _folder) = store().await;
    let agents = [journal(&store).await, journal(&store).await];
    let proposals = (0..200).map(|n| agents[n % 2].propose(IssueProducerId));
    let mut ids: Vec<_> =
        futures::future::join_all(proposals).await.into_iter().map(|id| id.unwrap().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..200));
    for agent in &agents {
        agent.barrier().await.unwrap();
    }
    assert_eq!(agents[0].ledger().digest(), agents[1].ledger().digest());
    assert!(agents[0].ledger().position().number < 20, "commands that are ready share an entry");
}

#[tokio::test]
async fn a_watch_hears_only_of_its_partitions() {
    let (store, _folder) = store().await;
    let journal = journal(&store).await;
    let (watched, other) = (create_topic(&journal, "a").await, create_topic(&journal, "b").await);
    let mut watch = journal.watch();
    watch.add(watched);
    for partition in [other, watched] {
        journal.propose(DeleteTopic { id: partition.topic }).await.unwrap().unwrap();
    }
    watch.moved().await;
    assert_eq!(watch.take_moved(), [watched].into());
}

#[tokio::test]
async fn a_command_past_its_deadline_is_not_applied() {
    let (store, _folder) = store().await;
    let journal = journal(&store).await;
    let late = journal.submit(IssueProducerId, clock::now() - Duration::from_secs(1)).await;
    assert_eq!(late.await, Err(Undecided::NotApplied));
    assert_eq!(journal.propose(IssueProducerId).await, Ok(Some(0)));
}

#[tokio::test]
async fn an_agent_behind_the_trim_reloads_and_goes_on() {
    let (store, _folder) = store().await;
    let (behind, sequencer, metrics) = paused(&store).await;
    let ahead = journal(&store).await;
    create_topic(&ahead, "before").await;
    let checkpoint = ahead.ledger().checkpoint_after(0, Default::default()).unwrap();
    assert!(store.write_checkpoint(&checkpoint).await.unwrap());
    store.trim(Duration::ZERO).await.unwrap();
    create_topic(&ahead, "after").await;

    tokio::spawn(sequencer.run());
    create_topic(&behind, "own").await;
    assert_eq!(behind.ledger().topics().map(|topic| &topic.name).collect::<Vec<_>>(), ["after", "before", "own"]);
    assert!(metrics.render().unwrap().contains(r#"reloads_total{reason="trimmed"} 1"#));
}

#[tokio::test]
async fn a_disagreeing_digest_raises_the_alarm_and_reloads_once() {
    let (store, _folder) = store().await;
    let (journal, sequencer, metrics) = paused(&store).await;
    tokio::spawn(sequencer.run());
    for counter in 1..=2 {
        let (known, ours) = (journal.ledger().position(), journal.ledger().digest());
        let entry = Entry {
            writer: Incarnation(Uuid::nil()),
            counter,
            digest: Digest { hash: !ours.hash, ..ours },
            commands: vec![],
        };
        append_raw(&store, known, &format::encode_versioned(&entry)).await;
        journal.barrier().await.unwrap();
    }
    assert_eq!((metrics.ledger_disagreements.get(), journal.ledger().position().number), (2, 2));
    assert!(metrics.render().unwrap().contains(r#"reloads_total{reason="diverged"} 1"#));
}

#[tokio::test]
async fn a_malformed_entry_is_skipped_but_a_newer_format_stops_the_agent() {
    let (store, _folder) = store().await;
    let (journal, sequencer, _) = paused(&store).await;
    let running = tokio::spawn(sequencer.run());
    append_raw(&store, Position::default(), &[0, 1, 0xff]).await;
    assert_eq!(journal.propose(IssueProducerId).await, Ok(Some(0)));
    let known = journal.ledger().position();
    append_raw(&store, known, &[0, 9]).await;
    let error = running.await.unwrap().unwrap_err().to_string();
    assert!(error.contains("entry 3") && error.contains("format version 9"), "{error}");
}
