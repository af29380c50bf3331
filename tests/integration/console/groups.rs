//! Sets the scenes for the console's pages of groups and transactions.

use std::thread;

use super::browser::play;
use crate::groups::member::Member;
use crate::groups::{commit, commit_request, patiently};
use crate::support::{Agent, Batch, Dev};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn a_group_shows_its_backlog_and_is_reset_configured_and_deleted() {
    let agent = Dev::new().launch().flag("--group-consumer-session-timeout", "10m").start();
    let client = &mut agent.client();
    client.create_topic("orders", 2);
    client.produce("orders", 0, Batch::of(["order"; 10])).unwrap();
    client.produce("orders", 1, Batch::of(["order"; 5000])).unwrap();
    let member = Member::modern(client, "running");
    patiently(|| member.commit(client, 10)).unwrap();
    patiently(|| commit(client, &commit_request("stopped", "orders", 4))).unwrap();
    play("group.js", &agent, &[]);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn a_group_leads_to_its_transactions_which_are_aborted() {
    let agent = Dev::new().launch().flag("--create-topic", TOPIC).start();
    let client = &mut agent.client();
    patiently(|| commit(client, &commit_request("billing", TOPIC, 0))).unwrap();
    Producer::init(client, "writer", TransactionVersion::V1).send(client, 0, "open");
    Producer::init(client, "reader", TransactionVersion::V2).send_offset(client, "billing", ("", -1), 1).unwrap();
    play("transactions.js", &agent, &[]);
}

/// The last of so many groups by name is the furthest behind.
fn find_the_worst_of(groups: usize) -> Agent {
    const CONNECTIONS: usize = 50;
    let agent = Dev::new().launch().flag("--create-topic", "orders").start();
    agent.client().produce("orders", 0, Batch::of(["order"; 100])).unwrap();
    thread::scope(|scope| {
        for first in 0..CONNECTIONS {
            let mut client = agent.client();
            scope.spawn(move || {
                for number in (first..groups).step_by(CONNECTIONS) {
                    let offset = if number + 1 == groups { 0 } else { 1 + number as i64 % 100 };
                    let request = commit_request(&format!("Search.events-{number:05}"), "orders", offset);
                    patiently(|| commit(&mut client, &request)).unwrap();
                }
            });
        }
    });
    play("worst-group.js", &agent, &[("GROUP_COUNT", &groups.to_string())]);
    agent
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn sorting_by_lag_finds_the_worst_group() {
    find_the_worst_of(1025);
}

mod long {
    #[test]
    #[ignore = "slow; run tests/run --long"]
    fn the_console_and_the_metrics_find_the_worst_of_fifteen_thousand_groups() {
        let agent = super::find_the_worst_of(15_000);
        assert_eq!(agent.metric("virga_group_lag_records", &[("group", "Search.events-14999")]), 100.0);
    }
}
