//! Sets the scene for each scenario in `tests/console`, which drives headless Chromium.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use tempfile::TempDir;

use crate::groups::{commit, commit_request, patiently};
use crate::support::login::ADMIN_PASSWORD;
use crate::support::{Agent, Batch, Client, Dev, Process, Record, repository, tool, topic_name};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

/// A scenario gives up on each of its steps by itself, and all of them together may take longer than any one wait.
const LONGEST_SCENARIO: Duration = Duration::from_secs(600);

#[track_caller]
pub fn play(scenario: &str, agent: &Agent, given: &[(&str, &str)]) {
    let (mut node, home) = (Command::new("node"), TempDir::new().unwrap());
    node.arg(repository("tests/console").join(scenario)).env("NODE_PATH", tool("browser/node_modules"));
    node.env("CHROMIUM", tool("chromium/bin/chromium")).env("AGENT", format!("http://{}", agent.http));
    node.env("HOME", home.path()).env("TMPDIR", home.path()).envs(given.iter().copied());
    let (mut browser, began) = (Process::spawn(&mut node), Instant::now());
    while browser.is_running() && began.elapsed() < LONGEST_SCENARIO {
        sleep(Duration::from_millis(100));
    }
    browser.wait().success();
}

/// Creates many topics, given their names and partitions, in few requests.
pub fn create_topics(client: &mut Client, topics: impl Iterator<Item = (String, i32)>) {
    let topics = Vec::from_iter(topics.map(|(name, partitions)| {
        let topic = CreatableTopic::default().with_name(topic_name(&name));
        topic.with_num_partitions(partitions).with_replication_factor(1)
    }));
    for some in topics.chunks(1000) {
        let created = client.call(7, &CreateTopicsRequest::default().with_topics(some.to_vec()));
        assert_eq!(created.topics.iter().find(|topic| topic.error_code != 0), None);
    }
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn hostile_names_and_records_stay_text_and_other_origins_stay_out() {
    const NAME: &str = r#""><img src=x onerror=alert(1)></script>/?#%2F&amp;'"#;
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.client_id = NAME.into();
    client.create_topic(TOPIC, 1);
    Producer::init(&mut client, NAME, TransactionVersion::V2).send(&mut client, 0, "open");
    patiently(|| commit(&mut client, &commit_request(NAME, TOPIC, 0))).unwrap();
    play("hostile.js", &agent, &[("NAME", NAME)]);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn the_keyboard_creates_sends_and_resets_among_a_thousand_topics() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    create_topics(&mut client, (0..1000).map(|number| (format!("topic-{number:04}"), 1 + i32::from(number == 777))));
    let hours_ago = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64 - 3 * 3_600_000;
    client.produce("topic-0777", 0, Batch::new((0..10).map(|_| Record::new("bill").at(hours_ago)))).unwrap();
    patiently(|| commit(&mut client, &commit_request("billing", "topic-0777", 1))).unwrap();
    play("keyboard.js", &agent, &[]);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn traffic_is_plotted_and_priced() {
    play("watching.js", &Dev::new().start(), &[]);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn a_user_lands_on_what_her_acls_allow_and_can_log_out() {
    let agent = Dev::new().launch().with_acls().start();
    let mut admin = agent.admin();
    admin.create_user("ann", "hers");
    admin.create_topic("orders", 1);
    admin.create_topic("salaries", 1);
    admin.produce("orders", 0, Batch::of(["for ann"])).unwrap();
    admin.create_acls(&["allow User:ann read topic orders"]);
    play("login.js", &agent, &[("PASSWORD", ADMIN_PASSWORD)]);
    assert!(!agent.log().contains("logged-out"), "logging out counted as a failed login");
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn a_topic_is_changed_deleted_undeleted_and_purged() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    Producer::init(&mut client, "stuck", TransactionVersion::V2).send(&mut client, 0, "open");
    play("topics.js", &agent, &[]);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn users_acls_roles_and_quotas_are_added_changed_and_removed() {
    play("access.js", &Dev::new().launch().with_acls().start(), &[("PASSWORD", ADMIN_PASSWORD)]);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn what_changed_between_versions_of_a_schema_is_shown() {
    play("schemas.js", &Dev::new().start(), &[]);
}
