//! Topics whose `compression.type` names a codec.

use kafka_protocol::ResponseError::MessageTooLarge;

use super::TOPIC;
use crate::support::{Batch, Codec, Dev, Record, produce_request};

#[test]
fn batches_of_every_codec_are_stored_in_the_topics_and_keep_their_records_and_their_producer() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    let noise = Vec::from_iter((0..70_000).map(|_| rand::random::<u8>()));
    let records = [Record::new(noise).key("k").header("h", Some("v")), Record::null(), Record::new("last")];
    for (name, wanted) in ["uncompressed", "gzip", "snappy", "lz4", "zstd"].into_iter().zip(Codec::ALL) {
        client.create_topic_with(name, 1, &[("compression.type", name)]);
        let producer = client.init_producer();
        for (sequence, sent) in (0..).step_by(records.len()).zip(Codec::ALL) {
            let batch = Batch::new(records.clone()).codec(sent).producer(producer, 0, sequence);
            for _attempt in 0..2 {
                assert_eq!(client.produce(name, 0, batch.clone()), Ok(sequence.into()), "{sent:?} to {name}");
            }
        }
        let stored = client.fetch_batches(name, 0);
        assert_eq!(Vec::from_iter(stored.iter().map(|batch| batch.codec)), [wanted; 5]);
        let contents = |it: &Record| (it.timestamp, it.key.clone(), it.value.clone(), it.headers.clone());
        for batch in stored {
            assert_eq!(batch.producer_id, producer);
            assert!(batch.records.iter().map(contents).eq(records.iter().map(contents)), "in {name}");
        }
    }
}

#[test]
fn a_higher_level_makes_a_smaller_batch() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    let batch =
        Batch::of((0..2000).map(|number| format!("order {} of customer {}", number * 7919 % 1000, number % 37)));
    for (codec, levels) in [("gzip", ["1", "9"]), ("zstd", ["-5", "22"])] {
        let [fast, small] = levels.map(|level| {
            let (topic, config) = (format!("{codec}{level}"), format!("compression.{codec}.level"));
            client.create_topic_with(&topic, 1, &[("compression.type", codec), (&config, level)]);
            client.produce(&topic, 0, batch.clone()).unwrap();
            client.fetch(&topic, 0, 0).records.unwrap().len()
        });
        assert!(small < fast, "{codec}: {small} and {fast} bytes");
    }
}

#[test]
fn a_small_request_cannot_swell_beyond_the_budget() {
    let dev = Dev::new();
    let agent = dev.launch().flag("--memory", "128MiB").start();
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 20, &[("compression.type", "uncompressed")]);
    let swelling = Batch::new([Record::new(vec![0; 1_000_000])]).codec(Codec::Zstd);
    let request = produce_request(TOPIC, (0..20).map(|partition| (partition, swelling.clone())));
    let answers = client.call(9, &request).responses.remove(0).partition_responses;
    let written = answers.iter().take_while(|answer| answer.error_code == 0).count();
    assert!((1..10).contains(&written), "{written} were written");
    assert!(answers[written..].iter().all(|answer| answer.error_code == MessageTooLarge.code()));
    assert_eq!(client.produce(TOPIC, 19, swelling), Ok(0));
}
