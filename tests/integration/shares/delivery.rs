//! Which records members get, on one agent.

use std::time::Duration;

use kafka_protocol::ResponseError::*;

use super::*;
use crate::transactions::producer::{Producer, TransactionVersion};

#[test]
fn state_survives_a_restart_and_locks_do_not() {
    let dev = Dev::new();
    let agent = dev.start();
    fill(&mut agent.client(), 6);
    let mut worker = join(&agent);
    assert_eq!(worker.take(5).len(), 5);
    for (offsets, kind) in [(0..=0, ACCEPT), (1..=1, RELEASE), (2..=2, REJECT), (4..=4, ACCEPT)] {
        worker.acknowledge(offsets, kind).unwrap();
    }
    agent.kill();

    let agent = dev.start();
    assert_eq!(agent.client().share_offsets(GROUP), [(1, 3)]);
    assert_eq!(join(&agent).take(9), [(1, 2), (3, 1), (5, 1)]);
}

#[test]
fn a_fetch_cannot_release_what_it_acquires_itself() {
    let dev = Dev::new();
    let agent = dev.start();
    fill(&mut agent.client(), 2);
    let mut worker = join(&agent);
    assert_eq!(worker.take(9).len(), 2);
    agent.kill();

    // The locks are lost. The acknowledgement and the fetch both find the group without an owner.
    let agent = dev.start();
    (worker.client, worker.session.epoch) = (agent.client(), 0);
    assert!(worker.fetch(0, 0).is_empty());
    let response = worker.client.call(2, &with_acknowledgement(worker.session.fetch(9, 60_000), 0..=1, RELEASE));
    assert_eq!(outcome(response.responses[0].partitions[0].acknowledge_error_code), Err(InvalidRecordState));
    assert_eq!((delivered(&response).len(), join(&agent).fetch(9, 0).len()), (2, 0));
}

#[test]
fn a_waiting_fetch_wakes_and_one_whose_client_has_gone_costs_no_delivery() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    fill(&mut client, 1);
    let [mut first, mut gone, mut patient] = [(); 3].map(|()| join(&agent));
    assert_eq!(first.take(9), [(0, 1)]);
    gone.client.send(2, &gone.session.fetch(9, 60_000));
    assert!(gone.client.is_silent_for(Duration::from_millis(100)));
    drop(gone);
    let waiting = patient.client.send(2, &patient.session.fetch(9, 60_000));
    drop(first);
    let got = delivered(&patient.client.receive(waiting));
    assert_eq!((got.len(), got[0].deliveries), (1, 2));
    eventually("the other sessions have ended", || agent.metric("virga_share_sessions", &[]) == 1.0);
}

#[test]
fn a_lock_runs_out_unless_it_is_renewed() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    fill(&mut client, 2);
    client.configure_group(GROUP, &[("share.record.lock.duration.ms", "15000")]);
    let [mut slow, mut other] = [(); 2].map(|()| join(&agent));
    assert_eq!(slow.take(2).len(), 2);
    let got = eventually_some("a lock runs out", || {
        slow.acknowledge(1..=1, RENEW).unwrap();
        other.fetch(9, 1000).pop()
    });
    assert_eq!((got.record.offset, got.deliveries), (0, 2));
    assert_eq!(slow.acknowledge(0..=1, ACCEPT), Err(InvalidRecordState));
    slow.acknowledge(1..=1, ACCEPT).unwrap();
}

#[test]
fn records_that_do_not_fit_are_given_back_and_large_batches_are_cut() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    let mut worker = join(&agent);
    let noise = || Vec::from_iter((0..1000).map(|_| rand::random::<u8>()));
    let values = Vec::from_iter((0..200).map(|_| noise()));
    for codec in [Codec::None, Codec::Zstd] {
        let base = client.produce(TOPIC, 0, Batch::of(&values).codec(codec)).unwrap();
        client.produce(TOPIC, 0, Batch::of(["next"])).unwrap();
        worker.take(7);
        let response = worker.client.call(2, &worker.session.fetch(3, 10_000));
        assert!(response.responses[0].partitions[0].records.as_ref().unwrap().len() < 4000);
        assert!(
            delivered(&response)
                .iter()
                .map(|it| it.record.value.as_deref().unwrap())
                .eq(values[7..10].iter().map(Vec::as_slice))
        );

        let small = request!(worker.session.fetch(500, 10_000), { max_bytes: 1 });
        assert_eq!(delivered(&worker.client.call(2, &small)).len(), 190);
        assert_eq!(worker.take(9), [(base + 200, 1)]);
    }
}

