//! Compacted topics, as clients see them.

use kafka_protocol::messages::IncrementalAlterConfigsRequest;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};

use super::*;
use crate::api::{Api, each};
use crate::support::{Batch, Codec, Dev, EARLIEST, run, text};

const TOPIC_RESOURCE: i8 = 2;

pub fn set_config(client: &mut Client, topic: &str, name: &str, value: &str) {
    let config = AlterableConfig::default().with_name(text(name)).with_value(Some(text(value)));
    let resource = AlterConfigsResource::default().with_resource_type(TOPIC_RESOURCE).with_resource_name(text(topic));
    let request = IncrementalAlterConfigsRequest::default().with_resources(vec![resource.with_configs(vec![config])]);
    assert_eq!(client.call(1, &request).responses[0].error_code, 0);
}

pub fn pairs(pairs: &[(&str, Option<&str>)]) -> Batch {
    Batch::new(pairs.iter().map(|(key, value)| value.map_or_else(Record::null, Record::new).key(key)))
}

#[test]
fn a_live_topic_becomes_compacted_and_stops_being_so() {
    let agent = hasty(Dev::new().launch()).start();
    let mut client = agent.client();
    client.create_topic_with("t", 1, &[("min.cleanable.dirty.ratio", "0")]);
    let producer = client.init_producer();
    let first = pairs(&[("a", Some("1")), ("b", Some("1")), ("c", Some("1"))]).producer(producer, 0, 0);
    for batch in [first.clone(), Batch::of(["no key"]), pairs(&[("a", Some("2")), ("c", None)])] {
        client.produce("t", 0, batch).unwrap();
    }
    let written = client.fetch_all("t", 0);

    set_config(&mut client, "t", "cleanup.policy", "compact");
    eventually("the topic is compacted", || offsets(&client.fetch_all("t", 0)) == [1, 3, 4, 5]);
    assert_eq!(client.fetch_all("t", 0), [1, 3, 4, 5].map(|offset| written[offset].clone()));
    let backwards = Api::of(&agent).read_all("t", "", "order=newest&limit=1");
    assert_eq!(each(&backwards.into(), "/offset"), [5, 4, 3, 1]);
    let kept = client.fetch_batches("t", 0).remove(0);
    assert_eq!((kept.producer_id, kept.base_sequence, kept.next_offset()), (producer, 0, 3));
    assert_eq!((client.offset("t", 0, EARLIEST), client.produce("t", 0, first)), (0, Ok(0)));

    set_config(&mut client, "t", "cleanup.policy", "delete");
    client.produce("t", 0, pairs(&[("a", Some("3"))])).unwrap();
    client.create_topic_with("witness", 1, &[("cleanup.policy", "compact")]);
    client.produce("witness", 0, pairs(&[("a", Some("1")), ("a", Some("2"))])).unwrap();
    eventually("another topic is compacted", || client.fetch_values("witness", 0) == ["2"]);
    assert_eq!(offsets(&client.fetch_all("t", 0)), [1, 3, 4, 5, 6]);
}

#[test]
fn lags_hold_compaction_back_and_force_it() {
    let agent = hasty(Dev::new().launch()).start();
    let mut client = agent.client();
    let configs = [("cleanup.policy", "compact,delete"), ("retention.ms", "-1"), ("min.compaction.lag.ms", "3600000")];
    client.create_topic_with("t", 1, &configs);
    let old = |value| Record::new(value).key("k").at(1);
    client.produce("t", 0, Batch::new([old("a"), old("b")])).unwrap();
    eventually("the old ones are compacted", || client.fetch_values("t", 0) == ["b"]);
    client.produce("t", 0, pairs(&[("k", Some("c")), ("k", Some("d"))])).unwrap();
    eventually("the young ones are merged", || agent.metric("virga_upkeep_swaps_total", &[("job", "merge")]) > 0.0);
    assert_eq!(client.fetch_values("t", 0), ["b", "c", "d"]);

    for (name, value) in
        [("min.cleanable.dirty.ratio", "1"), ("min.compaction.lag.ms", "0"), ("max.compaction.lag.ms", "1")]
    {
        set_config(&mut client, "t", name, value);
    }
    eventually("the maximum lag forces a pass", || client.fetch_values("t", 0) == ["d"]);
    set_config(&mut client, "t", "retention.ms", "1");
    eventually("retention applies too", || client.offset("t", 0, EARLIEST) == 4);
}

/// With the usual interval, the first pass would come after a minute, and the second five minutes later.
#[test]
fn short_configs_are_honoured_soon_with_default_settings() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    let topics = ["max.compaction.lag.ms", "segment.ms", "delete.retention.ms"];
    for topic in topics {
        client.create_topic_with(topic, 1, &[("cleanup.policy", "compact"), (topic, "100")]);
        client.produce(topic, 0, pairs(&[("k", Some("old")), ("k", Some("new"))])).unwrap();
    }
    eventually("they are compacted", || topics.iter().all(|topic| client.fetch_values(topic, 0) == ["new"]));
    for topic in topics {
        client.produce(topic, 0, pairs(&[("k", Some("newer")), ("k", Some("newest"))])).unwrap();
    }
    eventually("they are again", || topics.iter().all(|topic| client.fetch_values(topic, 0) == ["newest"]));
}

#[test]
#[ignore = "needs kcat; run tests/run"]
fn kcat_reads_every_codec_and_reaches_the_end_of_an_emptied_topic() {
    let agent = hasty(Dev::new().launch()).start();
    let mut client = agent.client();
    let configs = [("cleanup.policy", "compact"), ("delete.retention.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    client.create_topic_with("t", 2, &configs);
    let codecs = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
    for (key, codec) in ["a", "b", "c", "d", "e"].into_iter().zip(codecs) {
        client.produce("t", 0, pairs(&[(key, Some("old")), (key, Some(key)), ("gone", None)]).codec(codec)).unwrap();
        client.produce("t", 1, pairs(&[(key, Some("old")), (key, None)]).codec(codec)).unwrap();
    }
    client.produce("t", 0, pairs(&[("gone", None)])).unwrap();
    eventually("the tombstones are gone, but for the last records", || {
        client.fetch_all("t", 0).len() == 6 && client.fetch_all("t", 1).len() == 1
    });
    assert_eq!(Vec::from_iter(client.fetch_batches("t", 0).iter().map(|batch| batch.codec))[..5], codecs);

    let mut kcat = crate::clients::kcat::kcat(agent.kafka);
    let read = run(kcat.args(["-t", "t", "-C", "-e", "-X", "check.crcs=true", "-f", "%o %s\n"]));
    assert!(read.stderr.contains("[0] at offset 16") && read.stderr.contains("[1] at offset 10"), "{}", read.stderr);
    let mut lines = Vec::from_iter(read.success().lines().map(String::from));
    lines.sort();
    assert_eq!(lines, ["1 a", "10 d", "13 e", "15 ", "4 b", "7 c", "9 "]);

    set_config(&mut client, "t", "min.cleanable.dirty.ratio", "1");
    client.produce("t", 0, pairs(&[("f", Some("f"))])).unwrap();
    eventually("the last tombstone goes too", || offsets(&client.fetch_all("t", 0)) == [1, 4, 7, 10, 13, 16]);
}
