//! The bill, against what a proxy in front of the bucket has counted.

use std::time::Instant;

use serde_json::Value;

use super::{client, counted, number, row, usage};
use crate::support::{Agent, Batch, Cluster, S3Proxy, eventually};

const MONTH_SECONDS: f64 = 730.0 * 3600.0;

/// The requests that S3 would bill as PUTs and as GETs. Each agent's first look for the bucket is left out.
fn billed(bucket: &S3Proxy) -> [f64; 2] {
    let mut billed = [0.0; 2];
    for request in bucket.requests().iter().filter(|request| !request.contains("any-key")) {
        match request.split(' ').next().unwrap() {
            "POST" if request.contains("?delete") => {}
            "DELETE" => {}
            "GET" | "HEAD" if !request.contains("list-type") => billed[1] += 1.0,
            _ => billed[0] += 1.0,
        }
    }
    billed
}

/// `founded` holds the moments before and after the first agent started. Upkeep goes on meanwhile, so the bucket is read
/// before and after too. An agent counts a request before the bucket sees it, so a burst of them may have to end first.
#[track_caller]
fn await_match_with_the_bucket(agent: &Agent, agents: usize, bucket: &S3Proxy, founded: [Instant; 2]) {
    eventually("the bill matches the bucket", || {
        let (before, shortest) = (billed(bucket), founded[1].elapsed().as_secs_f64());
        let usage = usage(agent, agents);
        let (after, longest) = (billed(bucket), founded[0].elapsed().as_secs_f64());
        let seconds = number(&usage["measured_seconds"]);
        assert!((shortest - 0.01..longest + 0.01).contains(&seconds), "{seconds} s, not {shortest} to {longest}");
        [("million_puts", 5e-6), ("million_gets", 0.4e-6)].into_iter().enumerate().all(|(place, (item, price))| {
            let line = usage["bill"]["lines"].as_array().unwrap().iter().find(|line| line["item"] == item).unwrap();
            let paid_for = number(&line["dollars"]) / price / MONTH_SECONDS * seconds;
            let (least, most) = (before[place], after[place]);
            println!("{item}: the bill has {paid_for:.0}, and the bucket {least} to {most}");
            least >= 20.0 && (0.95 * least..1.05 * most).contains(&paid_for)
        })
    });
}

fn sum(usage: &Value, list: &str) -> f64 {
    let rows = usage[list].as_array().unwrap().iter().chain([&usage["unlisted"][list]]);
    rows.map(|row| number(&row["dollars"]["total"])).sum()
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn every_agent_gives_the_same_bill_and_it_matches_the_bucket() {
    let cluster = Cluster::new();
    let bucket = cluster.s3_proxy();
    let start = |zone: &str| {
        let launch =
            cluster.launch().env("AWS_ENDPOINT_URL", bucket.url()).flag("--zone", zone).flag("--put-budget", 0);
        launch.flag("--upkeep-interval", "500ms").flag("--merge-after", "1s").flag("--cache-size", 0).start()
    };
    let write = |agent: &Agent, id: &str, topic: &str, count: i32| {
        let mut producer = client(agent, id);
        (0..count).for_each(|number| _ = producer.produce(topic, number % 4, Batch::of(["x".repeat(1000)])).unwrap());
    };
    let launched = Instant::now();
    let heavy = start("a");
    let founded = [launched, Instant::now()];
    ["orders", "audit", "shared"].into_iter().for_each(|topic| heavy.client().create_topic(topic, 4));
    write(&heavy, "shop", "orders", 100);
    let light = start("b");
    write(&heavy, "shop", "orders", 100);
    write(&light, "auditor,virga_az=a", "audit", 20);
    let late = start("c");
    let mut reader = client(&late, "reporter");
    assert_eq!((0..4).map(|partition| reader.fetch_all("orders", partition).len()).sum::<usize>(), 200);
    let agents = [&heavy, &light, &late];
    let of_all = |name: &str| agents.iter().map(|agent| agent.metric(name, &[])).sum::<f64>();
    // An agent merges what it wrote itself from its memory. Whichever merges this topic must download some of it.
    eventually("upkeep has downloaded records to merge them", || {
        agents.into_iter().for_each(|agent| write(agent, "everywhere", "shared", 4));
        of_all("virga_upkeep_gets_total") >= 20.0
    });
    let has_written = |folder: &str| bucket.requests().iter().any(|it| it.starts_with("PUT") && it.contains(folder));
    eventually("upkeep has written segments and a backup", || has_written("/segment") && has_written("/backup"));

    // No two answers are of the same moment. On a busy machine, that matters while the time measured is still short.
    eventually("the three bills agree within 5%", || {
        let mut bills = agents.map(|agent| number(&usage(agent, 3)["bill"]["dollars"]));
        bills.sort_by(f64::total_cmp);
        println!("the bills are {bills:?}");
        bills[2] <= 1.05 * bills[0]
    });
    agents.into_iter().for_each(|agent| await_match_with_the_bucket(agent, 3, &bucket, founded));

    let all = usage(&late, 3);
    let (orders, audit) = (row(&all, "topics", "orders"), row(&all, "topics", "audit"));
    assert_eq!(["produced_records", "fetched_records"].map(|what| counted(&all, orders, what)), [200, 200]);
    assert_eq!(
        counted(&all, row(&all, "clients", "reporter"), "fetched_bytes"),
        counted(&all, orders, "produced_bytes")
    );
    let dollars = |row: &Value, part: &str| number(&row["dollars"][part]);
    assert!((dollars(orders, "writing") / dollars(audit, "writing") - 10.0).abs() < 1e-6, "{all}");
    assert!(dollars(orders, "reading") > 0.0 && dollars(audit, "reading") == 0.0, "{all}");
    assert!(dollars(audit, "across_zones") > 0.0 && dollars(orders, "across_zones") == 0.0, "{all}");
    let (bill, storage) = (number(&all["bill"]["dollars"]), number(&all["bill"]["lines"][5]["dollars"]));
    for shared in [sum(&all, "topics"), sum(&all, "users") + storage, sum(&all, "clients") + storage] {
        assert!(storage > 0.0 && (shared / bill - 1.0).abs() < 1e-9, "{shared} of {all}");
    }

    // The agent that did the most leaves its counts to another.
    assert!(heavy.terminate().success());
    await_match_with_the_bucket(&late, 2, &bucket, founded);
    let rest = usage(&light, 2);
    assert_eq!(counted(&rest, row(&rest, "clients", "shop"), "produced_records"), 200);
}