#[test]
fn read_committed_passes_over_aborted_records_and_waits_for_open_transactions() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(crate::transactions::TOPIC, 1);
    client.configure_group(GROUP, &[("share.isolation.level", "read_committed")]);
    let mut worker = Worker::join(agent.client(), GROUP, crate::transactions::TOPIC);
    let mut producer = Producer::init(&mut client, "producer", TransactionVersion::V2);
    producer.send(&mut client, 0, "aborted");
    producer.abort(&mut client).unwrap();
    producer.send(&mut client, 0, "committed");
    assert!(worker.fetch(9, 200).is_empty());
    producer.commit(&mut client).unwrap();
    assert_eq!(worker.take(9), [(2, 1)]);
    worker.acknowledge(2..=2, ACCEPT).unwrap();
    assert_eq!(client.share_offsets(GROUP), [(4, 0)]);
}

#[test]
fn a_group_starts_where_its_config_says() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    for hours in [3, 1] {
        client
            .produce(TOPIC, 0, Batch::new([Record::new("old").at(Record::null().timestamp - hours * 3_600_000)]))
            .unwrap();
    }
    for (reset, start) in [("earliest", 0), ("by_duration:PT2H", 1), ("by_duration:PT1M", 2), ("latest", 2)] {
        client.configure_group(reset, &[("share.auto.offset.reset", reset)]);
        Worker::join(agent.client(), reset, TOPIC);
        let offsets = eventually_some("it has started", || client.share_offsets(reset).pop());
        assert_eq!(offsets, (start, 2 - start), "{reset}");
    }
}

#[test]
fn a_partition_that_is_added_to_a_topic_is_read_from_its_start() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 2);
    client.produce(TOPIC, 1, Batch::of(["before the group"])).unwrap();
    let mut worker = join(&agent);
    let grow = request!(CreatePartitionsRequest { topics: [{ name: TOPIC, count: 3, assignments: null }] });
    assert_eq!(client.call(3, &grow).results[0].error_code, 0);
    client.produce(TOPIC, 2, Batch::of(["before the assignment"])).unwrap();
    worker.heartbeat().unwrap().unwrap();
    assert_eq!(client.share_offsets(GROUP), [(0, 0), (1, 0), (0, 1)]);
    assert_eq!(worker.take(9), [(0, 1)]);
}

#[test]
fn a_poison_record_becomes_a_dead_letter_without_its_neighbours() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    fill(&mut client, 40);
    client.use_dead_letters(GROUP);
    let (mut worker, mut accepted) = (join(&agent), Vec::new());
    while client.share_offsets(GROUP) != [(40, 0)] {
        let offsets = Vec::from_iter(worker.fetch(100, 100).iter().map(|it| it.record.offset));
        if offsets.contains(&17) {
            worker = join(&agent);
            continue;
        }
        for offset in offsets {
            worker.acknowledge(offset..=offset, if offset == 30 { REJECT } else { ACCEPT }).unwrap();
            accepted.push(offset);
        }
    }
    assert_eq!(accepted.len(), 39);
    let mut letters = client.fetch_all(DEAD_LETTERS, 0);
    letters.sort_by_key(Record::text);
    assert_eq!(Vec::from_iter(letters.iter().map(Record::text)), ["job 17", "job 30"]);
    let context = Vec::from_iter(context(&letters[0]).into_values());
    assert_eq!(context, ["5", GROUP, "Offset delivery count exceeded the threshold.", "17", "0", TOPIC]);
    assert_eq!(agent.metric("virga_share_records_total", &[("event", "exhausted")]), 1.0);
}

