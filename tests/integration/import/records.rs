//! Records and offsets, from the first copy to the promotion.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError::NotEnoughReplicas;
use serde_json::json;

use super::writer::Writer;
use super::*;
use crate::groups::{self, at, commit, commit_request, patiently};
use crate::support::{Batch, Codec, run, tool};

fn writer(name: &str) -> Writer {
    eventually_some("transactions work", || Writer::new(Estate::shared().kafka.client(), name))
}

fn topic(client: &mut Client, name: &str, partitions: i32, configs: &[(&str, &str)]) {
    client.create_topic_with(name, partitions, configs);
    client.await_leaders(name, partitions);
}

#[test]
#[ignore = "needs Apache Kafka and kcat; run tests/run"]
fn committed_records_keep_their_offsets_and_a_promoted_copy_goes_on_from_there() {
    let kafka = &Estate::shared().kafka;
    let mut old = kafka.client();
    topic(&mut old, "live.plain", 1, &[]);
    topic(&mut old, "live.stamped", 1, &[("message.timestamp.type", "LogAppendTime")]);
    topic(&mut old, "live.exact", 1, &[]);
    for (codec, time) in Codec::ALL.into_iter().zip(1_700_000_000_000..) {
        let record =
            |n| Record::new(format!("{codec:?} {n}")).key("k").header("h", Some("v")).header("n", None).at(time);
        for name in ["live.plain", "live.stamped"] {
            old.produce(name, 0, Batch::new((0..3).map(record)).codec(codec)).unwrap();
        }
    }
    old.delete_records("live.plain", 4);
    let (mut first, mut second) = (writer("live.first"), writer("live.second"));
    for commits in [false, true, false] {
        first.send("live.exact", 0, Batch::of([format!("first {commits}")])).unwrap();
        second.send("live.exact", 0, Batch::of([format!("second {}", !commits)])).unwrap();
        first.end(commits).and(second.end(!commits)).unwrap();
    }
    first.send("live.exact", 0, Batch::of(["open"])).unwrap();

    let agent = Source::new(kafka.address, "").dev();
    let mut new = agent.client();
    import(&agent, r"start old --topics live\..*").success();
    assert_eq!(assert_same(&mut old, &mut new, "live.plain", 0).len(), 11);
    assert_same(&mut old, &mut new, "live.stamped", 0);
    let codecs = Vec::from_iter(new.fetch_batches("live.stamped", 0).iter().map(|batch| batch.codec));
    assert_eq!(codecs, Codec::ALL);
    assert_eq!([&mut old, &mut new].map(|it| it.offset("live.plain", 0, 1_700_000_000_003)), [9, 9]);
    assert_eq!(new.produce("live.plain", 0, Batch::of(["early"])), Err(NotEnoughReplicas));
    assert_exit(import(&agent, "promote old"), 5, "live.exact-0 has an open transaction");

    // What happens on the source from now on follows.
    first.end(false).unwrap();
    old.delete_records("live.stamped", 15);
    topic(&mut old, "live.later", 1, &[]);
    old.call(3, &request!(CreatePartitionsRequest { timeout_ms: 30_000, topics: [{ name: "live.plain", count: 2, assignments: null }] }));
    old.await_leaders("live.plain", 2);
    for (name, partition) in [("live.later", 0), ("live.plain", 1)] {
        old.produce(name, partition, Batch::of(["new"])).unwrap();
        assert_eq!(assert_same(&mut old, &mut new, name, partition).len(), 1);
    }
    assert_eq!(assert_same(&mut old, &mut new, "live.stamped", 0), []);
    eventually("the abort is written", || bounds(&mut old, "live.exact", 0) == Some([0, 14]));
    let values = Vec::from_iter(assert_same(&mut old, &mut new, "live.exact", 0).iter().map(Record::text));
    assert_eq!(values, ["second true", "first true", "second true"]);
    let mut kcat = Command::new(tool("kcat/bin/kcat"));
    kcat.args(["-b", &agent.kafka.to_string(), "-C", "-e", "-t", "live.exact", "-f", "%o "]);
    let offsets = committed(&mut old, "live.exact", 0).into_iter().map(|record| format!("{} ", record.offset));
    assert_eq!(run(&mut kcat).success(), String::from_iter(offsets));

    let is_over = AtomicBool::new(false);
    let exit = std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the promotion ends", || {
                old.produce("live.later", 0, Batch::of(["forgotten"])).unwrap();
                is_over.load(Ordering::Relaxed)
            })
        });
        let exit = import(&agent, "promote old");
        is_over.store(true, Ordering::Relaxed);
        exit
    });
    assert_exit(exit, 5, "live.later-0 is still being written to");
    assert_same(&mut old, &mut new, "live.later", 0);
    let promotion: Value = serde_json::from_str(&import(&agent, "promote old --json").success()).unwrap();
    assert_eq!(promotion["topics"], json!(["live.exact", "live.later", "live.plain", "live.stamped"]));
    assert_eq!(status(&agent)["state"], "promoted");

    // Neither a producer that comes from the source nor a new one is taken for the author of a copied batch.
    let copied =
        new.fetch_batches("live.exact", 0).into_iter().find(|batch| batch.flags & Batch::CONTROL == 0).unwrap();
    let again = Batch::of(["mine"]).producer(copied.producer_id, copied.producer_epoch, copied.base_sequence);
    assert_eq!(new.produce("live.exact", 0, again), Ok(14));
    assert!(new.init_producer() > old.init_producer() + 1_000_000);
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn a_groups_offset_follows_the_source_until_the_group_commits_here() {
    let kafka = &Estate::shared().kafka;
    let mut old = kafka.client();
    topic(&mut old, "read", 1, &[]);
    old.produce("read", 0, Batch::of(["a", "b", "c", "d"])).unwrap();
    old.call(3, &request!(FindCoordinatorRequest { key: "moving" }));
    let mut commit_there = |group, offset| {
        eventually("Kafka takes the offset", || commit(&mut old, &commit_request(group, "read", offset)).is_ok());
    };
    commit_there("moving", 1);
    commit_there("staying", 99);

    let agent = Source::new(kafka.address, "").dev();
    let offset_here = |group| patiently(|| groups::committed(&mut agent.client(), group)).unwrap();
    import(&agent, "start old --topics read").success();
    eventually("the offsets are here", || {
        [offset_here("moving"), offset_here("staying")] == [[at("read", 1)], [at("read", 4)]]
    });

    patiently(|| commit(&mut agent.client(), &commit_request("moving", "read", 3))).unwrap();
    commit_there("moving", 2);
    commit_there("staying", 0);
    eventually("the offset follows", || offset_here("staying") == [at("read", 0)]);

    // A promotion copies offsets itself.
    import(&agent, "stop old").success();
    commit_there("staying", 2);
    import(&agent, "promote old").success();
    assert_eq!([offset_here("moving"), offset_here("staying")], [[at("read", 3)], [at("read", 2)]]);
}

