//! Compaction, expiry, deletion, and the retention of tables and of their topics.

use super::*;
use crate::support::{Dev, EARLIEST, Record};

/// The URLs of the files that a table has in a folder of `virga dev`.
fn stored(table: &Table) -> BTreeSet<String> {
    let location = table.metadata["location"].as_str().unwrap().strip_prefix("file://").unwrap();
    let entries =
        ["data", "metadata"].into_iter().flat_map(|folder| fs::read_dir(format!("{location}/{folder}")).unwrap());
    entries.map(|entry| format!("file://{}", entry.unwrap().path().display())).collect()
}

#[test]
fn small_files_are_joined_old_snapshots_expire_and_only_unused_files_go() {
    let (agent, mut written) = (hasty(Dev::new().launch()).start(), Vec::new());
    agent.client().create_topic_with(TOPIC, 1, &[ON[0], ON[1], ("virga.table.partition", "none")]);
    for _ in 0..18 {
        write_next(&agent, &mut written);
        await_caught_up(&agent, TOPIC);
    }
    eventually("the files are joined", || details(&agent, TOPIC)["files"].as_u64() < Some(8));
    let sweeps = || agent.metric("virga_upkeep_seconds_count", &[("job", "table files")]);
    let before = sweeps();
    eventually("unused files are deleted", || {
        agent.metric("virga_deleted_objects_total", &[]) > 0.0 && sweeps() > before + 10.0
    });
    let table = Files::OnDisk.load(&agent, TOPIC);
    assert_eq!(table.values(), written);
    assert!(
        stored(&table).iter().filter(|url| url.ends_with(".parquet")).count() > 18,
        "old snapshots keep their files"
    );

    let foreign = format!("{}/data/notes.txt", table.metadata["location"].as_str().unwrap());
    fs::write(&foreign["file://".len()..], "not Virga's").unwrap();
    configure(&agent, TOPIC, json!({"virga.table.history.ms": "0"}));
    eventually("only what the last snapshot uses is left", || {
        let mut table = Files::OnDisk.load(&agent, TOPIC);
        table.files.insert(foreign.clone());
        stored(&table) == table.files
    });
    assert_eq!(Files::OnDisk.values(&agent, TOPIC), written);
}

#[test]
fn a_tables_own_retention_removes_old_days_and_leaves_the_topic() {
    let agent = hasty(Dev::new().launch()).start();
    agent.client().create_topic_with(TOPIC, 1, &[ON[0], ON[1], ("retention.ms", "-1")]);
    agent.client().produce(TOPIC, 0, Batch::new([Record::new("old").at(1000), Record::new("new")])).unwrap();
    assert_eq!(Files::OnDisk.values(&agent, TOPIC), ["old", "new"]);
    configure(&agent, TOPIC, json!({"virga.table.retention.ms": "86400000"}));
    eventually("the old row is gone", || Files::OnDisk.values(&agent, TOPIC) == ["new"]);
    assert_eq!(agent.client().fetch_values(TOPIC, 0), ["old", "new"]);
}

#[test]
fn retention_waits_for_a_table_and_beyond_the_bound_the_gap_is_loud() {
    let agent = hasty(Dev::new().launch()).start();
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 1, &[ON[0], ("virga.table.commit.ms", "3600000")]);
    client.create_topic_with("witness", 1, &[("retention.ms", "1000")]);
    let write = |topic, value| agent.client().produce(topic, 0, Batch::new([Record::new(value).at(1000)])).unwrap();
    configure(&agent, TOPIC, json!({"retention.ms": "1000"}));
    write(TOPIC, "first");
    await_caught_up(&agent, TOPIC);

    write(TOPIC, "awaited");
    for end in [1, 2] {
        write("witness", "x");
        eventually("retention has run since", || client.offset("witness", 0, EARLIEST) == end);
    }
    assert_eq!(client.offset(TOPIC, 0, EARLIEST), 1);
    eventually("the lag is reported", || agent.metric("virga_table_lag_seconds", &[("table", TOPIC)]) > 0.0);

    configure(&agent, TOPIC, json!({"virga.table.max.wait.ms": "1"}));
    eventually("retention goes on", || client.offset(TOPIC, 0, EARLIEST) == 2);
    configure(&agent, TOPIC, json!({"retention.ms": "-1", "virga.table.commit.ms": "100"}));
    write(TOPIC, "later");
    assert_eq!(Files::OnDisk.values(&agent, TOPIC), ["first", "later"]);
    assert_eq!(details(&agent, TOPIC)["missed_records"], 1);
    eventually("the gap is reported", || agent.metric("virga_table_missed_records", &[("table", TOPIC)]) == 1.0);
    eventually("and logged", || agent.log().contains("records left the topic before its table had them"));
}

#[test]
fn records_that_leave_before_the_first_append_count_as_missed() {
    let dev = Dev::new();
    let agent = hasty(dev.launch()).start();
    let mut client = agent.client();
    // A file in the place of the topic's folder makes every append fail.
    let obstacle = dev.path().join("bucket/tables").join(TOPIC);
    fs::create_dir_all(obstacle.parent().unwrap()).unwrap();
    fs::write(&obstacle, "").unwrap();
    client.create_topic_with(TOPIC, 1, &[ON[0], ON[1], ("retention.ms", "-1")]);
    client.produce(TOPIC, 0, Batch::new([Record::new("lost").at(1000)])).unwrap();
    let failures = || agent.metric("virga_upkeep_errors_total", &[("job", "tables")]);
    eventually("an append has failed", || failures() > 0.0);
    configure(&agent, TOPIC, json!({"retention.ms": "1000", "virga.table.max.wait.ms": "1"}));
    eventually("retention has gone on", || client.offset(TOPIC, 0, EARLIEST) == 1);
    let before = failures();
    eventually("no append that has read the record is under way", || failures() > before);
    fs::remove_file(obstacle).unwrap();
    eventually("the gap is counted", || details(&agent, TOPIC)["missed_records"] == 1);
}

#[test]
fn compaction_of_the_topic_leaves_the_table_time_to_take_every_value() {
    let agent = hasty(Dev::new().launch()).flag("--merge-after", "200ms").start();
    let (mut client, compact) = (agent.client(), [("cleanup.policy", "compact"), ("min.cleanable.dirty.ratio", "0")]);
    client.create_topic_with(TOPIC, 1, &[compact[0], compact[1], ON[0], ("virga.table.commit.ms", "3600000")]);
    client.create_topic_with("witness", 1, &compact);
    for (topic, value) in [(TOPIC, "0"), (TOPIC, "1"), (TOPIC, "2"), ("witness", "0"), ("witness", "1")] {
        client.produce(topic, 0, Batch::new([Record::new(value).key("k")])).unwrap();
    }
    eventually("compaction has run", || client.fetch_values("witness", 0) == ["1"]);
    turn_on(&agent, TOPIC);
    assert_eq!(Files::OnDisk.values(&agent, TOPIC), ["0", "1", "2"]);
}