#[test]
fn the_dead_letters_of_many_small_batches_share_a_write() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 2);
    client.use_dead_letters(GROUP);
    let mut worker = join(&agent);
    let values = [0, 1].map(|partition| Vec::from_iter((0..5).map(|number| format!("{partition}-{number}"))));
    for (partition, own) in (0..).zip(&values) {
        own.iter().for_each(|value| _ = client.produce(TOPIC, partition, Batch::of([value])).unwrap());
    }
    assert_eq!(worker.take(99).len(), 10);
    let mut rejection = worker.session.acknowledge(0, 0..=4, REJECT);
    let second = rejection.topics[0].partitions[0].clone().with_partition_index(1);
    rejection.topics[0].partitions.push(second);
    worker.client.call(2, &rejection);
    eventually("all are finished", || client.share_offsets(GROUP) == [(5, 0); 2]);

    let batches = client.fetch_batches(DEAD_LETTERS, 0);
    let mut letters =
        Vec::from_iter(batches.iter().map(|batch| Vec::from_iter(batch.records.iter().map(Record::text))));
    letters.sort();
    assert_eq!(letters, values);
    assert_eq!(batches[0].records[0].timestamp, batches[1].records[0].timestamp);
}

#[test]
fn dead_letters_get_the_codec_of_their_topic() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    fill(&mut client, 2);
    let configs = [("errors.deadletterqueue.group.enable", "true"), ("compression.type", "zstd")];
    client.create_topic_with(DEAD_LETTERS, 1, &configs);
    client.configure_group(GROUP, &[("errors.deadletterqueue.topic.name", DEAD_LETTERS)]);
    let mut worker = join(&agent);
    assert_eq!(worker.take(2).len(), 2);
    worker.acknowledge(0..=1, REJECT).unwrap();
    eventually("both are finished", || client.share_offsets(GROUP) == [(2, 0)]);

    let batches = client.fetch_batches(DEAD_LETTERS, 0);
    assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.codec)), [Codec::Zstd]);
    assert_eq!(Vec::from_iter(batches[0].records.iter().map(|it| context(it)["offset"].clone())), ["0", "1"]);
}

#[test]
fn a_dead_letter_waits_until_its_topic_takes_it() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    fill(&mut client, 1);
    client.create_topic("dlq.closed", 1);
    client.configure_group(GROUP, &[("errors.deadletterqueue.topic.name", "dlq.closed")]);
    let mut worker = join(&agent);
    worker.take(1);
    worker.acknowledge(0..=0, REJECT).unwrap();
    eventually("the agent says what is wrong", || {
        agent.log().contains("needs errors.deadletterqueue.group.enable=true")
    });
    assert!(agent.metric("virga_dead_letter_errors_total", &[]) > 0.0);
    assert_eq!((client.share_offsets(GROUP), client.fetch_all("dlq.closed", 0).len()), (vec![(0, 1)], 0));
    client.use_dead_letters(GROUP);
    eventually("the record is finished", || client.share_offsets(GROUP) == [(1, 0)]);
    assert_eq!(context(&client.fetch_all(DEAD_LETTERS, 0)[0])["message"], "Offset rejected by client.");
}

#[test]
fn sessions_are_bounded_and_end_with_their_connection() {
    let agent = Dev::new().start();
    fill(&mut agent.client(), 1);
    let Worker { mut client, session, .. } = join(&agent);
    let open = |client: &mut Client, number: usize| {
        outcome(client.call(2, &Session { member: number.to_string(), ..session.clone() }.fetch(0, 0)).error_code)
    };
    assert!((0..2000).all(|number| open(&mut client, number).is_ok()));
    assert_eq!((open(&mut client, 2000), open(&mut client, 7)), (Err(ShareSessionLimitReached), Ok(())));
    drop(client);
    eventually("there is room again", || open(&mut agent.client(), 2000).is_ok());
}
