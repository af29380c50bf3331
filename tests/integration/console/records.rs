//! The records tab, on two agents with logins and ACLs.

use std::thread;

use tempfile::TempDir;

use super::browser::play;
use crate::support::login::ADMIN_PASSWORD;
use crate::support::{Agent, Cluster, eventually, free_address};

fn furnish(agent: &Agent) {
    let mut admin = agent.admin();
    admin.create_topic_with("orders", 6, &[("retention.ms", "-1")]);
    admin.create_user("ann", "hers");
    admin.create_acls(&["allow User:ann read topic orders"]);
}

#[test]
#[ignore = "needs Chromium, PostgreSQL and MinIO; run tests/run"]
fn records_are_searched_paged_by_time_linked_and_downloaded() {
    let cluster = Cluster::new();
    let agents = [(); 2].map(|()| cluster.launch().with_acls().start());
    furnish(&agents[0]);
    play("records.js", &agents[1], &[("PASSWORD", ADMIN_PASSWORD)]);
}

#[test]
#[ignore = "needs Chromium, PostgreSQL and MinIO; run tests/run"]
fn the_live_tail_outlasts_its_agent_takes_new_partitions_and_marks_what_it_skips() {
    let (cluster, http, signals) = (Cluster::new(), free_address(), TempDir::new().unwrap());
    let start = || cluster.launch().with_acls().flag("--http", http).start();
    let (other, watched) = (cluster.launch().with_acls().start(), start());
    furnish(&other);
    let other_url = format!("http://{}", other.http);
    let given = [
        ("PASSWORD", ADMIN_PASSWORD),
        ("AGENT", &format!("http://{http}")),
        ("OTHER", &other_url),
        ("SIGNALS", signals.path().to_str().unwrap()),
    ];
    thread::scope(|scope| {
        let browser = scope.spawn(|| play("tail.js", &other, &given));
        let await_signal =
            |name: &str| eventually(name, || signals.path().join(name).exists() || browser.is_finished());
        await_signal("stop");
        watched.kill();
        await_signal("start");
        let _restarted = start();
        browser.join().unwrap();
    });
}
