use std::time::Duration;

use uuid::Uuid;

use super::testing::{create_topic, journal, store};
use super::*;
use crate::io::metastore::{NewEntry, Store};
use crate::pure::format;
use crate::pure::ids::Sequenced;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{
    Commit, DeleteTopic, Digest, Entry, IssueProducerId, Position, PurgeDeletedTopics, RaiseFormat, SetLimit,
};
use crate::pure::limits::{LEDGER_PAGE_ROWS, PAGE_ENTRIES};

async fn append_raw(store: &Store, known: Position, body: &[u8]) {
    let entry = NewEntry { stamp: 1, body, attachment: &[], clock: Timestamp(0)..=Timestamp(i64::MAX) };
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
    let checkpoint = ahead.ledger().checkpoint_after(0, Default::default()).unwrap().unwrap();
    assert!(store.write_checkpoint(&checkpoint).await.unwrap());
    store.trim(Duration::ZERO).await.unwrap();
    create_topic(&ahead, "after").await;

    tokio::spawn(sequencer.run());
    create_topic(&behind, "own").await;
    assert_eq!(behind.ledger().topics().map(|topic| &topic.name).collect::<Vec<_>>(), ["after", "before", "own"]);
    assert!(metrics.render().unwrap().contains(r#"reloads_total{reason="trimmed"} 1"#));
}

#[tokio::test]
async fn a_disagreeing_digest_raises_the_alarm_reloads_once_and_is_answered() {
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
        // This agent answers with an entry of its own, to show its digest.
        while journal.ledger().position().number < known.number + 2 {
            journal.barrier().await.unwrap();
        }
    }
    assert_eq!((metrics.ledger_disagreements.get(), journal.ledger().position().number), (2, 4));
    assert!(metrics.render().unwrap().contains(r#"reloads_total{reason="diverged"} 1"#));
}

#[tokio::test]
async fn an_agent_that_still_disagrees_after_its_reload_is_diverged_until_the_other_agrees() {
    let (store, _folder) = store().await;
    let journal = journal(&store).await;
    let mut agrees = Vec::new();
    for (counter, error) in (1..).zip([1, 1, 0]) {
        journal.propose(IssueProducerId).await.unwrap();
        let (known, ours) = (journal.ledger().position(), journal.ledger().digest());
        let digest = Digest { hash: ours.hash ^ error, ..ours };
        let entry = Entry { writer: Incarnation(Uuid::nil()), counter, digest, commands: vec![] };
        append_raw(&store, known, &format::encode_versioned(&entry)).await;
        journal.barrier().await.unwrap();
        agrees.push(journal.check_agreement());
    }
    assert_eq!(agrees, [Ok(()), Err(Diverged), Ok(())]);
}

#[tokio::test]
async fn a_restart_ends_the_disagreement_with_a_writer_that_has_stopped() {
    let (store, _folder) = store().await;
    for counter in 0..=i64::from(PAGE_ENTRIES) {
        let known = Position { number: counter, stamp: counter.min(1) };
        let digest = Digest { number: counter, hash: 1 };
        let entry =
            Entry { writer: Incarnation(Uuid::nil()), counter: counter.unsigned_abs(), digest, commands: vec![] };
        append_raw(&store, known, &format::encode_versioned(&entry)).await;
    }
    let (journal, _, metrics) = paused(&store).await;
    assert!(metrics.ledger_disagreements.get() > u64::from(PAGE_ENTRIES.unsigned_abs()));
    assert_eq!(journal.check_agreement(), Ok(()));
}

#[tokio::test]
async fn an_emptied_entry_is_skipped_but_an_unreadable_one_stops_the_agent() {
    let ungated = Entry::of(Incarnation(Uuid::nil()), PurgeDeletedTopics, Timestamp(i64::MAX), Digest::default());
    let cases = [
        (vec![0, 1, 0xff], "it is malformed"),
        (Version::V1.encode(&ungated), "it is malformed"),
        (vec![0, 9], "format version 9"),
    ];
    for (body, reason) in cases {
        let (store, _folder) = store().await;
        let (journal, sequencer, _) = paused(&store).await;
        let running = tokio::spawn(sequencer.run());
        append_raw(&store, Position::default(), &[]).await;
        assert_eq!(journal.propose(IssueProducerId).await, Ok(Some(0)));
        let known = journal.ledger().position();
        append_raw(&store, known, &body).await;
        let error = running.await.unwrap().unwrap_err().to_string();
        assert!(error.contains("entry 3") && error.contains(reason), "{error}");
        assert_eq!(journal.ledger().position(), known);
    }
}

#[tokio::test]
async fn a_command_that_is_too_new_is_refused_alone_and_leaves_no_entry() {
    let (store, _folder) = store().await;
    let journal = journal(&store).await;
    let too_new = || journal.propose(SetLimit { limit: Limit::Partitions, value: 7 });
    let refusal = Err(Undecided::NeedsFormat(NeedsFormat(Version::V2)));
    assert_eq!(too_new().await, refusal);
    assert_eq!(store.read(Position::default()).await.unwrap().head, 0);
    assert_eq!(tokio::join!(too_new(), journal.propose(IssueProducerId)), (refusal, Ok(Some(0))));

    journal.propose(RaiseFormat { to: Version::V2 }).await.unwrap();
    assert_eq!(too_new().await, Ok(Ok(())));
}

#[tokio::test]
async fn idle_producers_are_expired_a_page_to_an_entry_once_the_format_allows() {
    for (format, entries) in [(Version::V1, 1), (Version::V2, 3)] {
        let (store, _folder) = store().await;
        let journal = journal(&store).await;
        journal.propose(RaiseFormat { to: format }).await.unwrap();
        let (partition, count) = (create_topic(&journal, "t").await, 2 * LEDGER_PAGE_ROWS + 1);
        let mut harness = Harness::default();
        harness.now = clock::now();
        let batches = (0..count as i64).map(|producer| (1, Some(Sequenced { producer, epoch: 0, first_sequence: 0 })));
        let objects = vec![harness.manifest(partition, &Vec::from_iter(batches))];
        journal.propose(Commit { objects }).await.unwrap().unwrap();

        let before = journal.ledger().position().number;
        assert_eq!(journal.expire_producers(Timestamp(0)).await, Ok(0));
        assert_eq!(journal.expire_producers(Timestamp(i64::MAX)).await, Ok(count));
        assert_eq!(journal.ledger().position().number - before, entries);
    }
}
