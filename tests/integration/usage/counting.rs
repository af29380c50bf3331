//! What one agent counts, and how its API, metrics and commands show that.

use std::process::Command;

use serde_json::{Value, json};

use super::{client, counted, number, row, usage};
use crate::api::{Api, HOSTILE, each};
use crate::commands::{json, virga};
use crate::support::{Batch, Dev, Process, eventually, eventually_some, fetch_request, produce_request};

#[test]
fn bytes_records_requests_and_errors_are_counted_by_topic_and_client() {
    let agent = Dev::new().start();
    let (mut writer, mut reader) = (client(&agent, "writer"), client(&agent, "reader"));
    writer.create_topic_with("t", 3, &[("max.message.bytes", "1000")]);
    let batches = [Batch::of(["x".repeat(2000)]), Batch::of(["a", "b"]), Batch::of(["c"])];
    writer.call(12, &produce_request("t", (0..).zip(batches)));
    writer.produce("absent", 0, Batch::of(["lost"])).unwrap_err();
    reader.call(12, &fetch_request("t", [(0, 99), (1, 0), (2, 0)]));
    reader.fetch("t", 1, 2);

    let all = usage(&agent, 1);
    let bytes = agent.metric("virga_produced_bytes_total", &[]) as u64;
    let names = ["produced_bytes", "produced_records", "fetched_bytes", "fetched_records", "requests", "errors"];
    let counts = |row: &Value| names.map(|what| counted(&all, row, what));
    assert_eq!(counts(row(&all, "topics", "t")), [bytes, 3, bytes, 3, 2, 2]);
    assert_eq!(counts(row(&all, "clients", "writer")), [bytes, 3, 0, 0, 3, 2]);
    assert_eq!(counts(row(&all, "clients", "reader")), [0, 0, bytes, 3, 2, 1]);
    assert_eq!(counts(row(&all, "users", "ANONYMOUS")), [bytes, 3, bytes, 3, 5, 3]);
    let metrics = names.map(|what| agent.metric(&format!("virga_topic_{what}_total"), &[("topic", "t")]) as u64);
    assert_eq!(metrics, [bytes, 3, bytes, 3, 2, 2]);
    assert!(number(&row(&all, "topics", "t")["produce_seconds"]["p99"]) > 0.0);
    assert!(row(&all, "clients", "reader")["produce_seconds"].is_null());

    let api = Api::of(&agent);
    assert_eq!(each(&api.get("usage?window=hour&sort=errors&limit=1")["clients"], "/name"), ["writer"]);
    assert_eq!(each(&api.get("usage?window=hour&search=READ")["clients"], "/name"), ["reader"]);
    eventually("the history has the records, without anybody having watched", || {
        let history = api.get("usage/history");
        let rates = each(&history["points"], "/produced_records_per_second");
        (rates.iter().map(number).sum::<f64>() * number(&history["step_seconds"])).round() == 3.0
    });
    for (bad, status) in [
        ("usage?gib_stored=-1", 422),
        ("usage?gib_stored=NaN", 400),
        ("usage?gold=1", 400),
        ("usage?window=year", 400),
        ("usage?limit=0", 422),
        ("usage/history?seconds=3601", 422),
        ("connections?limit=1001", 422),
    ] {
        assert_eq!(agent.status(&format!("/virga/v1/{bad}")), status, "{bad}");
    }
}

#[test]
fn only_so_many_topics_have_metrics_and_a_deleted_one_makes_room() {
    let agent = Dev::new().launch().flag("--topic-metrics", 2).start();
    let mut producer = agent.client();
    let series = || {
        let name = "virga_topic_produced_records_total";
        let samples = Api::of(&agent).get(&format!("metrics?names={name}"))["metrics"][name].take();
        let pair = |it: &Value| format!("{} {}", it["labels"]["topic"].as_str().unwrap(), number(&it["value"]));
        let mut pairs = Vec::from_iter(samples.as_array().unwrap().iter().map(pair));
        pairs.sort();
        pairs.join(", ")
    };
    for (topic, expected) in [
        ("other", "(other) 0, other 1"),
        ("b", "(other) 0, b 1, other 1"),
        ("c", "(other) 1, b 1, other 1"),
        ("d", "(other) 2, b 1, other 1"),
    ] {
        producer.create_topic(topic, 1);
        producer.produce(topic, 0, Batch::of(["one"])).unwrap();
        assert_eq!(series(), expected);
    }
    Api::of(&agent).send("DELETE topics/other", "").unwrap();
    assert_eq!(series(), "(other) 2, b 1");
    producer.produce("c", 0, Batch::of(["one"])).unwrap();
    assert_eq!(series(), "(other) 2, b 1, c 1");
    producer.produce("d", 0, Batch::of(["x".repeat(10_000)])).unwrap();
    assert_eq!(series(), "(other) 2, c 1, d 1");
    assert_eq!(each(&usage(&agent, 1)["topics"], "/name"), ["d", "c", "b"]);
}

