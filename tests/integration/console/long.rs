//! The console on large clusters.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::json;

use super::browser::{create_topics, play};
use crate::clients::telemetry::{gauge, push};
use crate::groups::member::Member;
use crate::groups::{commit, commit_request, patiently};
use crate::import::Source;
use crate::support::login::ADMIN_PASSWORD;
use crate::support::{Agent, Batch, Cluster, Dev, Record, StopOnDrop};
use crate::transactions::TOPIC as PAYMENTS;
use crate::transactions::producer::{Producer, TransactionVersion};

const TOPICS: usize = 3000;
const GROUPS: usize = 1500;
const TEAMS: [&str; 5] = ["catalog", "inventory", "logistics", "search", "warehouse"];

fn order(number: usize) -> Record {
    let value = json!({"order": format!("A-{number:06}"), "customer": number % 977, "total": 19.99, "status": "paid",
                       "address": "14 Harbour Lane, Port Ellen", "note": "Leave it with the neighbour. ".repeat(6)});
    Record::new(value.to_string()).key(format!("customer-{}", number % 977)).header("trace", Some("4bf92f35"))
}

/// Writes and reads as one application, and keeps a group's member alive, until `is_over`.
fn keep_busy(agent: &Agent, (user, client_id): (&str, &str), partition: i32, is_over: &AtomicBool) {
    let mut client = agent.client_as(user, ADMIN_PASSWORD);
    client.client_id = client_id.into();
    let member = Member::modern(&mut client, client_id);
    assert_eq!(push(&mut client, 0, gauge("org.apache.kafka.producer.record.queue.time.max", 12.5)), 0);
    let mut round = 0;
    while !is_over.load(Ordering::Relaxed) {
        let count = 10 + (round * 7 + partition as usize * 11) % 23;
        let batch = Batch::new((0..count).map(|number| order(100 * round + number)));
        let offset = client.produce("orders", partition, batch).unwrap();
        client.fetch("orders", partition, offset);
        patiently(|| member.commit(&mut client, 1)).unwrap();
        patiently(|| member.heartbeat(&mut client)).unwrap();
        round += 1;
        sleep(Duration::from_millis(300));
    }
}

/// `VIRGA_SCREENSHOTS` names a folder for a picture of each page.
#[test]
#[ignore = "needs PostgreSQL, MinIO and Chromium; run tests/run --long"]
fn every_page_of_a_large_cluster_fits_a_desktop_and_a_phone() {
    let old = Dev::new().start();
    for topic in ["legacy.invoices", "legacy.shipments", "orders"] {
        old.client().create_topic(topic, 2);
        old.client().produce(topic, 0, Batch::new((0..50).map(order))).unwrap();
    }
    let (cluster, source) = (Cluster::new(), Source::new(old.kafka, ""));
    let agents = ["a", "b", "c"]
        .map(|zone| source.given_to(cluster.launch()).with_default_latency().with_acls().flag("--zone", zone).start());

    let mut admin = agents[0].admin();
    admin.create_topic("orders", 6);
    admin.create_topic(PAYMENTS, 3);
    let topic = |number: usize| format!("{}.events.v{number}", TEAMS[number % TEAMS.len()]);
    create_topics(&mut admin, (2..TOPICS).map(|number| (topic(number), 1 + number as i32 % 3)));
    admin.produce("orders", 0, Batch::new((0..2000).map(order))).unwrap();
    admin.produce(PAYMENTS, 0, Batch::new((0..20).map(order))).unwrap();
    // Its transaction must stay open until the last tour has ended.
    let gateway = Producer::with_timeout(&mut admin, "payment-gateway-7", TransactionVersion::V2, 900_000);
    gateway.unwrap().send(&mut admin, 0, "pending");
    let applications = [("ann", "checkout"), ("ann", "billing"), ("bob", "fraud-detection")];
    for user in ["ann", "bob"] {
        admin.create_user(user, ADMIN_PASSWORD);
        admin.create_acls(&["topic orders", "group *"].map(|resource| format!("allow User:{user} all {resource}")));
    }
    scope(|threads| {
        for first in 0..20 {
            let mut client = agents[first % agents.len()].admin();
            threads.spawn(move || {
                for number in (first..GROUPS - applications.len()).step_by(20) {
                    let group = format!("{}-reader-{number}", TEAMS[number % TEAMS.len()]);
                    patiently(|| commit(&mut client, &commit_request(&group, "orders", number as i64))).unwrap();
                }
            });
        }
    });

    let is_over = AtomicBool::new(false);
    scope(|threads| {
        let _stop = StopOnDrop(&is_over);
        for ((agent, application), partition) in agents.iter().zip(applications).zip(0..) {
            let is_over = &is_over;
            threads.spawn(move || keep_busy(agent, application, partition, is_over));
        }
        play("furnish.js", &agents[0], &[("PASSWORD", ADMIN_PASSWORD)]);
        for (agent, width) in [(&agents[1], "390"), (&agents[2], "1280")] {
            for part in ["pages", "details"] {
                play("tour.js", agent, &[("PASSWORD", ADMIN_PASSWORD), ("WIDTH", width), ("PART", part)]);
            }
        }
    });
}

#[test]
#[ignore = "needs Chromium; run tests/run --long"]
fn thirty_thousand_topics_are_sorted_as_a_whole_and_the_address_keeps_the_view() {
    let agent = Dev::new().start();
    let topics = (0..30_000).map(|number| (format!("topic-{number:05}"), 1 + i32::from(number == 27_777)));
    create_topics(&mut agent.client(), topics);
    play("lists.js", &agent, &[]);
}