#[test]
fn a_copy_has_no_retention_of_its_own_and_a_forced_promotion_says_what_it_gives_up() {
    let source = Dev::new().launch().flag("--upkeep-interval", "1h").start();
    let mut old = source.client();
    old.create_topic_with("brief", 1, &[("retention.ms", "1")]);
    old.create_topic("slow", 1);
    old.produce("brief", 0, Batch::of(["old"])).unwrap();
    for _ in 0..100 {
        old.produce("slow", 0, Batch::of([[0; 10_000]])).unwrap();
    }
    let (agent, began) = (Source::new(source.kafka, "").dev(), Instant::now());
    import(&agent, "start old --rate 20KB").success();
    assert_same(&mut old, &mut agent.client(), "brief", 0);
    let copied = || bounds(&mut agent.client(), "slow", 0).map_or(0, |[_, end]| end);
    eventually("some is copied, and the time left is known", || {
        copied() >= 6 && status(&agent)["seconds_left"].as_f64() > Some(0.0)
    });
    assert!(Duration::from_millis(500) * (copied() as u32 - 1) <= began.elapsed(), "the rate was exceeded");
    assert!(agent.metric("virga_import_lag_records", &[("source", "old")]) > 0.0);
    assert!(agent.metric("virga_imported_bytes_total", &[]) > 60_000.0);
    assert_eq!(bounds(&mut agent.client(), "brief", 0), Some([0, 1]));

    source.kill();
    await_status(&agent, "/failures", "cannot connect");
    assert_exit(import(&agent, "promote old"), 5, "--force");
    let shown = import(&agent, "promote old --force").success();
    let end = copied();
    assert!(shown.contains(&format!("slow-0: offsets {end} to 99 were not copied")), "{shown}");
    assert_eq!(agent.client().produce("slow", 0, Batch::of(["mine"])), Ok(end));
    eventually("retention has begun", || bounds(&mut agent.client(), "brief", 0) == Some([1, 1]));
}