#[test]
fn client_ids_are_bounded_and_stay_text() {
    let agent = Dev::new().start();
    let mut hostile = client(&agent, HOSTILE);
    hostile.create_topic("t", 1);
    hostile.produce("t", 0, Batch::of(["one"])).unwrap();
    let mut fickle = agent.client();
    for number in 0..1500 {
        fickle.client_id = format!("{number}{}", "é".repeat(1000));
        fickle.fetch("t", 0, 1);
    }

    let all = json(virga(&agent, "top --window hour --limit 10000"));
    let clients = all["clients"].as_array().unwrap();
    assert_eq!(clients[0]["name"], HOSTILE);
    assert!(clients.iter().all(|it| it["name"].as_str().unwrap().len() <= 512));
    let requests = clients.iter().chain([&all["unlisted"]["clients"]]).map(|it| counted(&all, it, "requests"));
    assert_eq!(requests.sum::<u64>(), 1502);
    assert_eq!(json(virga(&agent, "client list <B>"))[0]["client_id"], HOSTILE);
    assert_eq!(json(virga(&agent, "client describe").arg(HOSTILE))["total"], json!(1));
    assert_eq!(virga(&agent, "client describe nobody").run().status.code(), Some(3));
    for command in ["top --window hour", "cost", "client list"]
        .map(|line| virga(&agent, line))
        .into_iter()
        .chain([virga(&agent, "client describe").arg(HOSTILE)])
    {
        let shown = command.run().success();
        assert!(
            shown.contains(r"\n\u{1b}[2J\u{9b}\u{202e}") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{shown}"
        );
    }
    assert!(!agent.get("/metrics").1.contains("<b>"));
}

#[test]
fn top_refreshes_on_a_terminal_and_cost_takes_prices() {
    let agent = Dev::new().start();
    let mut producer = client(&agent, "shop");
    let line = format!("'{}' top --url http://{}", env!("CARGO_BIN_EXE_virga"), agent.http);
    let mut script = Command::new("script");
    let terminal = Process::spawn_reading(script.args(["-qfec", &line, "/dev/null"]), std::process::Stdio::piped());
    eventually("the first screen is drawn", || terminal.stdout().contains("measured over"));
    producer.create_topic("orders", 1);
    let screen = eventually_some("a later screen has the topic", || {
        producer.produce("orders", 0, Batch::of(["one"])).unwrap();
        terminal.stdout().split("\x1b[H\x1b[J").skip(2).find(|it| it.contains("shop (ANONYMOUS)")).map(String::from)
    });
    assert!(screen.contains("REQUESTS/S") && screen.contains("ANONYMOUS"), "{screen}");

    let (mut script, line) = (Command::new("script"), format!("stty rows 9 && {line}"));
    let short = Process::spawn_reading(script.args(["-qfec", &line, "/dev/null"]), std::process::Stdio::piped());
    let screen = eventually_some("a short screen is drawn", || {
        short.stdout().split("\x1b[H\x1b[J").find(|it| it.contains("more than fits")).map(String::from)
    });
    assert!(screen.contains("measured over") && screen.lines().count() == 8, "{screen}");

    let puts = |line: &str| number(&json(virga(&agent, line))["bill"]["lines"][0]["dollars"]);
    assert!(puts("cost") > 0.0 && puts("cost --price million_puts=0") == 0.0);
    let refused = virga(&agent, "cost --price gold=1").run();
    assert!(refused.status.code() == Some(1) && refused.stderr.contains("million_puts"), "{refused:?}");
}
