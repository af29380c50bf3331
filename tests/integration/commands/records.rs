use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{assert_exit, virga};
use crate::api::HOSTILE;
use crate::api::searching::{order, order_schema};
use crate::schemas::{Rest, framed, schema};
use crate::support::{Agent, Batch, Codec, Dev, Process, Record, eventually};

fn start() -> Agent {
    Dev::new().launch().flag("--create-topic", "t,copy").start()
}

#[test]
fn many_lines_come_back_in_order() {
    let agent = start();
    let lines = String::from_iter((0..25_000).map(|number| format!("line {number}\n")));
    virga(&agent, "produce t").run_on(&lines).success();
    assert!(virga(&agent, "consume t").run().success() == lines);
    assert_eq!(virga(&agent, "consume t --from -3 --count 2").run().success(), "line 24997\nline 24998\n");
    assert_eq!(virga(&agent, "consume t --since 2999-01-01T00:00:00Z").run().success(), "");
}

#[test]
fn keys_headers_and_any_bytes_survive_a_copy() {
    let agent = start();
    let lines = b"\xef\xbb\xbfa:1:2\r\n:\r\nb:\xff\x00\x1b";
    let written = virga(&agent, "produce t --key-separator : --header trace=7 --json").run_on(lines).success();
    assert_eq!(written.lines().last(), Some(r#"{"offset":2,"partition":0}"#));
    assert_eq!(virga(&agent, "consume t --count 2 --key-separator =").run().success(), "a=1:2\n=\n");

    let read = virga(&agent, "consume t --json").run().success();
    let last: Value = serde_json::from_str(read.lines().last().unwrap()).unwrap();
    assert_eq!([&last["value"]["base64"], &last["headers"][0]["value"]["text"]], ["/wAb", "7"]);
    virga(&agent, "produce copy --from-json").run_on(&read).success();
    assert_eq!(virga(&agent, "consume copy --json").run().success(), read);
}

#[test]
fn a_bad_line_is_named_and_nothing_after_it_is_written() {
    let agent = start();
    assert_exit(virga(&agent, "produce t --key-separator :").run_on("a:1\nb\nc:3\n"), 1, "line 2: it has no key");
    assert_exit(virga(&agent, "produce t --from-json").run_on("[]\n"), 1, "line 1: it is not an object");
    assert_exit(virga(&agent, "produce t").run_on("x".repeat(9 << 20)), 1, "line 1: it is too long");
    assert_exit(virga(&agent, "produce t --partition 9").run_on("a\n"), 3, "line 1: the partition does not exist");
    assert_exit(virga(&agent, "produce missing").run_on("a\n"), 3, "the topic does not exist");
    assert_eq!(virga(&agent, "consume t").run().success(), "1\n");
}

#[test]
fn following_prints_records_as_they_come() {
    let agent = start();
    let mut follower = virga(&agent, "consume t --follow --count 2").spawn();
    virga(&agent, "produce t").run_on("first").success();
    eventually("the first is printed", || follower.stdout() == "first\n");
    virga(&agent, "produce t").run_on("second").success();
    assert_eq!(follower.wait().success(), "first\nsecond\n");
}

#[test]
fn a_value_with_a_schema_is_printed_as_it_was_meant() {
    let agent = start();
    let id = Rest::of(&agent).register("t-value", &schema("JSON", json!({}))).unwrap();
    let (exact, deep) = (r#"{"z":123456789012345678901234567890,"a":1}"#, "[".repeat(126) + &"]".repeat(126));
    let values = [exact, &deep, "{"].map(|json| framed(id, json.as_bytes()));
    agent.client().produce("t", 0, Batch::of(values)).unwrap();
    let read = virga(&agent, "consume t").run();
    assert!(read.stderr.contains("offset 2 of partition 0 is not decoded"), "{read:?}");
    assert_eq!(read.success(), format!("{exact}\n{deep}\n\0\0\0\0\u{1}{{\n"));
}

#[test]
fn a_search_prints_what_it_finds_as_it_is_displayed_and_says_what_it_could_not_read() {
    let agent = start();
    let id = Rest::of(&agent).register("t-value", &order_schema()).unwrap();
    let values = [order(id, 1, 1999, "Tea"), order(id, 2, 5, ""), framed(id, b"\x01"), HOSTILE.into()];
    agent.client().produce("t", 0, Batch::of(values)).unwrap();
    let tea = "{\"number\":1,\"price\":19.99,\"placed\":\"2024-05-01T00:00:00.250Z\",\"note\":\"Tea\"}\n";
    let found = virga(&agent, "consume t --contains 19.99").run();
    assert!(found.stderr.contains("not searched in full: 1, such as offset 2 of partition 0"), "{found:?}");
    assert_eq!(found.success(), tea);
    for line in ["consume t --contains tEA -i --order newest", "consume t --display --count 1"] {
        assert_eq!(virga(&agent, line).run().success(), tea, "{line}");
    }
    assert!(virga(&agent, "consume t --count 1").run().success().contains("B88="));
    assert_eq!(virga(&agent, "consume t --contains").arg(HOSTILE).run().success(), format!("{HOSTILE}\n"));
    assert_exit(virga(&agent, "consume t --resume nonsense").run(), 1, "the cursor is not one");
}

#[test]
fn a_search_that_is_interrupted_goes_on_where_it_was_and_follows_new_partitions() {
    let agent = start();
    let send =
        |partition, value: &str| agent.client().produce("t", partition, Batch::new([Record::new(value)])).unwrap();
    send(0, "hit 1");
    let search = || virga(&agent, "consume t --from earliest --contains hit --follow");
    let mut first = search().spawn();
    eventually("the first is printed", || first.stdout() == "hit 1\n");
    first.signal(Signal::INT);
    let stopped = first.wait();
    let cursor = stopped.stderr.split("--resume ").nth(1).and_then(|rest| rest.lines().next()).unwrap().to_owned();
    assert_exit(stopped, 130, "interrupted");

    virga(&agent, "topic grow t --partitions 2").run().success();
    send(0, "miss");
    send(0, "hit 2");
    send(1, "hit 3");
    assert_eq!(search().flag("--resume", cursor).flag("--count", 2).run().success(), "hit 2\nhit 3\n");
}

#[test]
fn on_a_terminal_a_search_shows_its_progress_and_escapes_what_it_finds() {
    let agent = start();
    // One call stops at 64 MiB, so there is progress to show before the end.
    let values = std::iter::repeat_n("x".repeat(1_000_000), 80).chain([HOSTILE.into()]);
    agent.client().produce("t", 0, Batch::of(values).codec(Codec::Zstd)).unwrap();
    let line = format!("'{}' consume t --contains '[2J' --url http://{}", env!("CARGO_BIN_EXE_virga"), agent.http);
    let mut script = Command::new("script");
    script.args(["-qfec", &format!("stty cols 100 rows 30; {line}"), "/dev/null"]).env("TERM", "xterm");
    let shown = Process::spawn_reading(&mut script, Stdio::piped()).wait().success();
    assert!(shown.contains(" of 81 records") && shown.contains(r"\n\u{1b}[2J\u{9b}\u{202e}"), "{shown:?}");
    assert!(!shown.contains("\u{1b}[2J"), "{shown:?}");
}
